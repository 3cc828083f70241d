"""Paints a camp as a satellite would see it: reflectance, shadows, then optics and noise."""

import math

import numpy as np
import shapely
from scipy import ndimage

from dwellings.demo.layout import Camp, Structure
from dwellings.geodata.grid import Window, cover

PIXEL_M = 0.5
FINE_M = PIXEL_M / 2  # painted finer, so that edges are mixed pixels
WHITE, GREY, BLUE = (0.68, 0.69, 0.70), (0.42, 0.43, 0.45), (0.22, 0.38, 0.58)
CLOTH, RUST, THATCH = (0.21, 0.155, 0.115), (0.36, 0.245, 0.165), (0.27, 0.22, 0.16)
HEIGHT_M = {"tent": 2.0, "tukul": 2.2, "facility": 3.5, "latrine": 1.6}


def render(
    camp: Camp, soil: tuple[float, ...], years: float, is_wet: bool, seeds: tuple[int, int]
) -> np.ndarray:
    """(RGB, H, W) with 12 bits stored in 16. The seeds are the terrain's and the day's."""
    painter = _Painter(camp, is_wet, *seeds)
    painter.ground(np.array(soil), years)
    standing = camp.standing(years)
    for structure in standing:
        painter.shadow(structure.outline, HEIGHT_M[structure.form])
    for structure in standing:
        painter.roof(structure, np.array(soil), years)
    painter.trees()
    return painter.photograph()


class _Painter:
    def __init__(self, camp: Camp, is_wet: bool, terrain_seed: int, day_seed: int):
        self.camp, self.is_wet = camp, is_wet
        self.terrain, self.day = (
            np.random.default_rng(terrain_seed),
            np.random.default_rng(day_seed),
        )
        side = round(camp.size_m / FINE_M)
        self.frame = Window(0, 0, side, side)
        self.canvas = np.zeros((side, side, 3))
        bearing = self.day.uniform(3.6, 4.4)
        self.away_from_sun = np.array([math.cos(bearing), math.sin(bearing)])
        self.shadow_length = self.day.uniform(0.35, 0.6)  # for each metre of height
        self.grain = self._noise(self.day, 0.5)

    def ground(self, soil: np.ndarray, years: float) -> None:
        broad, medium, patches, plants = (self._noise(self.terrain, m) for m in (30, 6, 2.5, 14))
        tone = 1 + 0.07 * broad + 0.05 * medium + 0.035 * patches + 0.035 * self.grain
        self.canvas[:] = soil * tone[..., None] * (0.8 if self.is_wet else 1)
        sand = np.clip(2 * (patches + 0.5 * broad - 2.2), 0, 0.8)  # bright, and of a roof's size
        self._blend(np.s_[:], np.array([0.56, 0.51, 0.43]), sand)
        roads = self._cover(shapely.union_all(self.camp.roads), self.frame)
        trodden = ndimage.gaussian_filter(roads.astype(float), 3)
        lushness = plants + 0.6 * medium + 0.4 * self._noise(self.day, 1.2) - 3 * trodden
        grass = np.clip(0.45 * lushness + (0.5 if self.is_wet else -0.1), 0, 0.9)
        colour = np.array([0.13, 0.19, 0.08] if self.is_wet else [0.25, 0.22, 0.14])
        self._blend(np.s_[:], colour * (1 + 0.12 * self.grain[..., None]), grass)
        self._blend(np.s_[:], soil * 1.22, 0.7 * trodden)
        fences = [fence for fence, built in self.camp.fences if built <= years]
        fenced = self._cover(shapely.union_all(fences), self.frame)
        self._blend(np.s_[:], np.array(CLOTH), 0.6 * fenced * (patches > -0.6))

    def shadow(self, outline: shapely.Geometry, height_m: float) -> None:
        reach = self.away_from_sun * self.shadow_length * height_m
        corners = shapely.get_coordinates(outline)
        cast = shapely.multipoints(np.vstack([corners, corners + reach])).convex_hull
        window = self._around(cast)
        self.canvas[window.slices][self._cover(cast, window)] *= (0.45, 0.48, 0.56)

    def roof(self, structure: Structure, soil: np.ndarray, years: float) -> None:
        look, window = np.random.default_rng(structure.look), self._around(structure.outline)
        offsets = self._offsets(window, structure.outline.centroid.coords[0])
        ridge = np.array([math.cos(structure.angle), math.sin(structure.angle)])
        along, across = _dot(offsets, ridge), _dot(offsets, np.array([-ridge[1], ridge[0]]))
        age = years - max(structure.built, -1)
        colour = np.empty((*window.shape, 3))
        if structure.form == "tukul":
            colour[:] = np.multiply(THATCH, look.uniform(0.75, 1.3))
            facing = -_dot(offsets, self.away_from_sun) / (np.hypot(along, across) + 0.3)
            shading = 1 + 0.24 * facing
        else:
            palette = (WHITE, GREY, BLUE, RUST)
            odds = (
                (0.4, 0.25, 0.2, 0.15) if structure.form == "facility" else (0.7, 0.13, 0.04, 0.13)
            )
            colour[:] = np.multiply(palette[look.choice(4, p=odds)], look.uniform(0.85, 1.1))
            dust = min(look.uniform(0, 0.4) + 0.08 * age, 0.75)
            colour += (soil - colour) * dust
            if structure.form == "tent" and look.random() < 0.14 + 0.05 * age:
                start = look.uniform(-4, 0.5)
                colour[(along > start) & (along < start + look.uniform(1.5, 8))] = CLOTH
            sunward = ridge[1] * self.away_from_sun[0] - ridge[0] * self.away_from_sun[1]
            shading = 1 + np.sign(across) * (0.03 + 0.08 * sunward)
        inside = self._cover(structure.outline, window)
        eaves = inside & ~ndimage.binary_erosion(inside)
        shading = shading * (1 + 0.04 * self.grain[window.slices] - 0.14 * eaves)
        self.canvas[window.slices][inside] = (colour * shading[..., None])[inside]

    def trees(self) -> None:
        leaves = np.array([0.07, 0.14, 0.05] if self.is_wet else [0.14, 0.155, 0.085])
        clumps = self._noise(self.terrain, 0.8)
        for x, y, radius in self.camp.trees * (1, 1, 1 if self.is_wet else 0.8):
            shadow = np.array([x, y]) + self.away_from_sun * self.shadow_length * radius * 1.3
            for centre, is_crown in ((shadow, False), ((x, y), True)):
                window = self._around(shapely.Point(centre).buffer(radius * 1.5))
                offsets = self._offsets(window, centre)
                distance = np.hypot(*np.moveaxis(offsets, 2, 0)) / radius
                density = np.clip(4 * (1 - distance + 0.14 * clumps[window.slices]), 0, 1)
                lit = (
                    1
                    - 0.25 * _dot(offsets, self.away_from_sun) / radius
                    + 0.2 * clumps[window.slices]
                )
                colour = leaves * lit[..., None] if is_crown else self.canvas[window.slices] * 0.5
                self._blend(window.slices, colour, density * (0.97 if self.is_wet else 0.8))

    def photograph(self) -> np.ndarray:
        softness = self.day.uniform(1.0, 1.35)
        blurred = ndimage.gaussian_filter(self.canvas, (softness, softness, 0))
        pixels = sum(blurred[row::2, column::2] for row, column in np.ndindex(2, 2)) / 4
        haze = np.array([0.03, 0.04, 0.06]) * self.day.uniform(0.7, 1.5)
        radiance = (pixels + haze + self.day.normal(0, 0.008, np.shape(pixels))) * self.day.uniform(
            2400, 3200
        )
        return np.moveaxis(np.clip(np.rint(radiance), 1, 4095).astype(np.uint16), 2, 0)

    def _noise(self, random: np.random.Generator, size_m: float) -> np.ndarray:
        """Smooth noise of unit spread, with features of about `size_m`."""
        step = max(1, int(size_m / FINE_M / 4))
        side = self.frame.right
        coarse = random.normal(size=(side // step + 2,) * 2)
        coarse = ndimage.gaussian_filter(coarse, size_m / FINE_M / step / 2)
        field = ndimage.uniform_filter(coarse.repeat(step, 0).repeat(step, 1), step)[:side, :side]
        return field / field.std()

    def _blend(
        self, place: slice | tuple[slice, ...], colour: np.ndarray, share: np.ndarray
    ) -> None:
        self.canvas[place] += (colour - self.canvas[place]) * share[..., None]

    def _around(self, shape: shapely.Geometry) -> Window:
        edges = np.clip(np.array(shape.bounds) / FINE_M + (-1, -1, 2, 2), 0, self.frame.right)
        return Window(*edges.astype(int).tolist())

    def _cover(self, shape: shapely.Geometry, window: Window) -> np.ndarray:
        return cover(shapely.transform(shape, lambda xy: xy / FINE_M), window)

    def _offsets(self, window: Window, centre: np.ndarray | tuple[float, float]) -> np.ndarray:
        rows, columns = np.mgrid[window.slices]
        return (np.stack([columns, rows], axis=2) + 0.5) * FINE_M - centre


def _dot(vectors: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return vectors[..., 0] * direction[0] + vectors[..., 1] * direction[1]
