"""A decoder block's first convolution, over its enlarged input and the encoder's features."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def plain_join(convolution: nn.Conv2d, coarse: Tensor, skip: Tensor | None) -> Tensor:
    finer = functional.interpolate(coarse, scale_factor=2.0)
    return convolution(finer if skip is None else torch.cat([finer, skip], dim=1))


def folded_join(convolution: nn.Conv2d, coarse: Tensor, skip: Tensor | None) -> Tensor:
    """The same sum with less work, and with no gradient for features that are frozen.

    Enlarging repeats each pixel, so the weights that meet the same one are added up first.
    """
    for_coarse, for_skip = convolution.weight.tensor_split([coarse.shape[1]], dim=1)
    folded = functional.avg_pool2d(for_coarse, 2, stride=1, padding=1, divisor_override=1)
    total = functional.conv_transpose2d(
        coarse, folded.flip(2, 3).transpose(0, 1), stride=2, padding=1
    )
    if skip is None or not skip.shape[1]:  # ConvNeXt's first stage has no channels
        return total
    return total + functional.conv2d(skip, for_skip, padding=1)
