"""What changed between dates."""

import json
from pathlib import Path
from typing import Any

import click

from dwellings.cli import options
from dwellings.cli.options import EXISTING, NEW
from dwellings.errors import DwellingsError


@click.command()
@click.argument("maps", metavar="BEFORE [BETWEEN]... AFTER", nargs=-1, required=True, type=EXISTING)
@click.option("-o", "--output", type=NEW, help="A layer of every dwelling with its change.")
@options.images
@options.bands
@options.blocks
@options.change_ground
@click.option("--sample", type=click.IntRange(1), metavar="N", help="Also draw cells to check.")
@click.option("--checked", type=EXISTING, help="A sample with your counts in it.")
@options.seed
@options.choice("all maps", "before", "after", "aoi", "blocks", "hidden")
@options.as_json
@options.overwrite
def change(
    maps: tuple[Path, ...], output: Path | None, as_json: bool, overwrite: bool, **given: Any
) -> None:
    """Compare footprint layers of two or more dates, dwelling by dwelling."""
    from dwellings.analysis import change as pair
    from dwellings.analysis import series
    from dwellings.outputs.layers import check_destination, check_geopackage
    from dwellings.reports.changes import series_finding, series_tables
    from dwellings.reports.page import as_text

    if len(maps) < 2:
        raise click.UsageError("Give at least two maps, the earliest first.")
    if len(maps) > 2 and (given["sample"] or given["checked"]):
        raise DwellingsError("A sample checks the change between two dates. Give only those maps.")
    if given["sample"] and not output:
        raise click.UsageError("--sample is written to -o FILE.gpkg.")
    given |= {"before": maps[0], "after": maps[-1]}
    inputs = [*maps, *given["images"], *options.choose_layers(given, "before", "after")]
    if output and given["sample"]:
        check_geopackage(output, inputs, overwrite, "change")
    elif output:
        layers = pair.LAYERS if len(maps) == 2 else series.LAYERS
        check_destination(output, inputs, overwrite, "change", layers)
    files = [*(given["before"]._replace(path=path) for path in maps[:-1]), given["after"]]
    dates = options.open_dates(files, given)
    blocks = dates.read_blocks(given["blocks"], given["block_name"])
    if len(maps) == 2:
        summary, lines = _compare(pair.find_change(dates, blocks), output, given)
    else:
        followed = series.follow(dates, blocks)
        if output:
            followed.write(output)
        summary = followed.summary()
        lines = [series_finding(followed), *map(as_text, series_tables(followed))]
    click.echo(json.dumps(summary) if as_json else "\n\n".join(lines))


def _compare(found: Any, output: Path | None, given: dict[str, Any]) -> tuple[Any, list[str]]:
    """A sample that is too short for an interval can only be extended."""
    from dwellings.analysis.change import CHANGES
    from dwellings.analysis.change_check import ChangeFrame
    from dwellings.analysis.sample import sample_layer
    from dwellings.reports.changes import change_finding, change_tables, growth_finding
    from dwellings.reports.page import as_text

    size, checked, check, sample = given["sample"], given["checked"], None, None
    lines = [change_finding(found), *map(as_text, change_tables(found))]
    if size or checked:
        frame = ChangeFrame(found, given["seed"])
        check = frame.check_file(checked) if checked else None
        if check and check.lacking and not size:
            raise DwellingsError(f"{checked}: {check.lacking}")
        if check and check.estimates:
            lines.insert(0, ". ".join(growth_finding(found, check)))
        if size:
            sample = sample_layer(frame.cells, size, check.counted if check else {}, CHANGES)
            lines.append(f"Count the cells of 'sample' in order, then pass --checked {output}")
    if output:
        found.write(output, sample)
    estimates = {
        name: {"total": each.total, "low": each.low, "high": each.high}
        for name, each in (check.estimates if check else {}).items()
    }
    return found.summary() | {"estimates": estimates}, lines


COMMANDS = (change,)
