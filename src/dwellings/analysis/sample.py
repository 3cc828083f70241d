"""The sample as a file that the analyst fills in with QGIS."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from dwellings.errors import DwellingsError
from dwellings.geodata.features import layer_names, read_features
from dwellings.geodata.layer import Layer
from dwellings.outputs.style import Style

SAMPLE_LAYER = "sample"
COUNTED_LAYER = "counted"  # cells that were counted whole, but were not drawn at random
CHECKS = ("structures", "dwellings")  # the columns to fill in: all roofs, and the homes among them


def sample_style(columns: Sequence[str]) -> Style:
    state = f"if(coalesce({', '.join(columns)}) IS NULL, 'to check', 'checked')"
    return Style(state, {"to check": "#ff3030", "checked": "#30d060"}, label="cell")


def sample_layer(
    cells: Layer, size: int, checked: dict[str, np.ndarray], columns: Sequence[str]
) -> Layer:
    """It leaves out the model's count, which would sway the person who checks."""
    size = min(max([size, *map(len, checked.values())]), len(cells))
    filled = {name: np.full(size, np.nan) for name in columns}
    for name, counts in checked.items():
        filled[name][: len(counts)] = counts
    return cells[:size].with_fields(cell=np.arange(1, size + 1), **filled)


def read_sample(
    path: Path, crs: CRS, columns: Sequence[str]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Its cells in order, and the counts of the first ones for each column that was filled in."""
    is_geopackage = path.suffix.lower() == ".gpkg"
    shapes, own_crs, fields = read_features(path, SAMPLE_LAYER if is_geopackage else None)
    if own_crs is None or not {"cell", *columns} <= set(fields):
        raise DwellingsError(
            f"{path} is not a sample of {' and '.join(columns)}. "
            "Draw one with --sample N -o FILE.gpkg."
        )
    rows = Layer(shapes, own_crs, fields)[np.argsort(fields["cell"])].to(crs)
    if not np.array_equal(rows.fields["cell"], np.arange(1, len(rows) + 1)):
        raise DwellingsError(f"{path}: cells were added or deleted, so it is no random sample.")
    checked = {name: _counts(rows.fields[name], name, path) for name in columns}
    if not any(map(len, checked.values())):
        raise DwellingsError(f"{path}: no cell has a count in '{columns[0]}' or '{columns[1]}'.")
    pairs = zip(*(checked.get(name, ()) for name in CHECKS), strict=False)
    for cell, (structures, dwellings) in enumerate(pairs, 1):
        if dwellings > structures:
            raise DwellingsError(
                f"{path}: cell {cell} has more dwellings than structures. "
                "'structures' counts every roof, the dwellings too."
            )
    return rows.shapes, {name: counts for name, counts in checked.items() if len(counts)}


def are_same_cells(first: np.ndarray, second: np.ndarray) -> bool:
    return len(first) == len(second) and (shapely.hausdorff_distance(first, second) < 0.5).all()


def read_counted(path: Path, crs: CRS) -> Layer | None:
    """With both of the sample's columns."""
    if path.suffix.lower() != ".gpkg" or COUNTED_LAYER not in layer_names(path):
        return None
    shapes, own_crs, fields = read_features(path, COUNTED_LAYER)
    counts = {name: _counts(fields.get(name, np.empty(0)), name, path) for name in CHECKS}
    if own_crs is None or any(len(column) < len(shapes) for column in counts.values()):
        raise DwellingsError(f"{path}: each cell of '{COUNTED_LAYER}' needs both counts.")
    return Layer(shapes, own_crs, counts).to(crs)


def _counts(column: np.ndarray, name: str, path: Path) -> np.ndarray:
    try:
        values = np.array([np.nan if value in (None, "") else value for value in column], float)
    except ValueError as error:
        raise DwellingsError(f"{path}: '{name}' holds text that is no count: {error}") from error
    filled = np.flatnonzero(~np.isnan(values))
    values = values[: filled[-1] + 1] if len(filled) else values[:0]
    # A skipped cell is likely a hard one, and leaving it out would bias the total.
    faulty = np.flatnonzero(~(values >= 0) | (values != np.round(values)))
    if len(faulty):
        raise DwellingsError(
            f"{path}: cell {faulty[0] + 1} needs a whole number in '{name}'. "
            "Check the cells in order, and write 0 where there is none."
        )
    return values
