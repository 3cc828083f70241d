"""Which windows to map, so that unobserved and unwanted ground costs nothing."""

import math

import numpy as np
import shapely

from dwellings.geodata.grid import Window

STRIDE_PX = 32  # every network's coarsest step; windows on it see a place alike
MOST_STREAMS = 4  # windows in a network at once; each holds its activations in memory


def plan_windows(area: shapely.Geometry, size_px: int) -> list[Window]:
    """Disjoint windows of at most `size_px` a side that cover an area given in pixels."""
    if area.is_empty:
        return []
    whole = _around(area)
    # Equal windows, so that no thin one is left at the edge.
    height, width = (
        math.ceil(side / math.ceil(side / size_px) / STRIDE_PX) * STRIDE_PX for side in whole.shape
    )
    tiles = [
        Window(left, top, left + width, top + height).within(whole)
        for top in range(whole.top, whole.bottom, height)
        for left in range(whole.left, whole.right, width)
    ]
    shapely.prepare(area)
    needed = shapely.intersects(area, shapely.box(*np.transpose(tiles)))
    windows = []
    for tile in (tiles[row] for row in np.flatnonzero(needed)):
        parts = shapely.get_parts(area & tile.box)
        windows += _disjoint([_around(part) for part in parts if part.area > 0.01])
    return windows


def _around(shape: shapely.Geometry) -> Window:
    low, high = np.reshape(shape.bounds, (2, 2))
    edges = np.concatenate([np.floor((low + 0.01) / STRIDE_PX), np.ceil((high - 0.01) / STRIDE_PX)])
    return Window(*(edges * STRIDE_PX).astype(int).tolist())


def _disjoint(windows: list[Window]) -> list[Window]:
    kept: list[Window] = []
    while windows:
        window = windows.pop()
        clash = next((other for other in kept if min(window.within(other).shape) > 0), None)
        if clash:
            kept.remove(clash)
            windows.append(_around(window.box | clash.box))
        else:
            kept.append(window)
    return kept
