"""A training's settings, data and curves, in MLflow's terms."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

from dwellings.models import card as card_format
from dwellings.models.length import Curves
from dwellings.models.recipe import Recipe
from dwellings.storage.files import hash_value, read_json
from dwellings.study.runs import Run

# Tags of a run
STUDY, CURRENT, CELL = "study", "current", "cell"
IN_PROGRESS = "in progress"  # the study of a run that is not yet complete
WEIGHTS = "dwellings.weights"


def now_ms() -> int:
    return int(time.time() * 1000)


def tags_of(values: Mapping[str, Any]) -> list[RunTag]:
    return [RunTag(name, str(value)) for name, value in values.items()]


def params_of(values: Mapping[str, Any]) -> list[Param]:
    return [Param(name, str(value)) for name, value in values.items()]


def metrics_of(
    values: Mapping[str, float], when: int, prefix: str = "", step: int = 0
) -> list[Metric]:
    """MLflow keeps one of two values with the same time, so logging can be repeated."""
    return [Metric(prefix + name, value, when, step) for name, value in values.items()]


def settings_of(
    recipe: Recipe, is_finetune: bool, seed: int, split: Mapping[str, Any]
) -> dict[str, Any]:
    """Those that took effect: a fine-tune's own length and rate go under the plain names."""
    values = asdict(recipe)
    for name in [name for name in values if name.startswith("finetune_")]:
        value = values.pop(name)
        values |= {name.removeprefix("finetune_"): value} if is_finetune else {}
    return values | {"seed": seed} | {f"split.{name}": value for name, value in split.items()}


def design_of(run: Run) -> dict[str, Any]:
    """As params too, since MLflow charts no tags."""
    return run.tags | {"manual_pct": run.manual_pct}


def curves_in(file: Path) -> Curves:
    return read_json(file) if file.exists() else []


def span_of(curves: Curves) -> tuple[int, int]:
    """When a training began and ended. Now, if its curves do not say."""
    if not curves or "time" not in curves[0]:
        return now_ms(), now_ms()
    return round(1000 * (curves[0]["time"] - curves[0]["seconds"])), round(
        1000 * curves[-1]["time"]
    )


def curve_metrics(curves: Curves) -> list[Metric]:
    metrics = []
    for point in curves:
        values = {name: value for name, value in point.items() if name not in ("step", "time")}
        metrics += metrics_of(values, span_of([point])[1], step=int(point["step"]))
    return metrics


def trial_metrics(trials: Sequence[Mapping[str, Any]], when: int) -> list[Metric]:
    """The chosen one comes again at the end, since a run shows each metric's last value."""
    chosen = [max(trials, key=lambda trial: trial["objective"])] if trials else []
    metrics = []
    for number, trial in enumerate([*trials, *chosen]):
        values = {name: value for name, value in trial.items() if name != "thresholds"}
        metrics += metrics_of(values | trial["thresholds"], when, "trial_", number)
    return metrics


def training_inputs(
    own: Iterable[card_format.Dataset], base: card_format.Card | None
) -> list[DatasetInput]:
    inputs: dict[str, DatasetInput] = {}
    for context, datasets in (("training", own), ("base", base.datasets if base else [])):
        for each in datasets:
            is_share = each.percent < 100
            labels = f"{each.labels} {each.percent:g}%" if is_share else each.labels
            digest = hash_value([each.labels_hash, each.ground_hash]) if is_share else None
            counts = each.model_dump(include={"training_dwellings", "validation_dwellings"})
            for found in (
                dataset_input(each.scene, labels, digest or each.labels_hash, context, counts),
                dataset_input(each.scene, "image", each.image_hash, context),
            ):
                inputs.setdefault(found.dataset.name, found)
    return list(inputs.values())


def dataset_input(
    scene: str, part: str, digest: str, context: str, profile: Mapping[str, int] | None = None
) -> DatasetInput:
    source = json.dumps({"uri": f"data/{scene}"})
    return DatasetInput(
        Dataset(f"{scene}/{part}", digest, "local", source, None, profile and json.dumps(profile)),
        [InputTag("mlflow.data.context", context)],
    )
