"""The systematic offset between two layers of the same roofs."""

import cv2
import numpy as np
import shapely

from dwellings.geodata.layer import as_areas, is_point, translate
from dwellings.scoring.matching import match, overlaps

MOST_SHIFT_M = 15.0
BIN_M = 0.5
MOST_VOTERS = 5000
FEWEST_PAIRS = 5


def find_shift(fixed: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """How many metres east and north `moved` lies from `fixed`; zero if too few roofs agree.

    Roofs of like size vote for their offsets. A regular street grid gives echoes one plot away,
    but only at the true offset do the sizes and the irregularities agree too.
    """
    if is_point(fixed).any() or is_point(moved).any():  # so that like is compared with like
        fixed, moved = (as_areas(shapely.centroid(shapes)) for shapes in (fixed, moved))
    fixed = fixed[:: max(1, len(fixed) // MOST_VOTERS)]
    here, there = shapely.centroid(fixed), shapely.centroid(moved)
    rows, others = shapely.STRtree(there).query(here, "dwithin", MOST_SHIFT_M)
    if len(rows) < FEWEST_PAIRS:
        return np.zeros(2)
    offsets = shapely.get_coordinates(there[others]) - shapely.get_coordinates(here[rows])
    sizes = np.sort([shapely.area(fixed)[rows], shapely.area(moved)[others]], axis=0)
    edges = np.arange(-MOST_SHIFT_M - BIN_M / 2, MOST_SHIFT_M + BIN_M, BIN_M)
    weights = (sizes[0] / sizes[1]) ** 2
    votes = np.histogram2d(offsets[:, 0], offsets[:, 1], (edges, edges), weights=weights)[0]
    # In a perfectly regular camp the echoes tie, and the smallest shift is the likeliest.
    centres = edges[:-1] + BIN_M / 2
    votes = cv2.GaussianBlur(votes, (0, 0), 1.5, borderType=cv2.BORDER_REFLECT)
    votes = votes * (1 - 0.01 * np.hypot(centres[:, None], centres))
    rough = centres[list(np.unravel_index(votes.argmax(), votes.shape))]

    near = np.unique(others)
    rows, others = match(overlaps(translate(fixed, rough), moved[near]), min_iou=0.4)
    if len(rows) < max(FEWEST_PAIRS, 0.2 * min(len(fixed), len(near))):
        return np.zeros(2)
    offsets = shapely.get_coordinates(there[near[others]]) - shapely.get_coordinates(here[rows])
    return np.median(offsets, axis=0)
