"""Which outlines of two dates are the same roof, though one map may join what the other splits."""

from typing import NamedTuple

import numpy as np
import shapely

from dwellings.geodata.layer import Layer
from dwellings.scoring.matching import match_middles, overlaps

SAME_ROOF = 0.3  # of the smaller of two outlines, shared
# How much of an outline 1, 2, and 5 or more smaller ones must cover to be the same roof. A speck
# cannot vouch for a roof, nor can the tents that a warehouse replaced.
PARTS, LEAST_COVER = (1, 2, 5), (0.15, 0.5, 0.8)


class Links(NamedTuple):
    """Pairs of rows, those that share most first. A row may be in several."""

    first: np.ndarray
    second: np.ndarray


def link_roofs(first: Layer, second: Layer) -> Links:
    """Both have `area_m2`. A roof of unknown extent is the one that it lies on."""
    pairs = overlaps(first.shapes, second.shapes)
    areas = shapely.area(np.concatenate([first.shapes, second.shapes]))
    ends = np.stack([pairs.first, pairs.second + len(first)])
    near = pairs.area > SAME_ROOF * areas[ends].min(axis=0)
    ends, shared = ends[:, near], pairs.area[near]
    larger = np.where(areas[ends[0]] >= areas[ends[1]], *ends)
    parts, covered = (np.bincount(larger, weights)[larger] for weights in (None, shared))
    same = covered > areas[larger] * np.interp(parts, PARTS, LEAST_COVER)
    by_outline = (ends - [[0], [len(first)]])[:, same][:, np.argsort(-shared[same], kind="stable")]
    by_mark = _on_outlines(first, second), _on_outlines(second, first)[::-1]
    rows = np.hstack([by_outline, *by_mark])
    return Links(*rows[:, np.sort(np.unique(rows, axis=1, return_index=True)[1])])


def _on_outlines(roofs: Layer, others: Layer) -> np.ndarray:
    marks = np.flatnonzero(np.isnan(roofs.fields["area_m2"]))
    if not len(marks):
        return np.empty((2, 0), int)
    rows, found = match_middles(others.shapes, roofs.shapes[marks])
    return np.stack([marks[found], rows])
