"""Fill: pixels of one value that stand where an image has no data, declared or not.

The same value can be a black shadow or a white roof. Only its shape tells them apart.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from rasterio.io import DatasetReader

from dwellings.geodata.grid import Window

FILL_M = 20.0  # fill is this wide, or runs this far along the edge


class Fill(NamedTuple):
    value: tuple[float, ...]  # in each band
    is_border: bool  # only seen at a corner, so it is not trusted in the middle of the image


def fill_values(raster: DatasetReader, bands: Sequence[int], run_px: int) -> list[Fill]:
    """Black, a nodata value that ground can have too, and any that runs out from a corner."""
    certain = [0, *([raster.nodata] if has_ambiguous_nodata(raster) else [])]
    fills = {value: Fill(value, False) for each in certain for value in [(each,) * len(bands)]}
    height, width = raster.shape
    for top, left in ((0, 0), (0, 1), (1, 0), (1, 1)):
        for rows, columns in ((1, min(run_px, width)), (min(run_px, height), 1)):
            row, column = top * (height - rows), left * (width - columns)
            run = raster.read(bands, window=((row, row + rows), (column, column + columns)))
            run = run.reshape(len(bands), -1)
            if (run == run[:, :1]).all():
                fills.setdefault(value := tuple(run[:, 0].tolist()), Fill(value, True))
    return list(fills.values())


def has_ambiguous_nodata(raster: DatasetReader) -> bool:
    return raster.nodata == 0 or (raster.nodata == 255 and raster.dtypes[0] == "uint8")


def filled(
    values: np.ndarray, fill: Fill, window: Window, whole: Window, run_px: int
) -> np.ndarray | None:
    """Which pixels of a window of the `whole` raster are this fill; None if none is."""
    same = values[0] == fill.value[0]
    if np.count_nonzero(same) < min(run_px, *whole.shape):
        return None
    for band, value in zip(values[1:], fill.value[1:], strict=True):
        same &= band == value
    if same.all():
        return same
    sure = _core(same, (run_px, run_px))
    rims: tuple[Any, ...] = (np.s_[:, :1], np.s_[:1], np.s_[:, -1:], np.s_[-1:])
    for rim, edge, limit in zip(rims, window, whole, strict=True):
        if edge == limit:
            sure[rim] |= _core(same[rim], np.minimum(same[rim].shape, run_px).tolist())
    if not sure.any():
        return None
    count, parts = cv2.connectedComponents(same.view(np.uint8), connectivity=4)
    is_fill = np.bincount(parts[sure], minlength=count) > 0
    if fill.is_border:
        is_fill &= np.bincount(np.concatenate([parts[r].ravel() for r in rims]), None, count) > 0
    return is_fill[parts]


def _core(mask: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """The middles of the rectangles that lie wholly in the mask, at the same cost for any size."""
    if np.count_nonzero(mask) < shape[0] * shape[1]:
        return np.zeros_like(mask)
    sums = cv2.boxFilter(
        mask.astype(np.uint8),
        cv2.CV_32S,
        shape[::-1],
        normalize=False,
        borderType=cv2.BORDER_CONSTANT,
    )
    return sums == shape[0] * shape[1]
