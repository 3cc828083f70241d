"""The analyst's pages."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from dwellings import api
from dwellings.cli import options
from dwellings.cli.options import EXISTING, NEW
from dwellings.errors import DwellingsError

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="[default: a free one]"
)


@click.command()
@click.argument("images", metavar="IMAGE|SCENE", nargs=-1, required=True, type=EXISTING)
@click.option("-o", "--output", type=NEW, help="The scene to make of it. [default: NAME-review]")
@click.option("--model", metavar="FOLDER|ALIAS", help="A model to start from. [default: none]")
@click.option("--classes", default="", metavar="A,B", help="Of dwellings. [default: the model's]")
@options.bands
@options.pan
@options.date
@click.option(
    "--minutes",
    type=click.FloatRange(0, min_open=True),
    default=0.85,
    show_default=True,
    help="Of training in each round.",
)
@port_option
@options.browser
def review(
    images: tuple[Path, ...],
    output: Path | None,
    model: str | None,
    classes: str,
    bands: str | None,
    pan: Path | None,
    date: str | None,
    minutes: float,
    port: int,
    browser: bool,
) -> None:
    """Teach a model a new camp by clicking, and check its count, in the browser."""
    from dwellings.review.app import application
    from dwellings.review.loopback import only_server, serve
    from dwellings.review.session import Review
    from dwellings.review.workspace import Workspace, scene_for

    start = api.open_model(model) if model else None
    workspace = Workspace(scene_for(images, output, bands, pan, date))
    names = [name.strip().casefold() for name in classes.split(",") if name.strip()]
    if start and workspace.models:
        click.echo(f"Going on from {workspace.models[-1]}, which was learned here.", err=True)
    with only_server(workspace.scene.folder, workspace.folder / ".lock"):
        opened = Review(workspace, start, names, minutes)
        try:
            serve(partial(application, opened), workspace.scene.folder, port, browser)
        finally:
            opened.learner.background.stop()


@click.command("review-change")
@click.argument("before", type=EXISTING)
@click.argument("after", type=EXISTING)
@options.output("The sample, a GeoPackage. If it exists, the check goes on.")
@options.change_ground
@options.images
@options.bands
@options.seed
@options.choice("both maps", "before", "after", "aoi", "hidden")
@port_option
@options.browser
def review_change(output: Path, seed: int, port: int, browser: bool, **given: Any) -> None:
    """Check what is new and removed, with both dates side by side in the browser."""
    from dwellings.analysis.change import find_change
    from dwellings.review.change_page import ChangeReview, application
    from dwellings.review.loopback import only_server, serve

    options.choose_layers(given, "before", "after")
    if output.suffix.lower() != ".gpkg":
        raise DwellingsError(f"{output} must end in .gpkg, since it holds several layers.")
    found = find_change(options.open_dates([given["before"], given["after"]], given))
    with only_server(output, output.with_name(f".{output.name}.lock")):
        serve(partial(application, ChangeReview(found, output, seed)), output, port, browser)


COMMANDS = (review, review_change)
