"""Labels that come as a raster of 0/1 or 0/255."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader

from dwellings.errors import DwellingsError, LimitError
from dwellings.geodata.features import MAX_FEATURES
from dwellings.geodata.grid import Window, polygonise
from dwellings.geodata.layer import Layer, apply_affine, layer_of, mend
from dwellings.geodata.raster import CHUNK_PX, RASTER_SUFFIXES, is_unwritten, open_raster, place_of

MAX_MASK_PX = 2_500_000_000
# A mark that takes up such a share of the labelled ground, and has so many holes, is that ground.
GROUND_SHARES, GROUND_HOLES = (0.15, 0.4, 0.8), (10, 3, 1)


class Mask(NamedTuple):
    roofs: Layer
    labelled: Layer  # the ground on which the mask says roof or no roof


def is_mask(path: Path) -> bool:
    return path.suffix.lower() in RASTER_SUFFIXES


def read_mask(path: Path) -> Mask:
    with open_raster(path) as raster:
        if raster.width * raster.height > MAX_MASK_PX:
            raise LimitError(f"{path} is past the limit of {MAX_MASK_PX:,} px for a mask.")
        whole, (crs, transform) = Window(0, 0, raster.width, raster.height), place_of(raster)
        patches = _patches(raster, whole, path)
        nodata = raster.nodata
    unlabelled = patches.pop(-1, [])
    # As the only value besides 0, a nodata value of 1 or 255 is there by mistake.
    if nodata and nodata in patches and len(patches) > 1:
        unlabelled += patches.pop(int(nodata))
    if len(patches) > 1 or not set(patches) <= {1, 255}:
        raise DwellingsError(f"{path} is not a mask of 0/1 or 0/255: it holds {sorted(patches)}.")
    roofs = _joined(np.array(next(iter(patches.values()), []), object))
    labelled = whole.box - shapely.union_all([shapely.Polygon(), *unlabelled])
    holes = np.interp(
        shapely.area(roofs) / (labelled.area or 1), GROUND_SHARES, GROUND_HOLES, np.inf
    )
    if (shapely.get_num_interior_rings(roofs) >= holes).any():
        raise DwellingsError(f"{path} seems to mark the ground, and not the roofs. Invert it.")
    return Mask(
        Layer(apply_affine(roofs, transform), crs),
        layer_of(mend(apply_affine(labelled, transform)), crs),
    )


def _patches(raster: DatasetReader, whole: Window, path: Path) -> dict[int, list[shapely.Polygon]]:
    """Polygons in pixels, by value; -1 is what can only be nodata. Chunks keep the memory low."""
    patches: dict[int, list[shapely.Polygon]] = {}
    has_mask_band = MaskFlags.per_dataset in raster.mask_flag_enums[0]
    for chunk in whole.split(CHUNK_PX):
        values, place = _values(raster, chunk, has_mask_band)
        is_mark = (values == 1) | (values == 255)
        unknown = ~is_mark & (values != 0)
        if (
            unknown.any()
            and (odd := unknown & (values != raster.nodata) & (values == values)).any()
        ):
            found = np.unique(values[odd])[:5].tolist()
            raise DwellingsError(f"{path} is not a mask of 0/1 or 0/255: it holds {found}.")
        if has_mask_band:
            unknown |= raster.read_masks(1, window=chunk.ranges) == 0
        codes = np.where(unknown, -1, np.where(is_mark, values, 0).astype(np.int16))
        if codes.any():
            for shape, code in zip(*polygonise(codes, place, codes != 0), strict=True):
                patches.setdefault(int(code), []).append(shape)
            if sum(map(len, patches.values())) > MAX_FEATURES:
                raise LimitError(f"{path} has more than the limit of {MAX_FEATURES:,} features.")
    return patches


def _values(raster: DatasetReader, chunk: Window, has_mask_band: bool) -> tuple[np.ndarray, Affine]:
    """And where they lie. A chunk that is all one value is one large pixel."""
    is_blank = not has_mask_band and is_unwritten(raster, chunk)
    read = Window(*chunk[:2], chunk.left + 1, chunk.top + 1) if is_blank else chunk
    values = raster.read(1, window=read.ranges)
    if has_mask_band or not np.array_equal(values.min(), values.max(), equal_nan=is_blank):
        return values, chunk.origin
    return values[:1, :1], chunk.origin @ Affine.scale(*chunk.shape[::-1])


def _joined(shapes: np.ndarray) -> np.ndarray:
    """Roofs that the chunks cut, whole again."""
    is_cut = (shapely.bounds(shapes) % CHUNK_PX == 0).any(axis=1)
    whole = shapely.get_parts(shapely.simplify(shapely.union_all(shapes[is_cut]), 0))
    return np.concatenate([shapes[~is_cut], whole])
