"""A change and a series in words and tables, for the terminal and the situation report alike."""

import re
from typing import Any

from dwellings.analysis.change import CHANGE_COLOURS, Change
from dwellings.analysis.check import Check
from dwellings.analysis.dates import Dates
from dwellings.analysis.series import Series
from dwellings.geodata.vectors import describe_notes
from dwellings.reports.advice import POOR_FIT
from dwellings.reports.counts import Finding, zone_table
from dwellings.reports.page import Table

SERIES_HEADER = ["Date", "Standing", "New", "Removed", "Uncertain", "Unobserved"]


def growth_finding(change: Change, check: Check | None) -> Finding:
    if not check or not check.estimates:
        totals = change.totals
        return (
            f"{change.net_growth:+,} structures",
            f"Net growth, unchecked: {totals['new']:,} new less {totals['removed']:,} removed, "
            f"on ground that both dates show. Another {totals['uncertain']:,} are uncertain.",
        )
    net = check.estimates["net"]
    parts = (
        f"{each.total:,.0f} {name} ({each.low:,.0f} to {each.high:,.0f})"
        for name, each in check.estimates.items()
        if name != "net"
    )
    return (
        f"{round(net.total):+,} structures",
        f"Net growth, 95% interval {round(net.low):+,} to {round(net.high):+,}: "
        f"{' less '.join(parts)}, from {net.checked_cells:,} checked cells of {net.cells:,}.",
    )


def growth_rows(change: Change, check: Check | None, date: str) -> list[list[Any]]:
    """For the summary table."""
    names = {"net": "net growth in structures", "new": "new structures"}
    names |= {"removed": "removed structures"}
    if not check or not check.estimates:
        raw = change.totals | {"net": change.net_growth}
        return [[title, raw[name], None, None, "unchecked", date] for name, title in names.items()]
    return [
        [title, round(each.total), round(each.low), round(each.high), "checked", date]
        for name, title in names.items()
        for each in [check.estimates[name]]
    ]


def change_finding(change: Change) -> str:
    east, north = change.shift_m
    text = (
        f"{_listed(change.totals)}, after removing a shift of {east:+.1f} m east and "
        f"{north:+.1f} m north."
    )
    for date, counts in zip(("earlier", "later"), change.by_date.values(), strict=True):
        total, found = counts.pop("total"), {name: n for name, n in counts.items() if n}
        text += f" The {date} map has {total:,} roofs{': ' if found else ''}{_listed(found)}."
    return _with_caveats(text, change.dates)


def series_finding(series: Series) -> str:
    first, *_, last = series.by_date
    text = (
        f"{first['standing']:,} structures stood at first ({first['date']}), and "
        f"{last['standing']:,} at last ({last['date']}). These counts are unchecked. They hold "
        "roofs that a map missed and another date shows, so they can exceed a map's own."
    )
    return _with_caveats(text, series.dates)


def _with_caveats(text: str, dates: Dates) -> str:
    maps = [each.inventory for each in dates.maps]
    if any(each.origin.get("fit") == "poor" for each in maps):
        text = f"{POOR_FIT[0]} on one date or more, so it misses change too. {text}"
    if lacking := ", ".join(each.inventory.name for each in dates.lacking_images):
        text += (
            f" No image was found for: {lacking}. A model may have missed a roof, so without the "
            "images none is called new or removed. Name them with --images."
        )
    # A model is the same from its folder as under a version of the registry.
    if len({re.sub(r" v\d+\b", "", each.origin.get("model", "")) for each in maps}) > 1:
        text += " The maps were not made by one model, which itself shows as change."
    for each in maps[:-1]:
        text += f" In {each.name}, {describe_notes(each.notes)}." if each.notes else ""
    for name in dates.summary()["assumed_observed"]:
        text += f" All ground counts as observed in {name}, which does not say what was."
    return text


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def change_tables(change: Change) -> list[Table]:
    columns = {"name": "Block"} | {name: name.capitalize() for name in CHANGE_COLOURS}
    if change.blocks is None:
        return []
    return [zone_table("change", "Change by block", change.blocks, columns)]


def series_tables(series: Series) -> list[Table]:
    rows = [list(row.values()) for row in series.by_date]
    tables = [Table("series", "Structures by date", SERIES_HEADER, rows)]
    if blocks := series.blocks:
        columns = {"name": "Block"} | {label: label for label in series.labels}
        tables.append(zone_table("series-blocks", "Standing by block", blocks, columns))
    return tables
