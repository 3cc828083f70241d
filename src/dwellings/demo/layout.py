"""What stands where in a camp, and from when until when. Metres from the top-left, y down."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import shapely
from shapely import affinity

PLOT_M = (12.5, 11.0)
PLOTS_A_BLOCK = (5, 4)
ROAD_M = 6.0
Form = Literal["tent", "tukul", "facility", "latrine"]


@dataclass(frozen=True)
class Structure:
    form: Form
    outline: shapely.Polygon
    angle: float  # of the ridge, in radians
    built: float  # in years from the first image
    removed: float
    look: int  # seeds its colours


@dataclass
class Camp:
    size_m: float
    structures: list[Structure] = field(default_factory=list)
    roads: list[shapely.Geometry] = field(default_factory=list)
    fences: list[tuple[shapely.Geometry, float]] = field(default_factory=list)  # with `built`
    trees: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # x, y, radius

    def standing(self, years: float) -> list[Structure]:
        return [each for each in self.structures if each.built <= years < each.removed]


def lay_out(seed: int, size_m: float, first_extent: float) -> Camp:
    """`first_extent` is the camp's radius in the first image, as a share of the image's side."""
    return _Planner(seed, size_m, first_extent).plan()


class _Planner:
    """Plans on an upright street grid around (0, 0), and turns each shape into place."""

    def __init__(self, seed: int, size_m: float, first_extent: float):
        self.random = np.random.default_rng(seed)
        self.camp, self.radius = Camp(size_m), first_extent * size_m
        self.turn = self.random.uniform(0.15, 0.6)

    def plan(self) -> Camp:
        size = self.camp.size_m
        block = np.multiply(PLOT_M, PLOTS_A_BLOCK) + ROAD_M
        reach = math.ceil(0.7 * size / block.min())
        for column in range(-reach, reach):
            for row in range(-reach, reach):
                corner = block * (column, row)
                distance = math.hypot(*(corner + block / 2) * (0.85, 1.1))
                built = 12 * (distance * self.random.uniform(0.9, 1.1) - self.radius) / size
                if built < 2:
                    self._block(corner, block, built, (column, row))
        count = round(size**2 / 330)
        radii = 1.2 + self.random.gamma(2, 0.75, count)
        self.camp.trees = np.column_stack([self.random.uniform(0, size, (count, 2)), radii])
        return self.camp

    def _block(self, corner: np.ndarray, block: np.ndarray, built: float, place: tuple) -> None:
        edge = shapely.box(*corner, *(corner + block)).exterior
        self.camp.roads.append(self._placed(edge).buffer(self.random.uniform(1.2, 2.4)))
        inner = corner + ROAD_M / 2
        if place == (0, 0):
            self._facilities(inner)
        elif (place[0] + 3 * place[1]) % 7 == 6:
            self._transit_rows(inner, built)
        else:
            for plot in np.ndindex(*PLOTS_A_BLOCK):
                if self.random.random() < 0.85:
                    arrival = built + self.random.uniform(-1.0, 0.3)
                    self._household(inner + np.multiply(plot, PLOT_M), arrival)

    def _facilities(self, corner: np.ndarray) -> None:
        for column, row in np.ndindex(3, 3):
            if self.random.random() < 0.8:
                size = self.random.uniform((10, 6), (19, 10))
                centre = corner + (column * 21 + 10.5, row * 14.5 + 7.5)  # noqa: RUF005
                self._build("facility", centre, size, self.random.normal(0, 0.02), -5)

    def _transit_rows(self, corner: np.ndarray, built: float) -> None:
        """Shelters for new arrivals, wall to wall."""
        for row in range(4):
            x = 1.0
            while x < 56:
                width = self.random.uniform(3.7, 4.6)
                centre = corner + np.array(
                    [x + width / 2, 6 + 10.5 * row + self.random.normal(0, 0.3)]
                )
                size = np.array([self.random.uniform(5.5, 6.8), width])
                self._build("tent", centre, size, math.pi / 2, built - 0.5)
                x += width + (0.02 if self.random.random() < 0.7 else self.random.uniform(1, 6))

    def _household(self, corner: np.ndarray, built: float) -> None:
        random = self.random
        size = np.array([random.uniform(5.2, 7.6), random.uniform(3.9, 5.2)])
        centre = corner + np.array([4.4, 3.1]) + random.normal(0, 0.45, 2)
        angle = random.normal(0, 0.09)
        self._build("tent", centre, size, angle, built)
        if random.random() < 0.2:  # a second tent against the first
            other = np.array([random.uniform(5.2, 6.4), random.uniform(3.9, 4.4)])
            step = ((size[1] + other[1]) / 2 + 0.02) * np.array([-math.sin(angle), math.cos(angle)])
            self._build("tent", centre + step, other, angle, built + random.uniform(0, 1))
        for spot in ((10.4, 2.8), (9.6, 7.8)):  # tukuls multiply as a camp ages
            if random.random() < 0.42:
                place = corner + np.array(spot) + random.normal(0, 0.4, 2)
                width = np.full(2, random.uniform(3.0, 4.4))
                self._build("tukul", place, width, 0, max(built, -1) + random.uniform(0, 2.6))
        if random.random() < 0.3:
            place = corner + np.array([1.3, 9.6])
            self._build("latrine", place, random.uniform(1.1, 1.7, 2), angle, built)
        if random.random() < 0.4:
            fence = shapely.box(*corner, *(corner + PLOT_M)).exterior
            self.camp.fences.append((self._placed(fence).buffer(0.2), built + 0.5))

    def _build(
        self, form: Form, centre: np.ndarray, size: np.ndarray, angle: float, built: float
    ) -> None:
        shape = shapely.box(*(centre - size / 2), *(centre + size / 2))
        if form == "tukul":
            shape = shapely.Point(centre).buffer(size[0] / 2, quad_segs=4)
        outline = self._placed(affinity.rotate(shape, angle, use_radians=True))
        removed = max(built, 0) + self.random.exponential(25) if form == "tent" else math.inf
        look = int(self.random.integers(2**31))
        frame = shapely.box(2, 2, self.camp.size_m - 2, self.camp.size_m - 2)
        neighbours = [each.outline for each in self.camp.structures[-40:]]
        if frame.contains(outline) and not shapely.intersects(neighbours, outline).any():
            structure = Structure(form, outline, angle + self.turn, built, removed, look)
            self.camp.structures.append(structure)

    def _placed(self, shape: shapely.Geometry) -> shapely.Geometry:
        turned = affinity.rotate(shape, self.turn, origin=(0, 0), use_radians=True)
        return affinity.translate(turned, self.camp.size_m / 2, self.camp.size_m / 2)
