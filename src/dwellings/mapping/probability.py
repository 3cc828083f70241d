"""The optional raster of roof probability, as a cloud-optimised GeoTIFF."""

import math
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from dwellings.errors import DwellingsError
from dwellings.geodata.grid import Window
from dwellings.geodata.paths import gdal_path
from dwellings.geodata.raster import SIDECARS
from dwellings.mapping.mapper import MARGIN_PX, Mapper, View
from dwellings.outputs.destination import check_output
from dwellings.storage.writer import atomic

UNOBSERVED = 255  # other values are percentages
TILES = {"tiled": True, "blockxsize": 512, "blockysize": 512, "bigtiff": "if_safer"}
# GDAL's COG driver visits every block, and its overviews would show next to nothing of such a map.
SCATTERED = {"driver": "GTiff", **TILES}
LEAST_SHARE, SMALL_PX = 0.05, 100_000_000


def check_probability_file(path: Path, inputs: Sequence[Path], overwrite: bool) -> None:
    check_output(path, inputs, overwrite, _is_ours)
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise DwellingsError(f"{path} must end in .tif.")


def _is_ours(path: Path) -> bool:
    try:
        with rasterio.open(gdal_path(path)) as raster:
            return {"model", "image"} <= set(raster.tags())
    except RasterioError:
        return False


@contextmanager
def probability_writer(
    path: Path, mapper: Mapper, tags: dict[str, str]
) -> Iterator[Callable[[View], None]]:
    grid, turn = mapper.grid, threading.Lock()
    written: dict[Window, int] = {}

    def write(view: View) -> None:
        likely = view.output.probability(view.observed, mapper.model.card.thresholds)
        percent = np.where(view.observed, np.rint(likely / 2.55), UNOBSERVED).astype(np.uint8)
        window = view.window.within(grid.window)
        inner = percent[MARGIN_PX:, MARGIN_PX:][: window.shape[0], : window.shape[1]]
        with turn:
            raster.write(inner, 1, window=window.ranges)
            written[window] = zlib.crc32(inner.tobytes())

    with atomic(path, lambda: [Path(f"{path}{suffix}") for suffix in SIDECARS]) as draft:
        tiles = draft.with_name(f"tiles-{draft.name}")
        try:
            with rasterio.open(
                tiles, "w", "GTiff", grid.width, grid.height, 1, grid.crs.to_wkt(), grid.transform,
                "uint8", UNOBSERVED, sparse_ok=True, **TILES,
            ) as raster:  # fmt: skip
                raster.update_tags(**tags)
                yield write
            share = sum(math.prod(each.shape) for each in written) / (grid.width * grid.height)
            is_scattered = share < LEAST_SHARE and grid.width * grid.height > SMALL_PX
            layout = SCATTERED if is_scattered else {"driver": "COG", "resampling": "average"}
            rasterio.shutil.copy(tiles, draft, compress="deflate", sparse_ok=True, **layout)
            is_whole = _holds(draft, written)
        except (RasterioError, CPLE_BaseError):
            is_whole = False
        if not is_whole:
            raise DwellingsError(f"Could not write {path}. Is the disk full?")
        tiles.unlink()


def _holds(path: Path, checksums: dict[Window, int]) -> bool:
    """GDAL does not report the blocks that a full disk refuses as the file closes."""
    with rasterio.open(path) as raster:
        return all(
            zlib.crc32(raster.read(1, window=window.ranges)) == checksum
            for window, checksum in checksums.items()
        )
