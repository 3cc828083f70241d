"""Stages through the team's DVC remote, so that each is run once, by whichever job is first."""

from collections.abc import Collection
from pathlib import Path

from ruamel.yaml import YAML

from dwellings.project.project import Project
from dwellings.project.tools import dvc
from dwellings.storage.writer import atomic


def pull_outputs(project: Project) -> None:
    """DVC never looks in the run cache for a stage that dvc.lock lists, even with no outputs."""
    dvc(project, "pull", "--run-cache", "--allow-missing")
    unavailable = [
        name
        for name, stage in _locked(project).get("stages", {}).items()
        if not all((project.root / out["path"]).exists() for out in stage.get("outs", []))
    ]
    _unlock(project, unavailable)


def reproduce_shared(project: Project, stage: str) -> None:
    """If another job pushed the same stage meanwhile, its result counts, and ours is dropped."""
    repro = ["repro", "--pull", "--single-item", stage]
    before = _run_cache(project)
    dvc(project, *repro)
    if (known := _run_cache(project)) == before:
        return
    dvc(project, "fetch", "--quiet", "--run-cache", "data.dvc")
    taken = {entry.parent for entry in _run_cache(project) - known}
    if late := [entry for entry in known - before if entry.parent in taken]:
        for entry in late:
            entry.unlink()
        _unlock(project, [stage])
        dvc(project, *repro)
    push(project, stage)


def push(project: Project, *stages: str) -> None:
    """The outputs go first, since DVC would announce them before they are there."""
    dvc(project, "push", *stages)
    dvc(project, "push", "--quiet", "--run-cache", "data.dvc")


def _run_cache(project: Project) -> set[Path]:
    """A folder for each stage with its inputs, and in it a file for each result."""
    from dvc.repo import Repo

    with Repo(str(project.root)) as repository:
        return set(Path(repository.stage_cache.cache_dir).glob("*/*/*"))


def _locked(project: Project) -> dict:
    file = project.root / "dvc.lock"
    return (YAML().load(file) if file.exists() else None) or {}


def _unlock(project: Project, stages: Collection[str]) -> None:
    if stages:
        lock = _locked(project)
        for name in stages:
            del lock["stages"][name]
        with atomic(project.root / "dvc.lock") as draft:
            YAML().dump(lock, draft)
