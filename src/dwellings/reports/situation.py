"""The situation report: one offline page, and its tables as CSV beside it."""

import base64
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dwellings.analysis import disclosure
from dwellings.analysis.census import Census
from dwellings.analysis.change import Change
from dwellings.analysis.check import Check
from dwellings.analysis.dates import check_shows
from dwellings.analysis.disclosure import FEWEST_SHARED
from dwellings.analysis.series import Series
from dwellings.errors import DwellingsError
from dwellings.geodata.image import Image
from dwellings.outputs.destination import check_output
from dwellings.reports.advice import POOR_FIT
from dwellings.reports.changes import (
    SERIES_HEADER,
    change_finding,
    change_tables,
    growth_finding,
    growth_rows,
    series_finding,
    series_tables,
)
from dwellings.reports.counts import (
    SUMMARY_HEADER,
    ZONE_COLUMNS,
    census_findings,
    census_tables,
    earlier_finding,
    summary_table,
)
from dwellings.reports.leaflet import leaflet_folder
from dwellings.reports.page import has_header, write_csv, write_page
from dwellings.reports.situation_map import full_map, shareable_map
from dwellings.storage.writer import atomic

# Each table's name, with the headers that this and earlier releases write.
TABLES = {
    "summary": (",".join(SUMMARY_HEADER),),
    "classes": ("Class,Roof (m²),Count,Roof area (m²)",),
    "blocks": tuple(",".join(ZONE_COLUMNS.values()) + more for more in ("", ",People")),
    "change": ("Block,New,Removed,Kept,Uncertain,Unobserved", "Block,New,Removed,Kept,Unobserved"),
    "series": (",".join(SERIES_HEADER),),
}
PAGE_MARK = b'<script type="application/json" id="data">'


class History(NamedTuple):
    earlier: Census
    change: Change  # since then
    check: Check | None  # of the change
    series: Series | None  # if there are dates between


def check_report_files(page: Path, overwrite: bool) -> None:
    if page.suffix.lower() != ".html":
        raise DwellingsError(f"{page} must end in .html.")
    check_output(page, (), overwrite, lambda file: PAGE_MARK in file.read_bytes())
    for name, headers in TABLES.items():
        check_output(table_file(page, name), (), overwrite, partial(has_header, headers=headers))


def table_file(page: Path, name: str) -> Path:
    return page.with_name(f"{page.stem}-{name}.csv")


def write_situation_report(
    page: Path,
    title: str,
    census: Census,
    image: Image | None,
    shareable: bool = False,
    history: History | None = None,
) -> None:
    """The shareable form holds only aggregates: no imagery, outlines, file names or coordinates."""
    origin = census.inventory.origin
    date = origin.get("date") or str((image and image.date) or "")
    if image:
        check_shows(image, census.inventory)
    earlier, change, check, series = history or (None, None, None, None)
    findings = [each for each in census_findings(census) if each != POOR_FIT]
    summary = summary_table(census, date, earlier)
    if change and earlier:
        findings[1:1] = [earlier_finding(earlier), growth_finding(change, check)]
        summary.rows.extend(growth_rows(change, check, date))
    drawn = shareable_map(census) if shareable else full_map(census, change, series, image)
    if shareable:
        census, change = disclosure.shareable(census, change)
        series = series and replace(series, dates=disclosure.unnamed(series.dates))
    tables = census_tables(census) + (change_tables(change) if change else [])
    if shareable:
        note = (
            f"Blocks with 1 to {FEWEST_SHARED - 1} roofs are left out, with as many others as it "
            f"takes to hide them in the total. {census.outside_blocks:,} structures lie in those, "
            "or in no block."
        )
        tables = [each if each.name == "classes" else each._replace(note=note) for each in tables]
    tables += series_tables(series) if series else []
    learned, leaflet = origin.get("learned", ""), leaflet_folder()
    script = base64.b64encode((leaflet / "index.js").read_bytes()).decode()
    # A table of an earlier report must not pass for this one's.
    with atomic(page, lambda: [table_file(page, name) for name in TABLES]) as draft:
        write_page(
            draft,
            "situation.html",
            title=title,
            date=date,
            model=origin.get("model"),
            learned=learned.partition(":")[0] if shareable else learned,
            source=None if shareable else origin.get("image") or census.inventory.name,
            is_checked=census.is_checked,
            is_empty=not len(census.roofs),
            poor_fit=census.has_poor_fit and POOR_FIT,
            shareable=shareable and FEWEST_SHARED,
            findings=findings,
            change=change and change_finding(change),
            series=series and series_finding(series),
            curve=series and _growth_curve(series),
            since=change and change.before.origin.get("date"),
            tables=tables,
            map=drawn,
            leaflet=f"data:text/javascript;base64,{script}",
            leaflet_style=(leaflet / "leaflet" / "leaflet.css").read_text(encoding="utf-8"),
        )
        for table in (summary, *tables):
            write_csv(table_file(draft, table.name), table.header, table.rows)


def _growth_curve(series: Series) -> bytes:
    from dwellings.reports.growth import growth_chart  # matplotlib is slow to import

    return growth_chart(series.by_date)
