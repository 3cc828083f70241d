"""Counts, people, and what was not observed."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import shapely
import toy
from camp import CAMP, TRICKY, cells_of, fill_in, footprints, write_counts
from toy import box

from dwellings.geodata.vectors import VectorFile, read_polygons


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
    assert (
        read_polygons(VectorFile(tmp_path / "census.gpkg", "grid"), columns=None)
        .fields["structures"]
        .sum()
        == 5
    )
    assert census(cli, few, "--auxiliary-below", 5, "--facility-above", 35)["site"]["facility"] == 2
    assert "unchecked, so it has no interval" in cli("census", few)


def test_people_come_only_from_what_the_user_gives(few, cli):
    people = census(cli, few, "--occupancy", "4-6")["population"]
    assert (people["people"], people["low"], people["high"]) == (15, 12, 18)
    assert census(cli, few, "--occupancy", "4,5")["population"]["low"] is None
    by_area = census(cli, few, "--m2-per-person", "4.5")["population"]
    assert by_area["people"] == pytest.approx(20, rel=0.003)
    assert "standard" not in cli("census", few, "--occupancy", "9")
    assert "3.0 m² a person. Below the standard of 3.5" in cli("census", few, "--population", 30)
    assert census(cli, few, "--population", 15)["crowding"]["verdict"] == "meets"
    assert "--occupancy" in cli("census", few, "--occupancy", "6-4", fails=True)


def test_a_checked_sample_corrects_an_undercount(tmp_path, cli):
    mapped = footprints(
        tmp_path / "map.gpkg", CAMP[np.random.default_rng(1).random(len(CAMP)) > 0.2]
    )
    cli("census", mapped, "-o", "check.gpkg", "--sample", 40)
    assert "no cell has a count" in cli("census", mapped, "--checked", "check.gpkg", fails=True)
    fill_in(tmp_path / "check.gpkg", 10)
    assert "at least 40" in cli("census", mapped, "--checked", "check.gpkg", fails=True)
    cli("census", mapped, "--checked", "check.gpkg", "-o", "longer.gpkg")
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
    assert (finer["high"] - finer["low"]) / 2 / finer["total"] == pytest.approx(0.03, abs=0.008)
    assert "other footprints" in cli(
        "census", mapped, "--checked", "more.gpkg", "--seed", 1, fails=True
    )
    with closing(sqlite3.connect("check.gpkg")) as database, database:
        database.execute("DELETE FROM sample WHERE cell = 7")
    assert "no random sample" in cli("census", mapped, "--checked", "check.gpkg", fails=True)


def rows_of(count, width):
    return np.array([box(5 + 9.7 * (n % 40), 5 + 15 * (n // 40), width, 5) for n in range(count)])


@pytest.mark.parametrize("column", ["structures", "dwellings"])
def test_either_column_corrects_both_counts_and_the_people(column, tmp_path, cli):
    true = rows_of(1000, 4)
    mapped = footprints(tmp_path / "map.gpkg", true[np.arange(1000) % 4 > 0])
    cli("census", mapped, "-o", "check.gpkg", "--sample", 999)
    fill_in(tmp_path / "check.gpkg", 999, true, [column])
    result = census(cli, mapped, "--checked", "check.gpkg", "--occupancy", 5)
    assert [each["total"] for each in result["totals"].values()] == pytest.approx([1000] * 2, abs=2)
    assert result["population"]["people"] == pytest.approx(5000, abs=10)


@pytest.mark.parametrize(("count", "people"), [(750, 5000), (300, None)])
def test_people_by_area_do_not_count_joined_roofs_twice(count, people, tmp_path, cli):
    mapped = footprints(tmp_path / "map.gpkg", rows_of(count, 4 * 1000 / 750))
    cli("census", mapped, "-o", "check.gpkg", "--sample", 999)
    fill_in(tmp_path / "check.gpkg", 999, rows_of(1000, 4))
    found = census(cli, mapped, "--checked", "check.gpkg", "--m2-per-person", 4)["population"]
    assert (found and round(found["people"], -2)) == people
    assert not found or found["high"] == pytest.approx(6667, rel=0.01)


def test_default_bounds_that_drop_homes_give_no_people(tmp_path, cli):
    tents = [box(15 * n, 10, 11 if n % 3 else 7, 5) for n in range(24)]
    mapped = footprints(tmp_path / "map.gpkg", tents)
    assert census(cli, mapped, "--occupancy", 5)["population"] is None
    said = cli("census", mapped, "--occupancy", 5, "--population", 120)
    assert "67% facility" in said and "35 to 55 m²" in said and "standard" not in said
    for bound, people in ((60, 120), (50, 40)):
        result = census(cli, mapped, "--occupancy", 5, "--facility-above", bound)
        assert result["population"]["people"] == people


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson"])
@pytest.mark.parametrize(("lacks", "share"), [("an edge", 1 / 3), ("a tile", 1 / 4)])
def test_every_command_gives_one_unobserved_share(lacks, share, suffix, trained, tmp_path, cli):
    pixels = toy.paint(toy.roofs(384), 384)
    (tmp_path / "tiles").mkdir()
    if lacks == "an edge":
        pixels[..., 256:] = 0
    for top, left in list(np.ndindex(2, 2))[lacks == "a tile" :]:
        part = pixels[:, 192 * top :, 192 * left :][:, :192, :192]
        place = toy.transform(toy.LEFT + 96 * left, toy.TOP - 96 * top)
        toy.write_raster(tmp_path / "tiles" / f"{top}{left}.tif", part, place)
    expected = f"{share:.1%} unobserved"
    assert expected in cli("predict", "tiles", "-o", f"m{suffix}", "--model", trained("unet"))
    assert expected in cli("census", f"m{suffix}")
    cli("report", f"m{suffix}", "-o", "r.html")
    assert expected in (tmp_path / "r.html").read_text("utf-8")


def test_blocks_are_cut_to_the_site_and_unknown_where_unobserved(blocks, tmp_path, cli):
    mapped = footprints(tmp_path / "map.gpkg", rows_of(10, 4), box(0, 0, 200, 400))
    aoi = toy.write_geojson(tmp_path / "aoi.geojson", [box(0, 0, 400, 100)])
    west, east = census(cli, mapped, "--blocks", blocks, "--aoi", aoi, "-o", "c.gpkg")["blocks"]
    assert (west["area_ha"], west["dwellings_per_ha"]) == pytest.approx((2, 5), rel=0.01)
    assert (east["structures"], east["unobserved_share"]) == (None, 1)
    assert np.isnan(
        read_polygons(VectorFile(tmp_path / "c.gpkg", "blocks"), columns=None).fields["dwelling"][1]
    )


def test_checked_dwellings_need_no_size_bounds_and_are_not_counted_twice(tmp_path, cli):
    halls = [box(x, y, 9, 7 if x % 24 else 4) for x in range(0, 396, 12) for y in range(5, 390, 17)]
    mapped = footprints(tmp_path / "halls.gpkg", halls)
    cli("census", mapped, "-o", "check.gpkg")
    is_inside = shapely.contains(
        cells_of(tmp_path / "check.gpkg")[:, None], shapely.centroid(halls)
    )
    write_counts("check.gpkg", dwellings=is_inside.sum(axis=1))
    result = json.loads(
        cli("census", mapped, "--checked", "check.gpkg", "--occupancy", 5, "--json")
    )
    for name in ("dwellings", "structures"):
        assert result["totals"][name]["total"] == pytest.approx(len(halls), rel=0.01)
    assert result["population"]["people"] == pytest.approx(5 * len(halls), rel=0.01)
