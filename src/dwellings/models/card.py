"""The model folder: weights, the exported graph where there is one, and a JSON card."""

import shutil
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SerializeAsAny, ValidationInfo, field_validator

from dwellings.errors import DwellingsError
from dwellings.models.kind import Kind, Thresholds
from dwellings.models.kinds import AnyRecipe, kind_of
from dwellings.storage.files import hash_value, read_json, write_json
from dwellings.storage.settings import Schema, validate

FORMAT_VERSION = 3
CARD, WEIGHTS, GRAPH, CURVES = "card.json", "weights.safetensors", "graph.onnx", "curves.json"
INT8_GRAPH, INT8_WEIGHTS = "graph-int8.xml", "graph-int8.bin"
TUNING, CHECKSUMS = "tuning.json", "checksums.json"
MODEL_FILES = (CARD, WEIGHTS, GRAPH, INT8_GRAPH, INT8_WEIGHTS, CURVES, TUNING, CHECKSUMS)
Precision = Literal["fp32", "bf16", "int8"]


class Source(Schema):
    """Labels to learn from: all of a set on training and validation ground, or a share."""

    scene: str
    labels: str
    percent: float = 100
    cells: tuple[int, ...] | None = None  # rows of the training cells, in place of a random share
    as_points: bool = False  # only the middles of the labels


class Dataset(Source):
    """A source as it was really used."""

    bands: Literal["rgb", "pan"]
    synthetic: bool
    image_hash: str
    labels_hash: str
    ground_hash: str
    training_m2: float
    training_dwellings: int
    validation_dwellings: int
    roof_side_m: float | None = None  # of the median label
    has_points: bool = False
    has_extents: bool = True  # if not, its points were mostly trained on as discs

    @property
    def source(self) -> Source:
        return Source(**self.model_dump(include={*Source.model_fields}))


class Card(Schema):
    format_version: int = FORMAT_VERSION
    recipe: AnyRecipe
    weights_hash: str
    thresholds: SerializeAsAny[Thresholds] = Field(default={}, validate_default=True)
    precision: Precision = "fp32"  # the lowest that was checked against fp32
    trained_on: list[Dataset]
    split: dict[str, Any]
    seed: int
    steps: int
    converged: bool = False  # it stopped because validation no longer gained
    base: "Card | None" = None  # the model that this one was fine-tuned from
    commit: str | None = None

    @field_validator("thresholds", mode="before")
    @classmethod
    def _of_its_kind(cls, value: Any, info: ValidationInfo) -> Any:
        recipe = info.data.get("recipe")
        return kind_of(recipe).thresholds_type.model_validate(value) if recipe else value

    @property
    def kind(self) -> Kind:
        return kind_of(self.recipe)

    @property
    def id(self) -> str:
        """Equal for two folders exactly when they map alike."""
        thresholds = self.thresholds.model_dump(exclude_none=True)
        return hash_value([self.weights_hash, thresholds, self.precision])[:12]

    @property
    def pixel_size_m(self) -> float:
        assert self.recipe.pixel_size_m  # settled before training
        return self.recipe.pixel_size_m

    @property
    def has_extents(self) -> bool:
        """Whether its outlines are those of the roofs. If not, they only mark where roofs are."""
        real = sum(each.training_dwellings for each in self.trained_on if each.has_extents)
        return 2 * real >= sum(each.training_dwellings for each in self.trained_on)

    @property
    def datasets(self) -> list[Dataset]:
        """Everything learned from, the bases' too."""
        return [dataset for card in self.lineage for dataset in card.trained_on]

    @property
    def lineage(self) -> list["Card"]:
        """Itself, its base, and so on."""
        return [self, *(self.base.lineage if self.base else [])]


def read_card(folder: Path) -> Card:
    try:
        document = read_json(folder / CARD)
        version = int(document["format_version"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DwellingsError(f"{folder} is not a model folder: no readable {CARD}.") from error
    if version > FORMAT_VERSION:
        raise DwellingsError(f"{folder} has format {version}. Upgrade dwellings to open it.")
    return validate(Card, _migrated(document), str(folder / CARD))


def _migrated(document: dict[str, Any]) -> dict[str, Any]:
    """A U-Net of format 1 has no offsets. Format 3 only adds keys."""
    recipe, base = document.get("recipe", {}), document.get("base")
    if document["format_version"] == 1 and recipe.get("kind") == "unet":
        recipe = recipe | {"offsets": False}
    today = {"format_version": FORMAT_VERSION, "recipe": recipe, "base": base and _migrated(base)}
    return document | today


def write_card(folder: Path, card: Card) -> None:
    write_json(folder / CARD, card.model_dump(mode="json"))


def copy_model(folder: Path, to: Path) -> None:
    """The model's own files, and no others."""
    to.mkdir(exist_ok=True)
    for name in MODEL_FILES:
        if (folder / name).exists():
            shutil.copyfile(folder / name, to / name)
