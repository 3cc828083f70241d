"""The U-Net: Gao's, and ours, which also finds each roof's core so as to part touching roofs."""

import io
import warnings
from itertools import zip_longest
from pathlib import Path

import segmentation_models_pytorch as smp
import torch
from torch import Tensor, nn
from torch.nn import functional

from dwellings.networks.base import IMAGENET_MEAN, IMAGENET_STD, UNKNOWN, Network
from dwellings.networks.weights import imagenet_weights, load_strictly
from dwellings.recipes import UnetRecipe

GAO_DECAY = 2e-6  # Keras's: the rate is divided by 1 + decay × step
RIM_PX = 2  # a roof's core lies this far inside its outline
GAP_WEIGHT = 4.0  # added for pixels near two roofs, since they decide the count
DOUBTED = 1.5  # times the labelled roof area


class Unet(Network):
    def __init__(self, recipe: UnetRecipe):
        super().__init__()
        self.recipe = recipe
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(1, 3, 1, 1))
        channels = recipe.decoder if recipe.follows_paper else (*recipe.decoder, 1)
        self.net = smp.Unet(
            f"tu-{recipe.encoder}",
            encoder_depth=len(channels),
            encoder_weights=None,
            decoder_channels=channels,
        )
        if not recipe.follows_paper:
            # Convolutions at full resolution are the dearest. Predict 2 × 2 pixels at half instead.
            del self.net.decoder.blocks[-1]
            head = nn.Conv2d(recipe.decoder[-1], 2 * 4, 3, padding=1)
            nn.init.constant_(head.bias, -1.5)  # most ground is not roof
            self.net.segmentation_head = nn.Sequential(head, nn.PixelShuffle(2))

    def forward(self, pixels: Tensor) -> Tensor:
        """Logits of roof and, unless the recipe is the paper's, of roof core."""
        features = self.net.encoder((pixels - self.mean) / self.std)
        coarse = features[-1]
        # smp's decoder reads each size off a feature map. OpenVINO gets such a graph wrong in int8.
        for block, skip in zip_longest(self.net.decoder.blocks, features[-2:0:-1]):
            finer = functional.interpolate(coarse, scale_factor=2.0)
            joined = finer if skip is None else torch.cat([finer, skip], dim=1)
            coarse = block.conv2(block.conv1(joined))
        return self.net.segmentation_head(coarse)

    def loss(self, pixels: Tensor, ids: Tensor) -> Tensor:
        logits = self(pixels).float().contiguous()
        ids = ids[:, None]
        known, roof = (ids != UNKNOWN).float(), (ids > 0).float()
        if self.recipe.follows_paper:
            return _cross_entropy(logits, roof, known)
        if self.recipe.noisy_labels:
            known = known * (1 - _doubted(logits.detach()[:, :1], roof, known))
        rim, contact = _rim_and_contact(ids)
        target = torch.cat([roof, roof * (1 - rim)], dim=1)
        weight = known * (1 + GAP_WEIGHT * contact)
        return _cross_entropy(logits, target, weight) + _dice(logits, target, known)

    def paper_optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), eps=1e-7, fused=True)

    def paper_rates(self, step: int, progress: float) -> list[float]:
        return [1 / (1 + GAO_DECAY * step)]

    def load_start(self) -> None:
        if self.recipe.start == "imagenet":
            weights = imagenet_weights(self.recipe.encoder, self.recipe.weights)
            # timm flattens some feature extractors, turning 'stages.0' into 'stages_0'.
            weights |= {name.replace(".", "_", 1): tensor for name, tensor in weights.items()}
            load_strictly(self.net.encoder.model, weights, self.recipe.encoder)


class Probabilities(nn.Module):
    """Bytes in as (N, H, W, RGB), probabilities out as (N, channel, H, W) from 0 to 255."""

    def __init__(self, unet: Unet):
        super().__init__()
        self.unet = unet

    def forward(self, pixels: Tensor) -> Tensor:
        logits = self.unet(pixels.permute(0, 3, 1, 2).float())
        return (logits.float().sigmoid() * 255).round().to(torch.uint8)


def export_graph(unet: Unet, path: Path) -> None:
    # The tracing exporter takes a fraction of a second, where the newer one takes many.
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Probabilities(unet).eval(),
            (torch.zeros(1, 64, 64, 3, dtype=torch.uint8),),
            graph,
            input_names=["pixels"],
            output_names=["probabilities"],
            dynamic_axes={"pixels": {1: "h", 2: "w"}, "probabilities": {2: "h", 3: "w"}},
            dynamo=False,
        )
    path.write_bytes(graph.getvalue())


def _doubted(logits: Tensor, roof: Tensor, known: Tensor) -> Tensor:
    """Unlabelled pixels that look most like roof: probably roofs that the labels missed.

    Their number is capped by the labelled roof area, or the network could excuse every error.
    """
    clear = known * (1 - _dilate(roof, RIM_PX))
    likeness = (logits.sigmoid() * clear).flatten()
    most = int(min(DOUBTED * roof.sum(), clear.sum() / 3))
    return (
        torch.zeros_like(likeness)
        .index_fill(0, likeness.topk(most, sorted=False)[1], 1)
        .view_as(roof)
    )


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


def _dice(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    predicted, axes = logits.sigmoid() * known, (0, 2, 3)
    shared = (predicted * target).sum(axes)
    return (1 - (2 * shared + 1) / (predicted.sum(axes) + target.sum(axes) + 1)).mean()
