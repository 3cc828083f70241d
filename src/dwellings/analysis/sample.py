"""The sample as a file that the analyst fills in with QGIS."""

from pathlib import Path

import numpy as np
import shapely

from dwellings.errors import DwellingsError
from dwellings.geodata.layer import Layer
from dwellings.geodata.vectors import read_features

SAMPLE_LAYER = "sample"
CHECKS = ("structures", "dwellings")  # the columns to fill in: all roofs, and the homes among them


def sample_layer(cells: Layer, size: int, checked: dict[str, np.ndarray]) -> Layer:
    """It leaves out the model's count, which would sway the person who checks."""
    size = min(max([size, *map(len, checked.values())]), len(cells))
    columns = {name: np.full(size, np.nan) for name in CHECKS}
    for name, counts in checked.items():
        columns[name][: len(counts)] = counts
    return cells[:size].with_fields(cell=np.arange(1, size + 1), **columns)


def read_checked(path: Path, cells: Layer) -> dict[str, np.ndarray]:
    """The counts of the first cells, for each column that was filled in."""
    shapes, crs, fields = read_features(path, SAMPLE_LAYER if path.suffix == ".gpkg" else None)
    if crs is None or not {"cell", *CHECKS} <= set(fields):
        raise DwellingsError(f"{path} is not a sample. Draw one with --sample N -o FILE.gpkg.")
    rows = Layer(shapes, crs, fields)[np.argsort(fields["cell"])].to(cells.crs)
    if not np.array_equal(rows.fields["cell"], np.arange(1, len(rows) + 1)):
        raise DwellingsError(f"{path}: cells were added or deleted, so it is no random sample.")
    same = (
        len(rows) <= len(cells)
        and shapely.hausdorff_distance(rows.shapes, cells.shapes[: len(rows)]) < 0.5
    )
    if not np.all(same):
        raise DwellingsError(
            f"The cells of {path} were moved, or drawn from other footprints, --aoi or --seed."
        )
    checked = {name: _counts(rows.fields[name], name, path) for name in CHECKS}
    if not any(map(len, checked.values())):
        raise DwellingsError(f"{path}: no cell has a count in '{CHECKS[0]}' or '{CHECKS[1]}'.")
    return {name: counts for name, counts in checked.items() if len(counts)}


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
