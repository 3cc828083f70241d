"""Labels that a model makes, for the ground that a small share of manual labels leaves."""

from typing import NamedTuple

import numpy as np
import shapely

from dwellings.geodata.layer import Layer, lies_mostly_in, translate
from dwellings.geodata.scene import Scene
from dwellings.labels.alignment import label_shift
from dwellings.mapping.mapper import Mapper, Model


class PseudoLabels(NamedTuple):
    """In the image's CRS."""

    area: shapely.Geometry
    roofs: Layer
    unsure: np.ndarray  # shapes that are taught neither as roof nor as ground


def own_outlines(teacher: Model, scene: Scene, area: shapely.Geometry) -> PseudoLabels:
    roofs, doubtful = Mapper(teacher, scene.image, area).run_with_doubtful()
    return PseudoLabels(area, roofs, doubtful.shapes)


def corrected_obia(teacher: Model, scene: Scene, area: shapely.Geometry) -> PseudoLabels:
    """Moved onto the roofs; the teacher adds those that they miss, and doubts the false ones."""
    seen, grid = own_outlines(teacher, scene, area), scene.image.grid(teacher.card.pixel_size_m)
    drawn = grid.to_pixels(scene.labels("obia").shapes)
    obia = grid.to_map(translate(drawn, -label_shift(scene.image, grid, drawn)))
    is_confirmed = lies_mostly_in(obia, seen.roofs.union())
    is_missed = ~lies_mostly_in(seen.roofs.shapes, shapely.union_all(obia[is_confirmed]))
    roofs = np.concatenate([obia[is_confirmed], seen.roofs.shapes[is_missed]])
    unsure = np.concatenate([obia[~is_confirmed], seen.unsure])
    return PseudoLabels(area, Layer(roofs, grid.crs), unsure)
