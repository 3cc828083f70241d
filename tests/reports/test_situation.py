"""The situation report, in a real browser."""

import base64
import csv
import json

import numpy as np
import pytest
import toy
from camp import CAMP, TRICKY, footprints
from toy import box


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
        *["--images", toy.write_raster("before.tif", toy.paint(CAMP[50:], 800)), "--images", image],
        "--blocks",
        blocks,
        "--title",
        TRICKY,
    )
    page = open_offline(tmp_path / "r.html")
    page.wait_for_selector(".leaflet-tile")
    text = page.inner_text("body")
    for expected in (
        f"{len(CAMP):,} structures",
        "50 new, 0 removed",
        "2024-05-01",
        "unet abc v3",
        "not checked",
    ):
        assert expected in text
    assert text.count(TRICKY) == 4 and page.locator("img").count() == 0

    def picture():
        page.wait_for_timeout(500)
        return page.locator("#map").screenshot()

    pictures = {picture()}
    for button in ("Density", "Change", "Zoom in"):
        page.get_by_role("button", name=button).click()
        pictures.add(picture())
    page.keyboard.press("ArrowLeft")
    assert len(pictures | {picture()}) == 5
    page.get_by_role("button", name="Whole site").click()
    page.get_by_role("button", name="Density").click()
    picture()
    page.locator("#map").click()
    assert "dwellings in this cell" in page.inner_text(".leaflet-popup")
    assert page.pdf().startswith(b"%PDF") and page.locator(".printed canvas").count() == 3
    summary = (tmp_path / "r-summary.csv").read_text("utf-8-sig")
    assert f"structures,{len(CAMP)},,,unchecked,2024-05-01" in summary
    assert "net growth in structures,50" in summary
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
    assert "37 structures" in page.inner_text("body") and "West" not in source
    assert not any(word in source for word in ("data:image", "secret.tif", "after.gpkg", "onerror"))
    assert page.evaluate("data.layers.map(layer => layer.name)") == ["Density"]
    dense = "data.layers[0].classes.slice(0, 5).flatMap(each => bucketsOf(each))"
    assert page.evaluate(f"Math.max(...{dense}.map(bucket => bucket.right))") < 150
    assert "onerror" not in (tmp_path / "r-blocks.csv").read_text(encoding="utf-8")


def crowd(x, count):
    return [box(x + 6 * (n % 5), 20 + 6 * (n // 5), 4, 4) for n in range(count)]


def shared_tables(cli, tmp_path, before, after):
    strips = [box(80 * n, 0, 80, 400) for n in range(4)]
    blocks = toy.write_geojson(
        tmp_path / "b.geojson", strips, properties=[{"n": n} for n in "ABCD"]
    )
    maps = [
        footprints(tmp_path / name, [s for n, c in enumerate(counts) for s in crowd(80 * n + 9, c)])
        for name, counts in (("before.gpkg", before), ("after.gpkg", after))
    ]
    cli("report", maps[1], "--before", maps[0], "-o", "r.html", "--blocks", blocks, "--shareable")
    tables = ((tmp_path / f"r-{name}.csv").read_text("utf-8-sig") for name in ("blocks", "change"))
    return ["".join(line[0] for line in table.splitlines()[1:]) for table in tables]


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ((30, 9, 20, 0), (30, 9, 20, 0), "ABCD"),
        ((30, 9, 20, 1), (30, 9, 20, 1), "AC"),  # D would be the total less the others
        ((30, 9, 20, 8), (30, 9, 20, 1), "AC"),
        ((30, 9, 20, 1), (30, 9, 20, 8), "AC"),
        ((30, 3, 20, 4), (30, 3, 20, 4), "AC"),
        ((30, 9, 20, 0, 2), (30, 9, 20, 0, 2), "ACD"),  # two roofs lie in no block
    ],
)
def test_a_withheld_block_cannot_be_worked_out(before, after, shown, cli, tmp_path):
    assert shared_tables(cli, tmp_path, before, after) == [shown, shown]


def test_the_shareable_map_holds_no_measure_that_follows_the_latitude(cli, tmp_path):
    mapped = footprints(
        tmp_path / "a.gpkg", crowd(9, 25), box(0, 0, 390, 390) - box(99, 99, 170, 170)
    )
    cli("report", mapped, "-o", "r.html", "--shareable")
    page = (tmp_path / "r.html").read_text("utf-8")
    drawn = json.loads(page.partition('id="data">')[2].partition("</script>")[0])
    groups = [*drawn["layers"][0]["classes"], *drawn["ground"]]
    corners = np.frombuffer(b"".join(base64.b64decode(each["corners"]) for each in groups), "<f4")
    assert len(corners) > 50 and not (np.append(corners, drawn["size"]) % 50).any()


def test_blocks_share_the_people_and_an_empty_map_says_so(cli, tmp_path, blocks):
    mapped = footprints(tmp_path / "a.gpkg", [*crowd(9, 30), *crowd(209, 10)])
    cli("report", mapped, "-o", "r.html", "--blocks", blocks, "--occupancy", "4-6")
    with (tmp_path / "r-blocks.csv").open(encoding="utf-8-sig") as stream:
        assert [row["People"] for row in csv.DictReader(stream)] == ["150", "50"]
    assert "people,200,160,240,unchecked" in (tmp_path / "r-summary.csv").read_text("utf-8-sig")
    cli("report", footprints(tmp_path / "b.gpkg", []), "-o", "r.html", "--overwrite")
    assert "The map is empty" in (tmp_path / "r.html").read_text("utf-8")


def test_imagery_of_another_date_is_refused(cli, tmp_path):
    scene = toy.write_scene(tmp_path / "s", date="2020-01-01")
    mapped = footprints(tmp_path / "a.gpkg", CAMP)
    assert "2020-01-01" in cli("report", mapped, "-o", "r.html", "--image", scene, fails=True)
