"""How alike two images are where each roof stands, once they are aligned region by region."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from affine import Affine
from pyproj import CRS
from scipy.spatial import KDTree

from dwellings.geodata.grid import Grid, Window
from dwellings.geodata.image import Image
from dwellings.geodata.warp import read_onto

PIXEL_M = 0.5  # both images are brought to it, and blurred, so that neither is the sharper
BLUR_PX = 1.2
REGION_M = 256
MOST_REFERENCES = 40  # of a region's roofs that stayed
NEIGHBOURS = 25  # that vote for a roof's offset
SEARCH_PX, LEAN_PX = 14, 5  # how far the ground may be off, and a roof beyond its neighbours
PATTERN_PX, EDGES_PX = 7, 3  # of the ground around a roof, that each measure takes in
SHADOW = 30  # added to bytes before their logarithm, or noise would rule the shadows
COLOUR_AXES = np.array([(1 / 3, 1 / 3, 1 / 3), (2, -2, 0), (-1, -1, 2)], np.float32)


class PlacedImage(NamedTuple):
    image: Image
    shift_m: np.ndarray  # brings its ground to where the shapes are

    def read(
        self, crs: CRS, pixel_m: float, window: Window, stretch: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """A window of `plane_grid`."""
        return read_onto(self.image, plane_grid(crs, pixel_m, -self.shift_m), window, stretch)


class Likeness(NamedTuple):
    """A row for each roof."""

    pattern: np.ndarray  # the correlation of brightness and colour
    edges: np.ndarray  # that of the edges' directions, which another light leaves as they are
    own_colour: np.ndarray  # (roof, 3)
    other_colour: np.ndarray


def plane_grid(crs: CRS, pixel_m: float, corner: np.ndarray | tuple[int, int] = (0, 0)) -> Grid:
    """It has no bounds."""
    return Grid(crs, Affine(pixel_m, 0, corner[0], 0, -pixel_m, corner[1]), 0, 0, pixel_m)


def measure_likeness(
    roofs: np.ndarray, stayed: np.ndarray, crs: CRS, own: PlacedImage, other: PlacedImage
) -> tuple[Likeness, Likeness]:
    """Of the roofs, and of some that plainly stayed. Only the regions around them are read."""
    shapes = plane_grid(crs, PIXEL_M).to_pixels(np.concatenate([roofs, stayed]))
    places = shapely.get_coordinates(shapely.centroid(shapes)) // (REGION_M / PIXEL_M)
    region = np.unique(places, axis=0, return_inverse=True)[1].ravel()
    fullest = np.bincount(region[len(roofs) :], minlength=1).argmax()
    groups = []
    for number in np.union1d(region[: len(roofs)], [fullest]):
        rows = np.flatnonzero(region == number)
        asked, references = rows[rows < len(roofs)], rows[rows >= len(roofs)]
        groups.append(np.append(asked, references[:: len(references) // MOST_REFERENCES + 1]))
    for each in (own, other):
        each.image.limits("textured")  # once, before the threads ask
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        parts = list(pool.map(lambda rows: _in_region(shapes[rows], crs, own, other), groups))
    order = np.argsort(np.concatenate(groups))
    columns = [np.concatenate(column)[order] for column in zip(*parts, strict=True)]
    first, second = zip(*(np.split(column, [len(roofs)]) for column in columns), strict=True)
    return Likeness(*first), Likeness(*second)


def _in_region(shapes: np.ndarray, crs: CRS, *images: PlacedImage) -> Likeness:
    window = Window(*map(int, shapely.total_bounds(shapes))).grown(SEARCH_PX + PATTERN_PX + 4)
    is_grey = any(len(each.image.tiles[0].bands) == 1 for each in images)
    colours = [_colours(*each.read(crs, PIXEL_M, window, "textured"), is_grey) for each in images]
    edges = [_edge_directions(each) for each in colours]
    smooth = [cv2.GaussianBlur(each, (0, 0), BLUR_PX) for each in colours]
    shapes = shapely.transform(shapes, lambda corners: corners - window[:2])
    around = shapely.buffer(shapes, PATTERN_PX, quad_segs=2)
    patterns = np.array([_correlations(smooth, shape) for shape in around])
    is_near = _near_regional_offset(patterns, shapes)
    patterns = np.where(is_near, patterns, -1).reshape(len(shapes), -1)
    around = shapely.buffer(shapes, EDGES_PX, quad_segs=2)
    alike = np.where(is_near, [_correlations(edges, shape) for shape in around], -1)
    downs, rights = np.array(np.divmod(patterns.argmax(axis=1), is_near.shape[2])) - SEARCH_PX
    means = []
    for shape, down, right in zip(shapes, downs, rights, strict=True):
        box, mask = _mask(shape)
        moved = Window(box.left + right, box.top + down, box.right + right, box.bottom + down)
        pairs = zip(colours, (box, moved), strict=True)
        means.append([cv2.mean(values[part.slices], mask)[:3] for values, part in pairs])
    return Likeness(patterns.max(axis=1), alike.max(axis=(1, 2)), *np.array(means).swapaxes(0, 1))


def _colours(pixels: np.ndarray, observed: np.ndarray, is_grey: bool) -> np.ndarray:
    """Brightness and two hues, in which a change of exposure is only an offset."""
    logarithms = np.log(np.arange(256, dtype=np.float32) + SHADOW)
    axes = COLOUR_AXES * np.array([[True], [not is_grey], [not is_grey]])
    colours = cv2.transform(cv2.LUT(pixels, logarithms), axes)
    colours[~observed] = cv2.mean(colours, observed.view(np.uint8))[:3]
    return colours


def _edge_directions(colours: np.ndarray) -> np.ndarray:
    """Gradients at twice their angle, so that an edge is the same whichever side is brighter."""
    smooth = cv2.GaussianBlur(colours, (0, 0), 1)
    across, down = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    xx, yy, xy = (
        cv2.transform(product, np.ones((1, 3)))
        for product in (across * across, down * down, across * down)
    )
    length = np.sqrt(xx + yy + 1e-8)
    return cv2.GaussianBlur(cv2.merge([(xx - yy) / length, 2 * xy / length]), (0, 0), 0.8)


def _mask(shape: shapely.Geometry) -> tuple[Window, np.ndarray]:
    box = Window(*map(int, shape.bounds)).grown(1)
    mask = np.zeros(box.shape, np.uint8)
    for ring in shapely.get_exterior_ring(shapely.get_parts(shape)):
        corners = np.rint((shapely.get_coordinates(ring) - box[:2] - 0.5) * 8).astype(np.int32)
        cv2.fillPoly(mask, [corners], 1, shift=3)
    return box, mask


def _correlations(images: list[np.ndarray], shape: shapely.Geometry) -> np.ndarray:
    """Within the shape, for each offset of the other image."""
    (own, other), (box, mask) = images, _mask(shape)
    wide, template = other[box.grown(SEARCH_PX).slices], own[box.slices]
    found = cv2.matchTemplate(wide, template, cv2.TM_CCOEFF_NORMED, mask=mask)
    return np.where(np.abs(found) <= 1.01, found, 0)  # featureless ground has no correlation


def _near_regional_offset(correlations: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """For each roof, the offsets close to the one that its neighbours agree on."""
    middles, side = shapely.get_coordinates(shapely.centroid(shapes)), correlations.shape[1]
    neighbours = KDTree(middles).query(middles, range(1, min(NEIGHBOURS, len(shapes)) + 1))[1]
    downs, rights = np.indices((side, side))
    votes = correlations.clip(min=0) ** 2
    # In a regular camp the offsets of a whole plot tie, and the smallest is the likeliest.
    prior = 1 - 0.01 * np.hypot(downs - SEARCH_PX, rights - SEARCH_PX)
    whole = votes.mean(axis=0) / 2
    peaks = [((votes[rows].mean(axis=0) + whole) * prior).argmax() for rows in neighbours]
    down, right = (each[:, None, None] for each in np.divmod(peaks, side))
    return np.hypot(downs - down, rights - right) <= LEAN_PX
