"""Options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dwellings import api

if TYPE_CHECKING:
    from dwellings.analysis.dates import Dates
    from dwellings.geodata.vectors import VectorFile

EXISTING = click.Path(exists=True, path_type=Path)
NEW = click.Path(path_type=Path)

overwrite = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
bands = click.option("--bands", metavar="R,G,B", help="Band numbers, if the file does not say.")
pan = click.option("--pan", type=EXISTING, help="A panchromatic file to sharpen the image with.")
date = click.option("--date", metavar="YYYY-MM-DD", help="When the image was taken.")
model = click.option(
    "--model",
    default="champion",
    show_default=True,
    metavar="FOLDER|ALIAS",
    help="A model folder, or an alias or version in the registry.",
)
browser = click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
device = click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto")
images = click.option(
    "--images",
    multiple=True,
    type=EXISTING,
    help="Once for each map, in order: its imagery or scene. [default: what predict recorded]",
)
aoi = click.option("--aoi", type=EXISTING, help="The site's boundary.")
hidden = click.option("--hidden", type=EXISTING, help="Ground under cloud or haze on any date.")
seed = click.option("--seed", type=click.IntRange(0), default=0, help="Of the sample. [default: 0]")


def blocks(command: Any) -> Any:
    file = click.option("--blocks", type=EXISTING, help="Polygons to give totals for.")
    name = click.option(
        "--block-name", metavar="COLUMN", help="[default: the first that tells all apart]"
    )
    return file(name(command))


def change_ground(command: Any) -> Any:
    return aoi(hidden(command))


def output(help: str) -> Callable[[Any], Any]:
    return click.option("-o", "--output", type=NEW, required=True, help=help)


def choice(main: str, *others: str) -> Callable[[Any], Any]:
    """--layer and --keep. Without a prefix they are for the `main` file."""
    prefixes = (
        f" For another file, start with {' or '.join(f'{o}:' for o in others)}" if others else ""
    )
    layer = click.option("--layer", multiple=True, metavar="NAME", help=f"Of {main}.{prefixes}")
    keep = click.option(
        "--keep", multiple=True, metavar="COLUMN=A,B", help="The classes that count, likewise."
    )
    return lambda command: layer(keep(command))


def choose_layers(given: dict[str, Any], *main: str) -> list[Path]:
    """The paths among the options. Those of layers are replaced with the user's choice in each."""
    from dwellings.geodata.choices import vector_files

    inputs = [value for value in given.values() if isinstance(value, Path)]
    paths = {
        role: given[role] for role in (*main, "before", "aoi", "blocks", "hidden") if role in given
    }
    given |= vector_files(paths, main, given.pop("layer"), given.pop("keep"))
    return inputs


def open_dates(files: Sequence["VectorFile"], given: dict[str, Any]) -> "Dates":
    from dwellings.analysis import dates

    named = [api.open_image(path, given["bands"]) for path in given["images"]]
    return dates.open_dates(files, named, given["hidden"], given["aoi"])
