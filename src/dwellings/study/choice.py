"""Orders cells so that the first few together look like the whole scene.

A pixel's look is its colour, with how sure the model is that it is roof. Cells picked for their
doubt alone, or for being quick to label, skew a fine-tune and teach less than random ones.
"""

import heapq
from collections.abc import Iterator

import numpy as np
import shapely

from dwellings.geodata.grid import Window, rasterise
from dwellings.geodata.image import Image
from dwellings.geodata.layer import Layer
from dwellings.mapping.mapper import MARGIN_PX, Mapper, Model

SHADES = 8  # of each colour
VERDICTS = (8, 128, 240)  # bytes of probability that part ground, maybe, likely and roof
LOOKS = SHADES**3 * (len(VERDICTS) + 1)


def looks_of(model: Model, image: Image, cells: Layer) -> np.ndarray:
    """(cell, look): how many of every fourth pixel have it."""
    mapper, thresholds = Mapper(model, image, cells.union()), model.card.thresholds
    shapes = mapper.grid.to_pixels(cells.shapes)
    index, inner = shapely.STRtree(shapes), (slice(MARGIN_PX, -MARGIN_PX, 2),) * 2

    def count(window: Window) -> tuple[np.ndarray, np.ndarray]:
        view, rows = mapper.view(window, thresholds), index.query(window.box)
        look = np.digitize(view.output.probability(view.observed, thresholds)[inner], VERDICTS)
        for band in np.moveaxis(view.pixels[inner], 2, 0):
            look = look * SHADES + band // (256 // SHADES)
        cell = rasterise(shapes[rows], window)[::2, ::2]
        counts = np.bincount((cell * LOOKS + look).ravel(), minlength=(len(rows) + 1) * LOOKS)
        return rows, counts.reshape(-1, LOOKS)[1:]

    looks = np.zeros((len(cells), LOOKS), np.float32)
    for rows, counts in mapper.each(count):
        looks[rows] += counts
    return looks


def best_first(looks: np.ndarray) -> Iterator[int]:
    """Rows of the cells. Each adds most to the Bhattacharyya overlap with the whole."""
    whole, taken = np.sqrt(looks.sum(axis=0)), np.zeros(looks.shape[1])

    def entry(row: int) -> tuple[float, int]:
        return (np.sqrt(taken) - np.sqrt(taken + looks[row])) @ whole, row

    # A cell's gain only falls, so one that still leads once it is brought up to date is the best.
    waiting = sorted(map(entry, range(len(looks))))
    while waiting:
        fresh = entry(heapq.heappop(waiting)[1])
        if waiting and fresh > waiting[0]:
            heapq.heappush(waiting, fresh)
        else:
            taken[:] += looks[fresh[1]]
            yield fresh[1]
