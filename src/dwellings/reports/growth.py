"""A camp's growth curve, as PNG bytes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dwellings.reports.page import as_png

COLOUR = "#0072b2"


def growth_chart(dates: Sequence[Mapping[str, Any]]) -> bytes:
    labels = np.array([each["date"] for each in dates])
    standing = np.array([each["standing"] for each in dates])
    unknown = np.array([each["uncertain"] + each["unobserved"] for each in dates])
    days = np.arange(len(dates))
    with suppress(ValueError):  # maps with no date are only numbered
        days = labels.astype("datetime64[D]").astype(int)
    figure = Figure((7, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(days, standing, "o-", color=COLOUR, label="standing")
    band = "with the uncertain and unobserved"
    axes.fill_between(days, standing, standing + unknown, color=COLOUR, alpha=0.2, label=band)
    shown = slice(None, None, len(dates) // 12 + 1)
    axes.set_xticks(days[shown], labels[shown], rotation=30, horizontalalignment="right")
    axes.set(ylabel="Structures, unchecked", ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return as_png(figure)
