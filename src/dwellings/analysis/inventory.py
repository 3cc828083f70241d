"""A footprint file, read onto a plane of true metres with the ground that it covers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from dwellings.errors import DwellingsError
from dwellings.geodata.layer import Layer, polygonal
from dwellings.geodata.vectors import OBSERVED_LAYER, read_beside, read_polygons


@dataclass(frozen=True)
class Inventory:
    name: str
    roofs: Layer  # in true metres
    observed: shapely.Geometry | None  # None if the file does not say
    file_crs: CRS
    origin: dict[str, str]  # the model, image and date, where the file names them

    def area_from(self, path: Path) -> shapely.Geometry:
        return read_polygons(path).to(self.roofs.crs).union()


def read_inventory(path: Path, crs: CRS | None = None) -> Inventory:
    roofs, observed = read_polygons(path, allow_empty=True), read_beside(path, OBSERVED_LAYER)
    ground = observed if observed is not None and len(observed) else roofs
    if not len(ground):
        raise DwellingsError(f"{path} holds neither footprints nor observed ground.")
    crs = crs or ground.metric_crs()
    origin: dict[str, str] = {
        key: ", ".join(sorted({str(value) for value in ground.fields[key] if value}))
        for key in ("model", "image", "date")
        if key in ground.fields and {"model", "image"} <= {*ground.fields}  # by predict
    }
    seen = None if ground is roofs else ground.to(crs).union()
    return Inventory(path.name, roofs.to(crs), seen, ground.crs, origin)


def read_blocks(path: Path, name_column: str | None, crs: CRS) -> Layer:
    """One row for each name. Without a column, the first that holds text names the blocks."""
    parts = read_polygons(path).to(crs)
    if name_column is None:
        texts = [key for key, values in parts.fields.items() if isinstance(values[0], str)]
        name_column = texts[0] if texts else None
    elif name_column not in parts.fields:
        raise DwellingsError(f"{path} has no '{name_column}', only: {', '.join(parts.fields)}.")
    values = parts.fields[name_column] if name_column else range(1, len(parts) + 1)
    names = np.array(["unnamed" if value is None else str(value) for value in values])
    distinct = list(dict.fromkeys(names.tolist()))
    shapes = np.array([polygonal(parts[names == name].union()) for name in distinct])
    rows, others = shapely.STRtree(shapes).query(shapes, "intersects")
    shared = shapely.area(shapely.intersection(shapes[rows], shapes[others]))
    clashes = (rows != others) & (shared > 0.05 * shapely.area(shapes[rows]))
    if clashes.any():
        one, other = (distinct[side[clashes][0]] for side in (rows, others))
        raise DwellingsError(f"{path}: the blocks '{one}' and '{other}' overlap.")
    return Layer(shapes, crs, {"name": np.array(distinct)})


def zone_of(points: np.ndarray, zones: np.ndarray) -> np.ndarray:
    """Each point's row among the zones, or -1. A point on a border is in only one."""
    zone, point = shapely.STRtree(points).query(zones, "intersects")
    result = np.full(len(points), -1)
    result[point] = zone
    return result
