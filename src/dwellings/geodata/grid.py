"""The pixel grid that a network works on, and the passage between polygons and pixels."""

import json
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import shapely
from affine import Affine
from pyproj import CRS
from rasterio import features

from dwellings.geodata.layer import apply_affine


class Window(NamedTuple):
    """Pixel edges; `right` and `bottom` are exclusive. It may reach past the grid."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """As rasterio takes a window."""
        return (self.top, self.bottom), (self.left, self.right)

    @property
    def origin(self) -> Affine:
        return Affine.translation(self.left, self.top)

    @property
    def box(self) -> shapely.Polygon:
        return shapely.box(*self)

    def grown(self, margin: int) -> "Window":
        return Window(
            self.left - margin, self.top - margin, self.right + margin, self.bottom + margin
        )

    def within(self, other: "Window") -> "Window":
        return Window(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def relative_to(self, other: "Window") -> "Window":
        """In pixels from the other's top-left corner."""
        return Window(*(edge - start for edge, start in zip(self, other[:2] * 2, strict=True)))

    def split(self, size: int) -> list["Window"]:
        return [
            Window(left, top, left + size, top + size).within(self)
            for top in range(self.top, self.bottom, size)
            for left in range(self.left, self.right, size)
        ]


@dataclass(frozen=True)
class Grid:
    """North-up in the image's own CRS, with pixels that are square on the ground."""

    crs: CRS
    transform: Affine
    width: int
    height: int
    pixel_size_m: float

    @property
    def window(self) -> Window:
        return Window(0, 0, self.width, self.height)

    def part(self, window: Window) -> "Grid":
        place = self.transform @ window.origin
        return Grid(self.crs, place, *window.shape[::-1], self.pixel_size_m)

    def to_pixels(self, shapes: Any) -> Any:
        return apply_affine(shapes, ~self.transform)

    def to_map(self, shapes: Any) -> Any:
        return apply_affine(shapes, self.transform)


def rasterise(shapes: np.ndarray, window: Window) -> np.ndarray:
    """Each pixel's row in `shapes` plus one, or 0. Shapes are in pixels; small ones lie on top."""
    order = np.argsort(-shapely.area(shapes), kind="stable")
    order = order[~shapely.is_empty(shapes[order])]
    # GEOS writes GeoJSON many times faster than shapely's Python does.
    outlines = json.loads(f"[{','.join(shapely.to_geojson(shapes[order]))}]")
    burn = list(zip(outlines, (order + 1).tolist(), strict=True))
    return features.rasterize(burn, window.shape, transform=window.origin, dtype="int32")


def cover(area: shapely.Geometry, window: Window) -> np.ndarray:
    """Which pixels have their centre in an area, itself in pixels."""
    shapely.prepare(area)
    if area.contains(window.box.buffer(-0.49, join_style="mitre")):
        return np.ones(window.shape, bool)
    burn = [] if area.is_empty else [area]
    return features.rasterize(burn, window.shape, transform=window.origin, dtype="uint8").view(bool)


def polygonise(
    ids: np.ndarray, transform: Affine, mask: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A valid polygon for each edge-connected patch of one non-zero value, and those values."""
    rings, owners = [], []
    values: list[int] = []
    mask = ids > 0 if mask is None else mask
    for shape, value in features.shapes(ids, mask=mask, connectivity=4, transform=transform):
        rings += shape["coordinates"]
        owners += [len(values)] * len(shape["coordinates"])
        values.append(value)
    if not values:
        return np.empty(0, object), np.empty(0, int)
    corners = np.fromiter(chain.from_iterable(chain.from_iterable(rings)), float).reshape(-1, 2)
    ring_of_corner = np.repeat(np.arange(len(rings)), [len(ring) for ring in rings])
    closed = shapely.linearrings(corners, indices=ring_of_corner)
    return shapely.polygons(closed, indices=owners), np.array(values, int)
