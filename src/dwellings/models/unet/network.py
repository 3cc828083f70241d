"""The U-Net: Gao's, and ours, which also finds where touching roofs part."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import segmentation_models_pytorch as smp
import torch
from torch import Tensor, nn
from torch.nn import functional

from dwellings.errors import DwellingsError
from dwellings.models.encoders import encoder_config, pixel_statistics
from dwellings.models.network import WEIGHT_DECAY, Network, class_loss
from dwellings.models.unet.joining import folded_join, plain_join
from dwellings.models.unet.loss import unet_loss
from dwellings.models.unet.recipe import UnetRecipe
from dwellings.models.weights import imagenet_weights, load_strictly

CLASS_WEIGHT = 0.5
GAO_DECAY = 2e-6  # Keras's: the rate is divided by 1 + decay × step
PRETRAINED_LR_SCALE = 0.125  # of the learning rate; any faster, and the encoder forgets ImageNet


class Unet(Network):
    recipe: UnetRecipe
    has_fixed_shapes = True

    def __init__(self, recipe: UnetRecipe):
        super().__init__()
        self.recipe = recipe
        for name, values in zip(("mean", "std"), pixel_statistics(recipe.encoder), strict=True):
            self.register_buffer(name, torch.tensor(values).view(1, 3, 1, 1))
        self.net = _smp_unet(
            recipe.encoder, recipe.decoder if recipe.follows_paper else (*recipe.decoder, 1)
        )
        if not recipe.follows_paper:
            # Convolutions at full resolution are the dearest. Predict 2 × 2 pixels at half instead.
            del self.net.decoder.blocks[-1]
            head = nn.Conv2d(recipe.decoder[-1], (4 if recipe.offsets else 2) * 4, 3, padding=1)
            nn.init.constant_(head.bias[: 2 * 4], -1.5)  # most ground is not roof
            self.net.segmentation_head = nn.Sequential(head, nn.PixelShuffle(2))
            if recipe.start == "imagenet" and len(recipe.decoder) > 2:
                _freeze_finest_stages(self.net.encoder.model)
        count = len(recipe.classes)
        self.class_head = nn.Conv2d(recipe.decoder[-1], count, 3, padding=1) if count else None

    def forward(self, pixels: Tensor) -> Tensor:
        """Logits of roof and, in our recipe, of its core and of the offsets to its middle."""
        return self.net.segmentation_head(self._decoded(pixels))

    def _decoded(self, pixels: Tensor) -> Tensor:
        features = self.net.encoder((pixels - self.mean) / self.std)
        coarse = features[-1]
        # It pays in fp32, and only at widths that fill the processor's registers.
        is_folded = self.training and not torch.is_autocast_enabled(pixels.device.type)
        is_folded &= not any(width % 16 for width in self.recipe.decoder)
        # smp's decoder reads each size off a feature map. OpenVINO gets such a graph wrong in int8.
        for block, skip in zip_longest(self.net.decoder.blocks, features[-2:0:-1]):
            convolution, norm, activation = block.conv1
            joined = (folded_join if is_folded else plain_join)(convolution, coarse, skip)
            coarse = block.conv2(activation(norm(joined)))
        return coarse

    def loss(self, pixels: Tensor, ids: Tensor) -> Tensor:
        decoded = self._decoded(pixels)
        logits = self.net.segmentation_head(decoded).float().contiguous()
        loss = unet_loss(logits, ids[:, None], self.recipe)
        if self.class_head:
            loss = loss + CLASS_WEIGHT * class_loss(self._class_logits(decoded), ids[:, ::2, ::2])
        return loss

    def _class_logits(self, decoded: Tensor) -> Tensor:
        """At half the resolution, which the paper's decoder exceeds."""
        assert self.class_head
        return self.class_head(
            functional.avg_pool2d(decoded, 2) if self.recipe.follows_paper else decoded
        )

    def probabilities(self, pixels: Tensor) -> list[Tensor]:
        """Bytes in as (N, H, W, RGB), and out as (N, channel, H, W); then those of the classes."""
        decoded = self._decoded(pixels.permute(0, 3, 1, 2).float())
        outputs = [self.net.segmentation_head(decoded).float().sigmoid()]
        if self.class_head:
            outputs.append(self._class_logits(decoded).float().softmax(dim=1))
        return [(output * 255).round().to(torch.uint8) for output in outputs]

    def predict(self, pixels: Tensor, thresholds: Sequence[object]) -> Sequence[np.ndarray]:
        return [output[0].cpu().numpy() for output in self.probabilities(pixels)]

    def optimiser(self) -> torch.optim.Optimizer:
        if self.recipe.follows_paper:
            return torch.optim.Adam(self.parameters(), eps=1e-7, fused=True)
        decoder = [*self.net.decoder.parameters(), *self.net.segmentation_head.parameters()]
        decoder += self.class_head.parameters() if self.class_head else []
        scale = 1 if self.recipe.start == "scratch" else PRETRAINED_LR_SCALE
        groups = [{"params": self.net.encoder.parameters(), "lr_scale": scale}, {"params": decoder}]
        return torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True)

    def schedule(self, step: int, progress: float, finetune: bool) -> float | list[float]:
        if self.recipe.follows_paper:
            return 1.0 if finetune else 1 / (1 + GAO_DECAY * step)
        return super().schedule(step, progress, finetune)

    def load_start(self) -> None:
        if self.recipe.start == "imagenet":
            weights = imagenet_weights(self.recipe.encoder, self.recipe.weights)
            # timm flattens some feature extractors, turning 'stages.0' into 'stages_0'.
            weights |= {name.replace(".", "_", 1): tensor for name, tensor in weights.items()}
            load_strictly(self.net.encoder.model, weights, self.recipe.encoder)


def _freeze_finest_stages(encoder: nn.Module) -> None:
    """Edges and colours are alike everywhere, and learning them takes a quarter of the time."""
    stages = [each["module"] for each in encoder.feature_info if each["reduction"] <= 4]
    last = stages[-1].replace("_", ".") + "."
    names, parameters = zip(*encoder.named_parameters(), strict=True)
    rows = [row for row, name in enumerate(names) if name.replace("_", ".").startswith(last)]
    for parameter in parameters[: max(rows, default=-1) + 1]:
        parameter.requires_grad_(False)


def _smp_unet(encoder: str, channels: Sequence[int]) -> smp.Unet:
    advice = "A U-Net's encoder halves the image stage by stage, as ResNet and ConvNeXt do."
    if encoder_config(encoder).fixed_input_size:
        raise DwellingsError(f"'{encoder}' takes images of only one size. {advice}")
    try:
        return smp.Unet(
            f"tu-{encoder}",
            encoder_depth=len(channels),
            encoder_weights=None,
            decoder_channels=channels,
        )
    except (ValueError, RuntimeError, IndexError) as error:
        raise DwellingsError(f"'{encoder}' has no {len(channels)} such stages. {advice}") from error
