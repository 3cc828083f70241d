"""One raster file: its checks, the ground it really shows, and its pixels."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

import cv2
import numpy as np
import rasterio
import shapely
from affine import Affine
from pyproj import CRS
from rasterio.enums import MaskFlags
from rasterio.errors import NodataShadowWarning, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from dwellings.errors import DwellingsError, LimitError
from dwellings.geodata.bands import alpha_band, choose_bands
from dwellings.geodata.fill import FILL_M, Fill, fill_values, filled, has_ambiguous_nodata
from dwellings.geodata.grid import Window, polygonise
from dwellings.geodata.layer import WGS84, apply_affine, metric_crs, reproject
from dwellings.geodata.paths import gdal_path, local_path
from dwellings.geodata.threads import ahead

RASTER_SUFFIXES = (".tif", ".tiff", ".jp2", ".vrt", ".png", ".jpg", ".jpeg", ".img", ".ntf")
SIDECARS = (".ovr", ".aux.xml")  # overviews and statistics, which QGIS adds beside a raster
MAX_SIDE_PX = 500_000
SPECK_M2 = 2.0  # gaps smaller than a hut hide nothing
CHUNK_PX = 2048
ACROSS_180 = CRS("+proj=longlat +datum=WGS84 +pm=180")
BLOCK_CACHE_BYTES = 128 * 2**20  # GDAL's default is a share of all memory

# Both cases are handled here. A filter for the process, as local ones are not thread-safe.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
warnings.filterwarnings("ignore", category=NodataShadowWarning)


class NotGeoreferencedError(DwellingsError):
    """A raster does not say where it lies."""


@contextmanager
def open_raster(source: str | Path, name: str | Path | None = None) -> Iterator[DatasetReader]:
    """Open a georeferenced raster. Any read fault inside the block names the file."""
    name = name or source
    try:
        with (
            rasterio.Env(GDAL_CACHEMAX=BLOCK_CACHE_BYTES, GDAL_ERROR_ON_LIBJPEG_WARNING=True),
            rasterio.open(gdal_path(source) if isinstance(source, Path) else source) as raster,
        ):
            _check_georeference(raster, name)
            check_real_values(raster, name)
            yield raster
    except RasterioError as error:
        cause = error.__cause__ or error
        raise DwellingsError(f"{name} is damaged or is not a raster: {cause}") from error


def _check_georeference(raster: DatasetReader, name: str | Path) -> None:
    if raster.transform.is_identity or raster.transform.is_degenerate:
        raise NotGeoreferencedError(
            f"{name} has no georeference. Georeference or orthorectify it first."
        )
    if not raster.crs or not (raster.crs.is_geographic or raster.crs.is_projected):
        raise NotGeoreferencedError(
            f"{name} has no CRS, so its georeference is incomplete. "
            "Assign one, as in: gdal_translate -a_srs EPSG:32636."
        )
    if max(raster.shape) > MAX_SIDE_PX:
        raise LimitError(
            f"{name} is {raster.width:,} × {raster.height:,} px; a side may have {MAX_SIDE_PX:,}."
        )


def check_real_values(raster: DatasetReader, name: str | Path) -> None:
    if any(kind.startswith("complex") for kind in raster.dtypes):
        raise DwellingsError(f"{name} holds complex numbers, as radar does. Give an optical image.")


def place_of(raster: DatasetReader) -> tuple[CRS, Affine]:
    """Longitudes run from -180° to 180° or, for a raster across 180°, count from there."""
    crs, transform = CRS(raster.crs.to_wkt()), raster.transform
    west, _, east, _ = apply_affine(shapely.box(0, 0, *raster.shape[::-1]), transform).bounds
    if not crs.is_geographic or (west >= -180 and east <= 180) or max(-west, east) > 360:
        return crs, transform
    if west >= 180:
        return crs, Affine.translation(-360, 0) @ transform
    return ACROSS_180, Affine.translation(-180 if east > 180 else 180, 0) @ transform


class ScannedChunk(NamedTuple):
    window: Window
    values: np.ndarray
    valid: np.ndarray
    outlines: np.ndarray  # of the valid pixels


class Raster:
    def __init__(self, path: Path, bands: Sequence[int] | None = None, pan: Path | None = None):
        self.path = path
        self.source = _pansharpened(path, bands, pan) if pan else gdal_path(path)
        with open_raster(self.source, path) as raster:
            self.bands = (1, 2, 3) if pan else choose_bands(raster, bands)
            self.alpha = alpha_band(raster)
            self.crs, self.transform = place_of(raster)
            self.window = Window(0, 0, raster.width, raster.height)
            self.dtype: str = raster.dtypes[self.bands[0] - 1]
            self.files = [local_path(file) for file in raster.files if not file.endswith(".ovr")]
            tags = np.array([raster.scales, raster.offsets], np.float32)
            self._scales, self._offsets = tags[:, np.subtract(self.bands, 1), None, None]
        self.outline = apply_affine(self.window.box, self.transform)
        centre = reproject(self.outline.centroid, self.crs, WGS84)
        if not (abs(centre.x) <= 360 and abs(centre.y) <= 90):
            raise DwellingsError(f"{path}: its coordinates do not fit its CRS, {self.crs.name}.")
        self.pixel_size_m = max(self.ground_lengths(*self.transform.column_vectors[:2]))

    def ground_lengths(self, *steps: tuple[float, float]) -> list[float]:
        """The metres that each step in CRS units covers, at the raster's centre."""
        centre = np.array(self.outline.centroid.coords[0])
        lines = shapely.linestrings([[centre, centre + step] for step in steps])
        lengths = shapely.length(reproject(lines, self.crs, metric_crs(self.outline, self.crs)))
        return lengths.tolist()

    def read(self, windows: Sequence[Window]) -> Iterator[np.ndarray]:
        """Values as (band, row, column). Never from overviews, which can be another image's."""
        with open_raster(self.source, self.path) as raster:
            for window in windows:
                yield self._scaled(raster.read(self.bands, window=window.ranges))

    def scan(self) -> Iterator[ScannedChunk]:
        """Each chunk that shows ground."""
        run_px = max(3, round(FILL_M / self.pixel_size_m)) | 1
        with open_raster(self.source, self.path) as raster:
            fills = fill_values(raster, self.bands, run_px)
            chunks = [
                each for each in self.window.split(CHUNK_PX) if not is_unwritten(raster, each)
            ]
        return filter(None, ahead(lambda chunk: self._scan(chunk, fills, run_px), chunks))

    def _scan(self, chunk: Window, fills: Sequence[Fill], run_px: int) -> ScannedChunk | None:
        padded = chunk.grown(run_px).within(self.window)
        with open_raster(self.source, self.path) as raster:
            values = raster.read(self.bands, window=padded.ranges)
            valid = self._valid(raster, padded, values, fills, run_px)
        inner = chunk.relative_to(padded).slices
        if not (valid := valid[inner]).any():
            return None
        return ScannedChunk(
            chunk, self._scaled(values[:, *inner]), valid, self._outlines(valid, chunk)
        )

    def brighten(self, gain: float) -> None:
        self._scales, self._offsets = self._scales * gain, self._offsets * gain

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        is_plain = (self._scales == 1).all() and not self._offsets.any()
        return values if is_plain else values.astype(np.float32) * self._scales + self._offsets

    def _valid(
        self,
        raster: DatasetReader,
        window: Window,
        values: np.ndarray,
        fills: Sequence[Fill],
        run_px: int,
    ) -> np.ndarray:
        valid = np.ones(window.shape, bool)
        for fill in fills:
            if (found := filled(values, fill, window, self.window, run_px)) is not None:
                valid &= ~found
        if values.dtype.kind == "f":
            valid &= np.isfinite(values).all(axis=0)
        if self.alpha:
            valid &= raster.read(self.alpha, window=window.ranges) > 0
        flags = {*raster.mask_flag_enums[self.bands[0] - 1]}
        is_fill = MaskFlags.nodata in flags and has_ambiguous_nodata(raster)
        if not is_fill and not flags & {MaskFlags.all_valid, MaskFlags.alpha}:
            valid &= raster.read_masks(self.bands, window=window.ranges).any(axis=0)
        return valid

    def _outlines(self, valid: np.ndarray, chunk: Window) -> np.ndarray:
        if valid.all():
            return np.array([chunk.box])
        _, gaps, sizes, _ = cv2.connectedComponentsWithStats((~valid).view(np.uint8))
        speck = sizes[:, cv2.CC_STAT_AREA] * self.pixel_size_m**2 < SPECK_M2
        return polygonise((valid | speck[gaps]).view(np.uint8), chunk.origin)[0]


def is_unwritten(raster: DatasetReader, chunk: Window) -> bool:
    """Whether a sparse GeoTIFF stores no block for this chunk, which saves reading it."""
    height, width = raster.block_shapes[0]
    if raster.driver != "GTiff" or height == 1:  # GDAL shows one tall strip as blocks of a row
        return False
    return not any(
        raster.get_tag_item(f"BLOCK_OFFSET_{column}_{row}", "TIFF", bidx=1)
        for row in range(chunk.top // height, (chunk.bottom - 1) // height + 1)
        for column in range(chunk.left // width, (chunk.right - 1) // width + 1)
    )


def _pansharpened(colour: Path, bands: Sequence[int] | None, pan: Path) -> str:
    """A virtual raster in which GDAL sharpens the colour bands with the panchromatic one."""
    coarse, sharp = Raster(colour, bands), Raster(pan)
    if len(coarse.bands) != 3 or len(sharp.bands) != 1:
        raise DwellingsError(f"To pan-sharpen, {colour} needs colour bands and {pan} just one.")
    if coarse.crs != sharp.crs or not coarse.outline.intersects(sharp.outline):
        raise DwellingsError(f"{colour} and {pan} must share their CRS and their ground.")

    def band(raster: Raster, number: int) -> str:
        name = escape(raster.source)
        return f"<SourceFilename>{name}</SourceFilename><SourceBand>{number}</SourceBand>"

    spectral = "".join(
        f'<SpectralBand dstBand="{place}">{band(coarse, number)}</SpectralBand>'
        for place, number in enumerate(coarse.bands, 1)
    )
    with open_raster(pan) as raster:
        nodata = raster.nodata or 0
    return (
        '<VRTDataset subClass="VRTPansharpenedDataset"><PansharpeningOptions>'
        f"<NoData>{nodata}</NoData><SpatialExtentAdjustment>Intersection</SpatialExtentAdjustment>"
        f"<PanchroBand>{band(sharp, sharp.bands[0])}</PanchroBand>{spectral}"
        "</PansharpeningOptions></VRTDataset>"
    )
