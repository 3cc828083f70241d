"""The study's charts, as PNG bytes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dwellings.reports.page import as_png
from dwellings.study.results import Results

COLOURS = {"OCOS": "#0072b2", "OCTS": "#e69f00", "TCOS": "#009e73", "TCTS": "#cc79a7"}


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


def shares_chart(results: Results, target: str) -> bytes:
    figure = Figure((9.5, 3.4), layout="constrained")
    titles = {"iou": "Pixel IoU", "object_f1": "Object F1"}
    if not results.has_areas:
        del titles["iou"]
    panels = figure.subplots(1, len(titles), squeeze=False)[0]
    for axes, (metric, title) in zip(panels, titles.items(), strict=True):
        for strategy, colour in COLOURS.items():
            cell = [run for run in results.gao if (run.target, run.strategy) == (target, strategy)]
            if runs := [run for run in cell if run.labels == "obia"]:
                shares, scores = (
                    [run.manual_pct for run in runs],
                    [run.test[metric] for run in runs],
                )
                axes.plot(shares, scores, "o-", color=colour, label=strategy, markersize=4)
            for run in (run for run in cell if run.labels == "manual"):
                axes.axhline(run.test[metric], color=colour, linestyle="--", linewidth=1)
        axes.set(xlabel="Share of manual labels (%)", ylabel=title)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), frameon=False, loc="outside right center")
    return as_png(figure)
