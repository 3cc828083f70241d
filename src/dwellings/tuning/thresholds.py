"""Optuna chooses a model's thresholds on validation ground, within its label budget."""

import os
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import shapely

from dwellings.card import Card, Precision, Thresholds, write_card
from dwellings.files import atomic, write_json
from dwellings.geodata.ground import Ground, Role
from dwellings.geodata.layer import layer_of
from dwellings.geodata.scene import Scene
from dwellings.mapping.mapper import Mapper, Model, View
from dwellings.scoring.metrics import pooled_scores
from dwellings.scoring.tally import Scorer
from dwellings.training.prepare import budget

TUNING = "tuning.json"
# Lowest, highest, step. Wider ranges fit the validation ground, and do worse elsewhere.
SEARCH = {
    "unet": {
        "mask": (0.45, 0.55, 0.05),
        "seed": (0.2, 0.6, 0.05),
        "size_m2": (1.0, 3.0, 1.0),
        "confidence": (0.6, 0.85, 0.025),
    },
    "maskrcnn": {"nms": (0.1, 0.7, 0.05), "confidence": (0.2, 0.9, 0.025), "mask": (0.3, 0.6, 0.1)},
}
# Whatever a trial of Mask R-CNN can keep, one of these keeps.
LOOSEST = [Thresholds(confidence=0.2, nms=nms / 100) for nms in range(10, 75, 5)]
COUNT_WEIGHT = 0.5
FEWEST_DWELLINGS = 40  # on fewer, tuning fits chance
MOST_F1_LOSS, MOST_COUNT_CHANGE = 0.005, 0.01  # of reduced precision against fp32
Sample = tuple[Scene, Scorer, shapely.Geometry]  # with the area that the scorer covers


def objective(scores: Mapping[str, float]) -> float:
    return scores["object_f1"] - COUNT_WEIGHT * abs(scores["count_bias"])


class Trials:
    """Scores any thresholds on one pass of the network, by the mapper's own steps."""

    def __init__(self, model: Model, scorers: Sequence[Sample]):
        self._scenes = []
        for scene, scorer, area in scorers:
            mapper = Mapper(model, scene.image, area)
            views = _views(mapper)
            self._scenes.append((mapper, views, scorer))
        self._known: dict[Thresholds, dict[str, float]] = {}

    def scores(self, thresholds: Thresholds) -> dict[str, float]:
        def tally(mapper: Mapper, views: list[View], scorer: Scorer) -> np.ndarray:
            found = [mapper.find(view, thresholds) for view in views]
            return scorer.compare(mapper.finish(found, thresholds)).tallies

        if thresholds not in self._known:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                tallies = list(pool.map(tally, *zip(*self._scenes, strict=True)))
            self._known[thresholds] = pooled_scores(tallies)
        return self._known[thresholds]


def _views(mapper: Mapper) -> list[View]:
    return list(mapper.each(lambda window: mapper.view(window, *LOOSEST)))


def scorers_for(
    card: Card, scenes: Mapping[str, Scene], ground: Ground, roles: Sequence[Role]
) -> list[Sample]:
    """The model's own labels, on its own share of the roles' ground."""
    scorers = []
    for lesson in card.trained_on:
        scene = scenes[lesson.scene]
        area = shapely.union_all([budget(ground, scene, lesson, role, card.seed) for role in roles])
        if not area.is_empty:
            scorer = Scorer(scene.labels(lesson.labels), layer_of(area, scene.image.crs))
            scorers.append((scene, scorer, area))
    return scorers


def tune_model(
    trained: Path,
    output: Path,
    scenes: Mapping[str, Scene],
    ground: Ground,
    trials: int,
    check_precision: bool = True,
) -> Card:
    """Write the model again with its best thresholds and lowest safe precision, and the trials."""
    model = Model(trained)
    card, recipe = model.card, model.card.recipe
    record: dict[str, Any] = {"trials": []}
    is_gaos = recipe.kind == "unet" and recipe.follows_paper
    dwellings = sum(lesson.validation_dwellings for lesson in card.trained_on)
    # Tuned against labels that miss roofs, a model would learn to miss them again.
    is_doubting = recipe.kind == "unet" and recipe.noisy_labels
    if trials and dwellings >= FEWEST_DWELLINGS and not (is_gaos or is_doubting):
        cached = Trials(model, scorers_for(card, scenes, ground, ["validation"]))
        record["trials"] = search(cached, SEARCH[recipe.kind], trials, card.seed, card.thresholds)
        best = max(record["trials"], key=lambda trial: trial["objective"])
        card = card.model_copy(update={"thresholds": Thresholds(**best["thresholds"])})
    if check_precision:
        scorers = scorers_for(card, scenes, ground, ["train", "validation"])
        precision, record["precision"] = _lowest_safe_precision(trained, card, scorers)
        card = card.model_copy(update={"precision": precision})
    with atomic(output) as draft:
        shutil.copytree(trained, draft, copy_function=shutil.copyfile)
        write_card(draft, card)
        write_json(draft / TUNING, record)
    return card


def search(
    cached: Trials,
    space: Mapping[str, tuple[float, float, float]],
    trials: int,
    seed: int,
    first: Thresholds,
) -> list[dict[str, Any]]:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial(first.model_dump(include=set(space)))
    records = []
    for _ in range(trials):
        trial = study.ask()
        values = {
            name: round(trial.suggest_float(name, low, high, step=step), 4)
            for name, (low, high, step) in space.items()
        }
        scores = cached.scores(Thresholds(**values))
        study.tell(trial, objective(scores))
        kept = {name: scores[name] for name in ("object_f1", "count_bias")}
        records.append({"thresholds": values, "objective": objective(scores), **kept})
    return records


def _lowest_safe_precision(
    folder: Path, card: Card, scorers: Sequence[Sample]
) -> tuple[Precision, dict[str, Any]]:
    """Checked on training ground too, since validation alone is too small to show 1%."""
    results: dict[str, Any] = {}
    precision: Precision
    for precision in ("bf16", "fp32"):
        model = Model(folder, precision=precision)
        model.card = card
        if model.runtime.precision != precision:
            return "fp32", {}
        tallies = [
            scorer.compare(Mapper(model, scene.image, area).run()).tallies
            for scene, scorer, area in scorers
        ]
        scores = pooled_scores(tallies)
        results[precision] = {name: scores[name] for name in ("object_f1", "predicted")}
    full, reduced = results["fp32"], results["bf16"]
    is_safe = (
        abs(reduced["object_f1"] - full["object_f1"]) <= MOST_F1_LOSS
        and abs(reduced["predicted"] - full["predicted"]) <= MOST_COUNT_CHANGE * full["predicted"]
    )
    return "bf16" if is_safe else "fp32", results
