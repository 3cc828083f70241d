"""Writes the demo's scene folders."""

import datetime
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
import shapely
from affine import Affine
from shapely import affinity

from dwellings.demo.layout import Camp, lay_out
from dwellings.demo.obia import obia_roofs
from dwellings.demo.render import PIXEL_M, render
from dwellings.geodata.grid import polygonise
from dwellings.geodata.layer import apply_affine
from dwellings.storage.settings import write_yaml
from dwellings.storage.writer import atomic

EPSG = 32636
SIZE_PX = 768


class Site(NamedTuple):
    name: str
    corner: tuple[int, int]
    soil: tuple[float, ...]
    first_extent: float
    images: dict[str, str]  # date: season

    @property
    def from_metres(self) -> Affine:
        return Affine(1, 0, self.corner[0], 0, -1, self.corner[1])

    def years(self, date: str) -> float:
        """Since its first image."""
        day, first = map(datetime.date.fromisoformat, (date, min(self.images)))
        return (day - first).days / 365


SITES = (
    Site(
        "acacia",
        (500_000, 900_000),
        (0.37, 0.27, 0.19),
        0.3,
        {"2021-03-10": "dry", "2021-07-21": "wet", "2022-07-03": "wet", "2023-02-12": "dry"},
    ),
    Site(
        "baobab",
        (512_000, 893_000),
        (0.36, 0.3, 0.22),
        0.42,
        {"2021-03-24": "dry", "2021-08-02": "wet"},
    ),
)


def generate(
    data: Path, seed: int = 0, size_px: int = SIZE_PX, sites: Sequence[Site] = SITES
) -> None:
    with atomic(data) as draft:
        for number, site in enumerate(sites):
            site_seed = 1000 * seed + 100 * number
            camp = lay_out(site_seed, size_px * PIXEL_M, site.first_extent)
            for day, date in enumerate(site.images, 1):
                folder = draft / f"{site.name}-{date[:7]}"
                folder.mkdir(parents=True)
                _write_scene(folder, site, camp, date, (site_seed, site_seed + day))


def _write_scene(folder: Path, site: Site, camp: Camp, date: str, seeds: tuple[int, int]) -> None:
    day, years, season = datetime.date.fromisoformat(date), site.years(date), site.images[date]
    image = render(camp, site.soil, years, season == "wet", seeds)
    transform = site.from_metres @ Affine.scale(PIXEL_M)
    _, height, width = image.shape
    with rasterio.open(
        folder / "image.tif", "w", "GTiff", width, height, 3, f"EPSG:{EPSG}", transform, "uint16",
        photometric="RGB", tiled=True,
    ) as raster:  # fmt: skip
        raster.write(image)

    random = np.random.default_rng([*seeds, 1])
    roofs = [each.outline for each in camp.standing(years) if each.form != "latrine"]
    drawn = [_digitised(roof, random) for roof in roofs if random.random() > 0.01]
    _write_labels(folder / "manual.geojson", apply_affine(np.array(drawn), site.from_metres))

    shift = Affine.translation(*random.uniform((0.4, -0.9), (1.0, -0.3)).round(2))
    _write_labels(
        folder / "obia.geojson", polygonise(obia_roofs(image, PIXEL_M), shift @ transform)[0]
    )
    write_yaml(
        folder / "scene.yaml", {"site": site.name, "date": day, "season": season, "synthetic": True}
    )


def _digitised(roof: shapely.Polygon, random: np.random.Generator) -> shapely.Polygon:
    """The true outline with a person's error: a little off in place, size and each corner."""
    scale = random.normal(1, 0.03)
    corners = shapely.get_coordinates(affinity.scale(roof, scale, scale))[:-1]
    wobble = 0.13 if len(corners) == 4 else 0.04
    return shapely.Polygon(
        corners + random.normal(0, 0.1, 2) + random.normal(0, wobble, corners.shape)
    )


def _write_labels(path: Path, shapes: np.ndarray) -> None:
    """Written here, not by GDAL, whose versions differ in their white space."""
    rounded = shapely.transform(shapes, lambda xy: xy.round(2))
    features = ",\n".join(
        json.dumps({"type": "Feature", "properties": {}, "geometry": shape.__geo_interface__})
        for shape in rounded
    )
    crs = json.dumps({"type": "name", "properties": {"name": f"urn:ogc:def:crs:EPSG::{EPSG}"}})
    text = f'{{"type": "FeatureCollection", "crs": {crs}, "features": [\n{features}\n]}}\n'
    path.write_text(text, encoding="utf-8", newline="\n")
