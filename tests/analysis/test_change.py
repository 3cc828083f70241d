"""What is new, removed and kept."""

import json
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely
import toy
from camp import CAMP, SITE, cells_of, drawn, footprints, write_counts
from scipy import ndimage
from toy import box

import dwellings
from dwellings.geodata.layer import translate


def test_change_is_found_through_a_shift(tmp_path, blocks, cli):
    tenth = np.arange(len(CAMP)) % 10
    before = toy.write_geojson(tmp_path / "before.geojson", CAMP[tenth != 0])
    after = drawn(tmp_path / "after.gpkg", translate(CAMP[tenth != 1], (2.4, -1.8)), SITE.buffer(9))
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


def test_maps_in_the_wrong_order_or_of_two_places(few, tmp_path, cli):
    earlier = footprints(tmp_path / "earlier.gpkg", CAMP, date="2020-01-01")
    assert "Swap them" in cli("change", few, earlier, "-o", "c.gpkg", fails=True)
    far = toy.write_geojson(tmp_path / "far.geojson", [box(9000, 0, 5, 5)])
    assert "different places" in cli("change", far, few, "-o", "c.gpkg", fails=True)


def change(cli, before, after, *options):
    maps = drawn(Path("a.gpkg"), before), drawn(Path("b.gpkg"), after)
    return json.loads(cli("change", *maps, "-o", "c.gpkg", "--overwrite", "--json", *options))


def test_a_warehouse_replaces_tents_but_a_joined_row_does_not(cli):
    tents = [box(10 + 7 * x, 10 + 6 * y, 5, 4) for x, y in np.ndindex(4, 2)]
    result = change(cli, tents, [box(9, 9, 28, 12)])
    assert (result["removed"], result["new"], result["kept"]) == (8, 1, 0)
    row = [box(10 + 4 * x, 10, 4, 6) for x in range(8)]
    result = change(cli, row, [box(10, 10, 32, 6.3)])
    assert (result["removed"], result["new"], result["before"]["kept"]) == (0, 0, 8)


def test_every_roof_of_each_date_is_in_one_class(cli):
    random = np.random.default_rng(0)
    joined = shapely.get_parts(shapely.union_all(shapely.buffer(CAMP, 0.3, join_style="mitre")))
    before, after = (shapes[random.random(len(shapes)) > 0.1] for shapes in (CAMP, joined))
    result = change(cli, before, after)
    for date, shapes in (("before", before), ("after", after)):
        counts = result[date]
        assert counts.pop("total") == sum(counts.values()) == len(shapes)
    assert result["new"] + result["kept"] + result["after"]["unobserved"] == len(after)


def test_change_in_an_unobserved_block_is_unknown(blocks, cli):
    before = drawn(Path("a.gpkg"), CAMP)
    west = box(0, 0, 190, 400)
    after = drawn(Path("b.gpkg"), CAMP[shapely.contains(west, CAMP)], west)
    result = json.loads(cli("change", before, after, "-o", "c.gpkg", "--blocks", blocks, "--json"))
    assert [block["new"] for block in result["blocks"]] == [0, None]


def test_a_checked_change_corrects_what_the_maps_got_wrong(cli):
    kind = np.arange(len(CAMP)) % 12
    change(cli, CAMP[kind > 1], CAMP[(kind != 1) & (kind != 2) & (kind != 3)], "--sample", 120)
    is_inside = shapely.contains(cells_of(Path("c.gpkg"))[:, None], shapely.centroid(CAMP))
    true = {"new": kind < 2, "removed": kind == 2}
    counts = {name: is_inside[:, rows].sum(axis=1) for name, rows in true.items()}
    checking = ["change", "a.gpkg", "b.gpkg", "--checked", "c.gpkg"]
    write_counts("c.gpkg", **{name: column[:30] for name, column in counts.items()})
    assert "at least 60" in cli(*checking, fails=True)
    write_counts("c.gpkg", new=counts["new"])
    assert "needs both" in cli(*checking, fails=True)
    write_counts("c.gpkg", removed=counts["removed"])
    result = json.loads(cli(*checking, "--json"))
    totals = {name: rows.sum() for name, rows in true.items()}
    for name, total in (totals | {"net": totals["new"] - totals["removed"]}).items():
        low, high = (result["estimates"][name][end] for end in ("low", "high"))
        assert low <= total <= high and not low <= result.get(name, -len(CAMP) / 12) <= high
    assert "other maps" in cli(*checking, "--seed", 1, fails=True)
    assert "not a sample of structures" in cli(
        "census", "b.gpkg", "--checked", "c.gpkg", fails=True
    )
    cli("report", "b.gpkg", "--before", "a.gpkg", "--checked-change", "c.gpkg", "-o", "r.html")
    net = (round(result["estimates"]["net"][key]) for key in ("total", "low", "high"))
    assert "structures,{},{},{},checked".format(*net) in Path("r-summary.csv").read_text("utf-8")
