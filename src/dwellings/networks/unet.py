"""The U-Net: Gao's, and ours, which also finds where touching roofs part."""

import io
import warnings
from itertools import zip_longest
from pathlib import Path

import segmentation_models_pytorch as smp
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from dwellings.errors import DwellingsError
from dwellings.networks.base import IMAGENET_MEAN, IMAGENET_STD, WEIGHT_DECAY, Network
from dwellings.networks.unet_loss import unet_loss
from dwellings.networks.weights import imagenet_weights, load_strictly
from dwellings.recipes import UnetRecipe

GAO_DECAY = 2e-6  # Keras's: the rate is divided by 1 + decay × step
PRETRAINED_PACE = 0.25  # of the learning rate; any faster, and the encoder forgets ImageNet


class Unet(Network):
    def __init__(self, recipe: UnetRecipe):
        super().__init__()
        if not (timm.is_model(recipe.architecture) and _has_tag(recipe.encoder)):
            raise DwellingsError(f"timm has no encoder '{recipe.encoder}'. Try resnet34.tv_in1k.")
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
            head = nn.Conv2d(recipe.decoder[-1], (4 if recipe.offsets else 2) * 4, 3, padding=1)
            nn.init.constant_(head.bias[: 2 * 4], -1.5)  # most ground is not roof
            self.net.segmentation_head = nn.Sequential(head, nn.PixelShuffle(2))

    def forward(self, pixels: Tensor) -> Tensor:
        """Logits of roof and, in our recipe, of its core and of the offsets to its middle."""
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
        return unet_loss(logits, ids[:, None], self.recipe)

    def optimiser(self) -> torch.optim.Optimizer:
        decoder = [*self.net.decoder.parameters(), *self.net.segmentation_head.parameters()]
        pace = 1 if self.recipe.start == "scratch" else PRETRAINED_PACE
        groups = [{"params": self.net.encoder.parameters(), "pace": pace}, {"params": decoder}]
        return torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True)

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


def _has_tag(encoder: str) -> bool:
    return "." not in encoder or encoder in timm.list_pretrained(encoder)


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
