"""The cells most worth digitising next: for a person, and as an arm of the study."""

from pathlib import Path

import numpy as np
import shapely

from dwellings.card import Source
from dwellings.errors import DwellingsError
from dwellings.geodata.ground import Ground, tile
from dwellings.geodata.layer import Layer, polygonal
from dwellings.geodata.output import write_layers
from dwellings.geodata.scene import AOI_LAYER, DONE, Scene
from dwellings.geodata.style import Style
from dwellings.geodata.vectors import FOOTPRINTS_LAYER
from dwellings.mapping.doubt import by_doubt
from dwellings.mapping.mapper import Mapper, Model


def suggest_cells(
    model: Model, scene: Scene, ground: Ground, count: int, output: Path
) -> tuple[int, int]:
    """Writes the cells with the model's outlines to correct, and returns how many of each."""
    trusted = [
        scene.labelled_area(name) for name in ("manual", "corrected") if name in scene.label_sets
    ]
    open_ground = polygonal(
        ground.visible(scene, "train") - shapely.union_all([shapely.Polygon(), *trusted])
    )
    cells = tile(open_ground, scene.image.crs, ground.split.block_m / 2, sliver=0.3)
    if not len(cells):
        raise DwellingsError(f"All training ground of {scene.name} has manual or corrected labels.")
    chosen = by_doubt(model, scene.image, cells)[:count]
    roofs = Mapper(model, scene.image, chosen.union()).run()
    ranks = np.arange(1, len(chosen) + 1)
    fields = {
        "rank": ranks,
        "doubt_m2": chosen.fields["doubt_m2"],
        DONE: np.zeros(len(chosen), bool),
    }
    write_layers(
        output,
        {FOOTPRINTS_LAYER: roofs, AOI_LAYER: Layer(chosen.shapes, chosen.crs, fields)},
        {AOI_LAYER: Style(f"if({DONE}, 'done', 'to do')", {"to do": "#ff3030", "done": "#30d060"})},
    )
    return len(chosen), len(roofs)


def suggested_source(
    model: Model, scene: Scene, ground: Ground, labels: str, percent: float
) -> Source:
    """As a person would work down the list, and stop before `percent` of the scene's labels.

    The labels play no part in the order. They only say when the budget is spent.
    """
    cells = ground.cells(scene, labels, "train")
    ranked = by_doubt(model, scene.image, cells.with_fields(number=np.arange(len(cells))))
    middles = shapely.STRtree(shapely.point_on_surface(scene.labels(labels).shapes))
    counts = np.bincount(middles.query(ranked.shapes, "intersects")[0], minlength=len(ranked))
    affordable = np.cumsum(counts) <= counts.sum() * percent / 100
    affordable[0] = True
    numbers = tuple(ranked.fields["number"][affordable].tolist())
    return Source(scene=scene.name, labels=labels, percent=percent, cells=numbers)
