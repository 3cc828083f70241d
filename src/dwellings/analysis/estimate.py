"""A count that can be defended: the map's count, corrected by the cells that a person checked.

Within each stratum the estimator is the regression estimator of survey sampling, with the map's
count in each cell as the auxiliary variable. A poor map widens the interval; it does not bias
the total.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from dwellings.analysis.sampling import Design
from dwellings.errors import DwellingsError

FEWEST_INHABITED = 12  # checked cells; fewer say nothing of how roofs crowd
UNSEEN = 0.4  # how much of one wholly wrong cell is allowed for, beyond what the sample shows


class TooLittleEvidenceError(DwellingsError):
    """The checked cells do not yet support an interval."""


@dataclass(frozen=True)
class Estimate:
    total: float
    low: float
    high: float
    checked_cells: int
    cells: int
    more_cells: int  # to check, for the wanted precision
    empty_land_share: float = 0.0  # of the upper margin, owed to land with no sign of a dwelling


class _Fit(NamedTuple):
    """Of one stratum."""

    total: float
    variance: float  # of one cell's error
    rise: float  # the size of an error that may have been too rare to be drawn, upwards
    fall: float


def estimate_total(
    design: Design, mapped: np.ndarray, checked: np.ndarray, half_width: float, known: float = 0
) -> Estimate:
    """`mapped` has a count for every cell of the design, and `checked` for the first ones.

    `half_width` is the wanted half-width of the 95% interval, as a share of the total.
    `known` roofs stand on ground outside the design.
    """
    cells, count, counted = len(mapped), len(checked), float(checked.sum())
    if count == cells:
        return Estimate(*(known + counted,) * 3, count, cells, 0)
    _check_enough(design, count)
    if (inhabited := np.count_nonzero(checked)) < FEWEST_INHABITED:
        raise TooLittleEvidenceError(
            f"Only {inhabited} of the {count} checked cells hold a roof. An interval takes at "
            f"least {FEWEST_INHABITED} that do: check more, or outline the camp with --aoi."
        )
    fits = _fits(design, mapped, checked)
    total = known + max(float(fits[:, 0].sum()), counted)
    return _estimate(design, fits, count, total, known + counted, half_width)


def estimate_change(design: Design, mapped: np.ndarray, checked: np.ndarray) -> list[Estimate]:
    """New, removed, and net growth. Both arrays have a row of new, and one of removed."""
    (cells, count), counted = (mapped.shape[1], checked.shape[1]), checked.sum(axis=1).tolist()
    if count == cells:
        totals = (*counted, counted[0] - counted[1])
        return [Estimate(*(float(total),) * 3, count, cells, 0) for total in totals]
    _check_enough(design, count)
    new, removed = (_fits(design, *each) for each in zip(mapped, checked, strict=True))
    # A tent that was moved is both, so the errors of the two can cancel.
    variances = _fits(design, mapped[0] - mapped[1], checked[0] - checked[1])[:, 1]
    rises, falls = np.maximum(new[:, 2:], removed[:, :1:-1]).T
    net = np.column_stack([new[:, 0] - removed[:, 0], variances, rises, falls])
    return [
        _estimate(design, fits, count, float(fits[:, 0].sum()), least, np.inf)
        for fits, least in zip((new, removed, net), (*counted, -np.inf), strict=True)
    ]


def _check_enough(design: Design, count: int) -> None:
    if count < (fewest := min(design.fewest_checked, len(design.cells))):
        raise TooLittleEvidenceError(
            f"{count} cells are checked. An interval takes at least {fewest}."
        )


def _fits(design: Design, mapped: np.ndarray, checked: np.ndarray) -> np.ndarray:
    """A `_Fit` for each stratum that has cells."""
    # As many roofs as share a cell with the average one.
    typical = max(float(checked @ checked) / max(np.abs(checked).sum(), 1), 1)
    return np.array(
        [
            _fit(mapped[rows], checked[rows[: len(checked)]], typical * design.strata[n].surprise)
            for n in np.unique(design.stratum)
            for rows in [design.stratum == n]
        ]
    )


def _estimate(
    design: Design, fits: np.ndarray, count: int, total: float, least: float, half_width: float
) -> Estimate:
    numbers = np.unique(design.stratum)
    members = design.stratum == numbers[:, None]
    # For today's sample and for every longer one.
    drawn, sizes = members.cumsum(axis=1)[:, count - 1 :], members.sum(axis=1, keepdims=True)
    below, above = _margins(fits, drawn, sizes)
    more = int(np.argmax((below + above) / 2 <= half_width * max(abs(total), 1)))
    settled = np.array([design.strata[number].surprise >= 1 for number in numbers])
    without = _margins(fits[settled], drawn[settled, :1], sizes[settled])[1]
    return Estimate(
        total,
        max(total - float(below[0]), least),
        total + float(above[0]),
        count,
        len(design.cells),
        more,
        round(max(0.0, 1 - float(without[0] / above[0])), 3),
    )


def _fit(mapped: np.ndarray, checked: np.ndarray, surprise: float) -> _Fit:
    count = len(checked)
    sampled = mapped[:count] - mapped[:count].mean()
    # Drawn towards 1 by the weight of one cell, which matters only if the counts hardly vary.
    spread = float(sampled @ sampled) + 1
    slope = (sampled @ checked + 1) / spread
    gap = mapped.mean() - mapped[:count].mean()
    residuals = checked - checked.mean() - slope * sampled
    leverage = np.minimum(1 / count + sampled**2 / spread, 0.5)
    weights = 1 + count * gap * sampled / spread
    return _Fit(
        total=max(len(mapped) * (checked.mean() + slope * gap), checked.sum()),
        variance=float(np.mean((weights * residuals) ** 2 / (1 - leverage))),
        rise=max(surprise, residuals.max()),
        fall=max(min(slope, 1) * (mapped @ mapped) / max(mapped.sum(), 1), -residuals.min()),
    )


def _margins(fits: np.ndarray, drawn: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    """Below and above the total, for each column of (stratum, sample) numbers of cells drawn.

    As in Wilson's interval, the variance is the one that would hold at the bound: a total that
    is further off means more large errors, and these would make samples vary more.
    """
    _, variances, rises, falls = fits.T[..., None]
    stands_for = (sizes - drawn) / drawn
    variance = (sizes * stands_for * variances).sum(axis=0)
    squared = stdtrit(max(int(drawn[:, 0].sum()) - len(fits) - 1, 1), 0.975) ** 2
    shifts = (
        squared * UNSEEN * (stands_for * error).max(axis=0, initial=0) / 2
        for error in (falls, rises)
    )
    return [shift + np.sqrt(shift**2 + squared * variance) for shift in shifts]
