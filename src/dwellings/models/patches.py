"""Batches of patches cut from scenes. A batch depends only on the seed and its number."""

import math
from collections.abc import Sequence

import numpy as np

from dwellings.errors import DwellingsError
from dwellings.models.arrays import UNKNOWN, SceneArrays, Use
from dwellings.models.recipe import Recipe
from dwellings.models.shelters import paint_shelters

COARSE_PX = 8  # the step at which places are weighed
OPEN_GROUND_WEIGHT = 0.3  # of a patch without roofs, beside one with the mean number
SCENE_POWER = 0.2  # a scene weighs as this power of its size, so that none drowns the others
Batch = tuple[np.ndarray, np.ndarray]  # pixels (N, H, W, RGB), ids (N, H, W)


class Patches:
    """Nothing outside the role's ground gets through: pixels are black there, and ids unknown."""

    def __init__(self, scenes: Sequence[SceneArrays], recipe: Recipe, seed: int, role: Use):
        self.scenes, self.recipe, self.seed, self.role = scenes, recipe, seed, role
        self.is_random = role == Use.TRAINING and recipe.augments
        # Random patches have room to be turned and shrunk.
        self.size = recipe.patch_px * 3 // 2 if self.is_random else recipe.patch_px
        self.grid = np.concatenate([self._grid(number) for number in range(len(scenes))])
        if role == Use.TRAINING and not len(self.grid):
            raise DwellingsError(
                "No labelled dwelling lies on the training ground. Label more of the image, use a "
                "larger share, or make 'split.block_m' smaller."
            )
        if self.is_random:
            self.places, self.cumulative = self._weighted_places()

    @property
    def batches_per_epoch(self) -> int:
        return math.ceil(len(self.grid) / self.recipe.batch)

    def batch(self, number: int) -> Batch:
        count = self.recipe.batch
        if self.is_random:
            random = np.random.default_rng([self.seed, number])
            places = self.places[np.searchsorted(self.cumulative, random.random(count))]
            places[:, 1:] += random.integers(COARSE_PX, size=(count, 2))
        else:
            epoch, within = divmod(number, self.batches_per_epoch)
            order = np.random.default_rng([self.seed, epoch]).permutation(len(self.grid))
            places = self.grid[order.take(range(within * count, (within + 1) * count), mode="wrap")]
        pixels = np.zeros((count, self.size, self.size, 3), np.uint8)
        ids = np.full((count, self.size, self.size), UNKNOWN, np.int32)
        for row, (scene, top, left) in enumerate(places):
            source = np.s_[max(top, 0) : top + self.size, max(left, 0) : left + self.size]
            colours, labels, use = (array[source] for array in self.scenes[scene].arrays)
            target = np.s_[row, max(-top, 0) :, max(-left, 0) :]
            known = use == self.role
            shown = known | (use == self.role - 1)
            pixels[target][: len(use), : use.shape[1]] = colours * shown[..., None]
            ids[target][: len(use), : use.shape[1]] = np.where(known, labels, UNKNOWN)
            is_open = self.is_random and self.recipe.shelters and np.mean(ids[row] == 0) > 0.5
            if is_open and 100 * random.random() < (self.recipe.shelters or 0):
                paint_shelters(pixels[row], ids[row], self.recipe.pixel_size_m or 1, random)
        return pixels, ids

    def _grid(self, number: int) -> np.ndarray:
        """(scene, top, left) of the regular patches that hold part of a labelled dwelling."""
        _, ids, use = self.scenes[number].arrays
        size, stride = self.recipe.patch_px, self.recipe.patch_stride_px
        places = [
            (number, top, left)
            for top in range(0, ids.shape[0], stride)
            for left in range(0, ids.shape[1], stride)
            if ids[patch := np.s_[top : top + size, left : left + size]][
                use[patch] == self.role
            ].any()
        ]
        return np.array(places, int).reshape(-1, 3)

    def _weighted_places(self) -> tuple[np.ndarray, np.ndarray]:
        """Favours patches that are wholly labelled, and those with many roofs."""
        places, labelled, roofed = [], [], []
        radius = self.recipe.patch_px // COARSE_PX // 2
        for number, scene in enumerate(self.scenes):
            _, ids, use = (array[::COARSE_PX, ::COARSE_PX] for array in scene.arrays)
            known = use == self.role
            centres = np.argwhere(known) * COARSE_PX
            places.append(np.insert(centres - self.size // 2, 0, number, axis=1))
            labelled.append(_local_mean(known, radius)[known])
            is_roof, shares = known & (ids > 0), np.zeros(ids.shape)
            _, roofs, sizes = np.unique(ids[is_roof], return_inverse=True, return_counts=True)
            shares[is_roof] = 1 / sizes[roofs]
            roofed.append(_local_mean(shares, radius)[known].clip(min=0))
        cover = np.concatenate(roofed) ** 0.5
        weights = np.concatenate(labelled) ** 3 * (
            OPEN_GROUND_WEIGHT + cover / (cover.mean() + 1e-9)
        )
        scene_of = np.concatenate(places)[:, 0]
        weights *= np.bincount(scene_of, weights)[scene_of] ** (SCENE_POWER - 1)
        cumulative = np.cumsum(weights)
        return np.concatenate(places), cumulative / cumulative[-1]


def _local_mean(values: np.ndarray, radius: int) -> np.ndarray:
    side = 2 * radius + 1
    sums = np.pad(values, (radius + 1, radius)).cumsum(0).cumsum(1)
    return (
        sums[side:, side:] - sums[side:, :-side] - sums[:-side, side:] + sums[:-side, :-side]
    ) / side**2
