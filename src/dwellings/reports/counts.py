"""A census in words and tables, for the terminal and the situation report alike."""

from typing import Any

from dwellings.analysis.census import Census
from dwellings.analysis.zones import records
from dwellings.geodata.layer import Layer
from dwellings.geodata.sizes import SIZE_COLOURS
from dwellings.geodata.vectors import describe_notes
from dwellings.reports.advice import POOR_FIT
from dwellings.reports.page import Table

ZONE_COLUMNS = {
    "name": "Block",
    "structures": "Structures",
    "dwelling": "Dwellings",
    "auxiliary": "Auxiliary",
    "facility": "Facilities",
    "dwelling_m2": "Dwelling roof (m²)",
    "dwellings_per_ha": "Dwellings a hectare",
    "unobserved_share": "Share unobserved",
}
SUMMARY_HEADER = ["Figure", "Value", "Low", "High", "Status", "Date"]
BOUND_OPTIONS = {"auxiliary": "--auxiliary-below", "facility": "--facility-above"}
INFERRED = {
    "dwellings": "The checked structures, at the map's unchecked share of dwellings.",
    "structures": "The checked dwellings, and the map's unchecked count of other structures.",
}
VERDICTS = {"below": "Below", "meets": "Meets", "unclear": "The map cannot tell whether it meets"}
Finding = tuple[str, str]  # a figure, and what it rests on


def census_findings(census: Census) -> list[Finding]:
    findings = [POOR_FIT] if census.has_poor_fit else []
    findings.append(_count_finding(census, "dwellings"))
    if people := census.people:
        bounds = f"{people.low:,.0f} to {people.high:,.0f}. " if people.low is not None else ""
        basis = f"{bounds}From {people.basis}. Facilities and auxiliary buildings are left out."
        findings.append((f"{people.people:,.0f} people", basis))
    if crowding := census.crowding:
        basis = (
            f"{VERDICTS[crowding.verdict]} the standard of {census.options.standard:g} m², on "
            f"average: dwelling roofs over the {census.options.population:,} people given."
        )
        findings.append((f"{crowding.covered_m2_per_person:.1f} m² a person", basis))
    if census.withheld:
        findings.append(
            (f"No figure of {'crowding' if census.people else 'people'}", census.withheld)
        )
    if census.unfit_bounds:
        findings.append(_bounds_finding(census))
    findings.append(_count_finding(census, "structures"))
    if notes := census.inventory.notes:
        findings.append(("The file had faults", f"{describe_notes(notes)}."))
    site = records(census.site)[0]
    if site["unobserved_share"] is None:
        findings.append(("Coverage unknown", "The file does not say which ground was observed."))
    else:
        basis = f"Of {site['area_ha']:,.1f} ha. No figure includes what stands there."
        findings.append((f"{site['unobserved_share']:.1%} unobserved", basis))
    return findings


def earlier_finding(earlier: Census) -> Finding:
    date = earlier.inventory.origin.get("date")
    figure, basis = _count_finding(earlier, "dwellings")
    return f"{figure} {f'on {date}' if date else 'before'}", basis


def summary_table(census: Census, date: str, earlier: Census | None) -> Table:
    rows: list[list[Any]] = []
    for name, (total, low, high, status) in census.counts.items():
        ends = [None, None] if status == "unchecked" else [round(low), round(high)]
        rows.append([name, round(total), *ends, status, date])
    if people := census.people:
        bounds = [None if end is None else round(end) for end in (people.low, people.high)]
        rows.append(["people", round(people.people), *bounds, rows[0][4], date])
    if earlier:
        then = earlier.inventory.origin.get("date")
        rows.append(["dwellings before", earlier.mapped("dwelling"), None, None, "unchecked", then])
    return Table("summary", "Summary", SUMMARY_HEADER, rows)


def _count_finding(census: Census, name: str) -> Finding:
    count = census.counts[name]
    figure = f"{count.total:,.0f} {name}"
    if count.status == "unchecked":
        return figure, "The map's raw count: unchecked, so it has no interval."
    raw = f"The map's raw count is {census.mapped('dwelling' if name == 'dwellings' else name):,}."
    if count.status == "inferred":
        return figure, f"{INFERRED[name]} {raw}"
    estimate = census.check.estimates[name]
    taught = f", and {len(census.check.taught):,} taught ones" if census.check.taught else ""
    basis = (
        f"95% interval {count.low:,.0f} to {count.high:,.0f}, from "
        f"{estimate.checked_cells:,} checked cells of {estimate.cells:,}{taught}. {raw}"
    )
    if estimate.more_cells:
        basis += (
            f" For ±{census.options.precision:.0%}, check about {estimate.more_cells:,} more cells."
        )
    if estimate.empty_land_share > 0.5:
        basis += " Most of the upper margin is for land that seems empty: --aoi leaves it out."
    return figure, basis


def _bounds_finding(census: Census) -> Finding:
    unfit, sizes = census.unfit_bounds, census.size_percentiles
    shares = " and ".join(f"{share:.0%} {name}" for name, share in unfit.items())
    return "The size bounds do not fit", (
        f"By default, the structures are {shares}, so the raw counts leave out homes. "
        f"Half of the roofs have {sizes[25]:g} to {sizes[75]:g} m², and nine in ten {sizes[5]:g} "
        f"to {sizes[95]:g} m². Set {' and '.join(map(BOUND_OPTIONS.__getitem__, unfit))}."
    )


def census_tables(census: Census) -> list[Table]:
    site, (small, large) = records(census.site)[0], census.options.bounds_m2
    sizes = (f"under {small:g}", f"{small:g} to {large:g}", f"over {large:g}")
    rows = [
        [name, size, site[name], site[f"{name}_m2"]]
        for name, size in zip(SIZE_COLOURS, sizes, strict=True)
    ]
    header = ["Class", "Roof (m²)", "Count", "Roof area (m²)"]
    title = "Raw counts by size"
    if census.classes or not census.size_percentiles:
        title, rows = "Raw counts", [[name, None, *rest] for name, _, *rest in rows]
        rows += [[f"class '{name}'", None, count, None] for name, count in census.classes.items()]
    tables = [Table("classes", title, header, rows)]
    if census.blocks is not None:
        blocks, columns, outside = census.blocks, ZONE_COLUMNS, census.outside_blocks
        note = f"{outside:,} structures lie in no block. " if outside else ""
        if (people := census.people_by_block) is not None:
            blocks, columns = blocks.with_fields(people=people), columns | {"people": "People"}
            note += "The site's people are shared out by the raw map."
        tables.append(zone_table("blocks", "Raw counts by block", blocks, columns, note.strip()))
    return tables


def zone_table(
    name: str, title: str, zones: Layer, columns: dict[str, str], note: str = ""
) -> Table:
    rows = [[record[key] for key in columns] for record in records(zones)]
    return Table(name, title, list(columns.values()), rows, note)
