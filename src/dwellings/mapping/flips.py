"""A U-Net's mean over the mirror images of a window."""

import numpy as np

from dwellings.mapping.instances import Probabilities
from dwellings.mapping.runtime import Runtime

MIRRORS = ((), (0,), (1,), (0, 1))  # the axes to reverse
OFFSET_CHANNELS = {0: 3, 1: 2}  # for each axis


def mean_over_flips(runtime: Runtime, pixels: np.ndarray) -> Probabilities:
    views = []
    for axes in MIRRORS:
        output = runtime(np.flip(pixels, axes).copy())
        assert isinstance(output, Probabilities)
        channels = np.flip(output.channels, tuple(axis + 1 for axis in axes))
        if len(channels) > 2:  # in a mirror, offsets point the other way
            channels[[OFFSET_CHANNELS[axis] for axis in axes]] ^= 255
        views.append(channels)
    total = np.sum(views, axis=0, dtype=np.uint16)
    return Probabilities(((total + len(views) // 2) // len(views)).astype(np.uint8))
