"""Thick cloud: featureless, as bright as anything in the image, and wider than any shelter.

It is judged in the blue band, where sand is dark and cloud is not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from affine import Affine

from dwellings.geodata.grid import polygonise
from dwellings.geodata.layer import apply_affine

CELL_M, PROBES = 4.0, 4  # each cell is probed at 4 × 4 places
MOST_VARIATION = 0.2  # within a cell, as a share of its brightness
OVER_GROUND, OF_BRIGHTEST = 1.5, 0.8
NARROWEST_M = 40.0
RECTANGULAR, LARGEST_HALL_M2 = 0.91, 10_000
FRINGE_M = 8.0


class Patch(NamedTuple):
    brightness: np.ndarray  # of each cell; 0 where it has features
    transform: Affine


def smooth_patches(blue: np.ndarray, valid: np.ndarray, place: Affine, pixel_m: float) -> Patch:
    step = max(1, round(CELL_M / PROBES / pixel_m))
    probes = np.where(valid[::step, ::step], blue[::step, ::step], 0).astype(np.float32)
    square = np.ones((PROBES, PROBES), np.uint8)
    low, high = (
        extreme(probes, square, anchor=(0, 0))[::PROBES, ::PROBES]
        for extreme in (cv2.erode, cv2.dilate)
    )
    return Patch(
        np.where(high - low < MOST_VARIATION * high, high, 0), place @ Affine.scale(step * PROBES)
    )


def find_clouds(patches: Sequence[Patch], blue: np.ndarray, to_metres: Affine) -> shapely.Geometry:
    """In the image's CRS. `blue` is a sample of the whole image."""
    ground, brightest = np.percentile(blue, [15, 99.8])
    level = max(OVER_GROUND * ground, OF_BRIGHTEST * brightest, 1e-9)
    bright = []
    for brightness, transform in patches:
        # Single white roofs go first, as there can be thousands.
        cells = cv2.morphologyEx(
            (brightness > level).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3))
        )
        if cells.any():
            bright.extend(polygonise(cells, to_metres @ transform)[0])
    if not bright:
        return shapely.Polygon()
    areas = shapely.get_parts(
        shapely.union_all(shapely.buffer(bright, CELL_M / 2, join_style="mitre"))
    )
    sizes = shapely.area(areas)
    # Grown a little, so that the steps of a turned outline do not count against it.
    fill = shapely.area(shapely.buffer(areas, CELL_M / 4)) / shapely.area(
        shapely.oriented_envelope(areas)
    )
    is_hall = (fill > RECTANGULAR) & (sizes < LARGEST_HALL_M2)
    cores = shapely.union_all([shapely.Polygon(), *areas[~is_hall]]).buffer(-NARROWEST_M / 2)
    return apply_affine(cores.buffer(NARROWEST_M / 2 + FRINGE_M), ~to_metres)
