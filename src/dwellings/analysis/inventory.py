"""A footprint file, read onto a plane of true metres with the ground that it covers."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from dwellings.errors import DwellingsError
from dwellings.geodata.layer import Layer, as_areas, is_point
from dwellings.geodata.provenance import SOURCE
from dwellings.geodata.vectors import (
    CLASS,
    SITE_LAYER,
    VectorFile,
    log_notes,
    read_beside,
    read_classes,
    read_polygons,
    stated_ground,
)

ORIGIN = ("model", "image", "date", "fit", "learned")


@dataclass(frozen=True)
class Inventory:
    name: str
    path: Path
    roofs: Layer  # in true metres, with `class`, and `area_m2`, which is NaN if it is not known
    observed: shapely.Geometry | None  # None if the file does not say
    file_crs: CRS
    origin: dict[str, str]  # those of ORIGIN that the file names
    notes: Counter[str]  # what was repaired or left out, by reason
    source: str = ""  # where `predict` found the imagery

    @property
    def site(self) -> shapely.Geometry:
        """The ground that was to be mapped or, if the file does not say, the hull of what was."""
        if stated := self.layer(SITE_LAYER):
            return stated.union()
        known = as_areas(self.roofs.shapes) if self.observed is None else self.observed
        return shapely.multipoints(shapely.get_coordinates(known)).convex_hull

    def layer(self, name: str) -> Layer | None:
        """A further layer that `predict` wrote."""
        found = read_beside(self.path, name)
        return found if found is None else found.to(self.roofs.crs)

    def area_from(self, file: VectorFile) -> shapely.Geometry:
        return read_polygons(file).to(self.roofs.crs).union()


def read_inventory(file: VectorFile, crs: CRS | None = None) -> Inventory:
    notes = Counter[str]()
    roofs = read_polygons(
        file, columns=[*ORIGIN, CLASS, "area_m2"], allow_empty=True, are_roofs=True, notes=notes
    )
    log_notes(file.path, notes)
    ground = stated_ground(file.path) or roofs
    if not len(ground):
        raise DwellingsError(f"{file} holds neither footprints nor observed ground.")
    crs = crs or ground.metric_crs()
    origin: dict[str, str] = {
        key: ", ".join(sorted({str(value) for value in ground.fields[key] if value}))
        for key in ORIGIN
        if key in ground.fields and {"model", "image"} <= {*ground.fields}  # by predict
    }
    seen = None if ground is roofs else ground.to(crs).union()
    name = file.path.name.encode(errors="replace").decode()
    placed = roofs.to(crs)
    areas = np.where(is_point(placed.shapes), np.nan, shapely.area(placed.shapes).round(2))
    # A model that learned from points draws marks, and leaves their areas empty.
    if origin and all(each is None or each != each for each in roofs.fields.get("area_m2", [0])):
        areas[:] = np.nan
    classes = read_classes(roofs, CLASS, file) if CLASS in roofs.fields else np.full(len(roofs), "")
    placed = Layer(placed.shapes, crs, {"area_m2": areas, CLASS: classes})
    source = str(ground.fields[SOURCE][0]) if origin and SOURCE in ground.fields else ""
    return Inventory(name, file.path, placed, seen, ground.crs, origin, +notes, source)
