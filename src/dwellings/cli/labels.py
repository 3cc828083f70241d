"""Getting more from labels: finding their faults, and choosing what to label next."""

import json
from pathlib import Path
from typing import Any

import click

from dwellings import api
from dwellings.cli import options
from dwellings.cli.options import EXISTING


@click.command()
@click.argument("scene", type=EXISTING)
@click.option("--labels", default="obia", show_default=True, help="The label set to check.")
@options.model
@options.output("A layer of the labels, the likeliest faults first.")
@options.choice("the labels", "aoi")
@options.as_json
@options.overwrite
def audit(
    scene: Path,
    labels: str,
    model: str,
    output: Path,
    as_json: bool,
    overwrite: bool,
    **chosen: Any,
) -> None:
    """Find a label set's shift, and its missing, spurious, merged and split labels."""
    from dwellings.labels.audit import FAULT_COLOURS, audit_labels
    from dwellings.outputs.layers import check_destination

    opened = api.open_scene(scene, labels, **chosen)
    check_destination(output, list(opened.parts.values()), overwrite, "audit", ["audit"])
    audited = audit_labels(opened, labels.lower(), api.open_model(model))
    audited.write(output)
    summary, (east, north) = audited.summary(), audited.offset_m
    faults = ", ".join(f"{summary[name]:,} {name}" for name in FAULT_COLOURS)
    text = (
        f"The {audited.labels:,} labels lie {east:+.2f} m east and {north:+.2f} m north of the "
        f"roofs.\nSuspected: {faults}. Some will be the model's own errors. "
        f"Walk through {output} by rank."
    )
    click.echo(json.dumps(summary) if as_json else text)


@click.command()
@click.argument("scene", type=EXISTING)
@options.model
@options.output("A GeoPackage of the cells, with the model's outlines to correct.")
@click.option("--cells", type=click.IntRange(1), default=20, show_default=True)
@options.overwrite
def suggest(scene: Path, model: str, output: Path, cells: int, overwrite: bool) -> None:
    """Pick the cells of a scene that are most worth digitising next."""
    from dwellings.geodata.scene import Scene
    from dwellings.labels.suggest import suggest_cells
    from dwellings.outputs.layers import check_geopackage
    from dwellings.outputs.suggestions import write_suggestions
    from dwellings.project.project import ground_for

    opened, loaded = Scene(scene), api.open_model(model)
    check_geopackage(output, list(opened.parts.values()), overwrite, "suggest")
    chosen, roofs = suggest_cells(loaded, opened, ground_for([opened], loaded.folder), cells)
    write_suggestions(output, chosen, roofs)
    click.echo(
        f"Wrote {output}: {len(chosen)} cells with {len(roofs):,} outlines. Correct the layer "
        "'dwellings' in each cell of 'aoi' and tick 'done'. "
        f"Then save the file as {scene / 'corrected.gpkg'}."
    )


COMMANDS = (audit, suggest)
