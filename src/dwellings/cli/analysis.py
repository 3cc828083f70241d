"""The analyst's questions: how many, and how sure."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from dwellings import api
from dwellings.cli import options
from dwellings.cli.options import EXISTING, NEW
from dwellings.errors import DwellingsError

POSITIVE = click.FloatRange(0, min_open=True)


def census_options(command: Callable[..., None]) -> Callable[..., None]:
    """Those that are not given take the defaults of `CensusOptions`."""
    for option in reversed(
        [
            options.aoi,
            options.blocks,
            click.option("--grid-m", type=click.FloatRange(20), help="[default: 50]"),
            click.option("--auxiliary-below", type=float, metavar="M2", help="[default: 10]"),
            click.option("--facility-above", type=float, metavar="M2", help="[default: 50]"),
            click.option("--checked", type=EXISTING, help="A sample with your counts in it."),
            options.seed,
            click.option(
                "--precision",
                type=click.FloatRange(0, 1, min_open=True, max_open=True),
                help="The wanted half-width, as a share of the total. [default: 0.05]",
            ),
            click.option(
                "--occupancy",
                multiple=True,
                metavar="[CLASS=]N|LOW-HIGH",
                help="People in a dwelling.",
            ),
            click.option("--m2-per-person", metavar="N|LOW-HIGH", help="In place of --occupancy."),
            click.option(
                "--population", type=click.IntRange(1), help="If known, to judge crowding."
            ),
            click.option("--standard", type=POSITIVE, help="Covered m² a person. [default: 3.5]"),
        ]
    ):
        command = option(command)
    return command


def _take_census(given: dict[str, Any], is_extended: bool = False) -> Any:
    """A sample that is too short for an interval can only be extended."""
    from dwellings.analysis.census import CensusOptions, take_census

    chosen = {name: value for name, value in given.items() if value is not None}
    taken = take_census(chosen.pop("footprints"), CensusOptions(**chosen))
    if given["checked"] and taken.check.lacking and not is_extended:
        raise DwellingsError(taken.check.lacking)
    return taken


@click.command()
@click.argument("footprints", type=EXISTING)
@click.option("-o", "--output", type=NEW, help="A GeoPackage for the grid, blocks and sample.")
@click.option(
    "--sample", type=click.IntRange(0), default=150, show_default=True, help="Cells to check."
)
@census_options
@options.choice("the footprints", "aoi", "blocks")
@options.as_json
@options.overwrite
def census(output: Path | None, sample: int, as_json: bool, overwrite: bool, **given: Any) -> None:
    """Count dwellings and people; with a checked sample, with an interval."""
    from dwellings.outputs.layers import check_geopackage
    from dwellings.reports.counts import census_findings, census_tables
    from dwellings.reports.page import as_text

    inputs = options.choose_layers(given, "footprints")
    if output:
        check_geopackage(output, inputs, overwrite, "census")
    taken = _take_census(given, is_extended=bool(output))
    lines = [f"{figure}. {basis}" for figure, basis in census_findings(taken)]
    lines += [f"\n{as_text(table)}" for table in census_tables(taken)]
    if output:
        taken.write(output, sample)
        if sample:
            lines.append(
                f"\nCount the cells of the layer 'sample' in order, then pass --checked {output}"
            )
    elif not taken.is_checked:
        lines.append("\nFor an interval, draw cells to check: -o census.gpkg")
    click.echo(json.dumps(taken.summary()) if as_json else "\n".join(lines))


@click.command()
@click.argument("footprints", type=EXISTING)
@options.output("The HTML page. Its tables go beside it as CSV.")
@click.option("--title", default="Situation report", show_default=True)
@click.option("--image", type=EXISTING, help="The imagery, or its scene folder, to show.")
@options.bands
@click.option(
    "--before",
    multiple=True,
    type=EXISTING,
    help="Earlier footprints, to show change. Repeat it for a series, the earliest first.",
)
@options.images
@options.hidden
@click.option("--checked-change", type=EXISTING, help="A sample of the change, with your counts.")
@click.option("--shareable", is_flag=True, help="Only totals: no imagery or single dwellings.")
@census_options
@options.choice("the footprints", "before", "aoi", "blocks", "hidden")
@options.overwrite
def report(
    output: Path,
    title: str,
    image: Path | None,
    shareable: bool,
    overwrite: bool,
    before: tuple[Path, ...],
    **given: Any,
) -> None:
    """Write a situation report: one page that opens offline and prints."""
    from dwellings.reports.situation import check_report_files, write_situation_report

    check_report_files(output, overwrite)
    given["before"] = before[0] if before else None
    options.choose_layers(given, "footprints")
    names = ("before", "images", "bands", "hidden", "checked_change")
    of_change = {name: given.pop(name) for name in names} | {"aoi": given["aoi"]}
    history = None
    if before:
        files = [*(of_change["before"]._replace(path=path) for path in before), given["footprints"]]
        dates = options.open_dates(files, of_change)
        history = _history(dates, of_change["checked_change"], given)
        given["footprints"] = dates.latest
    elif of_change["checked_change"] or of_change["images"]:
        raise click.UsageError("--images and --checked-change are for a change. Give --before.")
    imagery = api.open_image(image, of_change["bands"]) if image else None
    write_situation_report(output, title, _take_census(given), imagery, shareable, history)
    click.echo(f"Situation report: {output.absolute()}")


def _history(dates: Any, checked: Path | None, given: dict[str, Any]) -> Any:
    from dwellings.analysis.change import find_change
    from dwellings.analysis.change_check import ChangeFrame
    from dwellings.analysis.series import follow
    from dwellings.reports.situation import History

    then = {"footprints": dates.maps[0].inventory, "checked": None, "occupancy": ()}
    earlier = _take_census(given | then)
    change = find_change(dates, dates.read_blocks(given["blocks"], given["block_name"]))
    check = ChangeFrame(change, given["seed"]).check_file(checked) if checked else None
    if check and check.lacking:
        raise DwellingsError(f"{checked}: {check.lacking}")
    return History(earlier, change, check, follow(dates) if len(dates.maps) > 2 else None)


COMMANDS = (census, report)
