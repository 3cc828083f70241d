"""Maps bytes from someone else, without letting them name a file or an address to read."""

import tempfile
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from dwellings.errors import DwellingsError
from dwellings.geodata.scene import image_at
from dwellings.mapping.footprints import map_footprints
from dwellings.mapping.mapper import Model

MAX_UPLOAD_BYTES = 512 * 2**20
MAX_DECODED_BYTES = 4 * 2**30  # a small file can hold a vast raster


def map_upload(model: Model, upload: bytes, bands: str | None = None) -> str:
    """GeoTIFF bytes to GeoJSON text."""
    if len(upload) > MAX_UPLOAD_BYTES:
        raise DwellingsError(f"The upload is past the limit of {MAX_UPLOAD_BYTES >> 20} MiB.")
    with tempfile.TemporaryDirectory() as scratch:
        received, image, answer = (
            Path(scratch, name) for name in ("raw", "upload.tif", "a.geojson")
        )
        received.write_bytes(upload)
        try:
            _copy_pixels(received, image)
            map_footprints(model, image_at([image], bands, None, None)).write(answer)
        except (DwellingsError, RasterioError) as error:
            raise DwellingsError(str(error).replace(f"{scratch}/", "")) from error
        return answer.read_text(encoding="utf-8")


def _copy_pixels(received: Path, image: Path) -> None:
    """Only GDAL's GeoTIFF driver sees the upload, and only its pixels and georeference go on.

    A VRT names other files, and so can a GeoTIFF's metadata, as its overviews.
    """
    try:
        source = rasterio.open(received, driver="GTiff", OVERVIEW_LEVEL="NONE")
    except RasterioError as error:
        raise DwellingsError("The upload is not a GeoTIFF.") from error
    with source, rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        pixel_bytes = sum(np.dtype(kind).itemsize for kind in source.dtypes)
        if source.width * source.height * pixel_bytes > MAX_DECODED_BYTES:
            raise DwellingsError(f"The raster is past the limit of {MAX_DECODED_BYTES >> 30} GiB.")
        try:
            rasterio.shutil.copy(source, image, driver="GTiff", tiled=True, copy_src_mdd="NO")
        except CPLE_BaseError as error:
            raise DwellingsError(f"The upload is damaged: {error}") from error
