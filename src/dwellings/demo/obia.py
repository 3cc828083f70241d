"""A small object-based ruleset: segment the image, then classify segments by look and shape.

Like the rulesets that Gao describes, it misses brown roofs, splits roofs at brown cloth, and
merges roofs that touch.
"""

import numpy as np
from scipy import ndimage

EDGE_SHARE = 0.3  # of pixels, those with the steepest gradient, are borders between segments
SMALLEST_M2, LARGEST_M2 = 5, 600
BACKGROUND_M = 25


def obia_roofs(image: np.ndarray, pixel_m: float) -> np.ndarray:
    """For an (RGB, H, W) image of integers, a map of object ids."""
    values = image.astype(np.int64)
    segments = _segment(values)
    numbers = np.arange(segments.max() + 1)
    sizes = np.maximum(np.bincount(segments.ravel()), 1)

    def mean(band: np.ndarray) -> np.ndarray:
        return np.bincount(segments.ravel(), band.ravel()) / sizes

    red, green, blue = (mean(band) + 1 for band in values)
    brightness = values[0] + values[1] + values[2]
    around = ndimage.uniform_filter(brightness, round(BACKGROUND_M / pixel_m))
    contrast = mean(brightness) / (mean(around) + 1)
    soil_warmth = np.median(values[0]) / np.median(values[2])
    warmth = red / blue / soil_warmth
    area_m2 = sizes * pixel_m**2
    rows, columns = np.meshgrid(*map(np.arange, segments.shape), indexing="ij")
    spread = mean(rows**2 + columns**2) - mean(rows) ** 2 - mean(columns) ** 2
    compactness = sizes / (2 * np.pi * np.maximum(spread, 0.1))  # 1 for a disc

    is_leafy = green > 1.04 * np.maximum(red, blue)
    is_pale = (contrast > 1.15) & (warmth < 0.93)
    is_blue = (contrast > 0.85) & (warmth < 0.75)
    is_brown = (warmth > 1.05) & (red > 1.22 * green) & (compactness > 0.8) & (area_m2 < 120)
    is_roof = (is_pale | is_blue | is_brown) & ~is_leafy & (area_m2 < LARGEST_M2) & (numbers > 0)
    objects, _ = ndimage.label(ndimage.binary_opening(is_roof[segments], np.ones((2, 2))))
    is_large_enough = np.bincount(objects.ravel()) * pixel_m**2 >= SMALLEST_M2
    return np.where(is_large_enough[objects], objects, 0).astype(np.int32)


def _segment(values: np.ndarray) -> np.ndarray:
    """Smooth regions, grown until they meet."""
    gradient = sum(np.abs(ndimage.sobel(band, axis)) for band in values for axis in (0, 1))
    lowest_nearby = ndimage.minimum_filter(gradient, 5)
    is_smooth = (gradient < np.quantile(gradient, 1 - EDGE_SHARE)) | (gradient == lowest_nearby)
    regions, _ = ndimage.label(is_smooth)
    nearest = ndimage.distance_transform_edt(
        regions == 0, return_distances=False, return_indices=True
    )
    return regions[tuple(nearest)]
