"""A project folder, and where things lie in it."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from dwellings.errors import DwellingsError
from dwellings.geodata.ground import Ground, Split
from dwellings.geodata.scene import Scene, find_scenes
from dwellings.models.card import read_card
from dwellings.project.params import Params
from dwellings.storage.settings import read_settings

BASE_MODEL = "model"


def finetuned(training: str) -> str:
    """The group of a training's fine-tunes, as dvc.yaml names it too."""
    return f"{training}_finetuned"


class Project:
    def __init__(self, root: Path):
        self.root = root.resolve()
        self.data = self.root / "data"
        self.stage_list = self.root / "study.yaml"
        self.prepared = self.root / "work" / "prepared"
        self.planned_runs = self.prepared / "runs.json"
        self.arrays = self.root / "work" / "arrays"
        self.trained = self.root / "work" / "trained"
        self.checkpoints = self.root / "work" / "checkpoints"
        self.results = self.root / "results"
        self.models = self.results / "models"
        self.evaluation = self.results / "evaluation"
        self.report = self.results / "report"

    def jobs_file(self, group: str) -> Path:
        return self.prepared / "jobs" / f"{group}.json"

    @cached_property
    def params(self) -> Params:
        return read_settings(self.root / "params.yaml", Params)

    @cached_property
    def scenes(self) -> dict[str, Scene]:
        return {scene.name: scene for scene in find_scenes(self.data)}

    @cached_property
    def ground(self) -> Ground:
        return Ground(self.params.split, list(self.scenes.values()))

    @property
    def reference(self) -> str:
        """The label set that scores are taken against."""
        has_manual = any("manual" in scene.label_sets for scene in self.scenes.values())
        return "manual" if has_manual else "obia"

    @property
    def reference_scenes(self) -> list[Scene]:
        return [scene for scene in self.scenes.values() if self.reference in scene.label_sets]


def enclosing_project() -> Project | None:
    here = Path.cwd()
    return next((Project(each) for each in (here, *here.parents) if _is_project(each)), None)


def ground_for(
    scenes: Sequence[Scene], base: Path | None, validation: float = Split().validation
) -> Ground:
    """A project's own scenes keep its held-out ground, and a fine-tune its base's test ground."""
    projects = {
        project.root: project for scene in scenes if (project := project_of(scene))
    }.values()
    splits = {project.params.split for project in projects}
    if len(splits) > 1:
        raise DwellingsError("The scenes lie in projects with different splits. Use one project's.")
    if splits:
        others = [scene for project in projects for scene in project.scenes.values()]
        return Ground(splits.pop(), [*others, *scenes])
    split = read_card(base).split if base else {"test": 0}
    if not split["test"]:
        split = split | {"validation": validation}
    return Ground(Split(**split), scenes)


def project_of(scene: Scene) -> Project | None:
    """The project whose data hold the scene, though the scene or `data` may be a link."""
    named = Path(os.path.abspath(scene.folder))  # noqa: PTH100  links are not followed
    here = enclosing_project()
    roots = [
        named.parent.parent,
        scene.folder.resolve().parent.parent,
        *([here.root] if here else []),
    ]
    for root in filter(_is_project, roots):
        if any(folder.samefile(scene.folder) for folder in root.glob("data/*/")):
            return Project(root)
    return None


def _is_project(folder: Path) -> bool:
    pipeline = folder / "dvc.yaml"
    return pipeline.exists() and b"dwellings stage" in pipeline.read_bytes()


def current_project() -> Project:
    project = enclosing_project()
    if project is None:
        raise DwellingsError("This folder is in no project. Start one with: dwellings init DIR")
    return project
