"""The schema of `params.yaml`."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from dwellings.geodata.description import slug
from dwellings.geodata.ground import Split
from dwellings.models.kinds import overlaid, preset, without_retired
from dwellings.models.maskrcnn.recipe import MaskRcnnRecipe
from dwellings.models.recipe import Start
from dwellings.models.unet.recipe import UnetRecipe
from dwellings.storage.settings import Schema

Name = Annotated[str, AfterValidator(slug)]
Percent = Annotated[int, Field(gt=0, lt=100)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
StrategyName = Annotated[
    Literal["OCOS", "OCTS", "TCOS", "TCTS"], BeforeValidator(lambda x: str(x).upper())
]
InData = Annotated[str, AfterValidator(lambda name: name.removeprefix("data/").rstrip("/"))]


def _over_preset(kind: str) -> BeforeValidator:
    """The keys given change the recipe that `recipe` names."""

    def merge(given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        name = "paper" if given.get("recipe") == "paper" else "default"
        return overlaid(asdict(preset(kind, name)), without_retired(given))

    return BeforeValidator(merge)


class Gao(Schema):
    targets: list[Name] | None = None  # 'site-season'; None: all
    strategies: list[StrategyName] | None = Field(default=None, min_length=1)  # None: all
    base: InData | None = None  # a model folder in data/, to start from
    finetune_pcts: list[Percent] = [10, 20, 30, 40, 50]  # noqa: RUF012
    # Further arms, beyond the paper
    suggest_pcts: list[Percent] = []  # noqa: RUF012
    points_pcts: list[Annotated[int, Field(gt=0, le=100)]] = []  # noqa: RUF012
    replay_pcts: list[Percent] = []  # noqa: RUF012
    self_training_pcts: list[Percent] = []  # noqa: RUF012

    @model_validator(mode="before")
    @classmethod
    def _of_any_release(cls, given: Any) -> Any:
        return without_retired(given) if isinstance(given, dict) else given


class Gella(Schema):
    sites: list[Name] | None = None  # None: all
    # The first is the main one.
    starts: list[Start] = Field(default=["imagenet", "scratch"], min_length=1)
    finetune_pct: Percent = 20


class Tune(Schema):
    trials: int = Field(default=100, ge=0)
    check_precision: bool = True


class Promote(Schema):
    count_bias_margin: float = Field(default=0.02, ge=0)
    site_margin: float = Field(default=0.02, ge=0)
    first_count_error: float = Field(default=0.25, ge=0)  # the most, for a first champion


class Params(Schema):
    seed: list[Seed] = Field(default=[0], min_length=1)
    split: Split = Split()
    gao: Gao = Gao()
    gella: Gella = Gella()
    unet: Annotated[UnetRecipe, _over_preset("unet")] = UnetRecipe()
    maskrcnn: Annotated[MaskRcnnRecipe, _over_preset("maskrcnn")] = MaskRcnnRecipe()
    tune: Tune = Tune()
    promote: Promote = Promote()

    @field_validator("seed", mode="before")
    @classmethod
    def _one_or_several(cls, seed: Any) -> Any:
        return seed if isinstance(seed, list) else [seed]

    @field_validator("split")
    @classmethod
    def _can_choose_a_champion(cls, split: Split) -> Split:
        if not split.validation:
            raise ValueError("validation must be above 0")
        return split
