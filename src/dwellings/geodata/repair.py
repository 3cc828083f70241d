"""From features as people draw them to valid polygons. `notes` counts each change, by reason."""

from collections import Counter

import numpy as np
import shapely
from shapely import GeometryType

from dwellings.geodata.layer import WGS84, Layer, is_point, on_one_side, reproject

FAR_DEGREES, MOST_STRAYS = 2.0, 3
WITHIN = 0.8  # of the smaller of two outlines; with this much shared, they are not neighbours
FEWEST_ENCLOSED = 3
MOST_CORNERS = 5000  # of a roof; overlays and buffers of more take minutes


def valid_shapes(found: Layer, notes: Counter[str], with_points: bool) -> Layer:
    blank = shapely.is_missing(found.shapes) | shapely.is_empty(found.shapes)
    notes["left out: empty geometry"] += int(blank.sum())
    found = found[~blank]
    while (shapely.get_type_id(found.shapes) > GeometryType.POLYGON).any():
        parts, rows = shapely.get_parts(found.shapes, return_index=True)
        found = Layer(parts, found.crs, found[rows].fields)
    is_ring = shapely.is_closed(found.shapes) & (shapely.get_num_points(found.shapes) > 3)
    found.shapes[is_ring] = [shapely.Polygon(line.coords) for line in found.shapes[is_ring]]
    notes["repaired: closed line"] += int(is_ring.sum())
    is_polygon = shapely.get_type_id(found.shapes) == GeometryType.POLYGON
    is_wanted = is_polygon | (with_points & is_point(found.shapes) & shapely.is_valid(found.shapes))
    notes["left out: line" if with_points else "left out: point or line"] += int((~is_wanted).sum())
    found = found[is_wanted]
    broken = np.flatnonzero(~shapely.is_valid(found.shapes))
    for row in broken:
        found.shapes[row] = _mended(found.shapes[row])
    flat = shapely.is_empty(found.shapes)
    notes["repaired: invalid outline"] += int((~flat[broken]).sum())
    notes["left out: no area"] += int(flat.sum())
    found = found[~flat]
    _, first = np.unique(shapely.to_wkb(shapely.normalize(found.shapes)), return_index=True)
    notes["left out: duplicate"] += len(found) - len(first)
    return found[np.sort(first)]


def without_strays(found: Layer, notes: Counter[str]) -> Layer:
    """Less the few shapes that a slip has put in another part of the world, or at 0°, 0°."""
    corners = shapely.multipoints(shapely.bounds(found.shapes)[:, :2])
    places = shapely.get_coordinates(on_one_side(reproject(corners, found.crs, WGS84)))
    is_far = ~(np.abs(places - np.median(places, axis=0)) < FAR_DEGREES).all(axis=1)
    if is_far.sum() > min(MOST_STRAYS, len(found) / 10):
        is_far &= (np.abs(places) < 0.1).all(axis=1)
    notes["left out: far from all others"] += int(is_far.sum())
    return found[~is_far]


def one_to_a_roof(found: Layer, notes: Counter[str]) -> Layer:
    """Less outlines around several roofs, such as of land use, and roofs that are drawn again."""
    is_intricate = shapely.get_num_coordinates(found.shapes) > MOST_CORNERS
    found.shapes[is_intricate] = [_thinned(shape) for shape in found.shapes[is_intricate]]
    notes[f"simplified: outline of over {MOST_CORNERS:,} corners"] += int(is_intricate.sum())
    points = is_point(found.shapes)
    kept = np.ones(len(found), bool)
    kept[~points] = _distinct_outlines(found[~points], notes)
    outlines = found.shapes[kept & ~points]
    inside = shapely.STRtree(outlines).query(found.shapes[points], "intersects")[0]
    kept[np.flatnonzero(points)[inside]] = False
    notes["left out: point on an outlined roof"] += len(set(inside))
    if len(outlines):  # where they may be something else, such as an export's trees
        notes["points taken as roofs"] += int((kept & points).sum())
    return found[kept]


def _distinct_outlines(found: Layer, notes: Counter[str]) -> np.ndarray:
    areas, bounds = shapely.area(found.shapes), shapely.bounds(found.shapes)
    large, small = shapely.STRtree(found.shapes).query(found.shapes)
    is_larger = (areas[large] > areas[small]) | ((areas[large] == areas[small]) & (large < small))
    low, high = (
        np.maximum(bounds[large, :2], bounds[small, :2]),
        np.minimum(bounds[large, 2:], bounds[small, 2:]),
    )
    may = is_larger & ((high - low).prod(axis=1) > areas[small] / 2)
    large, small = large[may], small[may]
    shared = shapely.area(shapely.intersection(found.shapes[large], found.shapes[small]))
    is_within = shared > WITHIN * areas[small]
    is_same = shared > (areas[large] + areas[small] - shared) / 2
    encloses = np.bincount(large[is_within & ~is_same], minlength=len(found)) >= FEWEST_ENCLOSED
    is_again = np.isin(np.arange(len(found)), small[(is_within | is_same) & ~encloses[large]])
    notes["left out: outline around several roofs"] += int(encloses.sum())
    notes["left out: roof drawn twice"] += int((is_again & ~encloses).sum())
    return ~encloses & ~is_again


def _mended(polygon: shapely.Polygon) -> shapely.Geometry:
    if not np.isfinite(shapely.get_coordinates(polygon)).all():
        return shapely.Polygon()
    mended = shapely.make_valid(polygon, method="structure", keep_collapsed=False)
    if shapely.get_num_geometries(mended) > 1:  # a bow-tie is one dwelling: join its lobes
        return mended.buffer(mended.area**0.5 / 2000, cap_style="square", join_style="bevel")
    return mended


def _thinned(outline: shapely.Geometry) -> shapely.Geometry:
    """Moved as little as brings it within the limit, and by a hundredth of its side at most."""
    side = outline.area**0.5
    for share in np.geomspace(1e-4, 1e-2, 7):
        outline = outline.simplify(share * side, preserve_topology=False) or outline
        if shapely.get_num_coordinates(outline) <= MOST_CORNERS:
            break
    return outline
