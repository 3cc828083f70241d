"""The optional raster of roof probability, as a cloud-optimised GeoTIFF."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil

from dwellings.files import atomic
from dwellings.mapping.mapper import MARGIN_PX, Mapper, View

UNOBSERVED = 255  # other values are percentages


@contextmanager
def probability_writer(
    path: Path, mapper: Mapper, tags: dict[str, str]
) -> Iterator[Callable[[View], None]]:
    grid, turn = mapper.grid, threading.Lock()

    def write(view: View) -> None:
        likely = view.output.probability(view.observed, mapper.model.card.thresholds)
        percent = np.where(view.observed, np.rint(likely / 2.55), UNOBSERVED).astype(np.uint8)
        window = view.window.within(grid.window)
        inner = percent[MARGIN_PX:, MARGIN_PX:][: window.shape[0], : window.shape[1]]
        with turn:
            raster.write(inner, 1, window=rasterio.windows.Window.from_slices(*window.slices))

    with atomic(path) as draft:
        tiles = draft.with_name(f"tiles-{draft.name}")
        with rasterio.open(
            tiles, "w", "GTiff", grid.width, grid.height, 1, grid.crs.to_wkt(), grid.transform,
            "uint8", UNOBSERVED, tiled=True, sparse_ok=True, bigtiff="if_safer",
        ) as raster:  # fmt: skip
            raster.update_tags(**tags)
            yield write
        rasterio.shutil.copy(
            tiles, draft, driver="COG", compress="deflate", resampling="average", sparse_ok=True
        )
        tiles.unlink()
