"""Projects and their pipeline."""

from pathlib import Path
from typing import Any

import click

from dwellings.cli import options
from dwellings.cli.options import EXISTING, NEW

LABEL_SETS = ("manual", "obia")
profile = click.option(
    "--profile", type=click.Choice(["default", "demo", "paper"]), help="A ready params.yaml."
)


@click.command()
@click.argument("folder", type=NEW)
@click.option("--demo", is_flag=True, help="Fill it with synthetic camps.")
@profile
def init(folder: Path, demo: bool, profile: str | None) -> None:
    """Start a project in a new folder."""
    from dwellings.project.start import init_project

    plan = init_project(folder, demo, profile)
    next_step = "dvc repro" if demo else "dwellings add NAME --image FILE --manual FILE"
    click.echo("\n".join([*plan.left_out, f"Started {folder}. Next, in it: {next_step}"]))


@click.command()
@click.argument("name")
@click.option(
    "--image", "images", multiple=True, required=True, type=EXISTING, help="Or its tiles."
)
@click.option("--manual", type=EXISTING, help="Labels drawn with care.")
@click.option("--obia", type=EXISTING, help="Quick or machine-made labels.")
@click.option("--aoi", type=EXISTING, help="Where the labels are complete.")
@click.option("--manual-aoi", type=EXISTING, help="The same, for the manual labels alone.")
@click.option("--obia-aoi", type=EXISTING, help="The same, for the OBIA labels alone.")
@click.option("--labels-complete", is_flag=True, help="No roof in the image lacks a label.")
@click.option("--test-area", type=EXISTING, help="Test ground of your own choice.")
@click.option("--site", help="The camp. [default: NAME]")
@options.date
@click.option("--season", help="Such as dry or wet.")
@click.option("--classes", metavar="COLUMN", help="The labels' column of classes, to learn them.")
@options.bands
@options.pan
@options.choice("the labels", "manual", "obia", "aoi", "test-area")
@options.overwrite
def add(
    name: str, images: tuple[Path, ...], pan: Path | None, overwrite: bool, **given: Any
) -> None:
    """Check a scene, and put it in the project's data and study."""
    from dwellings.geodata.choices import vector_files
    from dwellings.geodata.description import Description
    from dwellings.project.add import Delivery, add_scene
    from dwellings.project.project import current_project
    from dwellings.storage.settings import validate

    parts = (*LABEL_SETS, "aoi", "manual-aoi", "obia-aoi", "test-area")
    paths = {part: given.pop(part.replace("-", "_")) for part in parts}
    files = vector_files(paths, LABEL_SETS, given.pop("layer"), given.pop("keep"))
    labels = {part: files.pop(part) for part in LABEL_SETS if part in files}
    delivery = Delivery(images, pan, labels, files, validate(Description, given, "Options"))
    click.echo(add_scene(current_project(), name, delivery, overwrite))


@click.command()
@profile
def plan(profile: str | None) -> None:
    """List the study's stages in study.yaml, after a change to data/ or params.yaml.

    It also times a few steps of each network, and estimates how long the study takes.
    """
    from dwellings.project.project import current_project
    from dwellings.project.start import use_profile
    from dwellings.project.tools import mend_dvc_lock
    from dwellings.study.duration import estimate
    from dwellings.study.stage_list import write_stage_list

    project = current_project()
    mend_dvc_lock(project)
    if profile:
        use_profile(project, profile)
    planned = write_stage_list(project)
    finetunes = sum(len(training.finetunes) for training in planned.trainings)
    counts = (
        f"{len(planned.trainings)} trainings, {finetunes} fine-tunes, {len(planned.runs)} runs."
    )
    click.echo("\n".join([counts, *planned.left_out]))
    if planned.trainings:
        click.echo(estimate(project, planned))


@click.command()
@click.option(
    "--jobs",
    type=click.IntRange(1),
    help="Trainings at once. [default: one a GPU or core]",
)
def repro(jobs: int | None) -> None:
    """As dvc repro, with independent trainings side by side."""
    from dwellings.cli.stages import run_stage
    from dwellings.project.parallel import repro_in_parallel
    from dwellings.project.project import current_project

    repro_in_parallel(current_project(), jobs, run_stage)


@click.command()
def results() -> None:
    """Print the study's main results."""
    from dwellings.project.project import current_project
    from dwellings.reports.study import summary
    from dwellings.study.results import read_results

    project = current_project()
    click.echo(f"{summary(read_results(project))}\n\nStudy report: {project.report / 'index.html'}")


@click.command()
@click.option("--base", default="HEAD~1", show_default=True, help="The revision to compare with.")
@click.option("--branch", required=True, help="The branch being built; only main promotes.")
@click.option("--summary", type=NEW, required=True, help="The Markdown summary to write.")
def retrain(base: str, branch: str, summary: Path) -> None:
    """For CI: pull, reproduce, push, and summarise what changed."""
    from dwellings.project.project import current_project
    from dwellings.project.retrain import retrain

    retrain(current_project(), base, branch, summary)


COMMANDS = (init, add, plan, repro, results, retrain)
