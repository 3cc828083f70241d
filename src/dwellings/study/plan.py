"""What a study trains, and which runs it scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dwellings.geodata.scene import Scene
from dwellings.models.card import Source
from dwellings.models.recipe import Recipe
from dwellings.project.project import BASE_MODEL, finetuned
from dwellings.study.runs import Run
from dwellings.training.job import PseudoArm


class Finetune(NamedTuple):
    """All but its sources are fields of its job."""

    sources: tuple[Source, ...]
    suggest_pct: int | None = None
    arm: PseudoArm | None = None
    start: str | None = None


@dataclass
class Training:
    name: str
    recipe: Recipe
    sources: tuple[Source, ...]
    seed: int
    base: str | None = None  # a model folder in data/ to start from
    finetunes: dict[str, Finetune] = field(default_factory=dict)

    @property
    def model(self) -> str:
        return f"{self.name}/{BASE_MODEL}"

    @property
    def finetuned_group(self) -> str:
        return finetuned(self.name)

    def finetune(self, name: str, sources: tuple[Source, ...], **how: Any) -> str:
        """Plan a fine-tune, and return its model's folder."""
        self.finetunes[name] = Finetune(sources, **how)
        return f"{self.finetuned_group}/{name}"


@dataclass
class Plan:
    """Of one seed, until others are added. The first seed's names are bare."""

    seed: int
    is_repeat: bool = False
    trainings: list[Training] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # sentences for the user

    def training(
        self, name: str, recipe: Recipe, sources: tuple[Source, ...], base: str | None = None
    ) -> Training:
        """The training with this recipe and these sources, planned once."""
        for known in self.trainings:
            if (known.recipe, known.sources) == (recipe, sources):
                return known
        name += f"_seed{self.seed}" if self.is_repeat else ""
        self.trainings.append(Training(name, recipe, sources, self.seed, base))
        return self.trainings[-1]

    def score(
        self, cell: str, model: str, on: Sequence[Scene], like: Run | None = None, **fields: Any
    ) -> Run:
        """What is not given is as in the run `like`."""
        given = {"name": cell, "model": model, "scenes": [scene.name for scene in on], **fields}
        given |= {"name": f"{cell} seed {self.seed}", "repeats": cell} if self.is_repeat else {}
        known = like.model_dump() if like else {"seed": self.seed}
        self.runs.append(Run.model_validate(known | given))
        return self.runs[-1]

    def score_finetune(
        self, base: Run, suffix: str, model: str, on: Sequence[Scene], **fields: Any
    ) -> Run:
        return self.score(f"{base.cell} +{suffix}", model, on, base, base=base.name, **fields)

    def add(self, other: "Plan") -> None:
        self.trainings += other.trainings
        self.runs += other.runs


def sources_of(
    scenes: Sequence[Scene], labels: str, percent: float = 100, as_points: bool = False
) -> tuple[Source, ...]:
    """Of those scenes that have the label set."""
    return tuple(
        Source(scene=scene.name, labels=labels, percent=percent, as_points=as_points)
        for scene in scenes
        if labels in scene.label_sets
    )
