"""Differences between runs, each with an interval that is paired by test block and seed."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from dwellings.scoring.metrics import Interval, interval
from dwellings.study.results import Cell, Results

Runs = Sequence[Cell]


def gain(runs: Runs, over: Runs, metric: str) -> Interval:
    """The pooled metric of `runs` less that of `over`."""
    cells = (*runs, *over)
    blocks = sorted({block for cell in cells for block in cell.blocks})
    shared = set.intersection(*({run.seed for run in cell.seeds} for cell in cells))

    def tallies(side: Runs) -> np.ndarray:
        none = np.zeros_like(next(iter(side[0].blocks.values())))
        repeats = ([run for run in cell.seeds if run.seed in shared] or [cell] for cell in side)
        rows = [[[run.blocks.get(b, none) for b in blocks] for run in each] for each in repeats]
        return np.array(rows).sum(axis=0)

    return interval(tallies(runs), metric, baseline=tallies(over))


def paired_gain(
    runs: Runs, others: Runs, metric: str, key: Callable[[Cell], Hashable]
) -> Interval | None:
    """Pooled over the runs for which one of the others has the same key. None if none has."""
    partners = {key(run): run for run in reversed(others)}
    paired = [run for run in runs if partners.get(key(run), run) is not run]
    return gain(paired, [partners[key(run)] for run in paired], metric) if paired else None


def over_manual(results: Results, runs: Runs, metric: str) -> Interval | None:
    """Over the same target and strategy with all manual labels."""
    manual = [run for run in results.gao if run.labels == "manual" and not run.base]
    return paired_gain(runs, manual, metric, lambda run: (run.target, run.strategy))


def over_first_model(results: Results, run: Cell, metric: str) -> Interval | None:
    """Over the model of the site's first date and the main start, on the same target."""
    return paired_gain([run], results.gella, metric, lambda each: each.target)


def over_base(results: Results, run: Cell, metric: str) -> Interval:
    return gain([run], [results.cells[str(run.base)]], metric)


def format_gain(difference: Interval) -> str:
    if difference.low is None:
        return f"{difference.estimate:+.3f} (no interval)"
    return f"{difference.estimate:+.3f} ({difference.low:+.3f} to {difference.high:+.3f})"
