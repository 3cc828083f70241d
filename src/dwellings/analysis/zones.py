"""Blocks and cells of a site, and the counts of the roofs in each."""

from collections import Counter
from typing import Any

import numpy as np
import shapely
from pyproj import CRS

from dwellings.errors import DwellingsError
from dwellings.geodata.coverage import unobserved_shares
from dwellings.geodata.features import column_names
from dwellings.geodata.layer import Layer, cut, polygonal
from dwellings.geodata.sizes import SIZE_COLOURS
from dwellings.geodata.vectors import FEATURE, VectorFile, log_notes, read_polygons

UNSEEN = 0.99  # of a zone; with this much unobserved, an empty one is unknown and not 0


def read_blocks(
    file: VectorFile, name_column: str | None, crs: CRS, within: shapely.Geometry | None = None
) -> Layer:
    """One row for each name. Features share a name only in a column that the user chose."""
    known = column_names(file.path, file.layer)
    if name_column not in (None, *known):
        raise DwellingsError(f"{file} has no '{name_column}', only: {', '.join(known)}.")
    columns = [name_column] if name_column else known
    parts = read_polygons(file, columns=[*columns, FEATURE]).to(crs)
    names = _names(parts, name_column, file)
    distinct = list(dict.fromkeys(names.tolist()))
    shapes = np.array([polygonal(parts[names == name].union()) for name in distinct])
    rows, others = shapely.STRtree(shapes).query(shapes, "intersects")
    shared = shapely.area(shapely.intersection(shapes[rows], shapes[others]))
    clashes = (rows != others) & (shared > 0.05 * shapely.area(shapes[rows]))
    if clashes.any():
        one, other = (distinct[side[clashes][0]] for side in (rows, others))
        raise DwellingsError(f"{file}: the blocks '{one}' and '{other}' overlap.")
    return Layer(
        shapes if within is None else cut(shapes, within), crs, {"name": np.array(distinct)}
    )


def _names(parts: Layer, column: str | None, file: VectorFile) -> np.ndarray:
    numbers = parts.fields[FEATURE]
    columns = {
        name: [*map(_as_name, values)] for name, values in parts.fields.items() if name != FEATURE
    }
    if column is None:
        texts = [
            name
            for name, names in columns.items()
            if any(names) and parts.fields[name].dtype == object
        ]
        count = len(set(numbers))
        apart = [name for name in (*texts, *columns) if len({*columns[name]} - {""}) == count]
        apart = [name for name in apart if name in texts or parts.fields[name].dtype.kind == "i"]
        if not apart and texts:
            raise DwellingsError(
                f"No column of {file} tells all of its {count} blocks apart. Pass --block-name "
                f"with one of: {', '.join(columns)}. Features of one name then become one block."
            )
        if not apart:
            return numbers.astype(str)
        column = apart[0]
    names = [
        name or f"unnamed {number}" for name, number in zip(columns[column], numbers, strict=True)
    ]
    log_notes(
        file.path, Counter({"joined to a block of the same name": len({*numbers}) - len({*names})})
    )
    return np.array(names)


def _as_name(value: Any) -> str:
    is_blank = value is None or value != value
    return "" if is_blank else f"{value:.15g}" if isinstance(value, float) else str(value).strip()


def zone_of(points: np.ndarray, zones: np.ndarray) -> np.ndarray:
    """Each point's row among the zones, or -1. A point on a border is in only one."""
    zone, point = shapely.STRtree(points).query(zones, "intersects")
    result = np.full(len(points), -1)
    result[point] = zone
    return result


def count_in(points: np.ndarray, zones: np.ndarray) -> np.ndarray:
    return np.bincount(zone_of(points, zones) + 1, minlength=len(zones) + 1)[1:]


def masked_where_unseen(
    counts: dict[str, np.ndarray], zones: np.ndarray, seen: shapely.Geometry
) -> dict[str, np.ndarray]:
    """In a zone that was not observed, a count of 0 is unknown."""
    is_unknown = ~(unobserved_shares(zones, seen) <= UNSEEN)
    return {
        name: np.ma.masked_array(each, is_unknown & (each == 0)) for name, each in counts.items()
    }


def with_counts(
    zones: Layer, roofs: Layer, observed: shapely.Geometry | None, zone: np.ndarray | None = None
) -> Layer:
    """`roofs` have `size_class` and `area_m2`. `zone` gives their rows, if not their middles."""
    row = zone_of(shapely.point_on_surface(roofs.shapes), zones.shapes) if zone is None else zone

    def total(name: str, weights: np.ndarray | None = None) -> np.ndarray:
        chosen = (roofs.fields["size_class"] == name) & (row >= 0)
        return np.bincount(row[chosen], None if weights is None else weights[chosen], len(zones))

    counts = {name: total(name) for name in SIZE_COLOURS}
    counts = {"structures": np.sum([*counts.values()], axis=0), **counts}
    areas = roofs.fields["area_m2"]  # one that is not known makes its zone's unknown
    counts |= {f"{name}_m2": total(name, areas).round(1) for name in SIZE_COLOURS}
    hectares, unknown = shapely.area(zones.shapes) / 1e4, np.full(len(zones), np.nan)
    unobserved = unknown if observed is None else unobserved_shares(zones.shapes, observed)
    seen = hectares * (1 - np.nan_to_num(unobserved))
    density = np.divide(counts["dwelling"], seen, out=unknown.copy(), where=seen > 0)
    counts["dwellings_per_ha"] = density.round(1)
    is_unknown = ((unobserved > UNSEEN) | (hectares == 0)) & (counts["structures"] == 0)
    return zones.with_fields(
        **{name: np.ma.masked_array(values, is_unknown) for name, values in counts.items()},
        area_ha=hectares.round(3),
        unobserved_share=unobserved,
    )


def records(zones: Layer) -> list[dict[str, Any]]:
    """Plain rows, with None for what is unknown."""
    columns = [
        [None if value != value else value for value in values.tolist()]
        for values in zones.fields.values()
    ]
    return [dict(zip(zones.fields, row, strict=True)) for row in zip(*columns, strict=True)]
