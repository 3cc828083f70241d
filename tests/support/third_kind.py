"""A third kind of model in one module: each pixel's colour alone says whether it is roof."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from dwellings.models.arrays import UNKNOWN
from dwellings.models.kind import Kind
from dwellings.models.network import Network
from dwellings.models.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class ColourRecipe(Recipe):
    kind: str = "colour"
    width: int = 8


class ColourNetwork(Network):
    def __init__(self, recipe):
        super().__init__()
        self.recipe = recipe
        hidden, last = torch.nn.Conv2d(3, recipe.width, 1), torch.nn.Conv2d(recipe.width, 1, 1)
        self.layers = torch.nn.Sequential(hidden, torch.nn.ReLU(), last)

    def forward(self, pixels):
        return self.layers(pixels / 64 - 2)[:, 0].float()

    def loss(self, pixels, ids):
        roof, known = (ids > 0).float(), (ids != UNKNOWN).float()
        return torch.nn.functional.binary_cross_entropy_with_logits(self(pixels), roof, known)

    def predict(self, pixels, thresholds):
        return [self(pixels.permute(0, 3, 1, 2))[0].sigmoid().cpu().numpy()]


@dataclass
class Patches:
    likely: np.ndarray

    def instances(self, observed, thresholds, pixel_m2):
        ids, _ = ndimage.label((self.likely > thresholds.mask) & observed)
        return ids, np.bincount(ids.ravel(), self.likely.ravel()) / np.bincount(ids.ravel()).clip(1)

    def probability(self, observed, thresholds):
        return (self.likely * 255).astype(np.uint8)


class ColourKind(Kind):
    title, recipe_type = "Colour", ColourRecipe

    def network(self, recipe):
        return ColourNetwork(recipe)

    def decode(self, *arrays):
        return Patches(*arrays)
