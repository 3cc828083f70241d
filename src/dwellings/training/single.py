"""One training outside `dvc repro`, by the stages' own code."""

import gc
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic import create_model
from ruamel.yaml import YAML, YAMLError

from dwellings.errors import DwellingsError
from dwellings.geodata.ground import Ground, Split
from dwellings.geodata.scene import Scene
from dwellings.mapping.mapper import Model
from dwellings.models.card import Card, Source, read_card
from dwellings.models.kinds import kind_of, overlaid, preset
from dwellings.models.recipe import Recipe
from dwellings.storage.settings import Schema, validate
from dwellings.storage.writer import scratch_folder
from dwellings.training.job import Job
from dwellings.training.prepare import Preparer
from dwellings.training.tune import tune_model

MANY_SCENES, SHELTERS_PCT = 5, 50
FEW_LABELS = 1000


def choose_recipe(
    kind: str | None, name: str | None, settings: Sequence[str], base: Path | None
) -> Recipe:
    recipe = (
        read_card(base).recipe.for_finetuning()
        if base
        else preset(kind or "unet", name or "default")
    )
    if kind not in (None, recipe.kind) or name not in (None, recipe.recipe):
        raise DwellingsError(
            f"{base} is a {recipe.recipe} {recipe.kind}, and a fine-tune stays one."
        )
    values = asdict(recipe) | ({"pixel_size_m": None} if base else {})  # settled with the labels
    given = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        try:
            given[key.strip()] = YAML(typ="safe").load(text)
        except YAMLError:
            equals = ""
        if not equals:
            raise DwellingsError(f"'{setting}' must read key=value, as in encoder=resnet34.")
    fields: dict[str, Any] = {recipe.kind: type(recipe)}
    schema = create_model("Settings", __base__=Schema, **fields)
    recipe = getattr(validate(schema, {recipe.kind: overlaid(values, given)}, "--set"), recipe.kind)
    kind_of(recipe).check(recipe)
    return recipe


def validation_share(
    scenes: Sequence[Scene], labels: str, recipe: Recipe, given: float | None
) -> float:
    """In our recipes few labels all teach: blocks held out would cost more than they gain."""
    if given is not None:
        return validate(Split, {"validation": given, "test": 0}, "--validation").validation
    count = sum(len(scene.labels(labels.lower())) for scene in scenes)
    return 0 if count < FEW_LABELS and not recipe.follows_paper else Split().validation


def train_single(
    scenes: Sequence[Scene],
    ground: Ground,
    output: Path,
    recipe: Recipe,
    labels: str,
    base: Path | None,
    seed: int,
    trials: int,
    minutes: float | None,
    **fitting: Any,
) -> Card:
    """`fitting` are further options of `fit_job`."""
    if minutes is not None and not minutes > 0:
        raise DwellingsError("The minutes to train must be above 0.")
    sources = [Source(scene=scene.name, labels=labels.lower()) for scene in scenes]
    checkpoints = output.with_name(f".{output.name}.resume")
    with scratch_folder(output.parent) as scratch:
        prepared, trained = scratch / "prepared", scratch / "trained"
        start = Model(base) if base else None
        preparer = Preparer(scenes, ground, seed, prepared, start, is_only_job=True)
        job = preparer.job("training", recipe, sources)
        if _is_for_other_places(job) and not base:
            job = job.model_copy(update={"recipe": replace(job.recipe, shelters=SHELTERS_PCT)})
        from dwellings.training.fit import fit_job  # torch, once the inputs have proved sound

        fit_job(job, prepared, trained, checkpoints, base=base, minutes=minutes, **fitting)
        gc.collect()  # unmaps the arrays, which Windows would else not delete
        card = tune_model(trained, output, preparer.scenes, ground, trials)
    shutil.rmtree(checkpoints)
    return card


def _is_for_other_places(job: Job) -> bool:
    """A model of many scenes, whose labels mean any roof, is a base for unseen camps."""
    is_general = not job.recipe.classes and not any(each.has_points for each in job.datasets)
    return is_general and job.recipe.shelters is None and len(job.datasets) >= MANY_SCENES
