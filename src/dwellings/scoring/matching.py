"""Which polygons of two layers are the same object. Shapes lie in one plane."""

from functools import partial
from typing import NamedTuple

import numpy as np
import shapely

from dwellings.geodata.threads import in_batches

NEAR_M = 1.5
FEW_OBSTACLES = 4  # in one shape; more are joined, and taken from it at once


class Overlaps(NamedTuple):
    """Every pair of polygons that share area."""

    first: np.ndarray  # rows of the first layer
    second: np.ndarray
    pieces: np.ndarray  # the shared geometry
    area: np.ndarray
    iou: np.ndarray

    def of(self, is_kept: np.ndarray) -> "Overlaps":
        """As if the first layer had only these rows."""
        first, *others = (column[is_kept[self.first]] for column in self)
        return Overlaps(np.cumsum(is_kept)[first] - 1, *others)


def overlaps(first: np.ndarray, second: np.ndarray) -> Overlaps:
    rows, others = shapely.STRtree(second).query(first)
    pieces = in_batches(shapely.intersection, first[rows], second[others])
    shared = shapely.area(pieces)
    union = shapely.area(first)[rows] + shapely.area(second)[others] - shared
    real = shared > 1e-9 * union
    return Overlaps(
        rows[real], others[real], pieces[real], shared[real], shared[real] / union[real]
    )


def match(pairs: Overlaps, min_iou: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
    """One-to-one rows of both layers with IoU above `min_iou`, taken best first."""
    candidates = np.flatnonzero(pairs.iou > min_iou + 1e-9)
    candidates = candidates[np.argsort(-pairs.iou[candidates], kind="stable")]
    return one_to_one(pairs.first[candidates], pairs.second[candidates])


def match_middles(outlines: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One-to-one rows of both, nearest first, where the other's middle is near an outline."""
    middles = shapely.centroid(others)
    columns, rows = shapely.STRtree(outlines).query(middles, "dwithin", NEAR_M)
    gaps = shapely.distance(outlines[rows], middles[columns])
    off_centre = shapely.distance(shapely.centroid(outlines)[rows], middles[columns])
    order = np.lexsort((off_centre, gaps))
    return one_to_one(rows[order], columns[order])


def one_to_one(rows: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of which neither row is in an earlier one that was taken."""
    partner: dict[int, int] = {}
    taken: set[int] = set()
    for row, other in zip(rows.tolist(), others.tolist(), strict=True):
        if row not in partner and other not in taken:
            partner[row] = other
            taken.add(other)
    return np.array(list(partner), int), np.array(list(partner.values()), int)


def interiors_meet(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return in_batches(partial(shapely.relate_pattern, pattern="T********"), first, second)


def self_overlaps(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows within one layer whose interiors meet, the lower row first."""
    rows, others = shapely.STRtree(shapes).query(shapes)
    rows, others = rows[rows < others], others[rows < others]
    meet = interiors_meet(shapes[rows], shapes[others])
    return rows[meet], others[meet]


def without_overlaps(shapes: np.ndarray) -> np.ndarray:
    """Row for row, each shape less what earlier rows cover."""
    earlier, later = self_overlaps(shapes)
    return subtract(shapes, later, shapes[earlier])


def subtract(shapes: np.ndarray, rows: np.ndarray, obstacles: np.ndarray) -> np.ndarray:
    """Each obstacle taken from the shape in its row. A row may have several."""
    shapes, is_crowded = shapes.copy(), np.bincount(rows, minlength=1) > FEW_OBSTACLES
    for row in np.flatnonzero(is_crowded):
        shapes[row] -= shapely.union_all(obstacles[rows == row])
    rows, obstacles = rows[~is_crowded[rows]], obstacles[~is_crowded[rows]]
    while len(rows):
        turn, first = np.unique(rows, return_index=True)
        shapes[turn] = in_batches(shapely.difference, shapes[turn], obstacles[first])
        rows, obstacles = np.delete(rows, first), np.delete(obstacles, first)
    return shapes
