"""Labels in the forms that GIS programs write."""

import csv
import gzip
import json
import shutil
import zipfile
from collections import Counter

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
import toy
from affine import Affine
from pyproj import CRS
from rasterio import features

import dwellings
from dwellings import DwellingsError
from dwellings.geodata import masks
from dwellings.geodata.image import Image
from dwellings.geodata.layer import cut
from dwellings.geodata.scene import Scene
from dwellings.geodata.vectors import VectorFile, read_polygons
from dwellings.outputs.layers import write_layers

ROOFS = toy.roofs(seed=1)


@pytest.fixture
def image(scene):
    return Image([scene / "image.tif"])


def vector(path, driver=None, crs=toy.UTM, shapes=ROOFS, **options):
    wkb = shapely.to_wkb(toy.layer(shapes).to(crs or toy.UTM).shapes)
    options |= {"driver": driver, "geometry_type": "Polygon", "crs": crs and crs.to_wkt()}
    pyogrio.raw.write(str(path), wkb, [], [], **options)
    return path


def upper_case(folder):
    vector(folder / "a.shp")
    for part in list(folder.glob("a.*")):
        part.rename(part.with_name(part.name.upper()))
    return folder / "A.SHP"


def zipped(folder, inside=""):
    vector(folder / "a.shp")
    with zipfile.ZipFile(folder / "packed.zip", "w") as archive:
        for part in folder.glob("a.*"):
            archive.write(part, inside + part.name)
    return folder / "packed.zip"


def parquet(folder):
    write_layers(folder / "a.parquet", {"a": toy.layer(ROOFS)})
    return folder / "a.parquet"


def mask(folder, value, scale=1.0):
    place, side = toy.transform() @ Affine.scale(scale), round(256 / scale)
    values = features.rasterize(ROOFS, (side, side), transform=place, dtype="uint8") * value
    return toy.write_raster(folder / "a.tif", values[None], place)


def closed_lines(folder):
    shapes = [roof.boundary if n % 2 else roof for n, roof in enumerate(ROOFS)]
    return toy.write_geojson(folder / "a.geojson", shapes)


def with_attribute(folder, suffix, values, stated=None, **options):
    path, column = folder / f"a.{suffix}", np.resize(np.array(values, object), len(ROOFS))
    if suffix == "geojson":
        return toy.write_geojson(path, ROOFS, properties=[{"note": each} for each in column])
    options |= {"geometry_type": "Polygon", "crs": toy.UTM.to_wkt()}
    pyogrio.raw.write(str(path), shapely.to_wkb(ROOFS), [column], ["note"], **options)
    if stated:
        path.with_suffix(".cpg").write_text(stated)
    return path


def packed(folder, name):
    with zipfile.ZipFile(folder / "packed.zip", "w") as archive:
        archive.write(vector(folder / name), f"export/{name}")
        archive.writestr("about.json", "{}")
    return folder / "packed.zip"


def table(folder, suffix, opener=open):
    with opener(folder / f"a.{suffix}", "wt", newline="") as stream:
        rows = [[0.9, roof.wkt] for roof in toy.layer(ROOFS).to(CRS.from_epsg(4326)).shapes]
        csv.writer(stream).writerows([["confidence", "geometry"], *rows])
    return folder / f"a.{suffix}"


def odd_folder(folder):
    (folder / "plain").mkdir()
    vector(folder / "plain" / "a.shp")
    return (folder / "plain").rename(folder / "!last; really") / "a.shp"


def with_more(folder, *shapes):
    return vector(folder / "a.gpkg", shapes=[*ROOFS, *shapes])


FORMS = {
    "closed lines": closed_lines,
    "impossible date": lambda folder: with_attribute(
        folder, "geojson", ["2023-02-11", "2023-02-31"]
    ),
    "wrong .cpg": lambda folder: with_attribute(
        folder, "shp", ["tôle"], "UTF-8", encoding="CP1252"
    ),
    "zipped GeoPackage": lambda folder: packed(folder, "a.gpkg"),
    "CSV": lambda folder: table(folder, "csv"),
    "gzipped CSV": lambda folder: table(folder, "csv.gz", gzip.open),
    "marks in the path": odd_folder,
    "land use": lambda folder: with_more(folder, toy.box(0, 0, 128, 60)),
    "drawn twice": lambda folder: with_more(folder, *shapely.buffer(ROOFS[::4], -0.2)),
    "a stray": lambda folder: with_more(folder, toy.box(0, 900_000, 5, 5)),
    "GeoJSON": lambda folder: toy.write_geojson(folder / "étiquettes ঘর.geojson", ROOFS),
    "GeoPackage": lambda folder: vector(folder / "a.gpkg"),
    "another CRS": lambda folder: vector(folder / "a.gpkg", crs=CRS.from_epsg(3857)),
    "Shapefile": lambda folder: vector(folder / "a.shp"),
    "upper case": upper_case,
    "zip": zipped,
    "zipped folder": lambda folder: zipped(folder, "labels/"),
    "geodatabase": lambda folder: vector(folder / "a.gdb", "OpenFileGDB"),
    "KML": lambda folder: vector(folder / "a.kml", "KML", CRS.from_epsg(4326)),
    "GeoParquet": parquet,
    "mask of 1": lambda folder: mask(folder, 1),
    "finer mask of 255": lambda folder: mask(folder, 255, 0.4),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(form, scene, tmp_path, empty_project, cli):
    labels = FORMS[form](tmp_path)
    scores = dwellings.evaluate(scene / "manual.geojson", labels, scene)
    assert scores["reference"] == scores["true_objects"] == len(ROOFS)
    assert scores["iou"] > (0.9 if "mask" in form else 0.999)
    assert json.loads(cli("census", labels, "--json"))["site"]["structures"] == len(ROOFS)
    change = json.loads(cli("change", labels, scene / "manual.geojson", "-o", "c.gpkg", "--json"))
    assert (change["kept"], change["before"]["total"]) == (len(ROOFS),) * 2
    cli("add", "a", "--image", scene / "image.tif", "--manual", labels)
    added = Scene(empty_project / "data" / "a").labels("manual")
    assert len(added) == len(ROOFS)
    assert added.areas_m2().sum() == pytest.approx(shapely.area(ROOFS).sum(), rel=0.02)


def test_a_scene_folder_takes_a_shapefile(scene, tmp_path):
    shutil.copy(scene / "image.tif", tmp_path / "Image.TIF")
    vector(tmp_path / "Manual.shp")
    assert len(Scene(tmp_path).labels("manual")) == len(ROOFS)
    vector(tmp_path / "manual.gpkg")
    with pytest.raises(DwellingsError, match="both"):
        Scene(tmp_path)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda folder: vector(folder / "a.shp", crs=None), "has no CRS"),
        (lambda folder: toy.write_geojson(folder / "a.geojson", ROOFS, None), "projected numbers"),
        (
            lambda folder: vector(folder / "a.gpkg", shapes=[toy.box(900, 0, 5, 5)]),
            "does not overlap",
        ),
    ],
)
def test_misplaced_labels_give_both_extents(write, cause, image, tmp_path):
    with pytest.raises(DwellingsError, match=rf"{cause}.*spans x 400\d+.*spans x 400000 to 400128"):
        read_polygons(write(tmp_path), image)


def test_several_layers_need_a_choice(image, tmp_path):
    path = vector(tmp_path / "a.gpkg", layer="tents")
    vector(path, layer="trees", shapes=ROOFS[:3])
    with pytest.raises(DwellingsError, match="tents, trees"):
        read_polygons(path, image)
    assert len(read_polygons(VectorFile(path, layer="trees"), image)) == 3


def test_classes_can_be_chosen(image, tmp_path):
    classes = [{"Type": name} for name in ("tent", "Tukul ", "tree", None)]
    path = toy.write_geojson(tmp_path / "a.geojson", ROOFS[:4], properties=classes)
    assert len(read_polygons(VectorFile(path, keep="type=tent, tukul"), image)) == 2
    with pytest.raises(DwellingsError, match=r"no 'tnet'.*tent, tree, tukul"):
        read_polygons(VectorFile(path, keep="type=tnet,tukul"), image)


def test_faults_are_repaired_or_left_out_and_counted(scene, tmp_path, empty_project, cli):
    corners = shapely.get_coordinates(toy.box(10, 10, 6, 6))
    shapes = [
        shapely.Polygon(corners[[0, 2, 1, 3]]),  # a bow-tie of 18 m²
        shapely.force_3d(toy.box(30, 10, 5, 4), 12),
        toy.box(50, 10, 5, 4),
        toy.box(50, 10, 5, 4).reverse(),
        None,
        shapely.Polygon(),
        toy.box(70, 10, 5, 4).centroid,
        shapely.LineString(corners[:3]),
    ]
    path, notes = toy.write_geojson(tmp_path / "a.geojson", shapes), Counter()
    labels = read_polygons(path, notes=notes)
    assert labels.areas_m2() == pytest.approx([18, 20, 20], rel=0.01)
    assert shapely.is_valid(labels.shapes).all() and not shapely.has_z(labels.shapes).any()
    assert +notes == {
        "repaired: invalid outline": 1,
        "left out: duplicate": 1,
        "left out: empty geometry": 2,
        "left out: point or line": 2,
    }
    said = cli("add", "a", "--image", scene / "image.tif", "--manual", path, "--labels-complete")
    assert "4 labels used" in said and "1 left out: line" in said


def test_a_feature_with_a_misspelt_type_is_not_lost_silently(tmp_path):
    path = toy.write_geojson(tmp_path / "a.geojson", ROOFS[:3], properties=[{"geometry": 1}] * 3)
    assert len(read_polygons(path)) == 3
    path.write_text(path.read_text().replace('"Feature"', '"Featur"', 1))
    with pytest.raises(DwellingsError, match="1 of its 3 features"):
        read_polygons(path)


def test_parts_courtyards_and_shared_walls(tmp_path):
    shapes = [
        shapely.MultiPolygon([toy.box(0, 0, 4, 4), toy.box(4, 0, 4, 5)]),
        toy.box(20, 0, 10, 10) - toy.box(23, 3, 4, 4),
    ]
    labels = read_polygons(toy.write_geojson(tmp_path / "a.geojson", shapes))
    assert labels.areas_m2() == pytest.approx([16, 20, 84], rel=0.002)


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [([], "no features"), ([shapely.LineString(ROOFS[0].exterior.coords[:2])], "no polygons")],
)
def test_nothing_to_learn_from(shapes, cause, image, tmp_path):
    with pytest.raises(DwellingsError, match=cause):
        read_polygons(toy.write_geojson(tmp_path / "a.geojson", shapes), image)


def test_partial_labels_are_caught_before_training(scene, tmp_path, empty_project, cli):
    half = toy.box(0, 0, 53, 128)
    labels = toy.write_geojson(tmp_path / "half.geojson", ROOFS[shapely.intersects(half, ROOFS)])
    adding = ["add", "a", "--image", scene / "image.tif", "--manual", labels]
    assert "only part of the image" in cli(*adding, fails=True)
    assert not (empty_project / "data").exists()
    cli(*adding, "--aoi", toy.write_geojson(tmp_path / "aoi.geojson", [half]))
    (empty_project / "data" / "a" / "aoi.geojson").unlink()
    assert "only part of the image" in cli("train", "data/a", "-o", "m", fails=True)


def test_every_command_says_what_it_left_out(scene, tmp_path, cli, caplog):
    labels, why = (
        with_more(tmp_path, toy.box(0, 0, 128, 60)),
        "left out: outline around several roofs",
    )
    assert json.loads(cli("census", labels, "--json"))["notes"] == {why: 1}
    cli("change", labels, scene / "manual.geojson", "-o", "c.gpkg")
    cli("evaluate", scene / "manual.geojson", labels, "--image", scene)
    cli("report", labels, "-o", "r.html")
    assert caplog.messages == [f"{labels}: 1 {why}."] * 4
    assert why in (tmp_path / "r.html").read_text("utf-8")


def short_table(folder):
    path = with_attribute(folder, "shp", ["a"])
    pyogrio.raw.write(
        str(folder / "b.dbf"), None, [np.arange(9)], ["note"], driver="ESRI Shapefile"
    )
    (folder / "b.dbf").replace(folder / "a.dbf")
    return path


def cut_short(folder, part):
    file = with_attribute(folder, "shp", ["a"]).with_suffix(part)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    return folder / "a.shp"


def inverted_mask(folder):
    with rasterio.open(mask(folder, 255)) as raster:
        return toy.write_raster(folder / "b.tif", 255 - raster.read())


def in_crs(folder, crs, shapes=ROOFS):
    pyogrio.raw.write(
        str(folder / "a.gpkg"), shapely.to_wkb(shapes), [], [], geometry_type="Polygon", crs=crs
    )
    return folder / "a.gpkg"


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (short_table, "only 9 of its"),
        (lambda folder: cut_short(folder, ".dbf"), "damaged"),
        (lambda folder: cut_short(folder, ".shp"), "damaged"),
        (inverted_mask, "mark the ground"),
        (lambda folder: in_crs(folder, 'LOCAL_CS["Site grid",UNIT["metre",1]]'), "no CRS"),
        (
            lambda folder: in_crs(
                folder, "EPSG:32636", shapely.transform(ROOFS, lambda xy: xy / 1e5)
            ),
            "marked as projected",
        ),
    ],
)
def test_a_file_that_cannot_be_read_whole_is_refused(write, cause, tmp_path, cli):
    assert cause in cli("census", write(tmp_path), fails=True)


def test_a_masks_nodata_is_neither_scored_nor_learned(scene, tmp_path, empty_project, cli):
    with rasterio.open(mask(tmp_path, 1)) as raster:
        values = raster.read()
    values[..., 133:] = 255
    labels = toy.write_raster(tmp_path / "manual.tif", values, nodata=255)
    assert dwellings.evaluate(scene / "manual.geojson", labels, scene)["object_f1"] > 0.97
    cli("add", "a", "--image", scene / "image.tif", "--manual", labels)
    (tmp_path / "a.tif").unlink()
    shutil.copy(scene / "image.tif", tmp_path)
    for folder in (tmp_path, empty_project / "data" / "a"):
        assert Scene(folder).labelled_area("manual").area == pytest.approx(66.5 * 128)


def test_a_roof_across_a_masks_chunks_is_one(tmp_path):
    values = np.zeros((1, 40, 2100), np.uint8)
    values[:, 10:20, 2040:2060] = 1
    assert shapely.area(read_polygons(toy.write_raster(tmp_path / "a.tif", values)).shapes) == [50]


def test_a_sparse_masks_unwritten_blocks_are_its_nodata_or_else_ground(tmp_path):
    for nodata, labelled_px in ((None, 9000**2), (255, 256**2), (9, 256**2)):
        shape = {"width": 9000, "height": 9000, "count": 1, "dtype": "uint8", "nodata": nodata}
        place = {"crs": toy.UTM, "transform": toy.transform(), "tiled": True, "sparse_ok": True}
        with rasterio.open(tmp_path / "a.tif", "w", **shape, **place) as raster:
            raster.write(np.pad(np.ones((16, 16), np.uint8), 120), 1, window=((0, 256), (0, 256)))
        found = masks.read_mask(tmp_path / "a.tif")
        assert shapely.area(found.roofs.shapes) == [64]
        assert found.labelled.union().area == labelled_px / 4


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp", ".parquet", ".tif"])
def test_the_limit_on_features_holds_for_every_format(suffix, tmp_path, monkeypatch):
    path = mask(tmp_path, 1) if suffix == ".tif" else tmp_path / f"roofs{suffix}"
    if suffix != ".tif":
        write_layers(path, {"dwellings": toy.layer(ROOFS)})
    for module in ("features", "masks"):
        monkeypatch.setattr(f"dwellings.geodata.{module}.MAX_FEATURES", 5)
    with pytest.raises(DwellingsError, match="limit"):
        read_polygons(path)


def test_a_roof_of_very_many_corners_is_simplified_and_keeps_its_area(tmp_path):
    turn = np.linspace(0, 2 * np.pi, 50_000, endpoint=False)
    radii = np.random.default_rng(0).uniform(9.99, 10, (len(turn), 1))
    traced = shapely.Polygon(radii * np.c_[np.cos(turn), np.sin(turn)] + (toy.LEFT, toy.TOP))
    notes = Counter()
    file = toy.write_geojson(tmp_path / "a.geojson", [traced])
    (roof,) = read_polygons(file, are_roofs=True, notes=notes).to(toy.UTM).shapes
    assert shapely.get_num_coordinates(roof) <= 5000 and (+notes).total() == 1
    assert roof.area == pytest.approx(traced.area, rel=0.002)


def test_many_shapes_are_cut_to_an_intricate_area_as_each_alone_is():
    random = np.random.default_rng(0)
    area = shapely.union_all(shapely.buffer(shapely.points(random.uniform(0, 200, (60, 2))), 12))
    corners = random.uniform(0, 200, (500, 2))
    shapes = shapely.box(*corners.T, *(corners + random.uniform(1, 30, (500, 2))).T)
    differences = shapely.symmetric_difference(
        cut(shapes, area), shapely.intersection(shapes, area)
    )
    assert shapely.area(differences).max() < 1e-9


def test_every_reader_takes_a_layer_and_classes(trained, scene, tmp_path, cli):
    path, kinds = tmp_path / "all.gpkg", np.resize(["tent", "tree"], len(ROOFS))
    halves = toy.layer([toy.box(0, 0, 66, 128), toy.box(66, 0, 62, 128)], side=["west", "east"])
    write_layers(path, {"roofs": toy.layer(ROOFS, kind=kinds), "sides": halves})
    west = shapely.contains(halves.shapes[0], shapely.centroid(ROOFS))
    tents = ["--layer", "roofs", "--keep", "kind=tent"]
    aoi = ["--aoi", path, "--layer", "aoi:sides", "--keep", "aoi:side=west"]
    expected = np.sum(west & (kinds == "tent"))
    assert json.loads(cli("census", path, *tents, *aoi, "--json"))["site"]["structures"] == expected
    scoring = ["evaluate", path, path, "--image", scene, "--layer", "predicted:roofs", "--json"]
    scores = json.loads(cli(*scoring, *tents, *aoi))
    assert (scores["predicted"], scores["reference"]) == (west.sum(), expected)
    comparing = ["change", path, path, "-o", "c.gpkg", "--layer", "roofs", "--json"]
    assert json.loads(cli(*comparing, "--keep", "before:kind=tent"))["new"] == np.sum(
        kinds == "tree"
    )
    assert f": {west.sum()} structures" in cli(
        "predict", scene, "-o", "m.gpkg", "--model", trained("unet"), *aoi
    )
    cli("report", path, "-o", "r.html", *tents, *aoi)
    assert f"{expected} structures" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("columns", "options", "names"),
    [
        ({"camp": "KKK", "block": "ABC"}, [], ["A", "B", "C"]),
        ({"camp": "KKK", "number": [7, 9, 12]}, [], ["7", "9", "12"]),
        ({"block": "AAB"}, [], None),
        ({"id": [1000001.0, 1000002.0, 2.5]}, ["--block-name=id"], ["1000001", "1000002", "2.5"]),
        ({"block": "AAB"}, ["--block-name", "block"], ["A", "B"]),
        ({"block": ["A", None, None]}, ["--block-name", "block"], ["A", "unnamed 2", "unnamed 3"]),
    ],
)
def test_blocks_are_joined_only_by_a_column_that_was_chosen(
    columns, options, names, scene, tmp_path, cli
):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    blocks = toy.write_geojson(
        tmp_path / "b.geojson", [toy.box(x, 0, 40, 128) for x in (0, 40, 80)], properties=rows
    )
    said = cli(
        "census", scene / "manual.geojson", "--blocks", blocks, *options, "--json", fails=not names
    )
    assert (
        [row["name"] for row in json.loads(said)["blocks"]] == names
        if names
        else "--block-name" in said
    )
