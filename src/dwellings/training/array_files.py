"""The files of a dataset's arrays. Each is named by all that it follows from, so it can be kept."""

from collections.abc import Callable, Mapping
from itertools import repeat
from pathlib import Path

import numpy as np
import shapely

from dwellings.geodata.grid import Grid, Window, cover, rasterise
from dwellings.geodata.ground import Ground
from dwellings.geodata.threads import ahead
from dwellings.models.arrays import Use
from dwellings.models.card import Card, Dataset
from dwellings.models.recipe import Recipe
from dwellings.storage.files import hash_value
from dwellings.storage.revision import code_hash
from dwellings.storage.writer import atomic
from dwellings.training.atlas import Atlas


def array_files(
    dataset: Dataset, recipe: Recipe, ground: Ground, seed: int, base: Card | None
) -> tuple[str, str, str]:
    """Of pixels, ids and use. `base` outlines the roofs that are labelled by a point."""
    image = [code_hash(), dataset.image_hash, recipe.pixel_size_m]
    share = [dataset.ground_hash, dataset.percent, dataset.cells, dataset.percent < 100 and seed]
    points = [dataset.as_points and share, base and base.id]
    held_out = [ground.split.model_dump(), ground.test_areas.wkb_hex, ground.drawn_over.wkb_hex]
    inputs: dict[str, list[object]] = {
        "pixels": [recipe.stretch],
        "ids": [dataset.labels_hash, recipe.classes, dataset.has_points and points],
        "use": [share, dataset.training_m2, held_out],
    }
    pixels, ids, use = (f"{name}-{hash_value([*image, *own])}.npy" for name, own in inputs.items())
    return pixels, ids, use


def write_array(
    path: Path, atlas: Atlas, dtype: type, values: Callable[[Window], np.ndarray], *bands: int
) -> None:
    """`values` gives those of a chunk of the grid."""
    with atomic(path) as draft:
        array = np.lib.format.open_memmap(draft, "w+", dtype, (*atlas.shape, *bands))
        # Written out in full first: a full disk then raises here, where a sparse map would crash.
        with draft.open("r+b") as stream:
            stream.seek(array.offset)
            stream.writelines(repeat(bytes(array.strides[0]), len(array)))
        chunks, places = zip(*atlas.chunks, strict=True)
        for place, part in zip(places, ahead(values, chunks), strict=True):
            array[place.slices] = part
        del array  # Windows cannot move a file that is mapped


def write_ids(path: Path, atlas: Atlas, shapes: np.ndarray, ids: np.ndarray) -> None:
    index = shapely.STRtree(shapes)

    def values(chunk: Window) -> np.ndarray:
        rows = np.sort(index.query(chunk.box))
        return np.append(0, ids[rows]).astype(np.int32)[rasterise(shapes[rows], chunk)]

    write_array(path, atlas, np.int32, values)


def write_use(path: Path, atlas: Atlas, grid: Grid, areas: Mapping[Use, shapely.Geometry]) -> None:
    """Later areas lie on top."""
    # A resampled pixel draws on its neighbours, so the outermost are left out.
    parts = {
        use: shapely.STRtree(shapely.get_parts(grid.to_pixels(area).buffer(-1, join_style="mitre")))
        for use, area in areas.items()
    }

    def values(chunk: Window) -> np.ndarray:
        uses = np.zeros(chunk.shape, np.uint8)
        for use, index in parts.items():
            near = shapely.MultiPolygon(list(index.geometries[index.query(chunk.box)]))
            uses[cover(near, chunk)] = use
        return uses

    write_array(path, atlas, np.uint8, values)
