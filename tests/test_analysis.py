"""Census, change, audit and the situation report."""

import csv
import json
import sqlite3
from contextlib import closing

import numpy as np
import pyogrio
import pytest
import shapely
import toy
from scipy import ndimage
from shapely import affinity
from toy import box

import dwellings
from dwellings.analysis.audit import compare_with_roofs
from dwellings.analysis.inventory import zone_of
from dwellings.analysis.survey import estimate_total, survey_cells
from dwellings.demo.layout import lay_out
from dwellings.geodata.image import Image
from dwellings.geodata.layer import translate
from dwellings.geodata.output import write_layers
from dwellings.geodata.vectors import read_polygons

SITE = box(0, 0, 400, 400)
CAMP = np.array(
    [
        affinity.affine_transform(each.outline, [1, 0, 0, -1, toy.LEFT, toy.TOP])
        for each in lay_out(0, 400, 0.45).standing(1)
        if each.form != "latrine"
    ]
)
TRICKY = '=1+1 <img src=x onerror="alert(1)"> {{7*7}} </script> حي'


def footprints(path, shapes, observed=SITE, date="2024-05-01"):
    ground = toy.layer([observed], model=["unet abc v3"], image=["secret.tif"], date=[date])
    write_layers(path, {"dwellings": toy.layer(shapes), "observed": ground})
    return path


@pytest.fixture
def blocks(tmp_path):
    halves = [box(0, 0, 200, 400), box(200, 0, 200, 400)]
    return toy.write_geojson(
        tmp_path / "blocks.geojson", halves, properties=[{"n": "West"}, {"n": TRICKY}]
    )


@pytest.fixture
def few(tmp_path):
    """A hut, three dwellings and a facility; a quarter of the site is unobserved."""
    sizes = {10: (2, 3), 30: (5, 4), 50: (5, 6), 230: (5, 8), 260: (10, 9)}
    shapes = [box(x, 10, *size) for x, size in sizes.items()]
    return footprints(tmp_path / "few.gpkg", shapes, SITE - box(100, 100, 200, 200))


def census(cli, *arguments):
    return json.loads(cli("census", *arguments, "--json"))


def test_counts_by_class_block_and_grid(few, blocks, cli, tmp_path):
    result = census(cli, few, "--blocks", blocks, "-o", "census.gpkg")
    expected = {
        "structures": 5,
        "auxiliary": 1,
        "dwelling": 3,
        "facility": 1,
        "auxiliary_m2": 6,
        "dwelling_m2": 90,
    }
    expected |= {
        "facility_m2": 90,
        "area_ha": 16,
        "dwellings_per_ha": 0.2,
        "unobserved_share": 0.25,
    }
    assert result["site"] == pytest.approx(expected, rel=0.003)
    assert [(block["name"], block["dwelling"]) for block in result["blocks"]] == [
        ("West", 2),
        (TRICKY, 1),
    ]
    assert (result["count"], result["estimates"], result["population"]) == ("unchecked", {}, None)
    assert read_polygons(tmp_path / "census.gpkg", layer="grid").fields["structures"].sum() == 5
    assert census(cli, few, "--auxiliary-below", 5, "--facility-above", 35)["site"]["facility"] == 2
    assert "unchecked, so it has no interval" in cli("census", few)


def test_people_come_only_from_what_the_user_gives(few, cli):
    people = census(cli, few, "--occupancy", "4-6")["population"]
    assert (people["people"], people["low"], people["high"]) == (15, 12, 18)
    assert people["covered_m2_per_person"] == pytest.approx(6, rel=0.003)
    assert census(cli, few, "--occupancy", "4,5")["population"]["low"] is None
    by_area = census(cli, few, "--m2-per-person", "4.5")["population"]
    assert (by_area["people"], by_area["covered_m2_per_person"]) == (
        pytest.approx(20, rel=0.003),
        None,
    )
    assert "Below the standard of 3.5" in cli("census", few, "--occupancy", "9")
    assert "--occupancy" in cli("census", few, "--occupancy", "6-4", fails=True)


@pytest.mark.parametrize("missed", [0.03, 0.2])
def test_the_interval_covers_the_true_count(missed):
    random, truth = np.random.default_rng(0), shapely.centroid(CAMP)
    found = np.concatenate(
        [truth[random.random(len(truth)) > missed], translate(truth[::40], (3, 3))]
    )
    cells = survey_cells(found, SITE, 0)
    predicted, true = (
        np.bincount(zone_of(points, cells) + 1, minlength=len(cells) + 1)[1:]
        for points in (found, truth)
    )
    assert true.sum() == len(CAMP)
    orders = (random.permutation(len(cells)) for _ in range(2000))
    estimates = [estimate_total(predicted[order], true[order][:40], 0.05) for order in orders]
    assert 0.93 <= np.mean([each.low <= len(CAMP) <= each.high for each in estimates]) <= 0.97
    assert np.mean([each.total for each in estimates]) == pytest.approx(len(CAMP), rel=0.003)


def fill_in(path, count):
    cells = read_polygons(path, layer="sample").to(toy.UTM).shapes
    with closing(sqlite3.connect(path)) as database, database:
        for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):
            database.create_function(name, 1, lambda _: 0)  # named by the GeoPackage's triggers
        for number, cell in enumerate(cells[:count], 1):
            inside = CAMP[shapely.contains(cell, shapely.centroid(CAMP))]
            homes = int(np.sum((shapely.area(inside) >= 10) & (shapely.area(inside) <= 50)))
            update = "UPDATE sample SET structures = ?, dwellings = ? WHERE cell = ?"
            database.execute(update, (len(inside), homes, number))


def test_a_checked_sample_corrects_an_undercount(tmp_path, cli):
    mapped = footprints(
        tmp_path / "map.gpkg", CAMP[np.random.default_rng(1).random(len(CAMP)) > 0.2]
    )
    cli("census", mapped, "-o", "check.gpkg", "--sample", 40)
    assert "no cell has a count" in cli("census", mapped, "--checked", "check.gpkg", fails=True)
    fill_in(tmp_path / "check.gpkg", 10)
    assert "at least 20" in cli("census", mapped, "--checked", "check.gpkg", fails=True)
    fill_in(tmp_path / "check.gpkg", 40)
    result = census(
        cli, mapped, "--checked", "check.gpkg", "--occupancy", "4-6", "--precision", 0.03
    )
    estimate, homes = result["estimates"]["structures"], result["estimates"]["dwellings"]
    assert result["site"]["structures"] < estimate["low"] < len(CAMP) < estimate["high"]
    assert (result["population"]["low"], result["population"]["high"]) == (
        4 * homes["low"],
        6 * homes["high"],
    )

    larger = 40 + estimate["more_cells"]
    cli("census", mapped, "--checked", "check.gpkg", "-o", "more.gpkg", "--sample", larger)
    assert (
        census(cli, mapped, "--checked", "more.gpkg")["estimates"]["structures"]["total"]
        == estimate["total"]
    )
    fill_in(tmp_path / "more.gpkg", larger)
    finer = census(cli, mapped, "--checked", "more.gpkg")["estimates"]["structures"]
    assert (finer["high"] - finer["total"]) / finer["total"] == pytest.approx(0.03, abs=0.008)
    assert "other footprints" in cli(
        "census", mapped, "--checked", "more.gpkg", "--seed", 1, fails=True
    )
    with closing(sqlite3.connect("check.gpkg")) as database, database:
        database.execute("DELETE FROM sample WHERE cell = 7")
    assert "no random sample" in cli("census", mapped, "--checked", "check.gpkg", fails=True)


def test_change_is_found_through_a_shift(tmp_path, blocks, cli):
    tenth = np.arange(len(CAMP)) % 10
    before = toy.write_geojson(tmp_path / "before.geojson", CAMP[tenth != 0])
    after = footprints(
        tmp_path / "after.gpkg", translate(CAMP[tenth != 1], (2.4, -1.8)), SITE.buffer(9)
    )
    result = json.loads(
        cli("change", before, after, "-o", "change.gpkg", "--blocks", blocks, "--json")
    )
    expected = {
        "new": np.sum(tenth == 0),
        "removed": np.sum(tenth == 1),
        "kept": np.sum(tenth > 1),
        "unobserved": 0,
    }
    assert {name: result[name] for name in expected} == expected
    assert result["shift_m"] == pytest.approx([2.4, -1.8], abs=0.1)
    assert sum(block["new"] for block in result["blocks"]) == pytest.approx(expected["new"], abs=1)
    assert pyogrio.read_info("change.gpkg", layer="change")["features"] == len(CAMP)


@pytest.mark.parametrize("cover", ["cloud", "nodata"])
def test_cloud_and_nodata_are_not_demolition(cover, trained, tmp_path, cli):
    pixels = toy.paint(toy.roofs(384), 384)
    toy.write_raster(tmp_path / "before.tif", pixels)
    disc = np.hypot(*(np.indices((384, 384)) - 200)) < 90
    if cover == "cloud":
        thickness = ndimage.gaussian_filter(disc.astype(float), 5)
        pixels = (pixels + (248 - pixels.astype(float)) * thickness).astype(np.uint8)
    else:
        pixels[:, disc] = 0
    toy.write_raster(tmp_path / "after.tif", pixels)
    for name in ("before", "after"):
        dwellings.predict(f"{name}.tif", f"{name}.gpkg", model=trained("unet"))
    for order, absent in ((("before", "after"), "removed"), (("after", "before"), "new")):
        maps = [f"{name}.gpkg" for name in order]
        result = json.loads(cli("change", *maps, "-o", f"{absent}.gpkg", "--json"))
        assert (result["new"], result["removed"]) == (0, 0) and result["unobserved"] > 25


def test_a_large_white_roof_is_no_cloud(tmp_path):
    pixels = toy.paint([*toy.roofs()[:7], affinity.rotate(box(35, 40, 70, 50), 20)])
    assert Image([toy.write_raster(tmp_path / "a.tif", pixels)]).observed.area == 128**2


def test_maps_in_the_wrong_order_or_of_two_places(few, tmp_path, cli):
    earlier = footprints(tmp_path / "earlier.gpkg", CAMP, date="2020-01-01")
    assert "Swap them" in cli("change", few, earlier, "-o", "c.gpkg", fails=True)
    far = toy.write_geojson(tmp_path / "far.geojson", [box(9000, 0, 5, 5)])
    assert "different places" in cli("change", far, few, "-o", "c.gpkg", fails=True)


def test_an_audit_ranks_planted_faults_first():
    roofs = toy.roofs(512)
    halves = [roofs[40] & side for side in (box(0, 0, roofs[40].centroid.x - toy.LEFT, 300),)]
    planted = {
        "merged": [(roofs[20] | roofs[21]).convex_hull],
        "split": [halves[0], roofs[40] - halves[0]],
        "spurious": [box(300, 10, 6, 5)],
    }
    labels = [
        *np.delete(roofs, [5, 20, 21, 40]),
        *(shape for shapes in planted.values() for shape in shapes),
    ]
    audit = compare_with_roofs(
        toy.layer(translate(np.array(labels), (1.5, -2))),
        toy.layer(roofs, score=np.full(len(roofs), 0.9)),
        toy.layer([], score=[]),
    )
    assert audit.offset_m == pytest.approx([1.5, -2], abs=0.06)
    assert sorted(audit.ranked.fields["fault"][:6]) == [
        "merged",
        "missing",
        "none",
        "split",
        "split",
        "spurious",
    ]


def test_an_audit_allows_for_the_models_own_faults():
    """The model joins a dropped roof to its neighbour, and sees another only faintly."""
    roofs, annex = toy.roofs(512), box(306, 10, 6, 6)
    labels = toy.layer([*roofs, box(300, 10, 6, 6)])
    found = toy.layer([*roofs[1:], box(300, 10, 12, 6)], score=np.full(len(roofs), 0.9))
    ranked = compare_with_roofs(labels, found, toy.layer(roofs[:1], score=[0.6])).ranked
    assert ranked.fields["fault"][0] == "missing"
    assert (ranked.shapes[0] ^ annex).area < 1
    assert not {"spurious", "missing"} & {*ranked.fields["fault"][1:]}


def test_the_audit_command(model, scene, cli, tmp_path):
    result = json.loads(
        cli("audit", scene, "--labels", "obia", "--model", model, "-o", "audit.gpkg", "--json")
    )
    assert result["offset_m"] == pytest.approx([1.0, -0.5], abs=0.25)
    assert result["missing"] == pytest.approx(len(toy.roofs(seed=1)) / 6, abs=2)
    assert read_polygons(tmp_path / "audit.gpkg").fields["fault"][0] == "missing"


def test_the_report_works_offline_and_keeps_names_as_text(tmp_path, blocks, cli, open_offline):
    before = footprints(tmp_path / "before.gpkg", CAMP[50:], date="2023-01-01")
    after, image = (
        footprints(tmp_path / "after.gpkg", CAMP),
        toy.write_raster(tmp_path / "i.tif", toy.paint(CAMP, 800)),
    )
    cli(
        "report",
        after,
        "-o",
        "r.html",
        "--image",
        image,
        "--before",
        before,
        "--blocks",
        blocks,
        "--title",
        TRICKY,
    )
    page = open_offline(tmp_path / "r.html")
    text = page.inner_text("body")
    for expected in (
        f"{len(CAMP):,} structures",
        "50 new, 0 removed",
        "2024-05-01",
        "unet abc v3",
        "not checked",
    ):
        assert expected in text
    assert text.count(TRICKY) == 3 and page.locator("img").count() == 0

    def picture():
        page.evaluate(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )
        return page.evaluate("document.getElementById('map').toDataURL()")

    pictures = {picture()}
    for button in ("Density", "Change", "Zoom in"):
        page.get_by_role("button", name=button).click()
        pictures.add(picture())
    page.locator("#map").drag_to(page.locator("#map"), target_position={"x": 100, "y": 100})
    assert len(pictures | {picture()}) == 5
    assert page.pdf().startswith(b"%PDF") and page.locator("#printed canvas").count() == 3
    with (tmp_path / "r-blocks.csv").open(encoding="utf-8-sig") as stream:
        assert [row["Block"] for row in csv.DictReader(stream)] == ["West", f"'{TRICKY}"]


def test_the_shareable_report_holds_only_aggregates(tmp_path, blocks, cli, open_offline):
    crowd = [box(x, y, 4, 4) for x in range(20, 50, 5) for y in range(20, 50, 5)]
    after = footprints(tmp_path / "after.gpkg", [*crowd, box(330, 330, 5, 5)])
    image = toy.write_raster(tmp_path / "i.tif", toy.paint(crowd))
    cli(
        "report",
        after,
        "-o",
        "r.html",
        "--image",
        image,
        "--before",
        after,
        "--blocks",
        blocks,
        "--shareable",
    )
    page, source = (
        open_offline(tmp_path / "r.html"),
        (tmp_path / "r.html").read_text(encoding="utf-8"),
    )
    assert "37 structures" in page.inner_text("body") and "West" in source
    assert not any(word in source for word in ("data:image", "secret.tif", "after.gpkg", "onerror"))
    assert page.evaluate("data.layers.map(layer => layer.name)") == ["Density"]
    assert (
        page.evaluate(
            "Math.max(...data.layers[0].classes.flatMap(c => bucketsOf(c)).map(b => b.right))"
        )
        < 150
    )
    assert "onerror" not in (tmp_path / "r-blocks.csv").read_text(encoding="utf-8")


def test_a_faint_find_keeps_a_roof_but_is_no_new_one(tmp_path, cli):
    before, faint = footprints(tmp_path / "before.gpkg", CAMP[:-5]), toy.layer([CAMP[0], CAMP[-1]])
    layers = {"dwellings": toy.layer(CAMP[2:-5]), "doubtful": faint}
    write_layers(tmp_path / "after.gpkg", layers)
    result = json.loads(cli("change", before, "after.gpkg", "-o", "change.gpkg", "--json"))
    assert (result["new"], result["removed"], result["kept"]) == (0, 1, len(CAMP) - 6)
