"""A run: one model scored on one target. Over the seeds, it is a cell of a paper's table."""

from enum import StrEnum
from typing import Any, Literal

from pydantic import model_validator

from dwellings.models.recipe import Start
from dwellings.storage.settings import Schema

# Only results of release 0.2 have the last.
Arm = Literal["suggested", "corrected", "points", "replay", "self-training", "noise-aware"]


class Strategy(StrEnum):
    """Gao's: one camp or two, and one season or two. Two stands for all."""

    OCOS = "OCOS"
    OCTS = "OCTS"
    TCOS = "TCOS"
    TCTS = "TCTS"

    @property
    def mixes_sites(self) -> bool:
        return self in (Strategy.TCOS, Strategy.TCTS)

    @property
    def mixes_seasons(self) -> bool:
        return self in (Strategy.OCTS, Strategy.TCTS)


class Design(StrEnum):
    """Gella's: which of a site's dates a model learns from."""

    ONE_DATE = "one-date"
    TWO_SEASONS = "two-seasons"
    TWO_YEARS = "two-years"


class Run(Schema):
    name: str
    model: str  # its folder under results/models
    scenes: list[str]
    kind: str
    labels: str  # of a fine-tune, those of its base
    target: str
    strategy: Strategy | None = None  # in Gao's experiment
    design: Design | None = None  # in Gella's, as are the next three
    start: Start | None = None
    source: str | None = None  # the scenes that it learned from
    transfer: bool | None = None  # whether the target is of a later date
    arm: Arm | None = None  # beyond the papers
    finetune_pct: int | None = None
    base: str | None = None  # the run that it was fine-tuned from
    seed: int | None = None
    repeats: str | None = None  # the run that this one repeats with another seed

    @model_validator(mode="before")
    @classmethod
    def _from_tags(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Release 0.2 stored a run's tags in place of these fields."""
        fields = dict(stored)
        tags = dict(fields.pop("tags", {}))
        return {"kind": tags.pop("model"), **tags, **fields} if tags else fields

    @property
    def cell(self) -> str:
        return self.repeats or self.name

    @property
    def tags(self) -> dict[str, str]:
        others = set(Run.model_fields) - {"name", "model", "scenes", "kind", "base", "repeats"}
        values = self.model_dump(mode="json", include=others, exclude_none=True)
        return {"model": self.kind} | {
            name: str(value).lower() if name == "transfer" else str(value)
            for name, value in values.items()
        }

    @property
    def manual_pct(self) -> int:
        return self.finetune_pct or (100 if self.labels == "manual" else 0)
