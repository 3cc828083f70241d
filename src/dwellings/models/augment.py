"""Random changes of geometry and colour, made to a whole batch on the network's device."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from dwellings.models.arrays import UNKNOWN

SCALE = 1.35  # patches grow or shrink by up to this factor
COARSER_SHARE, COARSEST = 0.35, 2.0  # of patches, as if from a sensor with larger pixels
GREY_SHARE = 0.2  # so that panchromatic images can be mapped
CORNER_SHARE, CORNER_REACH = 0.12, 0.25  # of patches, cut as at an image's corner; of their side


def augment(pixels: Tensor, ids: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """From larger patches (N, RGB, H, W) and (N, H, W), turned ones of `size` a side."""
    count = len(ids)

    def uniform(reach: float, *shape: int) -> Tensor:
        return (torch.rand(count, *shape, device=ids.device) * 2 - 1) * reach

    angle = uniform(math.pi)
    zoom = (uniform(math.log(SCALE), 1) + uniform(0.1, 2)).exp() * size / ids.shape[-1]
    across, down = zoom[:, 0] * uniform(1).sign(), zoom[:, 1]
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
    matrix = torch.stack([cos * across, -sin * down, zero, sin * across, cos * down, zero], dim=1)
    grid = functional.affine_grid(matrix.view(-1, 2, 3), [count, 1, size, size], False)
    pixels = functional.grid_sample(pixels, grid, align_corners=False) / 255
    # Shifted by one, so that what falls outside the patch comes back as unknown.
    shifted = (ids + 1)[:, None].float()
    ids = functional.grid_sample(shifted, grid, "nearest", align_corners=False)[:, 0].long() - 1

    is_inside = _within_corners(ids)
    pixels, ids = pixels * is_inside[:, None], ids * is_inside
    shown = pixels.amax(dim=1, keepdim=True) > 0
    grey = pixels.mean(dim=1, keepdim=True)
    is_coloured = uniform(1, 1, 1, 1).abs() > GREY_SHARE
    pixels = grey + (pixels - grey) * uniform(0.4, 1, 1, 1).exp() * is_coloured
    pixels = pixels.clamp(1e-4, 1) ** uniform(0.35, 1, 1, 1).exp()
    gain = uniform(0.25, 1, 1, 1) + uniform(0.12, 3, 1, 1) * is_coloured
    offset = uniform(0.1, 1, 1, 1) + uniform(0.03, 3, 1, 1) * is_coloured
    pixels = (pixels - 0.45) * gain.exp() + 0.45 + offset
    pixels = _degraded(_hazed(pixels, ids))
    # From blurred to sharper than the source, which undoes the softening by the turn.
    padded = functional.pad(pixels, (1, 1, 1, 1), mode="replicate")
    around = (
        padded[..., :-2, 1:-1]
        + padded[..., 2:, 1:-1]
        + padded[..., 1:-1, :-2]
        + padded[..., 1:-1, 2:]
    )
    pixels = pixels + (around / 4 - pixels) * uniform(0.8, 1, 1, 1)
    # Black is no roof. Untaught, a network finds roofs along the edges of an image.
    return pixels.clamp(0, 1) * shown * 255, ids.masked_fill(~shown[:, 0] & (ids == UNKNOWN), 0)


def _within_corners(ids: Tensor) -> Tensor:
    count, size = ids.shape[:2]
    places = torch.linspace(-1, 1, size, device=ids.device)
    chance, *reach = torch.rand(3, count, 1, device=ids.device)
    rows, columns = (
        (places * (each - 0.5).sign() < 1 - 4 * CORNER_REACH * (each - 0.5).abs())
        | (chance > CORNER_SHARE)
        for each in reach
    )
    return rows[:, :, None] & columns[:, None]


def _degraded(pixels: Tensor) -> Tensor:
    """Coarser pixels, and colour that is coarser still, as after JPEG or pan-sharpening."""

    def coarser(values: Tensor, most: float) -> Tensor:
        side = round(values.shape[-1] / (1.2 + (most - 1.2) * torch.rand(()).item()))
        small = functional.interpolate(values, side, mode="bilinear", antialias=True)
        chosen = torch.rand(len(values), 1, 1, 1, device=values.device) < COARSER_SHARE
        return torch.where(
            chosen, functional.interpolate(small, values.shape[-1], mode="bilinear"), values
        )

    grey = pixels.mean(dim=1, keepdim=True)
    return coarser(grey + coarser(pixels - grey, 2 * COARSEST), COARSEST)


def _hazed(pixels: Tensor, ids: Tensor) -> Tensor:
    """Fades patches to one tint, open ground most. Smooth fields would else pass for roofs."""
    chance, strength, tone = torch.rand(3, len(ids), 1, 1, 1, device=ids.device)
    is_open = (ids > 0).float().mean((1, 2)).view_as(chance) < 0.03
    haze = strength * torch.where(is_open, 0.85 * (chance < 0.6), 0.5 * (chance < 0.1))
    tint = (0.27 + 0.55 * tone) * (1 + 0.08 * torch.randn(len(ids), 3, 1, 1, device=ids.device))
    return pixels + (tint - pixels) * haze
