"""Dwellings followed through many dates."""

import json
from pathlib import Path

import numpy as np
import shapely
import toy
from camp import CAMP, SITE, drawn, footprints
from toy import box

from dwellings.geodata.layer import translate
from dwellings.geodata.vectors import VectorFile, read_polygons

ALWAYS = list(CAMP[:40])


def follow(cli, maps, *options):
    result = json.loads(cli("change", *maps, "-o", "s.gpkg", "--overwrite", "--json", *options))
    return result, read_polygons(VectorFile(Path("s.gpkg"), "series"), columns=None).to(toy.UTM)


def story_at(roofs, shape):
    found = roofs[shapely.intersects(shape.centroid, roofs.shapes)]
    names = ("first_seen", "last_seen", "arrival", "departure")
    return list(zip(*(found.fields[name] for name in names), strict=True))


def test_each_dwelling_has_its_dates_and_keeps_its_id(cli, blocks):
    presence = ["1011", "0011", "1100", "0100", "1001"]
    roofs = [box(210 + 9 * row, 1, 5, 4) for row in range(len(presence))]
    maps = []
    for date in range(4):
        there = [roof for roof, marks in zip(roofs, presence, strict=True) if marks[date] == "1"]
        shapes = translate(np.array(ALWAYS + there), np.array([3 - date, 0]))
        maps.append(drawn(Path(f"{date}.gpkg"), shapes, SITE.buffer(9)))
    result, followed = follow(cli, maps, "--blocks", blocks)
    assert [story_at(followed, roof) for roof in roofs] == [
        [("map 1", "map 4", "already there", "still there")],
        [("map 3", "map 4", "new", "still there")],
        [("map 1", "map 2", "already there", "removed")],
        [("map 2", "map 2", "new", "removed")],
        [("map 1", "map 1", "already there", "removed"), ("map 4", "map 4", "new", "still there")],
    ]
    rows = [[each[name] for name in ("standing", "new", "removed")] for each in result["dates"]]
    assert rows == [[43, 0, 0], [43, 1, 1], [42, 1, 2], [43, 1, 0]]
    assert sum(block["map 3"] for block in result["blocks"]) == 42
    shorter = follow(cli, maps[:3])[1]
    assert shorter.fields["id"].tolist() == followed.fields["id"][:-1].tolist()
    assert (
        shapely.distance(*map(shapely.centroid, (shorter.shapes, followed.shapes[:-1]))).max() < 2
    )


def test_a_row_that_one_date_joins_is_no_change(cli):
    row, joined = [box(10 + 4 * x, 1, 4, 6) for x in range(4)], [box(10, 1, 16, 6)]
    for order in ((row, joined, row), (joined, row, joined)):
        maps = [drawn(Path(f"{n}.gpkg"), ALWAYS + each, SITE) for n, each in enumerate(order)]
        rows = follow(cli, maps)[0]["dates"]
        assert [(each["standing"], each["new"], each["removed"]) for each in rows] == [
            (44, 0, 0)
        ] * 3


def test_the_images_date_an_arrival_that_the_model_saw_late(cli, open_offline):
    roofs, days = toy.roofs(), ["2021-01-05", "2021-06-05", "2022-01-05"]
    maps, images = [], []
    for day, (true, mapped) in zip(days, ((9, 9), (0, 9), (0, 0)), strict=True):
        images += ["--images", toy.write_raster(f"{day}.tif", toy.paint(roofs[true:]))]
        maps.append(footprints(Path(f"{day}.gpkg"), roofs[mapped:], box(-3, -3, 134, 134), day))
    result, followed = follow(cli, maps, *images)
    assert [each["new"] for each in result["dates"]] == [0, 9, 0]
    assert story_at(followed, roofs[4]) == [(days[1], days[2], "new", "still there")]
    assert [each["uncertain"] for each in follow(cli, maps)[0]["dates"]] == [9, 9, 0]
    cli("report", maps[2], "--before", maps[0], "--before", maps[1], *images, "-o", "r.html")
    assert f"{days[1]},{len(roofs)},9,0,0,0" in Path("r-series.csv").read_text("utf-8")
    page = open_offline(Path("r.html"))
    page.get_by_role("button", name="Arrival").click()
    assert days[1] in page.inner_text("#legend") and page.locator("#later img").is_visible()
