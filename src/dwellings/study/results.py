"""What the evaluation found: the record from which the report and MLflow are both built."""

from collections.abc import Mapping
from functools import cached_property
from statistics import mean

from pydantic import field_validator

from dwellings.errors import DwellingsError
from dwellings.project.project import Project
from dwellings.scoring.tally import COLUMNS
from dwellings.storage.files import hash_value, read_json
from dwellings.storage.settings import Schema
from dwellings.study.runs import Run

RESULTS = "results.json"
HEADLINE = ("iou", "object_f1", "count_error")


class ScoredRun(Run):
    test: dict[str, int | float]  # on the target's test ground
    validation: dict[str, float]  # on the target's validation ground, if it has any
    blocks: dict[str, list[float]]  # the test tallies
    dwellings: int  # that its last training learned from or was tuned on
    model_id: str = ""
    cut_short: bool = False  # it ended at its limit of steps, and might have gained more
    error_map: str | None = None  # a file beside the results
    pictures: str | None = None  # a folder beside them

    @field_validator("blocks")
    @classmethod
    def _with_every_column(cls, blocks: dict[str, list[float]]) -> dict[str, list[float]]:
        """Release 0.2 had no points, and no tallies of them."""
        return {name: row + [0] * (len(COLUMNS) - len(row)) for name, row in blocks.items()}


class Cell(ScoredRun):
    """A run with its repeats. The test scores are their means."""

    seeds: list[ScoredRun]


class Results(Schema):
    reference: str
    synthetic: bool
    runs: list[ScoredRun]
    best: str  # the run whose model is best on validation ground
    best_validation: dict[str, int | float] = {}  # noqa: RUF012
    best_test: dict[str, int | float]  # of that model, on every scene's test ground
    left_out: list[str]
    test_hashes: dict[str, str] = {}  # noqa: RUF012  of each scene's test labels and split
    date: str | None = None
    commit: str | None = None

    @cached_property
    def id(self) -> str:
        """Equal for two studies exactly when they have the same models and scores."""
        scores = [{name: round(x, 4) for name, x in run.test.items()} for run in self.runs]
        return hash_value([[(run.name, run.model_id) for run in self.runs], scores])[:8]

    @property
    def name(self) -> str:
        return f"{self.id} {self.date}" if self.date else self.id

    @property
    def best_scores(self) -> str:
        grounds = {
            "On the validation ground of all scenes, which chose it": self.best_validation,
            "On the test ground of all scenes": self.best_test,
        }
        return " ".join(f"{on}: {headline_sentence(x)}." for on, x in grounds.items() if x)

    @cached_property
    def cells(self) -> dict[str, Cell]:
        repeats: dict[str, list[ScoredRun]] = {}
        for run in self.runs:
            repeats.setdefault(run.cell, []).append(run)
        return {name: self._cell(runs) for name, runs in repeats.items()}

    def _cell(self, runs: list[ScoredRun]) -> Cell:
        first = runs[0]
        shared = [name for name in first.test if all(name in run.test for run in runs)]
        means = {name: mean(run.test[name] for run in runs) for name in shared}
        pooled: dict[str, object] = {
            "name": first.cell,
            "base": first.base and self.named(first.base).cell,
        }
        pooled |= {"cut_short": any(run.cut_short for run in runs)}
        pooled |= {"dwellings": round(mean(run.dwellings for run in runs))}
        return Cell.model_validate(dict(first) | pooled | {"test": means, "seeds": runs})

    @property
    def gao(self) -> list[Cell]:
        """The paper's own cells, without the further arms."""
        return [cell for cell in self.cells.values() if cell.strategy and not cell.arm]

    @property
    def gella(self) -> list[Cell]:
        return [cell for cell in self.cells.values() if cell.design]

    @property
    def seeds(self) -> int:
        return len({run.seed for run in self.runs})

    @property
    def has_areas(self) -> bool:
        """Not if a target's reference is points. Runs are then compared by object F1 alone."""
        return all("iou" in run.test for run in self.runs)

    def named(self, name: str) -> ScoredRun:
        return next(run for run in self.runs if run.name == name)


def headline_sentence(scores: Mapping[str, float]) -> str:
    iou = f"pixel IoU {scores['iou']:.3f}, " if "iou" in scores else ""
    return f"object F1 {scores['object_f1']:.3f}, {iou}count error {scores['count_error']:.1%}"


def read_results(project: Project) -> Results:
    if not (project.evaluation / RESULTS).exists():
        raise DwellingsError("There are no results yet. Run dvc repro, or dvc pull.")
    return Results.model_validate(read_json(project.evaluation / RESULTS))
