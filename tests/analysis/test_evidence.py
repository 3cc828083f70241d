"""A model's roof is new or removed only where the two images differ."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
import toy
from camp import footprints
from rasterio.vrt import WarpedVRT
from scipy import ndimage

import dwellings
from dwellings.geodata.layer import translate

SIZE_PX = 384
ROOFS = toy.roofs(SIZE_PX)
KIND = np.arange(len(ROOFS)) % 8
GONE, BUILT, MISSED = (np.sum(kind == KIND) for kind in (0, 1, 2))


def write_pair(folder=Path(), offset=(0, 0)):
    """The later image is softer, in another light."""
    toy.write_raster(folder / "a.tif", toy.paint(ROOFS[KIND != 1], SIZE_PX))
    later = toy.paint(translate(ROOFS[KIND != 0], np.array(offset)), SIZE_PX, seed=1)
    later = ndimage.gaussian_filter(later * np.reshape([0.7, 0.8, 0.9], (3, 1, 1)), (0, 0.8, 0.8))
    toy.write_raster(folder / "b.tif", later.astype(np.uint8))


def counts(cli, *arguments):
    result = json.loads(cli("change", *arguments, "--json"))
    return [result[name] for name in ("new", "removed", "uncertain")]


@pytest.mark.parametrize("form", ["as it is", "another CRS", "panchromatic"])
def test_a_missed_roof_is_kept_and_a_razed_one_removed(form, cli):
    offset = np.array([3, -2])
    write_pair(offset=offset)
    with rasterio.open("b.tif") as raster, WarpedVRT(raster, crs="EPSG:3857") as warped:
        rasterio.shutil.copy(warped, "another CRS.tif")
        toy.write_raster("panchromatic.tif", raster.read([2]))
        toy.write_raster("as it is.tif", raster.read())
    ground = toy.box(-5, -5, 200, 200)
    before = footprints(Path("a.gpkg"), ROOFS[KIND != 1], ground)
    after = footprints(Path("b.gpkg"), translate(ROOFS[(KIND != 0) & (KIND != 2)], offset), ground)
    images = ["--images", "a.tif"], ["--images", f"{form}.tif"]
    assert counts(cli, before, after, *images[0], *images[1]) == [BUILT, GONE, 0]
    assert counts(cli, after, before, *images[1], *images[0]) == [GONE, BUILT, 0]
    assert counts(cli, before, after) == [0, 0, BUILT + GONE + MISSED]
    assert "for each of the 2 maps" in cli("change", before, after, *images[0], fails=True)


def test_a_camp_on_empty_ground_is_all_new(cli):
    toy.write_raster("a.tif", toy.paint(ROOFS[:2], SIZE_PX))
    toy.write_raster("b.tif", toy.paint(ROOFS, SIZE_PX))
    ground = shapely.union_all(ROOFS).envelope.buffer(3)
    maps = footprints(Path("a.gpkg"), [], ground), footprints(Path("b.gpkg"), ROOFS[2:], ground)
    assert counts(cli, *maps, "--images", "a.tif", "--images", "b.tif") == [len(ROOFS) - 2, 0, 0]


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "shp"])
def test_the_images_are_found_again_unless_they_were_replaced(suffix, trained, tmp_path, cli):
    (folder := tmp_path / "work").mkdir()
    write_pair(folder)
    for name in "ab":
        output = folder / "maps" / f"{name}.{suffix}"
        dwellings.predict(folder / f"{name}.tif", output, model=trained("unet"))
    assert str(tmp_path).encode() not in b"".join(map(Path.read_bytes, folder.glob("maps/*")))
    folder.rename("moved")
    maps = [f"moved/maps/{name}.{suffix}" for name in "ab"]
    assert counts(cli, *maps) == [BUILT, GONE, 0]
    shutil.copyfile("moved/b.tif", "moved/a.tif")
    assert counts(cli, *maps) == [0, 0, BUILT + GONE]
    assert f"No image was found for: a.{suffix}." in cli("change", *maps)
