"""Part of an image on a grid of another CRS."""

import cv2
import numpy as np
import shapely

from dwellings.geodata.grid import Grid, Window
from dwellings.geodata.image import Image
from dwellings.geodata.layer import reproject


def read_onto(
    image: Image, grid: Grid, window: Window, stretch: str
) -> tuple[np.ndarray, np.ndarray]:
    """As `Image.read`. Over a few hundred metres, one CRS is an affine map of another."""
    own = image.grid(max(grid.pixel_size_m, image.pixel_size_m))
    corners = np.array(window.box.exterior.coords[:4])
    placed = reproject(grid.to_map(shapely.points(corners)), grid.crs, own.crs)
    there = shapely.get_coordinates(own.to_pixels(placed))
    source = Window(*map(int, (*there.min(axis=0), *there.max(axis=0)))).grown(3)
    pixels, observed = image.read(own, source, stretch)
    # OpenCV counts from pixel centres, and grids from corners.
    ends = ((corners - window[:2])[:3] - 0.5, (there - source[:2])[:3] - 0.5)
    matrix = cv2.getAffineTransform(*(each.astype(np.float32) for each in ends))

    def warped(values: np.ndarray, method: int) -> np.ndarray:
        flags = method | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(values, matrix, window.shape[::-1], flags=flags)

    is_observed = warped(observed.astype(np.uint8) * 255, cv2.INTER_LINEAR) == 255
    return warped(pixels, cv2.INTER_CUBIC), is_observed
