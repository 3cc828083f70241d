"""Cells, and the roofs that the analyst marked in them. An edit gives new marks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from pyproj import CRS

from dwellings.analysis.zones import count_in, zone_of
from dwellings.geodata.layer import Layer, is_point, joined, polygonal
from dwellings.geodata.scene import DONE
from dwellings.geodata.vectors import CLASS

HIT_M = 0.8  # a click this near a point is on it
UNINHABITED = ("facility", "auxiliary")


@dataclass(frozen=True)
class Marks:
    """In true metres. A roof belongs to the cell that holds its middle."""

    cells: Layer  # done
    roofs: Layer  # class

    @classmethod
    def none(cls, crs: CRS) -> Self:
        nothing = np.empty(0, object)
        return cls(
            Layer(nothing, crs, {DONE: np.empty(0, bool)}), Layer(nothing, crs, {CLASS: nothing})
        )

    @property
    def done(self) -> Layer:
        return self.cells[self.cells.fields[DONE]]

    @cached_property
    def middles(self) -> np.ndarray:
        return shapely.point_on_surface(self.roofs.shapes)

    @property
    def finished_roofs(self) -> Layer:
        return self.roofs[zone_of(self.middles, self.done.shapes) >= 0]

    @property
    def has_uninhabited(self) -> bool:
        return bool(np.isin(self.finished_roofs.fields[CLASS], UNINHABITED).any())

    def counts(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        homes = self.middles[~np.isin(self.roofs.fields[CLASS], UNINHABITED)]
        return {"structures": count_in(self.middles, cells), "dwellings": count_in(homes, cells)}

    def roof_at(self, cell: int, place: shapely.Point) -> int | None:
        rows = np.flatnonzero(shapely.intersects(self.cells.shapes[cell], self.middles))
        shapes = self.roofs.shapes[rows]
        gaps = shapely.distance(shapes, place)
        is_hit = gaps <= np.where(is_point(shapes), HIT_M, 0)
        return int(rows[is_hit][gaps[is_hit].argmin()]) if is_hit.any() else None

    def toggled(self, cell: int, place: shapely.Point, name: str) -> Self | None:
        """Without the roof at a place, or with a new one there. None if it is outside the cell."""
        if (roof := self.roof_at(cell, place)) is not None:
            return self.without_roofs(roof)
        is_inside = self.cells.shapes[cell].intersects(place)
        return self.with_roofs(np.array([place]), [name]) if is_inside else None

    def with_cells(self, shapes: np.ndarray, done: bool = False) -> Self:
        added = Layer(shapes, self.cells.crs, {DONE: np.full(len(shapes), done)})
        return replace(self, cells=joined(self.cells, added))

    def with_roofs(self, shapes: np.ndarray, classes: np.ndarray | list[str]) -> Self:
        added = Layer(shapes, self.roofs.crs, {CLASS: np.array(classes, object)})
        return replace(self, roofs=joined(self.roofs, added))

    def without_roofs(self, rows: np.ndarray | int) -> Self:
        return replace(self, roofs=self.roofs[np.delete(np.arange(len(self.roofs)), rows)])

    def overlaid_with(self, other: "Marks") -> Self:
        """Where both have a cell, the other's marks hold."""
        covered = other.cells.union()
        left = np.array([polygonal(cell - covered) for cell in self.cells.shapes], object)
        cells = replace(self.cells, shapes=left)[shapely.area(left) > 0]
        roofs = self.roofs[~shapely.intersects(covered, self.middles)]
        return replace(self, cells=joined(cells, other.cells), roofs=joined(roofs, other.roofs))

    def with_class(self, roof: int, name: str) -> Self:
        classes = self.roofs.fields[CLASS].copy()
        classes[roof] = name
        return replace(self, roofs=self.roofs.with_fields(**{CLASS: classes}))

    def with_done(self, cell: int) -> Self:
        done = self.cells.fields[DONE] | (np.arange(len(self.cells)) == cell)
        return replace(self, cells=self.cells.with_fields(**{DONE: done}))
