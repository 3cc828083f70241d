"""What the training loop and the mapper ask of a network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dwellings.models.classes import class_of
from dwellings.models.recipe import COOL_DOWN, WARM_UP, Recipe

WEIGHT_DECAY = 0.05
CLASS_HEAD = "class_head."  # how the names of the layers that tell classes apart start


class Network(nn.Module):
    recipe: Recipe
    max_gradient_norm: float | None = None
    has_fixed_shapes = False  # only then do cuDNN's search and CUDA graphs pay

    def loss(self, pixels: Tensor, ids: Tensor) -> Tensor:
        """`pixels` is (N, RGB, H, W) from 0 to 255, and `ids` is (N, H, W)."""
        raise NotImplementedError

    def validation_loss(self, pixels: Tensor, ids: Tensor) -> Tensor:
        """It must fall as the network improves, since it decides when a training stops."""
        return self.loss(pixels, ids)

    def predict(self, pixels: Tensor, thresholds: Sequence[Any]) -> Sequence[np.ndarray]:
        """For one window of (1, H, W, RGB) bytes. What all thresholds rule out may be left out."""
        raise NotImplementedError

    def optimiser(self) -> torch.optim.Optimizer:
        """A group's `lr_scale`, if it has one, is its share of the learning rate."""
        return torch.optim.AdamW(self.parameters(), weight_decay=WEIGHT_DECAY)

    def schedule(self, step: int, progress: float, finetune: bool) -> float | list[float]:
        """The share of the recipe's learning rate, for all parameter groups or for each."""
        return min((progress + 0.002) / WARM_UP, 1, (1 - progress) / COOL_DOWN)

    def load_start(self) -> None:
        """Replace the random weights with those that the recipe starts from."""

    def prepare_for_mapping(self) -> None:
        """Any change that speeds up `predict`, though the network can then no longer train."""

    def freeze_statistics(self) -> None:
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()


def class_loss(logits: Tensor, ids: Tensor) -> Tensor:
    """Over the roofs whose class is known. `logits` has the classes on its second axis."""
    classes = class_of(ids.long())
    total = nn.functional.cross_entropy(logits.float(), classes, ignore_index=-1, reduction="sum")
    return total / (classes >= 0).sum().clamp(min=1)
