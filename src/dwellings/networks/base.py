"""What the training loop asks of a network."""

import torch
from torch import Tensor, nn

UNKNOWN = -1  # in a map of dwelling ids: no label may be used here. Open ground is 0.
WEIGHT_DECAY = 0.05
IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)


class Network(nn.Module):
    def loss(self, pixels: Tensor, ids: Tensor) -> Tensor:
        """`pixels` is (N, RGB, H, W) from 0 to 255, and `ids` is (N, H, W)."""
        raise NotImplementedError

    def optimiser(self) -> torch.optim.Optimizer:
        """Of our recipe. A group's `pace`, if it has one, is its share of the learning rate."""
        raise NotImplementedError

    def paper_optimiser(self) -> torch.optim.Optimizer:
        raise NotImplementedError

    def paper_rates(self, step: int, progress: float) -> list[float]:
        """For each of the paper optimiser's groups, its share of the recipe's learning rate."""
        raise NotImplementedError

    def load_start(self) -> None:
        """Replace the random weights with those that the recipe starts from."""
        raise NotImplementedError

    def freeze_statistics(self) -> None:
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
