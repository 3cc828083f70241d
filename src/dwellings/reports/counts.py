"""A census and a change in words and tables, for the terminal and the situation report alike."""

from dwellings.analysis.census import Census, records
from dwellings.analysis.change import CHANGE_COLOURS, Change
from dwellings.geodata.layer import Layer
from dwellings.geodata.sizes import SIZE_COLOURS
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


def census_findings(census: Census) -> list[tuple[str, str]]:
    """Each a figure, and what it rests on."""
    site, options, findings = records(census.site)[0], census.options, []
    for name, raw in (("dwellings", site["dwelling"]), ("structures", site["structures"])):
        estimate = census.estimates.get(name)
        if estimate is None:
            findings.append(
                (f"{raw:,} {name}", "The map's raw count: unchecked, so it has no interval.")
            )
            continue
        basis = (
            f"95% interval {estimate.low:,.0f} to {estimate.high:,.0f}, from "
            f"{estimate.checked_cells:,} checked cells of {estimate.cells:,}. "
            f"The map's raw count is {raw:,}."
        )
        if estimate.more_cells:
            basis += (
                f" For ±{options.precision:.0%}, check about {estimate.more_cells:,} more cells."
            )
        findings.append((f"{estimate.total:,.0f} {name}", basis))
    if people := census.population:
        bounds = f"{people.low:,.0f} to {people.high:,.0f}. " if people.low is not None else ""
        basis = f"{bounds}From {people.basis}. Facilities and auxiliary buildings are left out."
        findings.append((f"{people.people:,.0f} people", basis))
        if (covered := people.covered_m2_per_person) is not None:
            verdict = "Below" if covered < options.standard else "Meets"
            basis = f"{verdict} the standard of {options.standard:g} m², by mean roof area."
            findings.append((f"{covered:.1f} m² a person", basis))
    if site["unobserved_share"] is None:
        findings.append(("Coverage unknown", "The file does not say which ground was observed."))
    else:
        basis = f"Of {site['area_ha']:,.1f} ha. No figure includes what stands there."
        findings.append((f"{site['unobserved_share']:.1%} unobserved", basis))
    return findings


def census_tables(census: Census) -> list[Table]:
    site, small, large = (
        records(census.site)[0],
        census.options.auxiliary_below,
        census.options.facility_above,
    )
    sizes = (f"under {small:g}", f"{small:g} to {large:g}", f"over {large:g}")
    rows = [
        [name, size, site[name], site[f"{name}_m2"]]
        for name, size in zip(SIZE_COLOURS, sizes, strict=True)
    ]
    header = ["Class", "Roof (m²)", "Count", "Roof area (m²)"]
    tables = [Table("classes", "Raw counts by size", header, rows)]
    if census.blocks:
        outside = site["structures"] - int(census.blocks.fields["structures"].sum())
        note = f"{outside:,} structures lie in no block." if outside else ""
        tables.append(
            zone_table("blocks", "Raw counts by block", census.blocks, ZONE_COLUMNS, note)
        )
    return tables


def change_finding(change: Change) -> str:
    listed = ", ".join(f"{count:,} {name}" for name, count in change.totals.items())
    east, north = change.shift_m
    text = f"{listed}, after removing a shift of {east:+.1f} m east and {north:+.1f} m north."
    models = {side.origin.get("model") for side in (change.before, change.after)}
    if len(models) > 1:
        text += " The two maps were not made by one model, which itself shows as change."
    for name in change.assumed_observed:
        text += f" {name} does not say which ground was observed, so all of it counts as observed."
    return text


def change_tables(change: Change) -> list[Table]:
    columns = {"name": "Block"} | {name: name.capitalize() for name in CHANGE_COLOURS}
    return (
        [zone_table("change", "Change by block", change.blocks, columns)] if change.blocks else []
    )


def zone_table(
    name: str, title: str, zones: Layer, columns: dict[str, str], note: str = ""
) -> Table:
    rows = [[record[key] for key in columns] for record in records(zones)]
    return Table(name, title, list(columns.values()), rows, note)
