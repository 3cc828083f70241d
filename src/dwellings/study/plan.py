"""What a study trains, and which runs it scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dwellings.card import Source
from dwellings.geodata.scene import Scene
from dwellings.recipes import Recipe
from dwellings.settings import Schema

BASE_MODEL = "model"


def finetuned(training: str) -> str:
    """The group of a training's fine-tunes, as dvc.yaml names it too."""
    return f"{training}_finetuned"


class Run(Schema):
    """One model scored on one target: a cell of a paper's table, and a run in MLflow."""

    name: str
    model: str  # its folder under results/models
    scenes: list[str]
    tags: dict[str, str]
    base: str | None = None  # the run that it was fine-tuned from


@dataclass
class Training:
    name: str
    recipe: Recipe
    sources: tuple[Source, ...]
    finetunes: dict[str, tuple[Source, ...]] = field(default_factory=dict)
    suggest_pcts: dict[str, int] = field(default_factory=dict)  # of the fine-tunes that have one

    @property
    def model(self) -> str:
        return f"{self.name}/{BASE_MODEL}"

    @property
    def finetuned_group(self) -> str:
        return finetuned(self.name)

    def finetune(self, name: str, sources: tuple[Source, ...]) -> str:
        """Plan a fine-tune, and return its model's folder."""
        self.finetunes[name] = sources
        return f"{self.finetuned_group}/{name}"


@dataclass
class Plan:
    trainings: list[Training] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # sentences for the user

    def training(self, name: str, recipe: Recipe, sources: tuple[Source, ...]) -> Training:
        """The training with this recipe and these sources, planned once."""
        for known in self.trainings:
            if (known.recipe, known.sources) == (recipe, sources):
                return known
        self.trainings.append(Training(name, recipe, sources))
        return self.trainings[-1]

    def score(
        self, name: str, model: str, on: Sequence[Scene], base: Run | None, /, **tags: str
    ) -> Run:
        """A fine-tune's run starts from its base's tags."""
        scenes = [scene.name for scene in on]
        tags = (base.tags if base else {}) | tags
        run = Run(
            name=name, model=model, scenes=scenes, tags=tags, base=base.name if base else None
        )
        self.runs.append(run)
        return run


def sources_of(scenes: Sequence[Scene], labels: str, percent: float = 100) -> tuple[Source, ...]:
    """Of those scenes that have the label set."""
    return tuple(
        Source(scene=scene.name, labels=labels, percent=percent)
        for scene in scenes
        if labels in scene.label_sets
    )
