"""What the evaluation found: the record from which the report and MLflow are both built."""

from collections.abc import Sequence

import numpy as np

from dwellings.errors import DwellingsError
from dwellings.files import read_json
from dwellings.scoring.metrics import Interval, interval
from dwellings.settings import Schema
from dwellings.study.plan import Run
from dwellings.study.project import Project

RESULTS = "results.json"


class ScoredRun(Run):
    test: dict[str, int | float]  # on the target's test ground
    validation: dict[str, float]  # on the target's validation ground, if it has any
    blocks: dict[str, list[float]]  # the test tallies
    dwellings: int  # that its last training learned from or was tuned on
    error_map: str | None = None  # a file beside the results


class Results(Schema):
    reference: str
    synthetic: bool
    runs: list[ScoredRun]
    best: str  # the run whose model is best on validation ground
    best_test: dict[str, int | float]  # of that model, on every scene's test ground
    left_out: list[str]

    def select(self, **tags: str | None) -> list[ScoredRun]:
        """A tag given as None must be absent. The further arms come only if `arm` is given."""
        tags = {"arm": None} | tags
        return [run for run in self.runs if all(run.tags.get(k) == v for k, v in tags.items())]

    def of_kind(self, kind: str) -> list[ScoredRun]:
        return [run for run in self.runs if run.tags["model"] == kind]

    def named(self, name: str) -> ScoredRun:
        return next(run for run in self.runs if run.name == name)


def read_results(project: Project) -> Results:
    if not (project.evaluation / RESULTS).exists():
        raise DwellingsError("There are no results yet. Run dvc repro, or dvc pull.")
    return Results.model_validate(read_json(project.evaluation / RESULTS))


def gain(runs: Sequence[ScoredRun], over: Sequence[ScoredRun], metric: str) -> Interval:
    """The pooled metric of `runs` less that of `over`, paired by test block."""
    blocks = sorted({block for run in (*runs, *over) for block in run.blocks})

    def tallies(side: Sequence[ScoredRun]) -> np.ndarray:
        none = np.zeros_like(next(iter(side[0].blocks.values())))
        return np.sum([[run.blocks.get(block, none) for block in blocks] for run in side], axis=0)

    return interval(tallies(runs), metric, baseline=tallies(over))
