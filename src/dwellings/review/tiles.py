"""The image and the map's outlines as tiles. At zoom 0, a tile's pixels are the image's own."""

import math

import cv2
import numpy as np
import shapely
from affine import Affine

from dwellings.geodata.grid import Grid, Window
from dwellings.geodata.image import Image
from dwellings.geodata.layer import Layer
from dwellings.reports.pictures import UNOBSERVED_COLOUR, Picture

TILE_PX = 256
OVERVIEW_PX = 4096  # coarser tiles are cut from one picture, since each would read the whole file
MOST_ZOOM = 4
OUTLINE_COLOUR = "#ffd92f"


class Tiles:
    def __init__(self, image: Image):
        self._image, self.grid = image, image.grid(image.pixel_size_m)
        longest = max(self.grid.width, self.grid.height)
        self.least_zoom = min(0, math.floor(math.log2(TILE_PX / longest)))
        self._overview_zoom = min(0, math.floor(math.log2(OVERVIEW_PX / longest)))
        whole = self._grid(self._overview_zoom)
        self._overview = self._read(whole, whole.window)
        self._index: tuple[Layer, Layer, shapely.STRtree] | None = None

    def imagery(self, zoom: int, column: int, row: int) -> bytes:
        grid, window = self._grid(zoom), _window(column, row)
        if zoom > self._overview_zoom:
            return Picture(grid, self._read(grid, window)).encode()
        side = TILE_PX * 2 ** (self._overview_zoom - zoom)
        part = self._overview[row * side :, column * side :][:side, :side]
        tile = np.zeros((side, side, 3), np.uint8)
        tile[:] = tuple(bytes.fromhex(UNOBSERVED_COLOUR[1:]))
        tile[: len(part), : part.shape[1]] = part
        return Picture(grid, cv2.resize(tile, window.shape, interpolation=cv2.INTER_AREA)).encode()

    def outlines(self, roofs: Layer, zoom: int, column: int, row: int) -> bytes:
        if self._index is None or self._index[0] is not roofs:
            placed = roofs.to(self.grid.crs)
            self._index = roofs, placed, shapely.STRtree(placed.shapes)
        (_, placed, index), grid, window = self._index, self._grid(zoom), _window(column, row)
        near = placed[index.query(grid.to_map(window.grown(3).box))]
        colour, opacity = (
            Picture(grid.part(window), np.zeros((*window.shape, 3), np.uint8)) for _ in range(2)
        )
        colour.outline(near, OUTLINE_COLOUR)
        opacity.outline(near, "#606060", 2)  # a dark edge, or it would be lost on sand
        opacity.outline(near, "#ffffff")
        tile = np.dstack([colour.pixels[..., ::-1], opacity.pixels[..., 0]])
        return cv2.imencode(".png", tile)[1].tobytes()

    def _grid(self, zoom: int) -> Grid:
        own, step = self.grid, 2.0**-zoom
        width, height = (math.ceil(side / step) for side in (own.width, own.height))
        return Grid(
            own.crs, own.transform @ Affine.scale(step), width, height, own.pixel_size_m * step
        )

    def _read(self, grid: Grid, window: Window) -> np.ndarray:
        pixels, observed = self._image.read(grid, window, "display")
        pixels[~observed] = tuple(bytes.fromhex(UNOBSERVED_COLOUR[1:]))
        return pixels


def _window(column: int, row: int) -> Window:
    return Window(*(TILE_PX * edge for edge in (column, row, column + 1, row + 1)))
