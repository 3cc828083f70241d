"""A count that can be defended: check a random sample of cells, and correct the model by it.

The estimator is the regression estimator of survey sampling, with the model's count in each
cell as the auxiliary variable. A poor model widens the interval; it does not bias the total.
"""

import math
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.special import stdtrit

from dwellings.errors import DwellingsError
from dwellings.geodata.layer import cut

LARGEST_CELL_M, SMALLEST_CELL_M = 128, 16
MOST_IN_CELL = 14
FEWEST_CHECKED = 20


@dataclass(frozen=True)
class Estimate:
    total: float
    low: float
    high: float
    checked_cells: int
    cells: int
    more_cells: int  # to check, for the wanted precision


def survey_cells(points: np.ndarray, ground: shapely.Geometry, seed: int) -> np.ndarray:
    """Cells that tile the ground, in random order: the first n are a simple random sample.

    Crowded squares are halved, so that each is quick to count and none weighs too much.
    """
    low, high = np.reshape(ground.bounds, (2, 2))
    columns, rows = (np.arange(*ends, LARGEST_CELL_M) for ends in zip(low, high, strict=True))
    corners = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)
    size, index, squares = np.full(2, float(LARGEST_CELL_M)), shapely.STRtree(points), []
    while len(corners):
        boxes = shapely.box(*corners.T, *(corners + size).T)
        is_crowded = np.bincount(index.query(boxes)[0], minlength=len(boxes)) > MOST_IN_CELL
        is_crowded &= size.max() > SMALLEST_CELL_M
        squares.append(boxes[~is_crowded])
        step = np.where(np.arange(2) == size.argmax(), size / 2, 0)
        corners = np.concatenate([corners[is_crowded], corners[is_crowded] + step])
        size -= step
    cells = cut(np.concatenate(squares), ground)
    return np.random.default_rng(seed).permutation(cells[shapely.area(cells) > 0])


def estimate_total(predicted: np.ndarray, checked: np.ndarray, precision: float) -> Estimate:
    """`predicted` is for every cell in the sample's order, and `checked` for the first ones.

    `precision` is the wanted half-width of the 95% interval, as a share of the total.
    """
    cells, count = len(predicted), len(checked)
    counted = float(checked.sum())
    if count == cells:
        return Estimate(counted, counted, counted, count, cells, 0)
    if count < FEWEST_CHECKED:
        needed = min(FEWEST_CHECKED, cells)
        raise DwellingsError(f"{count} cells are checked. An interval takes at least {needed}.")
    sampled = predicted[:count] - predicted[:count].mean()
    spread = max(float(sampled @ sampled), 1e-9)
    # Drawn towards 1 by the weight of one cell, which matters only if the counts hardly vary.
    slope = (sampled @ checked + 1) / (spread + 1)
    gap = predicted.mean() - predicted[:count].mean()
    total = cells * (checked.mean() + slope * gap)

    residuals = checked - checked.mean() - slope * sampled
    leverage = np.minimum(1 / count + sampled**2 / (spread + 1), 0.5)
    weights = 1 + count * gap * sampled / (spread + 1)
    # The added 1 is one error that was not seen: a clean sample does not prove a clean map.
    variance = (np.sum((weights * residuals) ** 2 / (1 - leverage)) + 1) / count
    quantile = float(stdtrit(count - 2, 0.975))
    half = quantile * cells * math.sqrt((1 - count / cells) * variance / count)

    wanted = (precision * max(total, 1) / quantile / cells) ** 2
    more = max(0, math.ceil(1 / (wanted / variance + 1 / cells)) - count)
    total = max(total, counted)
    return Estimate(total, max(total - half, counted), total + half, count, cells, more)
