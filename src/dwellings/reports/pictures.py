"""Imagery with polygons drawn over it."""

from collections.abc import Mapping

import cv2
import numpy as np
import shapely

from dwellings.geodata.grid import Grid, Window
from dwellings.geodata.image import Image
from dwellings.geodata.layer import Layer, is_point

SUBPIXEL_BITS = 4
POINT_PX, KEY_PX = 3, 26
UNOBSERVED_COLOUR = "#8d99a6"


class Picture:
    def __init__(self, grid: Grid, pixels: np.ndarray):
        self.grid, self.pixels = grid, pixels.copy()

    @classmethod
    def of(cls, image: Image, grid: Grid, window: Window) -> "Picture":
        return cls(grid.part(window), image.read(grid, window)[0])

    def outline(self, layer: Layer, colour: str, width: int = 1) -> None:
        rings, rgb = self._rings(layer), tuple(bytes.fromhex(colour[1:]))
        cv2.polylines(self.pixels, rings, True, rgb, width, cv2.LINE_AA, SUBPIXEL_BITS)

    def mask(self, layer: Layer) -> np.ndarray:
        mask = np.zeros(self.pixels.shape[:2], np.uint8)
        for row in range(len(layer)):  # one by one, since OpenCV would cancel out overlaps
            cv2.fillPoly(mask, self._rings(layer[[row]]), 1, shift=SUBPIXEL_BITS)
        return mask.view(bool)

    def tint(self, where: np.ndarray, colour: str, strength: float = 1) -> None:
        rgb = np.frombuffer(bytes.fromhex(colour[1:]), np.uint8)
        self.pixels[where] = self.pixels[where] * (1 - strength) + rgb * strength

    def keyed(self, colours: Mapping[str, str]) -> "Picture":
        """With a strip below, which names each colour in that colour."""
        strip = np.full((KEY_PX, *self.pixels.shape[1:]), 30, np.uint8)
        for place, (name, colour) in enumerate(colours.items()):
            corner, rgb = (8 + 100 * place, KEY_PX - 8), tuple(bytes.fromhex(colour[1:]))
            cv2.putText(strip, name, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.6, rgb, 1, cv2.LINE_AA)
        return Picture(self.grid, np.concatenate([self.pixels, strip]))

    def encode(self, suffix: str = ".jpg") -> bytes:
        return cv2.imencode(suffix, self.pixels[..., ::-1])[1].tobytes()

    def _rings(self, layer: Layer) -> list[np.ndarray]:
        shapes = self.grid.to_pixels(layer.to(self.grid.crs).shapes)
        points = is_point(shapes)
        shapes[points] = shapely.buffer(shapes[points], POINT_PX, quad_segs=2)
        corners, ring = shapely.get_coordinates(
            shapely.get_rings(shapely.get_parts(shapes)), return_index=True
        )
        fixed = np.rint((corners - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
        return np.split(fixed, np.flatnonzero(np.diff(ring)) + 1) if len(fixed) else []
