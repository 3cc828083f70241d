"""MLflow's UI, the registry, and the model server."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dwellings import api
from dwellings.cli import options

if TYPE_CHECKING:
    from dwellings.tracking.registry import Registry


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=5000, show_default=True)
@options.browser
def ui(port: int, browser: bool) -> None:
    """Open the project's runs in MLflow's UI, on this machine only."""
    from dwellings.project.project import current_project
    from dwellings.tracking.ui import start_ui

    start_ui(current_project(), port, browser)


@click.command()
@options.as_json
def models(as_json: bool) -> None:
    """List the versions in the registry."""
    from dwellings.reports.page import as_text
    from dwellings.tracking.listing import versions_table

    table = versions_table(_registry())
    if as_json:
        click.echo(json.dumps([dict(zip(table.header, row, strict=True)) for row in table.rows]))
    else:
        click.echo(as_text(table) if table.rows else "No model is registered.")


@click.command("import")
@click.argument("folder", type=options.EXISTING)
def import_(folder: Path) -> None:
    """Register a model folder, as the challenger."""
    from dwellings.project.project import current_project
    from dwellings.study.transfer import import_model

    click.echo(import_model(current_project(), folder))


@click.command()
@click.argument("version", metavar="VERSION|ALIAS")
@options.output("The model folder to write.")
@options.overwrite
def export(version: str, output: Path, overwrite: bool) -> None:
    """Copy a model out of the registry."""
    from dwellings.study.transfer import export_model

    click.echo(export_model(_registry(), version, output, overwrite))


@click.command()
@click.argument("version", default="challenger")
@click.option("--override", metavar="REASON", help="Promote it even if it fails the checks.")
@click.option("--dry-run", is_flag=True, help="Decide, but change nothing.")
def promote(version: str, override: str | None, dry_run: bool) -> None:
    """Make the challenger, or VERSION, the champion if it is really better."""
    from dwellings.project.project import current_project
    from dwellings.study.promotion import promote

    click.echo(promote(current_project(), version, override, dry_run))


@click.command()
def rollback() -> None:
    """Restore the previous champion."""
    gone, back = _registry().roll_back()
    click.echo(f"Version {back} is champion again, in place of version {gone}.")


@click.command()
@options.model
@click.option("--host", default="127.0.0.1", show_default=True, help="There is no authentication.")
@click.option("--port", default=8080, show_default=True)
def serve(model: str, host: str, port: int) -> None:
    """Answer GeoTIFF bytes, posted to /predict, with GeoJSON."""
    from dwellings.server.app import serve

    serve(api.open_model(model), host, port)


def _registry() -> "Registry":
    from dwellings.project.project import current_project
    from dwellings.tracking.registry import Registry
    from dwellings.tracking.store import Store, existing_store

    return Registry(existing_store() or Store(current_project().root))


COMMANDS = (ui, models, import_, export, promote, rollback, serve)
