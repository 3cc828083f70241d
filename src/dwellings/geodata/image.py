"""A scene's imagery, from one file or many tiles, as stretched RGB on any working grid."""

import datetime
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine

from dwellings.errors import DwellingsError, LimitError
from dwellings.geodata.grid import Grid, Window, cover
from dwellings.geodata.layer import Layer, apply_affine, polygonal
from dwellings.geodata.raster import CHUNK_PX, Raster
from dwellings.geodata.scan import Scan, scan_tiles
from dwellings.geodata.stretch import stretch_limits
from dwellings.geodata.texture import texture_areas
from dwellings.geodata.tiles import open_tiles

COARSEST_PIXEL_M = 1.25  # a 12 m² dwelling is then under three pixels across
COARSEST_RATIO = 2.5  # of the image's pixel to the model's
MAX_EXTENT_KM = 200
MOST_DOUBLED = 0.6  # of a tile's ground may be shown otherwise by other tiles
# Two tiles show the same picture if few of their bytes differ by more than a codec would make them.
MOST_MEAN_DIFFERENCE, LARGE_DIFFERENCE, MOST_LARGE = 4, 50, 5e-4


class Image:
    def __init__(
        self,
        paths: Sequence[Path],
        bands: Sequence[int] | None = None,
        pan: Path | None = None,
        date: datetime.date | None = None,
        name: str | None = None,
    ):
        listed = ", ".join(path.name for path in paths[:3]) + (", …" if len(paths) > 3 else "")
        self.name, self.date = (name or listed).encode(errors="replace").decode(), date
        self.paths, self.bands, self.pan = [path.absolute() for path in paths], bands, pan
        self.tiles = open_tiles(paths, bands, pan)
        first = self.tiles[0]
        self.crs = first.crs
        self.pixel_size_m = max(tile.pixel_size_m for tile in self.tiles)
        self.outline = shapely.union_all([tile.outline for tile in self.tiles])
        step = math.hypot(first.transform.a, first.transform.d)
        self._metres_per_unit = np.array(first.ground_lengths((step, 0), (0, step))) / step
        extent_km = max(self._extent_m) / 1000
        if extent_km > MAX_EXTENT_KM:
            raise LimitError(
                f"{self.name} spans {extent_km:,.0f} km; a scene may span {MAX_EXTENT_KM} km."
            )
        self._limits: dict[str, np.ndarray] = {}

    @property
    def _extent_m(self) -> np.ndarray:
        corners = np.reshape(self.outline.bounds, (2, 2))
        return (corners[1] - corners[0]) * self._metres_per_unit

    @property
    def files(self) -> list[Path]:
        return [file for tile in self.tiles for file in tile.files]

    def check_sharp_enough(self, model_pixel_m: float | None = None) -> None:
        limit = min(COARSEST_PIXEL_M, COARSEST_RATIO * (model_pixel_m or math.inf))
        if self.pixel_size_m > limit * 1.01:
            model = f"the model works at {model_pixel_m:.2f} m and " if model_pixel_m else ""
            raise DwellingsError(
                f"{self.name} has {self.pixel_size_m:.2f} m pixels, too coarse to show a dwelling: "
                f"{model}the limit is {limit:.2f} m. If there is a panchromatic file, pass --pan."
            )

    def grid(self, pixel_size_m: float) -> Grid:
        steps = pixel_size_m / self._metres_per_unit
        own = np.abs([self.tiles[0].transform.a, self.tiles[0].transform.e])
        if np.allclose(steps, own, rtol=0.01, atol=0):  # close enough to spare the resampling
            steps = own
        # From the observed ground, so that a border does not move the pixels that a network sees.
        left, bottom, right, top = shapely.total_bounds(self.scan.observed).tolist()
        width, height = np.ceil(np.array([right - left, top - bottom]) / steps - 0.01).astype(int)
        true_size = math.sqrt(np.prod(steps * self._metres_per_unit))
        transform = Affine(float(steps[0]), 0, left, 0, -float(steps[1]), top)
        return Grid(self.crs, transform, int(width), int(height), true_size)

    @cached_property
    def scan(self) -> Scan:
        scan = scan_tiles(self.tiles, Affine.scale(*self._metres_per_unit))
        if not scan.sample.size:
            raise DwellingsError(f"{self.name} shows no ground: every pixel is nodata or fill.")
        return scan

    @cached_property
    def observed(self) -> shapely.MultiPolygon:
        """The ground that the image really shows, in its CRS."""
        if len(self.tiles) == 1:
            return self.scan.observed[0]
        self._check_tiles_differ_in_ground()
        # Rounded georeferences leave hairline gaps between adjoining tiles.
        hair = 0.25 * self.pixel_size_m / self._metres_per_unit.max()
        grown = shapely.buffer(self.scan.observed, hair, join_style="mitre")
        return polygonal(shapely.union_all(grown).buffer(-hair, join_style="mitre"))

    @cached_property
    def frame(self) -> shapely.Polygon:
        """The rectangle that the tiles span. A tile that is missing leaves a gap in it."""
        place = self.tiles[0].transform
        return apply_affine(apply_affine(self.outline, ~place).envelope, place)

    def texture(self) -> Layer:
        """The ground on which something stands out, with its `level`."""
        spans = np.diff(self.limits("percentile"))[:, 0]
        shapes, levels = texture_areas(self.scan.probes, spans)
        return Layer(shapes, self.crs, {"level": levels})

    def limits(self, stretch: str) -> np.ndarray:
        """Each band's values for black and white, as (band, 2). The same for every window."""
        if stretch not in self._limits:
            self._limits[stretch] = stretch_limits(self.scan, stretch)
        return self._limits[stretch]

    def read(
        self, grid: Grid, window: Window, stretch: str = "percentile"
    ) -> tuple[np.ndarray, np.ndarray]:
        """(row, column, RGB) bytes, black where unobserved, and which pixels are observed."""
        pixels = np.zeros((*window.shape, 3), np.uint8)
        filled = np.zeros(window.shape, bool)
        wanted = grid.to_map(window.box)
        for row in np.flatnonzero(
            shapely.intersects([tile.outline for tile in self.tiles], wanted)
        ):
            tile, seen = self.tiles[row], grid.to_pixels(self.scan.observed[row])
            if len(self.tiles) > 1:
                seen = seen.buffer(0.05, join_style="mitre")
            fresh = cover(seen, window) & ~filled
            if fresh.any():
                resampled = self._resample(tile, grid, window, stretch)
                cv2.copyTo(resampled, fresh.view(np.uint8), pixels)
                filled |= fresh
        return pixels, filled

    def preview(
        self, longest_px: int, finest_m: float = 0, stretch: str = "percentile"
    ) -> tuple[Grid, np.ndarray, np.ndarray]:
        """The whole image at no more than `longest_px` a side."""
        grid = self.grid(max(self.pixel_size_m, finest_m, max(self._extent_m) / longest_px))
        return grid, *self.read(grid, grid.window, stretch)

    def _check_tiles_differ_in_ground(self) -> None:
        """Two dates, a mask, or one file for each band would else pass for overlapping tiles."""
        areas = np.array(self.scan.observed)
        index = shapely.STRtree(areas)
        for row, area in enumerate(areas):
            others = index.query(area)
            others = others[others != row]
            shared = shapely.intersection(area, areas[others])
            if shapely.area(shared).sum() <= MOST_DOUBLED * area.area:
                continue
            differs = [self._differ(row, *pair) for pair in zip(others, shared, strict=True)]
            if shapely.union_all(shared[differs]).area > MOST_DOUBLED * area.area:
                names = ", ".join(
                    str(self.tiles[n].path) for n in sorted([row, *others[differs][:3]])
                )
                raise DwellingsError(
                    f"{names} show the same ground differently, so they are not tiles of one "
                    "image. Give one date at a time, without masks. If each is one band, stack "
                    "them first: gdalbuildvrt -separate image.vrt RED GREEN BLUE."
                )

    def _differ(self, row: int, other: int, shared: shapely.Geometry) -> bool:
        grid = self.grid(self.pixel_size_m)
        area, counts = grid.to_pixels(shared).buffer(-2), np.zeros(256)
        whole = Window(*map(round, area.bounds)) if area.area else Window(0, 0, 0, 0)
        for chunk in whole.split(CHUNK_PX):
            if (inside := cover(area, chunk)).any():
                pair = (
                    self._resample(self.tiles[n], grid, chunk, "percentile") for n in (row, other)
                )
                counts += np.bincount(cv2.absdiff(*pair)[inside].ravel(), minlength=256)
        counts /= max(counts.sum(), 1)
        mean, large = counts @ np.arange(256), counts[LARGE_DIFFERENCE:].sum()
        return bool(mean > MOST_MEAN_DIFFERENCE or large > MOST_LARGE)

    def _read_shrunk(self, tile: Raster, source: Window, shrink: int, stretch: str) -> np.ndarray:
        """RGB bytes, averaged over `shrink` pixels a side."""
        chunks = source.split(max(1, CHUNK_PX // shrink) * shrink)
        rgb = np.empty((*(math.ceil(side / shrink) for side in source.shape), 3), np.uint8)
        for chunk, values in zip(chunks, tile.read(chunks), strict=True):
            limits = self.limits(stretch)
            bands = [_to_bytes(band, *ends) for band, ends in zip(values, limits, strict=True)]
            part = cv2.merge(bands * (3 // len(bands)))
            if shrink > 1:
                below, beside = (-side % shrink for side in chunk.shape)
                part = cv2.copyMakeBorder(part, 0, below, 0, beside, cv2.BORDER_REPLICATE)
                size = part.shape[1] // shrink, part.shape[0] // shrink
                part = cv2.resize(part, size, interpolation=cv2.INTER_AREA)
            top, left = (chunk.top - source.top) // shrink, (chunk.left - source.left) // shrink
            rgb[top : top + len(part), left : left + part.shape[1]] = part
        return rgb

    def _resample(self, tile: Raster, grid: Grid, window: Window, stretch: str) -> np.ndarray:
        to_tile = ~tile.transform @ grid.transform
        shrink = max(1, int(grid.pixel_size_m / tile.pixel_size_m + 0.05))
        bounds = np.array(apply_affine(window.box, to_tile).bounds) / shrink
        edges = np.concatenate([np.floor(bounds[:2]) - 1, np.ceil(bounds[2:]) + 1]) * shrink
        source = Window(*edges.astype(int).tolist()).within(tile.window)
        rgb = self._read_shrunk(tile, source, shrink, stretch)
        scale = Affine.scale(1 / shrink)
        centre = Affine.translation(0.5, 0.5)  # OpenCV counts from pixel centres, GDAL from corners
        matrix = ~centre @ scale @ ~source.origin @ to_tile @ window.origin @ centre
        return cv2.warpAffine(
            rgb,
            np.reshape(matrix[:6], (2, 3)),
            window.shape[::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )


def _to_bytes(values: np.ndarray, low: float, high: float) -> np.ndarray:
    if values.dtype not in (np.uint8, np.uint16):
        values = np.nan_to_num(values.astype(np.float32), nan=low).clip(low, high)
    gain = 255 / (high - low)
    return cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=cv2.CV_8U)
