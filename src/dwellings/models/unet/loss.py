"""What a U-Net is taught, from a map of dwelling ids. Tensors are (N, channel, H, W)."""

import torch
from torch import Tensor
from torch.nn import functional

from dwellings.models.arrays import UNKNOWN
from dwellings.models.unet.recipe import OFFSET_REACH, UnetRecipe

RIM_PX = 2  # a roof's core lies this far inside its outline
GAP_WEIGHT = 4.0  # added for pixels near two roofs, since they decide the count
OFFSET_WEIGHT = 3.0
TYPICAL_ROOF_PX = 700
MOST_EMPHASIS = 5.0  # of a small roof among large ones
SLOTS = 16_381  # for ids; a fixed number, so that no shape depends on the data


def unet_loss(logits: Tensor, ids: Tensor, recipe: UnetRecipe) -> Tensor:
    known, roof = (ids != UNKNOWN).float(), (ids > 0).float()
    if recipe.follows_paper:
        return _cross_entropy(logits, roof, known)
    masks, offsets = logits[:, :2], logits[:, 2:]
    rim, contact = _rim_and_contact(ids)
    target = torch.cat([roof, roof * (1 - rim)], dim=1)
    weight = known * _emphasis(ids)
    loss = _cross_entropy(masks, target, weight + known * GAP_WEIGHT * contact)
    loss = loss + _dice(masks, target, weight)
    if recipe.offsets:
        loss = loss + OFFSET_WEIGHT * _offset_error(offsets, ids)
    return loss


def offsets_to_middle(ids: Tensor) -> tuple[Tensor, Tensor]:
    """Right and down from each pixel to its roof's middle, in half sides; and its weight.

    A roof that runs on into unlabelled ground has no known middle, and weighs nothing.
    """
    count, _, height, width = ids.shape
    across, down = (torch.arange(side, device=ids.device).float() for side in (width, height))
    places = torch.stack(torch.meshgrid(across, down, indexing="xy")).expand(count, -1, -1, -1)
    roof, beside_unknown = (ids > 0).float(), _dilate((ids == UNKNOWN).float(), 1)
    values = (torch.cat([roof, beside_unknown, places], dim=1) * roof).flatten(2)
    slots = (ids.long() % SLOTS).flatten(2).expand_as(values)
    sums = values.new_zeros(count, 4, SLOTS).scatter_add_(2, slots, values).gather(2, slots)
    area, cut, moments = sums.unflatten(2, (height, width)).split([1, 1, 2], dim=1)
    area = area.clamp(min=1)
    weight = roof * (cut == 0) * (TYPICAL_ROOF_PX / area).clamp(0.3, 4).sqrt()
    return (moments / area - places) / (area.sqrt() / 2), weight


def _emphasis(ids: Tensor) -> Tensor:
    """A hut counts as much as a school, but has so few pixels that a network would give it up."""
    roof, slots = (ids > 0).float().flatten(1), (ids.long() % SLOTS).flatten(1)
    area = roof.new_zeros(len(ids), SLOTS).scatter_add_(1, slots, roof).gather(1, slots)
    usual = (area * roof).sum() / roof.sum().clamp(min=1)
    emphasis = ((usual / area.clamp(min=1)).sqrt() * roof).clamp(1, MOST_EMPHASIS)
    return _dilate(emphasis.view_as(ids), RIM_PX)


def _offset_error(logits: Tensor, ids: Tensor) -> Tensor:
    target, weight = offsets_to_middle(ids)
    predicted = (2 * logits.sigmoid() - 1) * OFFSET_REACH
    reachable = target.clamp(-0.9 * OFFSET_REACH, 0.9 * OFFSET_REACH)
    errors = functional.smooth_l1_loss(predicted, reachable, reduction="none", beta=0.2)
    return (errors * weight).sum() / weight.sum().clamp(min=1)


def _rim_and_contact(ids: Tensor) -> tuple[Tensor, Tensor]:
    """Pixels near any outline, and pixels near two dwellings at once."""
    values, far = ids.float(), float(2**24)
    highest = _dilate(values, RIM_PX)
    lowest = -_dilate(-values.masked_fill(ids == UNKNOWN, far), RIM_PX)
    lowest_roof = -_dilate(-values.masked_fill(ids <= 0, far), RIM_PX + 1)
    return (highest != lowest).float(), (lowest_roof < _dilate(values, RIM_PX + 1)).float()


def _dilate(values: Tensor, radius: int) -> Tensor:
    """The maximum over a rough disc. Shifted slices beat `max_pool2d` on one channel."""
    for turn in range(radius):
        padded = functional.pad(values, (1, 1, 1, 1), mode="replicate")
        across = padded[..., :-2].maximum(padded[..., 1:-1]).maximum(padded[..., 2:])
        others = across if turn % 2 else padded[..., 1:-1]
        values = across[..., 1:-1, :].maximum(others[..., :-2, :]).maximum(others[..., 2:, :])
    return values


def _cross_entropy(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    return (losses * weight).mean() / weight.mean().clamp(min=1e-6)


def _dice(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    predicted, axes = logits.sigmoid() * weight, (0, 2, 3)
    shared = (predicted * target).sum(axes)
    return (1 - (2 * shared + 1) / ((predicted + target * weight).sum(axes) + 1)).mean()
