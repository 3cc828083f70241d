"""The labelled ground on which a model may be tuned and checked."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import shapely

from dwellings.geodata.ground import Ground, Role, tile
from dwellings.geodata.layer import layer_of
from dwellings.geodata.scene import Scene
from dwellings.models.card import Card
from dwellings.scoring.tally import Scorer
from dwellings.training.prepare import budget, labels_of

MOST_DWELLINGS = 250  # or so, in each scene and role; more would cost time, and drown other scenes


class LabelledArea(NamedTuple):
    scene: Scene
    scorer: Scorer
    area: shapely.Geometry  # to map for the scorer


def own_areas(
    card: Card, scenes: Mapping[str, Scene], ground: Ground, roles: Sequence[Role]
) -> list[LabelledArea]:
    """The model's own labels, on its own share of the roles' ground."""
    areas = []
    for dataset in card.trained_on:
        scene = scenes[dataset.scene]
        area = shapely.union_all(
            [budget(ground, scene, dataset, role, card.seed) for role in roles]
        )
        if not area.is_empty:
            tiles = layer_of(area, scene.image.crs)
            count = dataset.validation_dwellings + dataset.training_dwellings * ("train" in roles)
            if (stride := round(count / (MOST_DWELLINGS * len(roles)))) > 1:
                tiles = tile(area, tiles.crs, ground.split.block_m)[::stride]
            scorer = Scorer(labels_of(scene, dataset), tiles, scene.image.observed)
            areas.append(LabelledArea(scene, scorer, scorer.reach))
    return areas
