"""The commands of `dvc.yaml`. Each is a process of its own, and imports only its own stage."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from dwellings.project.project import Project


@click.group(hidden=True)
@click.pass_context
def stage(context: click.Context) -> None:
    """Run one stage of dvc.yaml."""
    from dwellings.project.warm import hand_over

    hand_over(sys.argv[1:])
    from dwellings.project.project import current_project

    context.obj = current_project()


def run_stage(arguments: Sequence[str]) -> None:
    """For a warm start."""
    from dwellings.cli import main

    main(arguments)


@stage.command()
@click.pass_obj
def prepare(project: "Project") -> None:
    from dwellings.stages.prepare import prepare

    prepare(project)


@stage.command()
@click.argument("name")
@click.pass_obj
def train(project: "Project", name: str) -> None:
    from dwellings.stages.train import train
    from dwellings.tracking.live import LiveStudy

    train(project, name, LiveStudy(project).watch)


@stage.command()
@click.argument("name")
@click.pass_obj
def finetune(project: "Project", name: str) -> None:
    from dwellings.stages.finetune import finetune
    from dwellings.tracking.live import LiveStudy

    finetune(project, name, LiveStudy(project).watch)


@stage.command()
@click.argument("name")
@click.pass_obj
def tune(project: "Project", name: str) -> None:
    from dwellings.stages.tune import tune

    tune(project, name)


@stage.command()
@click.pass_obj
def evaluate(project: "Project") -> None:
    from dwellings.stages.evaluate import evaluate

    evaluate(project)


@stage.command()
@click.pass_obj
def report(project: "Project") -> None:
    from dwellings.stages.report import report

    report(project)


@stage.command()
@click.pass_obj
def register(project: "Project") -> None:
    from dwellings.stages.register import register

    register(project)


COMMANDS = (stage,)
