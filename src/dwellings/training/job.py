"""One training, fully described. Equal jobs give equal models."""

from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import AliasChoices, Field

from dwellings.geodata.ground import Split
from dwellings.models.arrays import SceneArrays
from dwellings.models.card import Card, Dataset, Source
from dwellings.models.kinds import AnyRecipe
from dwellings.storage.files import read_json
from dwellings.storage.settings import Schema

PseudoArm = Literal["replay", "self-training"]


class Job(Schema):
    name: str
    recipe: AnyRecipe
    seed: int
    split: Split
    # Release 0.2 named them lessons.
    datasets: list[Dataset] = Field(validation_alias=AliasChoices("datasets", "lessons"))
    # For each dataset, its arrays' files. Their names are this machine's, so no job file has them.
    arrays: list[tuple[str, str, str]] = Field(default_factory=list)
    suggest_pct: float | None = None  # narrow the datasets to the cells that the base suggests
    arm: PseudoArm | None = None  # also learn from the labels that its start makes
    # The model to start from: for a fine-tune one of the study, and else one in data/
    start: str | None = None
    start_hash: str | None = None  # of the latter's weights

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(dataset.source for dataset in self.datasets)

    def open_arrays(self, prepared: Path) -> list[SceneArrays]:
        return [SceneArrays(*(prepared / file for file in files)) for files in self.arrays]


class Underway(NamedTuple):
    """A training, as it is shown to whoever follows it."""

    job: Job
    base: Card | None
    curves: Path  # a JSON file that grows. Its name follows from every input of the training.
    output: Path


def read_jobs(file: Path) -> list[Job]:
    return [Job.model_validate(job) for job in read_json(file)]
