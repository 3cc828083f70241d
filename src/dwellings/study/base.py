"""A model from outside, that the study's U-Nets start from or that challenges its champion."""

from dataclasses import replace

from dwellings.errors import DwellingsError
from dwellings.models.card import Card, read_card
from dwellings.models.unet.recipe import UnetRecipe
from dwellings.project.project import Project

OF_THE_NETWORK = ("recipe", "encoder", "start", "stretch", "classes", "decoder", "offsets")


def scenes_seen(project: Project, card: Card) -> list[str]:
    """Those of the project that a model's last training learned from, by name or by image."""
    names = {dataset.scene for dataset in card.trained_on}
    images = {dataset.image_hash for dataset in card.trained_on}
    scenes = project.scenes.values()
    return [each.name for each in scenes if each.name in names or each.image_hash in images]


def unet_recipe(project: Project) -> UnetRecipe:
    """With `gao.base`, the network is that model's."""
    recipe, name = project.params.unet, project.params.gao.base
    if name is None:
        return recipe
    folder = project.data / name
    if folder.parent != project.data or not folder.is_dir():
        raise DwellingsError(
            f"params.yaml: gao.base names '{name}', which is no folder in data/. Copy a model "
            "folder there, or run: dwellings export VERSION -o data/NAME"
        )
    card = read_card(folder)
    if card.recipe.kind != recipe.kind:
        raise DwellingsError(f"params.yaml: gao.base is a {card.kind.title}, and must be a U-Net.")
    if seen := [scene for each in card.lineage for scene in scenes_seen(project, each)]:
        raise DwellingsError(
            f"params.yaml: gao.base learned from {seen[0]}, so no run would keep to its share of "
            "labels. Choose a model of other scenes."
        )
    try:
        return replace(recipe, **{key: getattr(card.recipe, key) for key in OF_THE_NETWORK})
    except ValueError as error:
        raise DwellingsError(f"params.yaml: with gao.base, {error}.") from error
