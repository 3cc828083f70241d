"""Training, mapping and scoring."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

from dwellings import api
from dwellings.cli import options
from dwellings.cli.options import EXISTING, NEW
from dwellings.errors import DwellingsError


@click.command()
@click.argument("scenes", nargs=-1, required=True, type=EXISTING)
@options.output("The model folder to write.")
@click.option("--kind", help="Such as maskrcnn. [default: unet]")
@click.option("--labels", default="manual", show_default=True, help="The label set to learn from.")
@click.option("--classes", metavar="COLUMN", help="Also learn the classes in this column.")
@click.option("--recipe", type=click.Choice(["default", "paper"]), help="[default: default]")
@click.option("--minutes", type=float, help="Train for this long; tuning comes on top.")
@click.option("--from", "base", metavar="FOLDER|ALIAS", help="A model to fine-tune.")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change the recipe.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option("--trials", type=click.IntRange(0), default=100, show_default=True, help="Of Optuna.")
@click.option(
    "--validation",
    type=float,
    metavar="SHARE",
    help="Of the ground, to hold out. [default: a project's; 0.15; 0 under 1,000 labels]",
)
@options.device
@click.option(
    "--devices", type=click.IntRange(1), help="Processes to train in. [default: all GPUs]"
)
@click.option("--track/--no-track", default=True, help="In a project, log the training to MLflow.")
@options.choice("the labels", "aoi", "test-area")
@options.overwrite
def train(output: Path, **arguments: Any) -> None:
    """Train one model on scene folders."""
    card = api.train(output=output, **arguments)
    dwellings = sum(dataset.training_dwellings for dataset in card.trained_on)
    click.echo(
        f"Wrote {output}: {card.recipe.kind} {card.id} at {card.pixel_size_m} m, "
        f"from {dwellings:,} dwellings in {card.steps:,} steps."
    )


@click.command()
@click.argument("images", nargs=-1, required=True, type=EXISTING)
@options.output("A .gpkg, .geojson, .shp or .parquet file.")
@options.model
@click.option("--aoi", type=EXISTING, help="Map only inside these polygons.")
@options.choice("--aoi")
@options.bands
@options.pan
@options.date
@click.option("--probability", type=NEW, help="Also write roof probability to this GeoTIFF.")
@options.device
@click.option(
    "--precision", type=click.Choice(["fp32", "bf16", "int8"]), help="[default: the model's]"
)
@click.option("--flips", is_flag=True, help="Average four mirror images: better, and slower.")
@click.option("--ray", metavar="ADDRESS", help="Map on this Ray cluster, or on a 'local' one.")
@options.as_json
@options.overwrite
def predict(images: tuple[Path, ...], output: Path, as_json: bool, **arguments: Any) -> None:
    """Map the dwellings in a raster, in its tiles, or in a scene folder.

    Several images are tiles of one scene. With {name} in the output, each is a scene of its own.
    """
    if "{name}" not in str(output):
        _predict(images, output, as_json, arguments)
        return
    names = [
        image.resolve().parent.name if image.stem == "image" else image.stem for image in images
    ]
    if len(set(names)) < len(names):
        raise DwellingsError("Two images have the same name, so they would share an output.")
    if any(arguments[option] for option in ("pan", "probability", "date")):
        raise DwellingsError("--pan, --probability and --date are for one scene at a time.")
    for image, name in zip(images, names, strict=True):
        _predict((image,), Path(str(output).replace("{name}", name)), as_json, arguments)


def _predict(
    images: tuple[Path, ...], output: Path, as_json: bool, arguments: dict[str, Any]
) -> None:
    footprints = api.predict(images, output, progress=True, **arguments)
    if as_json:
        found = {"structures": len(footprints), "unobserved_share": footprints.unobserved_share}
        click.echo(json.dumps(found | {"fit": footprints.fit}))
        return
    if footprints.fit == "poor":
        from dwellings.reports.advice import POOR_FIT

        click.echo(". ".join(POOR_FIT))
    fields = footprints.dwellings.fields
    classes = Counter(filter(None, fields.get("class", fields["size_class"]).tolist()))
    listed = ", ".join(f"{count:,} {name}" for name, count in classes.most_common())
    hectares = footprints.observed.fields["area_m2"].sum() / 1e4
    click.echo(
        f"Wrote {output}: {len(footprints):,} structures{f' ({listed})' if listed else ''} on "
        f"{hectares:,.1f} ha, {footprints.unobserved_share:.1%} unobserved. "
        f"This is the unchecked count of {footprints.observed.fields['model'][0]}."
    )


@click.command()
@click.argument("predicted", type=EXISTING)
@click.argument("reference", type=EXISTING)
@click.option("--image", required=True, type=EXISTING, help="Its observed ground is scored.")
@click.option("--aoi", type=EXISTING, help="Where the reference is complete.")
@options.bands
@click.option(
    "--classes", metavar="COLUMN", help="The reference's column of classes. [default: class]"
)
@options.choice("the reference", "predicted", "aoi")
@click.option("--min-iou", type=click.FloatRange(0, 1), default=0.5, show_default=True)
@options.as_json
def evaluate(as_json: bool, **arguments: Any) -> None:
    """Score a polygon layer against reference labels."""
    scores = api.evaluate(**arguments)
    lines = (f"{name:<25} {round(value, 3)}" for name, value in scores.items())
    click.echo(json.dumps(scores) if as_json else "\n".join(lines))


COMMANDS = (train, predict, evaluate)
