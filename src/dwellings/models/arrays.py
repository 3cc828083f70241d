"""A scene as plain arrays on disk: all that training sees of it."""

from enum import IntEnum
from functools import cached_property
from pathlib import Path

import numpy as np

UNKNOWN = -1  # in a map of dwelling ids: no label may be used here. Open ground is 0.


class Use(IntEnum):
    """What a training may do with a pixel."""

    NONE = 0  # test ground, or unobserved
    TRAINING_IMAGE = 1  # shown as context, but its labels are outside the budget or the area
    TRAINING = 2
    VALIDATION_IMAGE = 3
    VALIDATION = 4


class SceneArrays:
    """Memory-mapped: `pixels` (H, W, RGB) bytes, `ids` of dwellings, and each pixel's `use`."""

    def __init__(self, pixels: Path, ids: Path, use: Path):
        self.files = (pixels, ids, use)

    @cached_property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return tuple(np.asarray(np.load(file, mmap_mode="r")) for file in self.files)

    def __reduce__(self) -> tuple[type, tuple[Path, ...]]:
        return SceneArrays, self.files  # other processes map the files themselves
