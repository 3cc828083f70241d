"""Polygons that travel with their CRS and attributes."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import shapely
from affine import Affine
from pyproj import CRS, Transformer

WGS84 = CRS.from_epsg(4326)
POINT_RADIUS_M = 1.5
FEW_SHAPES, FEW_CORNERS = 16, 60


@dataclass(frozen=True)
class Layer:
    shapes: np.ndarray  # of shapely geometries
    crs: CRS
    fields: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, rows: Any) -> "Layer":
        fields = {name: values[rows] for name, values in self.fields.items()}
        return Layer(self.shapes[rows], self.crs, fields)

    def to(self, crs: CRS) -> "Layer":
        return Layer(reproject(self.shapes, self.crs, crs), crs, self.fields)

    def with_fields(self, **fields: Any) -> "Layer":
        added = {name: np.asanyarray(values) for name, values in fields.items()}
        return Layer(self.shapes, self.crs, self.fields | added)

    def union(self) -> shapely.Geometry:
        return polygonal(shapely.union_all(self.shapes))

    def metric_crs(self) -> CRS:
        """A plane around the layer in which lengths and areas are true ground metres."""
        if not len(self):
            return self.crs
        return metric_crs(shapely.multipoints(shapely.bounds(self.shapes).reshape(-1, 2)), self.crs)

    def areas_m2(self) -> np.ndarray:
        return shapely.area(self.to(self.metric_crs()).shapes)


def layer_of(shape: shapely.Geometry, crs: CRS) -> Layer:
    """One row for each polygon of an area."""
    return Layer(shapely.get_parts(polygonal(shape)), crs)


def joined(first: Layer, second: Layer) -> Layer:
    """The rows of two layers that have the same CRS and fields."""
    fields = {
        name: np.concatenate([own, second.fields[name]]) for name, own in first.fields.items()
    }
    return Layer(np.concatenate([first.shapes, second.shapes]), first.crs, fields)


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def reproject(shapes: Any, source: CRS, target: CRS) -> Any:
    if source.srs == target.srs:
        return shapes
    move = _transformer(source.srs, target.srs).transform
    moved = shapely.transform(shapes, move, interleaved=False)
    if not np.isfinite(shapely.bounds(moved)).all():
        return moved
    return mend(on_one_side(moved) if target.is_geographic else moved)


def on_one_side(shapes: Any) -> Any:
    """Longitudes from -180° on. A shape across 180° goes on past it, and not round the Earth."""
    many = np.array(shapes, dtype=object, ndmin=1)
    west, _, east, _ = shapely.bounds(many).T
    is_across = (east - west > 180) & (west >= -180) & (east <= 360)
    many[is_across] = shapely.transform(
        many[is_across], lambda x, y: (x % 360, y), interleaved=False
    )
    is_past = (west > 180) & (east <= 360)
    many[is_past] = translate(many[is_past], np.array([-360, 0]))
    return many if isinstance(shapes, np.ndarray) else many[0]


def mend(shapes: Any) -> Any:
    """Rounding can push rings that only touched across each other."""
    many = np.array(shapes, dtype=object, ndmin=1)
    broken = ~shapely.is_valid(many)
    many[broken] = shapely.make_valid(many[broken], method="structure", keep_collapsed=False)
    return many if isinstance(shapes, np.ndarray) else many[0]


def metric_crs(around: shapely.Geometry, crs: CRS) -> CRS:
    around = on_one_side(around) if crs.is_geographic else around
    centre = reproject(around.envelope.centroid, crs, WGS84)
    return _equal_area(round(centre.x, 2), round(centre.y, 2))


@lru_cache(maxsize=64)
def _equal_area(longitude: float, latitude: float) -> CRS:
    return CRS(f"+proj=laea +lat_0={latitude} +lon_0={longitude} +datum=WGS84 +units=m")


def area_m2(shape: shapely.Geometry, crs: CRS) -> float:
    return 0.0 if shape.is_empty else reproject(shape, crs, metric_crs(shape, crs)).area


def apply_affine(shapes: Any, transform: Affine) -> Any:
    # Not a matrix product: that wakes BLAS's threads, which then spin and slow the mapping.
    return shapely.transform(shapes, lambda x, y: transform @ (x, y), interleaved=False)


def translate(shapes: Any, offset: np.ndarray) -> Any:
    return shapely.transform(shapes, lambda corners: corners + offset)


def polygonal(shape: shapely.Geometry) -> shapely.MultiPolygon:
    """Without the lines and points that an overlay leaves where two areas only touch."""
    parts = shapely.get_parts(shapely.get_parts(shape))
    return shapely.MultiPolygon(list(parts[shapely.area(parts) > 0]))


def cut(shapes: np.ndarray, area: shapely.Geometry) -> np.ndarray:
    """Each shape's part inside the area, row for row; empty where there is none."""
    shapely.prepare(area)
    result = shapes.copy()
    crossing = np.flatnonzero(~shapely.contains(area, shapes))
    touches = shapely.intersects(area, shapes[crossing])
    result[crossing[~touches]] = shapely.Polygon()
    crossing = crossing[touches]
    result[crossing] = _intersections(shapes[crossing], area)
    for row in crossing[shapely.get_type_id(result[crossing]) != shapely.GeometryType.POLYGON]:
        result[row] = polygonal(result[row])
    return result


def _intersections(shapes: np.ndarray, area: shapely.Geometry) -> np.ndarray:
    """Each overlay walks the whole outline, so each half of the shapes gets only its own part."""
    if len(shapes) <= FEW_SHAPES or shapely.get_num_coordinates(area) <= FEW_CORNERS:
        return shapely.intersection(shapes, area)
    corners, result = shapely.bounds(shapes)[:, :2], shapes.copy()
    spans = np.ptp(corners, axis=0)
    for half in np.array_split(np.argsort(corners[:, spans.argmax()]), 2):
        around = shapely.total_bounds(shapes[half]) + np.array([-1, -1, 1, 1]) * spans.max() / 100
        result[half] = _intersections(shapes[half], polygonal(area & shapely.box(*around)))
    return result


def is_point(shapes: np.ndarray) -> np.ndarray:
    return shapely.get_type_id(shapes) == shapely.GeometryType.POINT


def lies_mostly_in(shapes: np.ndarray, area: shapely.Geometry) -> np.ndarray:
    is_mostly = shapely.area(cut(shapes, area)) > shapely.area(shapes) / 2
    return np.where(is_point(shapes), shapely.intersects(area, shapes), is_mostly)


def as_areas(shapes: np.ndarray) -> np.ndarray:
    """With a small disc for each point, so that it can be overlaid. Shapes are in metres."""
    points, areas = is_point(shapes), shapes.copy()
    areas[points] = shapely.buffer(shapes[points], POINT_RADIUS_M, quad_segs=3)
    return areas
