"""Which ground trains, validates and tests.

Blocks lie on one lattice over the whole Earth. A place therefore has the same role in every
scene that shows it, whatever its date, CRS, extent, site name or labels.
"""

import hashlib
import math
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
import shapely
from pydantic import Field, model_validator
from pyproj import CRS

from dwellings.geodata.layer import WGS84, Layer, cut, polygonal, reproject, translate
from dwellings.geodata.scene import Scene
from dwellings.storage.settings import Schema

Role = Literal["train", "validation", "test"]
SLIVER = 1e-3  # of a square; shared edges leave such pieces through rounding
METRES_PER_DEGREE = 111_320
EARTH = shapely.box(-180, -90, 180, 90)
# Steps of a two-dimensional low-discrepancy sequence: even a small site gets each role's share.
SPREAD = np.array([0.7548776662466927, 0.5698402909980532])


class Split(Schema):
    block_m: float = Field(default=64, ge=16, le=5000)
    validation: float = Field(default=0.15, ge=0, lt=1)
    test: float = Field(default=0.2, ge=0, lt=1)

    @model_validator(mode="after")
    def _leaves_training_ground(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("validation and test together leave no ground to train on")
        return self


def lattice(area: shapely.Geometry, crs: CRS, size_m: float) -> Layer:
    """The squares of the Earth's lattice that meet an area, whole, with `id`, `column`, `row`."""
    height = size_m / METRES_PER_DEGREE
    outline = polygonal(_round_the_earth(reproject(area, crs, WGS84)) & EARTH)
    cells: set[tuple[int, int]] = set()
    for west, south, east, north in shapely.bounds(shapely.get_parts(outline)):
        for row in range(math.floor(south / height), math.floor(north / height) + 1):
            width = _width(row, height)
            columns = range(math.floor(west / width), math.floor(east / width) + 1)
            cells.update((column, row) for column in columns)
    column, rows = np.array(sorted(cells), int).reshape(-1, 2).T
    widths = np.array([_width(row, height) for row in rows])
    west, east = (np.clip(edge * widths, -180, 180) for edge in (column, column + 1))
    boxes = shapely.box(west, rows * height, east, (rows + 1) * height)
    shapely.prepare(outline)
    names = np.array([f"{x}_{y}" for x, y in zip(column, rows, strict=True)])
    squares = Layer(boxes, WGS84, {"id": names, "column": column, "row": rows})
    return squares[shapely.intersects(outline, boxes)].to(crs)


def tile(area: shapely.Geometry, crs: CRS, size_m: float, sliver: float = SLIVER) -> Layer:
    """An area in pieces, one for each square of the lattice."""
    return _cut_layer(lattice(area, crs, size_m), area, sliver)


def _round_the_earth(area: shapely.Geometry) -> shapely.Geometry:
    """In degrees. Near 180°, it is given under both of its longitudes."""
    if area.is_empty or np.abs(area.bounds[::2]).max() < 179:
        return area
    return shapely.union_all([translate(area, np.array([turn, 0])) for turn in (-360, 0, 360)])


def _width(row: int, height: float) -> float:
    """Degrees of longitude; the same within a degree of latitude, so that columns line up."""
    return height / math.cos(math.radians(math.floor(row * height) + 0.5))


class Ground:
    """The roles of ground across scenes. A scene's `test-area` is held out of all of them."""

    def __init__(self, split: Split, scenes: Sequence[Scene]):
        self.split = split
        self._known: dict[tuple[Scene, str, Role], Layer] = {}
        drawn = [(scene, area) for scene in scenes if (area := scene.test_area())]
        areas = polygonal(shapely.union_all([area.to(WGS84).union() for _, area in drawn]))
        self.test_areas = _round_the_earth(areas)
        # Where a test area was drawn, it takes the place of the lattice's test blocks.
        outlines = [reproject(scene.image.outline, scene.image.crs, WGS84) for scene, _ in drawn]
        self.drawn_over = _round_the_earth(shapely.union_all(outlines))

    def blocks(self, scene: Scene, label_set: str, role: Role) -> Layer:
        """The role's blocks, cut to the ground on which the label set is complete."""
        if (scene, label_set, role) not in self._known:
            area = scene.labelled_area(label_set)
            self._known[scene, label_set, role] = self._blocks(area, scene.image.crs, role)
        return self._known[scene, label_set, role]

    def area(self, scene: Scene, label_set: str, role: Role) -> shapely.MultiPolygon:
        return self.blocks(scene, label_set, role).union()

    def visible(self, scene: Scene, role: Role) -> shapely.MultiPolygon:
        """The role's observed ground, labelled or not."""
        return self._blocks(scene.image.observed, scene.image.crs, role).union()

    def cells(self, scene: Scene, label_set: str, role: Role) -> Layer:
        """Quarter blocks, the unit in which labels are budgeted."""
        area = self.area(scene, label_set, role)
        return tile(area, scene.image.crs, self.split.block_m / 2)

    def share(
        self, scene: Scene, label_set: str, role: Role, percent: float, seed: int
    ) -> shapely.MultiPolygon:
        """Seeded cells that make up at most `percent` of the role's ground. Shares are nested."""
        if percent >= 100:
            return self.area(scene, label_set, role)
        cells = self.cells(scene, label_set, role)
        draws = [
            hashlib.sha256(f"{seed} {name}".encode()).hexdigest() for name in cells.fields["id"]
        ]
        return take_share(cells[np.argsort(draws)], percent).union()

    def _blocks(self, area: shapely.Geometry, crs: CRS, role: Role) -> Layer:
        squares = lattice(area, crs, self.split.block_m)
        draw = np.stack([squares.fields["column"], squares.fields["row"]], axis=1) @ SPREAD % 1
        is_validation = draw < self.split.validation
        is_test = draw >= 1 - self.split.test
        is_test &= ~shapely.intersects(self.drawn_over, squares.to(WGS84).shapes)
        held_out = squares[is_test].union()
        if not self.test_areas.is_empty:
            near = self.test_areas & reproject(area.envelope, crs, WGS84).envelope
            held_out |= reproject(polygonal(near), WGS84, crs)
        if role == "test":
            return _cut_layer(squares, polygonal(area & held_out))
        chosen = squares[~is_test & (is_validation == (role == "validation"))]
        return _cut_layer(chosen, polygonal(area - held_out))


def take_share(cells: Layer, percent: float) -> Layer:
    """The first cells, up to `percent` of the area of all."""
    areas = shapely.area(cells.shapes)
    return cells[np.cumsum(areas) <= areas.sum() * percent / 100 * (1 + 1e-9)]


def _cut_layer(squares: Layer, area: shapely.Geometry, sliver: float = SLIVER) -> Layer:
    pieces = Layer(cut(squares.shapes, area), squares.crs, squares.fields)
    return pieces[shapely.area(pieces.shapes) > sliver * shapely.area(squares.shapes)]
