"""The mapper on networks whose output is known: red is roof, and green is a roof's core."""

import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
import toy
from affine import Affine
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import ndimage
from shapely import affinity

import dwellings
from dwellings.geodata.grid import Window, polygonise, rasterise
from dwellings.geodata.image import Image
from dwellings.geodata.vectors import read_beside, read_polygons
from dwellings.mapping.mapper import Mapper
from dwellings.mapping.outlines import clean_outlines
from dwellings.mapping.windows import plan_windows
from dwellings.models.maskrcnn.decoding import Detections, MaskRcnnThresholds
from dwellings.models.unet.decoding import Probabilities, UnetThresholds
from dwellings.scoring.matching import self_overlaps

SIDE = 320


def segment(pixels, thresholds):
    return Probabilities((pixels.transpose(2, 0, 1)[:2] > 128).astype(np.uint8) * 255)


def detect(pixels, thresholds):
    ids, _ = segment(pixels, thresholds).instances(
        np.ones(pixels.shape[:2], bool), thresholds, 0.25
    )
    places = [(n, at) for n, at in enumerate(ndimage.find_objects(ids), 1) if at]
    boxes = np.reshape([(x.start, y.start, x.stop, y.stop) for _, (y, x) in places], (-1, 4))
    masks = [
        np.kron(ids[at] == n, np.ones((ids[at].shape[1], ids[at].shape[0]))) for n, at in places
    ]
    return Detections(boxes, np.full(len(boxes), 0.9), [mask.astype(np.float32) for mask in masks])


def mapped(ids, folder, network=segment, window_px=960):
    roof = ids > 0
    core = roof & (ndimage.maximum_filter(ids, 3) == ndimage.minimum_filter(ids, 3))
    pixels = (np.stack([roof, core, np.zeros_like(roof)]) * 200 + 20).astype(np.uint8)
    pixels += (np.indices(ids.shape).sum(axis=0) % 2).astype(
        np.uint8
    )  # or the ground would be fill
    image = Image([toy.write_raster(folder / "a.tif", pixels)])
    image.limits = lambda stretch: np.array([[0, 255]] * 3)
    network.streams = 2
    card = SimpleNamespace(
        pixel_size_m=0.5,
        thresholds=UnetThresholds(nms=0.4),
        recipe=SimpleNamespace(stretch="", classes=()),
    )
    return Mapper(
        SimpleNamespace(card=card, runtime=network, predict=network), image, window_px=window_px
    ).run()


def scattered(seed):
    """Rectangles that do not overlap, some touching, some larger than a window's margin."""
    random, shapes = np.random.default_rng(seed), []
    for size in [*random.uniform(40, 110, (3, 2)), *random.uniform(7, 18, (150, 2))]:
        corner = random.uniform(0, SIDE - size)
        shape = affinity.rotate(shapely.box(*corner, *(corner + size)), random.uniform(0, 90))
        if not shapely.intersects(shapes, shape).any():
            shapes.append(shape)
    return np.array(shapes)


@given(seed=st.integers(0, 10_000), window_px=st.sampled_from([32, 64, 96, 160]))
@example(seed=7200, window_px=32)
def test_polygons_do_not_depend_on_the_window(seed, window_px, tmp_path_factory):
    ids, folder = rasterise(scattered(seed), Window(0, 0, SIDE, SIDE)), tmp_path_factory.mktemp("w")
    whole, windowed = mapped(ids, folder), mapped(ids, folder, window_px=window_px)
    assert len(windowed) == len(whole) == len(np.unique(ids)) - 1
    differences = shapely.area(shapely.symmetric_difference(whole.shapes, windowed.shapes))
    assert (differences < 0.01 * shapely.area(whole.shapes)).all()


@given(seed=st.integers(0, 10_000))
def test_rasterising_and_polygonising_keep_count_and_area(seed):
    shapes = scattered(seed)
    window = Window(-60, -60, SIDE + 60, SIDE + 60)
    polygons, numbers = polygonise(rasterise(shapes, window), window.origin)
    assert sorted(numbers) == list(range(1, len(shapes) + 1))
    assert shapely.area(polygons).sum() == pytest.approx(shapely.area(shapes).sum(), rel=0.005)


@pytest.mark.parametrize("network", [segment, detect])
class TestBothKinds:
    def test_a_roof_over_many_windows_is_one(self, network, tmp_path):
        ids = np.zeros((SIDE, SIDE), int)
        ids[20:50, 10:290], ids[90:102, 122:134] = 1, 2
        assert shapely.area(mapped(ids, tmp_path, network, 64).shapes) == pytest.approx(
            [2100, 36], rel=0.01
        )

    def test_a_crowd_is_not_capped(self, network, tmp_path):
        tents = np.arange(1, 401).reshape(20, 20).repeat(9, 0).repeat(12, 1)  # wall to wall
        for window_px in (960, 64):
            assert len(mapped(np.pad(tents, 8), tmp_path, network, window_px)) == 400

    def test_a_hut_of_2_m2_is_kept(self, network, tmp_path):
        ids = np.zeros((64, 64), int)
        ids[10:12, 10:14] = 1
        assert mapped(ids, tmp_path, network).areas_m2() == pytest.approx([2], rel=0.02)

    def test_a_courtyard_stays_open(self, network, tmp_path):
        ids = np.zeros((64, 64), int)
        ids[10:40, 10:40], ids[19:31, 19:31] = 1, 0
        assert shapely.get_num_interior_rings(mapped(ids, tmp_path, network).shapes).tolist() == [1]

    def test_pinholes_close_in_a_roof_over_many_windows(self, network, tmp_path):
        ids = np.zeros((64, SIDE), int)
        ids[10:50, 10:290] = 1
        ids[15:45:29, 16:285:7], ids[20:40, 90:210] = 0, 0  # pinholes, and a courtyard
        shapes = mapped(ids, tmp_path, network, 64).shapes
        assert shapely.get_num_interior_rings(shapes).tolist() == [1]
        assert shapes[0].area == pytest.approx((40 * 280 - 20 * 120) / 4, rel=0.002)

    def test_diagonal_pixels_give_valid_polygons(self, network, tmp_path):
        ids = (np.random.default_rng(0).random((96, 96)) < 0.6).astype(int)
        shapes = mapped(ids, tmp_path, network).shapes
        assert len(shapes) and shapely.is_valid(shapes).all() and not len(self_overlaps(shapes)[0])


def survivors(boxes, scores):
    found = Detections(
        np.array(boxes, float), np.array(scores), np.ones((len(boxes), 8, 8), np.float32)
    )
    ids, _ = found.instances(np.ones((40, 60), bool), MaskRcnnThresholds(nms=0.3), 0.25)
    return np.unique(ids[ids > 0]).tolist()


def test_a_fragment_inside_a_detection_is_no_dwelling():
    assert survivors([(0, 0, 30, 30), (5, 5, 12, 12)], [0.9, 0.8]) == [1]


def test_a_suppressed_detection_suppresses_no_other():
    assert survivors([(0, 0, 20, 20), (10, 0, 30, 20), (20, 0, 40, 20)], [0.9, 0.8, 0.7]) == [1, 3]


def test_tents_become_rectangles_and_tukuls_circles():
    tent = affinity.rotate(shapely.box(5, 5, 19, 14), 28)
    tukul = shapely.Point(40, 10).buffer(4.2)
    hall = affinity.rotate(shapely.box(5, 30, 50, 42) | shapely.box(5, 30, 17, 62), 10)
    truth = np.array([tent, tukul, hall])
    stairs, numbers = polygonise(rasterise(truth, Window(0, 0, 80, 80)), Affine.identity())
    clean = clean_outlines(stairs[np.argsort(numbers)])
    assert (shapely.get_num_coordinates(clean) - 1).tolist()[:2] == [4, 12]
    assert shapely.get_num_coordinates(clean[2]) <= 12
    iou = shapely.area(shapely.intersection(clean, truth)) / shapely.area(
        shapely.union(clean, truth)
    )
    assert (iou > 0.9).all()


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp", ".parquet"])
def test_every_format_holds_the_same_map(suffix, trained, scene, tmp_path):
    made = dwellings.predict(scene, f"out{suffix}", model=trained("unet"))
    read = read_polygons(tmp_path / f"out{suffix}", columns=None)
    assert list(read.fields) == ["area_m2", "score", "size_class", "model", "image"]
    assert read.areas_m2() == pytest.approx(made.dwellings.fields["area_m2"], abs=0.02)
    assert set(read.fields["size_class"]) <= {"dwelling", "facility"}
    assert set(read.fields["image"]) == {"unseen/image.tif"}
    assert read_beside(tmp_path / f"out{suffix}", "observed").areas_m2() == pytest.approx(
        [128**2], rel=0.002
    )
    if suffix == ".geojson":
        first = json.loads((tmp_path / "out.geojson").read_text())["features"][0]
        assert first["geometry"]["coordinates"][0][0] == pytest.approx([31.89, 36.14], abs=0.01)


def test_the_geopackage_carries_a_style(trained, scene):
    dwellings.predict(scene, "out.gpkg", model=trained("unet"))
    assert pyogrio.list_layers("out.gpkg")[:, 0].tolist() == [
        "dwellings",
        "observed",
        "site",
        "doubtful",
        "texture",
        "layer_styles",
    ]
    with closing(sqlite3.connect("out.gpkg")) as database:
        query = (
            "SELECT styleQML FROM layer_styles WHERE f_table_name = 'dwellings' AND useAsDefault"
        )
        style = ElementTree.fromstring(database.execute(query).fetchone()[0])
    assert style.find("renderer-v2").get("attr") == "size_class"


def test_the_probability_raster(model, scene):
    dwellings.predict(scene, model=model, probability="p.tif")
    with rasterio.open("p.tif") as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert raster.tags()["image"] == "unseen/image.tif"
        middles = shapely.get_coordinates(shapely.centroid(toy.roofs(seed=1)))
        assert np.median(list(raster.sample(middles))) > 80 > 20 > np.median(raster.read())


def test_the_probability_raster_of_far_tiles_stores_only_their_blocks(model, tmp_path):
    pixels, far = toy.paint(toy.roofs(seed=1)), toy.transform(toy.LEFT + 60_000, toy.TOP - 60_000)
    tiles = [toy.write_raster(tmp_path / "a.tif", pixels)]
    tiles.append(toy.write_raster(tmp_path / "b.tif", pixels, far))
    found = dwellings.predict(tiles, model=model, probability="p.tif").dwellings
    with rasterio.open("p.tif") as raster:
        values = np.ravel([*raster.sample(shapely.get_coordinates(shapely.centroid(found.shapes)))])
        assert len(values) > len(toy.roofs(seed=1)) and 50 < values.min() <= values.max() <= 100
        assert next(raster.sample([(toy.LEFT + 30_000, toy.TOP - 30_000)])) == raster.nodata


def test_windows_follow_a_thin_diagonal_area():
    strip = shapely.LineString([(40, 40), (8000, 8000)]).buffer(20)
    boxes = [window.box for window in plan_windows(strip, 704)]
    assert shapely.union_all(boxes).contains(strip.buffer(-0.02))
    assert shapely.union_all(boxes).area == shapely.area(boxes).sum() < 0.1 * strip.envelope.area


def test_adjoining_areas_share_no_dwelling(model, scene, tmp_path):
    halves = [
        toy.write_geojson(tmp_path / f"{x}.geojson", [toy.box(x, 0, 60, 128)]) for x in (0, 60, 120)
    ]
    counts = [len(dwellings.predict(scene, model=model, aoi=half)) for half in halves]
    assert sum(counts) == len(dwellings.predict(scene, model=model))


def test_nothing_is_overwritten_unasked(trained, scene, tmp_path, cli):
    mapping = ["predict", scene, "--model", trained("unet"), "-o"]
    cli(*mapping, "out.gpkg")
    assert "--overwrite" in cli(*mapping, "out.gpkg", fails=True)
    cli(*mapping, "out.gpkg", "--overwrite")
    aoi = toy.write_geojson(tmp_path / "aoi.geojson", [toy.box(0, 0, 60, 60)])
    assert "destroy an input" in cli(*mapping, aoi, "--aoi", aoi, "--overwrite", fails=True)
    assert ".gpkg" in cli(*mapping, "out.csv", fails=True)
