"""Joins what overlapping windows found into one layer, with no roof cut or counted twice."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from dwellings.geodata.grid import Window
from dwellings.scoring.matching import interiors_meet, subtract

EDGE_PX = 3  # a roof this near the edge of a view may go on beyond it
LEAST_OWN = 0.45  # of a roof must be left once better views have had their part


class WindowRoofs(NamedTuple):
    """The roofs, in grid pixels, that reach into a window, as seen with a margin around it."""

    window: Window
    view: Window
    shapes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray  # rows among the model's; 0 if it has none


def stitch(found: Sequence[WindowRoofs]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shapes, scores and classes."""
    if not found:
        return np.empty(0, object), np.empty(0), np.empty(0, int)
    shapes = np.concatenate([roofs.shapes for roofs in found])
    scores = np.concatenate([roofs.scores for roofs in found])
    source = np.repeat(np.arange(len(found)), [len(roofs.shapes) for roofs in found])
    windows = np.array([roofs.window for roofs in found])[source]
    views = np.array([roofs.view for roofs in found])[source]
    bounds = shapely.bounds(shapes)
    clearance = np.hstack([bounds[:, :2] - views[:, :2], views[:, 2:] - bounds[:, 2:]]).min(axis=1)

    cut_rivals = _rivals(np.where(clearance < EDGE_PX, shapes, shapely.Polygon()), source)
    for group in _parts_of_one_roof(shapes, cut_rivals, shapely.box(*views.T)):
        # A network is least sure at the edge of its view, so the outer margin is left out.
        trusted = shapely.box(*((windows[group] + views[group]) // 2).T)
        joined = shapely.union_all(shapely.intersection(shapes[group], trusted))
        scores[group[0]] = np.average(scores[group], weights=shapely.area(shapes[group]))
        shapes[group] = shapely.Polygon()
        shapes[group[0]] = largest_part(joined)
        source[group[0]] = -1 - group[0]

    # Views overlap by two margins. Only one window saw a roof that lies further in.
    shared = clearance < 2 * (windows - views)[:, 0]
    shapes[shared] = _without_doubles(shapes[shared], source[shared], clearance[shared])
    kept = np.flatnonzero(~shapely.is_empty(shapes))
    left, top = shapely.bounds(shapes[kept])[:, :2].T
    kept = kept[np.lexsort((left, top))]
    return shapes[kept], scores[kept], np.concatenate([roofs.classes for roofs in found])[kept]


def largest_part(shape: shapely.Geometry) -> shapely.Polygon:
    parts = [part for part in shapely.get_parts(shape) if part.area > 0]
    return max(parts, key=shapely.area, default=shapely.Polygon())


def _rivals(shapes: np.ndarray, source: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows from different windows that share area."""
    rows, others = shapely.STRtree(shapes).query(shapes)
    rows, others = (side[source[rows] < source[others]] for side in (rows, others))
    meet = interiors_meet(shapes[rows], shapes[others])
    return rows[meet], others[meet]


def _without_doubles(shapes: np.ndarray, source: np.ndarray, clearance: np.ndarray) -> np.ndarray:
    """Of two views of a roof, the one that saw more around it wins."""
    rows, others = np.sort(_rivals(shapes, source), axis=0)
    winners, losers = np.where(clearance[rows] >= clearance[others], (rows, others), (others, rows))
    least = LEAST_OWN * shapely.area(shapes)
    while len(losers):
        waits = np.isin(losers, losers[np.isin(winners, losers)])  # for a winner that may yet lose
        shapes = subtract(shapes, losers[~waits], shapes[winners[~waits]])
        for row in np.unique(losers[~waits]):
            left = largest_part(shapes[row]) if shapes[row].area > least[row] else shapes[row]
            shapes[row] = left if left.area > least[row] else shapely.Polygon()
        winners, losers = winners[waits], losers[waits]
    return shapes


def _parts_of_one_roof(
    shapes: np.ndarray, pairs: tuple[np.ndarray, np.ndarray], views: np.ndarray
) -> list[list[int]]:
    """Groups of cut shapes that agree where both of their windows could see."""

    def agree(row: int, other: int) -> bool:
        seen = min((shapes[row] & views[other]).area, (shapes[other] & views[row]).area)
        return (shapes[row] & shapes[other]).area > 0.5 * seen

    rivals = defaultdict(list)
    for row, other in np.transpose(pairs).tolist():
        rivals[row].append(other)
        rivals[other].append(row)
    waiting, groups = set(rivals), []
    while waiting:
        group = [min(waiting)]
        waiting.remove(group[0])
        for row in group:
            linked = [other for other in rivals[row] if other in waiting and agree(row, other)]
            waiting.difference_update(linked)
            group += linked
        if len(group) > 1:
            groups.append(group)
    return groups
