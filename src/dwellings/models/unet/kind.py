"""The U-Net as a kind of model."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dwellings.models.kind import Kind, SearchSpace
from dwellings.models.unet.decoding import Probabilities, UnetThresholds, mean_of_flips
from dwellings.models.unet.recipe import GAO, UnetRecipe

if TYPE_CHECKING:
    from dwellings.models.unet.network import Unet

# Wider ranges fit the validation ground, and do worse elsewhere.
SEARCH = {
    "mask": (0.45, 0.55, 0.05),
    "seed": (0.0, 0.5, 0.05),
    "size_m2": (0.5, 3.0, 0.5),
    "apart_px": (4.0, 14.0, 2.0),
    "confidence": (0.55, 0.85, 0.025),
}


class UnetKind(Kind):
    title = "U-Net"
    recipe_type = UnetRecipe
    thresholds_type = UnetThresholds
    paper = GAO
    has_graph = can_classify = can_flip = True

    def network(self, recipe: UnetRecipe) -> "Unet":
        from dwellings.models.unet.network import Unet

        return Unet(recipe)

    def decode(self, *arrays: np.ndarray) -> Probabilities:
        return Probabilities(arrays[0], arrays[1] if len(arrays) > 1 else None)

    def check(self, recipe: UnetRecipe) -> None:
        # The usual ones are known to fit, and torch takes seconds to load.
        if recipe.encoder not in (UnetRecipe.encoder, GAO["encoder"]):
            self.network(recipe)

    def initial_thresholds(self, recipe: UnetRecipe) -> UnetThresholds:
        if recipe.follows_paper:
            return UnetThresholds()
        if recipe.offsets:
            return UnetThresholds(confidence=0.725, seed=0.15, size_m2=1.0, apart_px=6.0)
        return UnetThresholds(confidence=0.725, seed=0.35, size_m2=2.0)

    def search_space(self, recipe: UnetRecipe) -> SearchSpace:
        if recipe.follows_paper:  # Gao tunes nothing
            return {}
        return {name: span for name, span in SEARCH.items() if recipe.offsets or name != "apart_px"}

    def export(self, network: "Unet", graph: Path) -> None:
        from dwellings.models.unet.export import export_graph

        export_graph(network, graph)

    def mean_of_flips(self, outputs: Mapping[tuple[int, ...], Probabilities]) -> Probabilities:
        return mean_of_flips(outputs)
