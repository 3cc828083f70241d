"""How long a study will take on this machine."""

import math
import os
import platform
from collections.abc import Sequence
from dataclasses import asdict

from dwellings.models.card import Source
from dwellings.models.length import Length
from dwellings.models.recipe import Recipe
from dwellings.project.project import Project
from dwellings.storage.files import hash_value, read_json, write_json
from dwellings.study.plan import Plan

STAGE_S, MODEL_S = 6, 10  # to start a stage; to export, tune, score and log a model
USUAL_PATIENCES = 5  # that a training runs for, before it stops by itself
NOT_OF_PACE = ("steps", "epochs", "patience", "learning_rate")


def estimate(project: Project, plan: Plan) -> str:
    """Of the whole study, with nothing yet trained."""
    seconds, is_open = 0.0, False
    for training in plan.trainings:
        pace = _pace(project, training.recipe)
        seconds += STAGE_S * (4 if training.finetunes else 2)
        finetunes = [(each.sources, True) for each in training.finetunes.values()]
        for sources, is_finetune in [(training.sources, False), *finetunes]:
            batches = _batches_an_epoch(project, training.recipe, sources)
            most, patience = Length.of(training.recipe, is_finetune, batches, 1)
            seconds += MODEL_S + pace * min(most, USUAL_PATIENCES * (patience or most))
            is_open |= bool(patience)
    time = f"{seconds / 3600:.1f} hours" if seconds > 7200 else f"{math.ceil(seconds / 60)} minutes"
    caveat = ", though each training goes on while validation gains" if is_open else ""
    return f"From the start, it takes about {time} on this machine{caveat}."


def _pace(project: Project, recipe: Recipe) -> float:
    """Timed once on each machine."""
    network = {k: v for k, v in asdict(recipe).items() if not k.endswith(NOT_OF_PACE)}
    key = hash_value([network, platform.node(), os.cpu_count(), os.environ.get("OMP_NUM_THREADS")])
    file = project.root / "work" / "pace" / f"{key}.json"
    if not file.exists():
        from dwellings.models.pace import seconds_a_step

        write_json(file, seconds_a_step(recipe))
    return read_json(file)


def _batches_an_epoch(project: Project, recipe: Recipe, sources: Sequence[Source]) -> int:
    if not (recipe.epochs or recipe.finetune_epochs):
        return 0
    patches = 0.0
    for source in sources:
        scene = project.scenes[source.scene]
        grid = scene.image.grid(recipe.pixel_size_m or scene.image.pixel_size_m)
        area = grid.to_pixels(project.ground.area(scene, source.labels, "train")).area
        patches += area * source.percent / 100 / recipe.patch_stride_px**2
    return math.ceil(patches / recipe.batch)
