"""The study's charts, as PNG bytes."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dwellings.reports.page import as_png
from dwellings.study.results import Cell, Results

COLOURS = {"OCOS": "#0072b2", "OCTS": "#e69f00", "TCOS": "#009e73", "TCTS": "#cc79a7"}
TITLES = {"iou": "Pixel IoU", "object_f1": "Object F1"}


def trials_chart(trials: Sequence[Mapping[str, Any]]) -> bytes:
    """The objective by trial, and against each threshold."""
    objective = np.array([trial["objective"] for trial in trials])
    series = {"trial": np.arange(len(trials))}
    series |= {
        name: np.array([t["thresholds"][name] for t in trials]) for name in trials[0]["thresholds"]
    }
    figure = Figure((2.2 * len(series), 2.6))
    figure.subplots_adjust(0.09, 0.2, 0.99, 0.95, wspace=0.08)
    panels = figure.subplots(1, len(series), sharey=True)
    for axes, (name, values) in zip(panels, series.items(), strict=True):
        axes.plot(values, objective, ".", color="#0072b2")
        axes.plot(values[objective.argmax()], objective.max(), "*", color="#d55e00", markersize=12)
        axes.locator_params(nbins=3)
        axes.set_xlabel(name)
    panels[0].set_ylabel("objective")
    return as_png(figure)


def shares_chart(results: Results, target: str, metric: str) -> bytes:
    """Small enough to read on a phone."""
    figure = Figure((4.4, 3.6), layout="constrained")
    axes = figure.subplots()
    cells = [cell for cell in results.cells.values() if cell.strategy and cell.target == target]
    lines: dict[tuple[str, str | None], list[Cell]] = {}
    for cell in (cell for cell in cells if metric in cell.test):
        if cell.labels == "obia":
            lines.setdefault((str(cell.strategy), cell.arm), []).append(cell)
        elif not cell.base:
            colour = COLOURS[str(cell.strategy)]
            axes.axhline(cell.test[metric], color=colour, linestyle="--", linewidth=1)
    marks = cycle("^sDvP")
    for (strategy, arm), line in lines.items():
        shares, scores = [cell.manual_pct for cell in line], [cell.test[metric] for cell in line]
        style, colour = (f"{next(marks)}:", "#333333") if arm else ("o-", COLOURS[strategy])
        axes.plot(shares, scores, style, color=colour, label=arm or strategy, markersize=4)
    axes.set(xlabel="Share of manual labels (%)", ylabel=TITLES[metric])
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        frameon=False, loc="outside upper center", ncols=4, columnspacing=1, handlelength=1.5
    )
    return as_png(figure)
