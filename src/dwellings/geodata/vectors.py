"""Polygon files as GIS programs write them: read, repaired, and checked against an image."""

import logging
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from dwellings.errors import DwellingsError
from dwellings.geodata import repair
from dwellings.geodata.features import Columns, column_names, layer_names, read_features
from dwellings.geodata.image import Image
from dwellings.geodata.layer import WGS84, Layer, on_one_side
from dwellings.geodata.masks import is_mask, read_mask

OBSERVED_LAYER = "observed"
SITE_LAYER = "site"
DOUBTFUL_LAYER = "doubtful"
TEXTURE_LAYER = "texture"
CLASS = "class"
# If asked for, a column that tells which polygons were parts of one feature
FEATURE = "feature number"


class VectorFile(NamedTuple):
    """A file, and the user's choice within it. `keep` is 'column=value,value'."""

    path: Path
    layer: str | None = None
    keep: str | None = None

    def __str__(self) -> str:
        return str(self.path)


def read_polygons(
    file: Path | VectorFile,
    image: Image | None = None,
    *,
    columns: Columns = (),
    allow_empty: bool = False,
    are_roofs: bool = False,
    with_points: bool = False,
    notes: Counter[str] | None = None,
) -> Layer:
    """One valid polygon a row, in the image's CRS if there is an image.

    Roofs may be points too, and come one to a roof. What was repaired or left out is counted in
    `notes`, by reason, or else logged.
    """
    path, layer, keep = file if isinstance(file, VectorFile) else VectorFile(file)
    if not path.exists():
        raise DwellingsError(f"{path} does not exist.")
    counted = Counter[str]() if notes is None else notes
    if is_mask(path):
        found, has_crs = read_mask(path).roofs, True
    else:
        if keep and columns is not None:
            column = keep.partition("=")[0].strip().casefold()
            columns = [*columns, *(n for n in column_names(path, layer) if n.casefold() == column)]
        shapes, crs, fields = read_features(path, layer, columns)
        found, has_crs = Layer(shapes, crs or WGS84, fields), crs is not None
    if not len(found):
        if not allow_empty:
            raise DwellingsError(f"{path} holds no features.")
        return found.to(image.crs) if image else found
    if keep:
        found = _keep(found, keep, VectorFile(path, layer), counted)
    if FEATURE in (columns or ()):
        found = found.with_fields(**{FEATURE: np.arange(1, len(found) + 1)})
    if has_crs and found.crs.is_geographic and not is_mask(path):
        found = Layer(on_one_side(found.shapes), found.crs, found.fields)
    found = repair.valid_shapes(found, counted, with_points=are_roofs or with_points)
    if not len(found):
        raise DwellingsError(f"{path} holds no polygons{' or points' if are_roofs else ''}.")
    _check_place(found, has_crs, path, image)
    found = repair.without_strays(found, counted)
    found = repair.one_to_a_roof(found, counted) if are_roofs else found
    if notes is None:
        log_notes(path, counted)
    return found.to(image.crs) if image else found


def read_classes(roofs: Layer, column: str, file: VectorFile) -> np.ndarray:
    """Each roof's class in lower case; empty where it has none."""
    if column not in roofs.fields:
        names = "no columns" if is_mask(file.path) else ", ".join(column_names(*file[:2]))
        raise DwellingsError(f"{file} has no column '{column}' of classes. It has: {names}.")
    return np.array([_plain(value) for value in roofs.fields[column]], str)


def _plain(value: object) -> str:
    is_blank = value is None or value != value
    return "" if is_blank else str(value).strip().casefold().removesuffix(".0")


def log_notes(path: Path, notes: Counter[str]) -> None:
    if +notes:
        logging.getLogger("dwellings").warning("%s: %s.", path, describe_notes(notes))


def describe_notes(notes: Counter[str]) -> str:
    return "; ".join(f"{count:,} {why}" for why, count in (+notes).items())


def read_beside(footprints: Path, layer: str) -> Layer | None:
    """A further layer that was written with a footprint file, if it was."""
    if footprints.suffix.lower() == ".gpkg" and layer in layer_names(footprints):
        file = VectorFile(footprints, layer)
    elif not (file := VectorFile(companion(footprints, layer))).path.exists():
        return None
    return read_polygons(file, columns=None, allow_empty=True, notes=Counter())


def stated_ground(path: Path) -> Layer | None:
    """Where a layer of roofs is complete, if its file says: what was mapped, or a mask's data."""
    return read_mask(path).labelled if is_mask(path) else read_beside(path, OBSERVED_LAYER)


def companion(path: Path, layer: str) -> Path:
    """Where a format of one layer a file keeps a further layer."""
    return path.with_name(f"{path.stem}.{layer}{path.suffix}")


def _keep(found: Layer, rule: str, file: VectorFile, notes: Counter[str]) -> Layer:
    column, _, listed = (part.strip() for part in rule.partition("="))
    columns = {name.casefold(): values for name, values in found.fields.items()}
    if column.casefold() not in columns or not listed:
        names = (
            "no columns" if is_mask(file.path) else ", ".join(column_names(file.path, file.layer))
        )
        raise DwellingsError(f"'{rule}' must read column=value,value. {file} has: {names}.")

    classes = np.array([_plain(value) for value in columns[column.casefold()]])
    wanted = [_plain(value) for value in listed.split(",")]
    if absent := sorted(set(wanted) - set(classes)):
        raise DwellingsError(
            f"{file} has no '{absent[0]}' in '{column}', only {', '.join(np.unique(classes)[:20])}."
        )
    chosen = np.isin(classes, wanted)
    notes["left out: another class"] += int((~chosen).sum())
    return found[chosen]


def _check_place(found: Layer, has_crs: bool, path: Path, image: Image | None) -> None:
    bounds = shapely.total_bounds(found.shapes)
    if not has_crs:
        fault = "has no CRS"
    elif found.crs.is_geographic and (np.abs(bounds) > (360, 90, 360, 90)).any():
        fault = "holds projected numbers but is marked as longitude and latitude"
    elif found.crs.is_projected and (np.abs(bounds) <= 180).all() and _is_speck(found):
        fault = "seems to hold longitude and latitude but is marked as projected"
    elif image and not _meets(found, image):
        fault = "does not overlap the image"
    else:
        return
    extents = f"It spans {_extent(bounds)}" + (f" in {found.crs.name}" if has_crs else "")
    if image:
        extents += f"; {image.name} spans {_extent(image.outline.bounds)} in {image.crs.name}"
    raise DwellingsError(
        f"{path} {fault}. {extents}. If the file is right, assign its CRS: ogr2ogr -a_srs EPSG:…"
    )


def _is_speck(found: Layer) -> bool:
    return bool(np.median(shapely.area(found.shapes)) < 1e-3)


def _meets(found: Layer, image: Image) -> bool:
    places = Layer(shapely.envelope(found.shapes), found.crs).to(image.crs).shapes
    shapely.prepare(image.outline)
    return bool(
        shapely.intersects(
            image.outline, places[np.isfinite(shapely.bounds(places)).all(axis=1)]
        ).any()
    )


def _extent(bounds: np.ndarray) -> str:
    return "x {0:.8g} to {2:.8g}, y {1:.8g} to {3:.8g}".format(*bounds)
