"""Which of a window's proposals are worth the box head's time."""

import torch
from torch import Tensor
from torchvision.ops import nms

MOST_IOU = 0.7
CELL_PX, MARGIN_PX = 96, 16  # a double that is missed costs only time, as `select` drops it later


def thinned(proposals: Tensor, objectness: Tensor) -> Tensor:
    """Non-maximum suppression is quadratic, so it goes cell by cell, each with a margin."""
    middles = (proposals[:, :2] + proposals[:, 2:]) / 2
    cells = middles // CELL_PX
    is_kept = torch.zeros_like(objectness, dtype=torch.bool)
    for cell in torch.cartesian_prod(cells[:, 0].unique(), cells[:, 1].unique()):
        offsets = (middles - (cell + 0.5) * CELL_PX).abs().amax(dim=1)
        near = torch.where(offsets < CELL_PX / 2 + MARGIN_PX)[0]
        best = near[nms(proposals[near], objectness[near], MOST_IOU)]
        is_kept[best[(cells[best] == cell).all(dim=1)]] = True
    return proposals[is_kept]
