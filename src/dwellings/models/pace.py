"""How long a training step of a recipe takes on this machine."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from dwellings.models.arrays import SceneArrays, Use
from dwellings.models.device import choose_device
from dwellings.models.kind import LabelSizes
from dwellings.models.kinds import kind_of
from dwellings.models.loop import FitOptions, fit
from dwellings.models.recipe import Recipe

TIMED_S = 2
SIDE_PX, ROOF_PX, APART_PX = 512, 16, 32  # of a made-up camp


def made_up_camp(folder: Path, side_px: int = SIDE_PX) -> SceneArrays:
    rows, columns = np.mgrid[:side_px, :side_px]
    is_roof = np.maximum(rows % APART_PX, columns % APART_PX) < ROOF_PX
    ids = is_roof * (1 + rows // APART_PX * side_px + columns // APART_PX)
    pixels = np.dstack([80 + 100 * is_roof] * 3).astype(np.uint8)
    files = [folder / f"{name}.npy" for name in ("pixels", "ids", "use")]
    for file, array in zip(files, (pixels, ids, np.full_like(ids, Use.TRAINING)), strict=True):
        np.save(file, array)
    return SceneArrays(*files)


def seconds_a_step(recipe: Recipe) -> float:
    corners = np.argwhere(np.ones((SIDE_PX // APART_PX,) * 2)) * APART_PX
    sizes, kind = LabelSizes(np.full(len(corners), ROOF_PX), [corners]), kind_of(recipe)
    # Random weights, so that nothing is downloaded; at this rate they cannot diverge.
    recipe = kind.settled(replace(recipe, pixel_size_m=1.0, learning_rate=1e-6), sizes)
    with tempfile.TemporaryDirectory() as scratch:
        options = FitOptions(
            recipe,
            [made_up_camp(Path(scratch))],
            Path(scratch, "checkpoint.pt"),
            minutes=TIMED_S / 60,
            device=choose_device(),
            title="timing",
        )
        first, *later = fit(kind.network(recipe), options).curves
        del options  # unmaps the arrays, which Windows would else not delete
    if not later:
        return first["seconds"] / first["step"]
    # Without the first steps, which warm up.
    return (later[-1]["seconds"] - first["seconds"]) / (later[-1]["step"] - first["step"])
