"""The table of kinds. Nothing outside a kind's own folder asks which kind it has."""

from dataclasses import asdict, replace
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from dwellings.errors import DwellingsError
from dwellings.models.kind import Kind
from dwellings.models.maskrcnn.kind import MaskRcnnKind
from dwellings.models.recipe import Recipe
from dwellings.models.unet.kind import UnetKind

KINDS: dict[str, Kind] = {"unet": UnetKind(), "maskrcnn": MaskRcnnKind()}


def kind_of(recipe: Recipe) -> Kind:
    return KINDS[recipe.kind]


def preset(kind: str, name: str = "default", **changes: Any) -> Any:
    if kind not in KINDS or name not in ("default", "paper"):
        raise DwellingsError(f"The kinds are {', '.join(KINDS)}; the recipes default and paper.")
    values = {"recipe": name, **(KINDS[kind].paper if name == "paper" else {}), **changes}
    return replace(KINDS[kind].recipe_type(kind=kind), **values)


def overlaid(values: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A recipe's values with a user's. Steps that are given take the place of its epochs."""
    unset = {f"{each}epochs": None for each in ("", "finetune_") if f"{each}steps" in given}
    return values | unset | given


def _parse_recipe(value: Any) -> Recipe:
    if isinstance(value, Recipe):
        return value
    if not isinstance(value, dict) or value.get("kind") not in KINDS:
        raise ValueError(f"its kind must be one of {', '.join(KINDS)}")
    recipe_type: Any = KINDS[value["kind"]].recipe_type
    return TypeAdapter(recipe_type).validate_python(without_retired(value))


def without_retired(stored: dict[str, Any]) -> dict[str, Any]:
    """Release 0.2 had noise-aware training. Its models map without knowing so."""
    return {key: x for key, x in stored.items() if key not in ("noisy_labels", "noise_aware")}


AnyRecipe = Annotated[Recipe, PlainValidator(_parse_recipe), PlainSerializer(asdict)]
