"""Roofs that are labelled by a point, through every command."""

import json
import shutil

import numpy as np
import pytest
import shapely
import tiny_project
import toy
from camp import CAMP, drawn, fill_in
from conftest import TOY_RECIPES
from toy import box

import dwellings
from dwellings.geodata.layer import translate
from dwellings.geodata.scene import Scene
from dwellings.labels.points import outline_points
from dwellings.mapping.mapper import Model
from dwellings.project.project import Project
from dwellings.study.results import read_results

ROOFS = toy.roofs(seed=1)
MIDDLES = shapely.centroid(ROOFS)


def with_labels(scene, folder, shapes):
    shutil.copytree(scene, folder)
    toy.write_geojson(folder / "manual.geojson", shapes)
    return folder


def test_points_match_the_outline_that_they_are_near(scene, tmp_path):
    mapped = toy.write_geojson(
        tmp_path / "m.geojson", [box(10, 10, 4, 4), box(30, 10, 4, 4), box(50, 10, 4, 4)]
    )
    points = [box(x, 12, 0, 0).centroid for x in (11, 13, 35.4, 55.6)]
    scores = dwellings.evaluate(mapped, toy.write_geojson(tmp_path / "p.geojson", points), scene)
    assert (scores["true_objects"], scores["reference"]) == (2, 4)
    assert [scores["point_f1"], scores["object_f1"]] == pytest.approx([4 / 7] * 2)
    assert "iou" not in scores


def test_points_and_outlines_share_a_file(scene, tmp_path, cli):
    mixed = toy.write_geojson(tmp_path / "a.geojson", [*ROOFS[::2], *MIDDLES[1::2], MIDDLES[0]])
    scores = dwellings.evaluate(scene / "manual.geojson", mixed, scene)
    assert (scores["reference"], scores["object_f1"], scores["iou"]) == (
        len(ROOFS),
        1,
        pytest.approx(1),
    )
    result = json.loads(cli("census", mixed, "--json"))
    assert (result["site"]["structures"], result["site"]["dwelling_m2"]) == (len(ROOFS), None)
    assert result["notes"]["left out: point on an outlined roof"] == 1


def test_a_model_of_points_alone_counts_but_gives_no_areas(scene, tmp_path, cli):
    known = toy.write_scene(tmp_path / "known", 384)
    toy.write_geojson(known / "manual.geojson", shapely.centroid(toy.roofs(384)))
    dwellings.train(known, "m", settings=[*TOY_RECIPES["unet"], "steps=160"], trials=0)
    for output in ("map.gpkg", "map.geojson"):
        mapped = dwellings.predict(scene, output, model="m").dwellings.fields
        assert np.isnan(mapped["area_m2"]).all() and not any(mapped["size_class"])
        assert dwellings.evaluate(output, scene / "manual.geojson", scene)["point_f1"] > 0.95
        result = json.loads(cli("census", output, "--m2-per-person", 4, "--json"))
        assert result["site"]["dwelling"] == len(mapped["area_m2"])
        assert (result["site"]["dwelling_m2"], result["population"]) == (None, None)


def test_a_base_gives_points_their_roofs(model, scene, tmp_path):
    outlined = outline_points(toy.layer(MIDDLES), Scene(scene).image, Model(model))
    shared = shapely.area(shapely.intersection(outlined.labels.shapes, ROOFS))
    assert outlined.are_real
    assert np.median(shared / shapely.area(shapely.union(outlined.labels.shapes, ROOFS))) > 0.75
    folder = with_labels(scene, tmp_path / "s", MIDDLES)
    assert dwellings.train(folder, "m", base=model, trials=0).has_extents


def test_a_base_that_sees_no_roof_at_the_points_gives_discs(trained, scene):
    between = translate(MIDDLES, (6.5, 6.5))
    assert not outline_points(
        toy.layer(between), Scene(scene).image, Model(trained("unet"))
    ).are_real


def test_an_audit_of_points(trained, scene, tmp_path, cli):
    points = [*translate(MIDDLES[2:], (1, -0.5)), box(1, 126, 0, 0).centroid]
    folder = with_labels(scene, tmp_path / "s", points)
    result = json.loads(
        cli(
            "audit",
            folder,
            "--labels",
            "manual",
            "--model",
            trained("unet"),
            "-o",
            "a.gpkg",
            "--json",
        )
    )
    assert result["offset_m"] == pytest.approx([1, -0.5], abs=0.3)
    assert (result["missing"], result["spurious"], result["split"]) == (2, 1, 0)


def test_a_layer_of_points_is_checked_compared_and_reported(tmp_path, cli):
    points = drawn(tmp_path / "points.gpkg", shapely.centroid(CAMP[np.arange(len(CAMP)) % 9 > 0]))
    cli("census", points, "-o", "check.gpkg")
    fill_in(tmp_path / "check.gpkg", 150, columns=["structures"])
    total = json.loads(cli("census", points, "--checked", "check.gpkg", "--json"))["totals"][
        "dwellings"
    ]
    assert total["low"] < len(CAMP) < total["high"]
    outlines = drawn(tmp_path / "outlines.gpkg", CAMP)
    change = json.loads(cli("change", points, outlines, "-o", "c.gpkg", "--json"))
    assert (change["removed"], change["new"]) == (0, pytest.approx(len(CAMP[::9]), abs=2))
    cli("report", points, "-o", "r.html", "--occupancy", 5)
    assert f"{5 * (len(CAMP) - len(CAMP[::9])):,} people" in (tmp_path / "r.html").read_text(
        "utf-8"
    )


def test_a_study_whose_manual_labels_are_points(project, tmp_path, cli):
    delivered = toy.write_scene(tmp_path / "delivered", size_px=448)
    points = toy.write_geojson(tmp_path / "p.geojson", shapely.centroid(toy.roofs(448)))
    assert "are points" in cli(
        "add", "north", "--image", delivered / "image.tif", "--manual", points, "--overwrite"
    )
    tiny_project.run(project, "dvc", "repro")
    results = read_results(Project(project))
    assert results.best_test["point_f1"] > 0.85 and "iou" not in results.best_test
    assert "IoU" not in cli("results")
