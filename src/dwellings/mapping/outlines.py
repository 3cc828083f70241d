"""Pixel staircases to outlines that a person would draw. Shapes are in square pixels."""

import numpy as np
import shapely

from dwellings.geodata.threads import in_batches
from dwellings.mapping.stitch import largest_part
from dwellings.scoring.matching import self_overlaps, subtract

LEAST_FIT = 0.86  # IoU of a roof with the rectangle or circle that replaces it
CIRCLE_CORNERS = 12
TOLERANCE_PX = 1.0
SMALLEST_COURTYARD_PX = 40


def clean_outlines(shapes: np.ndarray) -> np.ndarray:
    """Row for row: a rectangle or a circle of the same area where one fits, and no overlaps."""
    if not len(shapes):
        return shapes
    # In batches, since a large scene's corners would not fit in memory many times over.
    return _parted(in_batches(_fitted, shapes), shapely.area(shapes))


def without_pinholes(shapes: np.ndarray) -> np.ndarray:
    """Row for row, with only the holes that are large enough to be courtyards."""
    shapes, holed = shapes.copy(), np.flatnonzero(shapely.get_num_interior_rings(shapes))
    rings, owners = shapely.get_rings(shapes[holed], return_index=True)
    is_outer = np.diff(owners, prepend=-1) > 0
    kept = is_outer | (shapely.area(shapely.polygons(rings)) >= SMALLEST_COURTYARD_PX)
    shapes[holed] = shapely.polygons(rings[kept], indices=owners[kept])
    return shapes


def _fitted(shapes: np.ndarray) -> np.ndarray:
    # What simplifying keeps depends on where a ring starts.
    shapes = shapely.normalize(without_pinholes(shapes))
    areas = shapely.area(shapes)
    centres = shapely.get_coordinates(shapely.centroid(shapes))
    smooth = _smooth(shapes)
    rectangles = _rectangles(smooth, centres, areas)
    rectangle_fit = _rectangle_fit(smooth, rectangles)
    result = np.where(rectangle_fit >= LEAST_FIT, rectangles, smooth)

    # No rectangle fits a circle better than 0.84, and only a squat shape can be one.
    width, height = np.diff(shapely.bounds(shapes).reshape(-1, 2, 2), axis=1)[:, 0].T
    squat = np.flatnonzero((rectangle_fit < 0.92) & (np.maximum(width, height) ** 2 < 1.75 * areas))
    circles = _circles(centres[squat], areas[squat])
    is_round = _fit(smooth[squat], circles) >= np.maximum(rectangle_fit[squat], LEAST_FIT)
    result[squat[is_round]] = circles[is_round]
    irregular = np.flatnonzero(result == smooth)
    result[irregular] = _simplified(smooth[irregular], areas[irregular])

    return result


def _parted(shapes: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Where two outlines overlap, the larger gives way."""
    rows, others = self_overlaps(shapes)
    large, small = np.where(areas[rows] >= areas[others], (rows, others), (others, rows))
    # The hair's width keeps them apart through later rounding.
    obstacles = shapely.buffer(shapes[small], 0.01, join_style="mitre")
    shapes = subtract(shapes, large, obstacles)
    for row in np.flatnonzero(shapely.get_type_id(shapes) != shapely.GeometryType.POLYGON):
        shapes[row] = largest_part(shapes[row])
    return shapes


def _smooth(shapes: np.ndarray) -> np.ndarray:
    """Cuts half a pixel off every corner, which turns staircases into slopes."""
    rings, owners = shapely.get_rings(shapes, return_index=True)
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    is_side = ring[:-1] == ring[1:]
    start, end, ring = corners[:-1][is_side], corners[1:][is_side], ring[1:][is_side]
    length = np.maximum(np.hypot(*(end - start).T), 1)[:, None]
    inward = (end - start) / length / 2
    points = np.stack([start + inward, end - inward], axis=1).reshape(-1, 2)
    smooth = shapely.polygons(shapely.linearrings(points, indices=ring.repeat(2)), indices=owners)
    smooth = shapely.simplify(smooth, 0.35, preserve_topology=False)
    return np.where(_is_sound(smooth), smooth, shapes)


def _simplified(shapes: np.ndarray, areas: np.ndarray) -> np.ndarray:
    tolerance = np.minimum(TOLERANCE_PX, areas**0.5 / 15)
    simple = shapely.simplify(shapes, tolerance, preserve_topology=False)
    simple = np.where(_is_sound(simple), simple, shapes)
    return _scaled(simple, areas)


def _is_sound(shapes: np.ndarray) -> np.ndarray:
    is_polygon = shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
    return is_polygon & (shapely.area(shapes) > 0) & shapely.is_valid(shapes)


def _scaled(shapes: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Simplifying cuts corners off; roof area is a reported figure, so it is put back."""
    corners, row = shapely.get_coordinates(shapes, return_index=True)
    centres = shapely.get_coordinates(shapely.centroid(shapes))[row]
    factor = np.sqrt(areas / shapely.area(shapes))[row, None]
    return shapely.set_coordinates(shapes.copy(), centres + (corners - centres) * factor)


def _rectangles(shapes: np.ndarray, centres: np.ndarray, areas: np.ndarray) -> np.ndarray:
    corners = shapely.get_coordinates(shapely.oriented_envelope(shapes)).reshape(-1, 5, 2)
    sides = np.diff(corners[:, :3], axis=1)
    lengths = np.linalg.norm(sides, axis=2)
    # The envelope is too large by about the same margin on every side.
    difference = lengths[:, 0] - lengths[:, 1]
    second = (np.sqrt(difference**2 + 4 * areas) - difference) / 2
    sides *= (np.column_stack([second + difference, second]) / lengths)[..., None]
    signs = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    return shapely.polygons(centres[:, None] + signs @ sides)


def _circles(centres: np.ndarray, areas: np.ndarray) -> np.ndarray:
    step = 2 * np.pi / CIRCLE_CORNERS
    angles = np.arange(CIRCLE_CORNERS) * step
    radii = np.sqrt(2 * areas / CIRCLE_CORNERS / np.sin(step))[:, None, None]
    return shapely.polygons(
        centres[:, None] + radii * np.stack([np.cos(angles), np.sin(angles)], 1)
    )


def _rectangle_fit(shapes: np.ndarray, rectangles: np.ndarray) -> np.ndarray:
    """IoU, taken where the rectangle is the unit square: clipping is far quicker than overlay."""
    frames = shapely.get_coordinates(rectangles).reshape(-1, 5, 2)
    sides = frames[:, [1, 3]] - frames[:, :1]
    to_square = sides / (sides**2).sum(axis=2, keepdims=True)
    corners, row = shapely.get_coordinates(shapes, return_index=True)
    corners = np.einsum("ni,nji->nj", corners - frames[row, 0], to_square[row])
    squared = shapely.set_coordinates(shapes.copy(), corners)
    shared = shapely.area(shapely.clip_by_rect(squared, 0, 0, 1, 1))
    return shared / (shapely.area(squared) + 1 - shared)


def _fit(shapes: np.ndarray, ideals: np.ndarray) -> np.ndarray:
    shared = shapely.area(shapely.intersection(shapes, ideals))
    return shared / (shapely.area(shapes) + shapely.area(ideals) - shared)
