"""The analyst's page: its server, and the whole way through it in a real browser."""

import json
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import shapely
import toy
from analyst import Analyst, chromium, review_server
from camp import CAMP, footprints, write_counts
from starlette.testclient import TestClient

from dwellings import api
from dwellings.geodata.features import read_features
from dwellings.geodata.scene import Scene
from dwellings.mapping.mapper import Model
from dwellings.review.app import application
from dwellings.review.session import Review
from dwellings.review.workspace import Workspace

ORIGIN = "http://127.0.0.1:9"
needs_chromium = pytest.mark.skipif(not chromium(), reason="Chromium is not on PATH")


class Tab:
    def __init__(self, folder, model=None):
        self.review = Review(Workspace(Scene(folder)), model and Model(model), (), 0.1)
        self.client = TestClient(application(self.review, "secret"), ORIGIN)
        while self.look()["progress"]:
            time.sleep(0.2)

    def look(self):
        self.state = self.client.get("/secret/state").json()
        return self.state

    def act(self, name, refused=False, **details):
        action = {"name": name, "version": self.state["version"], "roof_class": "dwelling"}
        answer = self.client.post("/secret/act", json=action | details, headers={"origin": ORIGIN})
        self.state = answer.json()
        assert bool(self.state["refusal"]) == refused, self.state["refusal"]
        return self.state

    def middle(self, step="teach"):
        marks = self.state[step]
        return shapely.geometry.shape(marks["cells"][marks["open"]]).point_on_surface().coords[0]


@pytest.fixture
def folder(tmp_path):
    return toy.write_scene(tmp_path / "camp", 384, seed=3, obia=False)


def test_only_its_own_page_is_answered(folder):
    client, action = Tab(folder).client, {"name": "skip", "version": ""}
    for path in ("/secret/", "/secret/tiles/image/0/0/0", "/secret/leaflet/index.js"):
        assert client.get(path).status_code == 200
    for path in ("/", "/state", "/other/state", "/secret/files/image.tif", "/secret/%2e%2e/app.py"):
        assert client.get(path).status_code == 404
    assert client.get("/secret/state", headers={"host": "example.invalid"}).status_code == 400
    for headers in ({}, {"origin": "http://127.0.0.1:8"}):
        assert client.post("/secret/act", json=action, headers=headers).status_code == 403


def test_each_click_is_on_disk_and_can_be_undone(folder):
    tab = Tab(folder)
    tab.act("click", place=(100, 100))
    x, y = tab.middle()
    for place in ((x, y), (x + 8, y), (x, y + 8), (x + 8.5, y)):
        tab.act("click", place=place)
    assert len(Tab(folder).state["teach"]["roofs"]) == 2 and "corrected" not in Scene(folder).parts
    tab.act("classify", place=(x, y), roof_class="facility")
    tab.act("redraw", corners=[(x - 3, y + 5), (x + 3, y + 5), (x + 3, y + 11), (x - 3, y + 11)])
    tab.act("finish")
    labels = Scene(folder).choose({}, "class").labels("corrected")
    assert labels.fields["class"].tolist() == ["facility", "dwelling"]
    assert labels.areas_m2() == pytest.approx([0, 9], abs=0.1)
    assert tab.act("undo")["teach"]["done"] == [False] and "corrected" not in Scene(folder).parts


def test_a_tab_that_is_behind_changes_nothing(folder):
    tab = Tab(folder)
    behind = tab.act("skip")["version"]
    tab.act("click", place=tab.middle())
    assert len(tab.act("click", True, place=tab.middle(), version=behind)["teach"]["roofs"]) == 1


def test_a_file_that_the_page_would_not_keep_whole_is_refused(folder, cli):
    shutil.copyfile(folder / "manual.geojson", folder / "corrected.geojson")
    assert "would not keep" in cli("review", folder, "--no-browser", fails=True)


def test_the_checked_cells_become_taught_ones(folder, trained):
    tab = Tab(folder, trained("unet"))
    assert tab.act("skip")["teach"]["roofs"][0]["type"] == "Polygon"
    tab.act("finish")
    taught = len(Scene(folder).labels("corrected"))
    tab.act("start_check")
    tab.act("click", step="check", place=tab.middle("check"))
    tab.act("finish", step="check")
    for name in ("learn", "skip", "set_boundary"):
        assert "check has begun" in tab.act(name, refused=True)["refusal"]
    assert Tab(folder, trained("unet")).state["check"]["done"] == [True, False]
    assert tab.act("teach_more")["teach"]["done"] == [True, False, True, False]
    assert not (folder / "review" / "check.gpkg").exists()
    assert 1 < len(Scene(folder).labels("corrected")) <= taught + 1


def test_counts_that_were_edited_in_the_sample_are_never_overwritten(folder, trained):
    tab = Tab(folder, trained("unet"))
    tab.act("start_check")
    tab.act("finish", step="check")
    write_counts(sample := folder / "review" / "check.gpkg", dwellings=[7, 3])
    edited = sample.read_bytes()
    for name in ("click", "finish", "undo", "teach_more"):
        assert (
            "was edited" in tab.act(name, True, step="check", place=tab.middle("check"))["refusal"]
        )
    assert sample.read_bytes() == edited and "corrected" not in Scene(folder).parts


def test_in_a_project_the_marks_become_a_label_set_to_retrain_on(project, cli):
    scene = sorted(project.glob("data/*/"))[0]
    stages, tab = (
        (project / "study.yaml").read_text(),
        Tab(scene, api.open_model("champion").folder),
    )
    tab.act("skip")
    tab.act("click", place=tab.middle())
    for _ in range(3):
        tab.act("finish")
    assert tab.act("hand_over", occupancy="")["files"]["in_project"]
    assert (project / "maps" / f"{scene.name}-review" / "report.html").exists()
    assert "corrected" not in stages and "corrected" in (project / "study.yaml").read_text()


@needs_chromium
def test_a_change_is_checked_with_both_dates_side_by_side(cli):
    from playwright.sync_api import sync_playwright

    maps, images = [], []
    for name, roofs in (("a", CAMP[::2]), ("b", CAMP)):
        maps.append(footprints(Path(f"{name}.gpkg"), roofs))
        images += ["--images", toy.write_raster(f"{name}.tif", toy.paint(roofs, 800))]
    assert "--images" in cli("review-change", *maps, "-o", "check.gpkg", fails=True)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium()).new_page()
        for sitting in range(2):
            arguments = *maps, *images, "-o", "check.gpkg"
            with review_server(*arguments, command="review-change") as (_, address):
                page.goto(address)
                page.wait_for_selector(f"figcaption:has-text('cell {30 * sitting + 1}')")
                for side in ("new", "removed", "removed"):
                    page.locator(f"[data-change={side}] svg").click()
                page.wait_for_selector("body:not([aria-busy=true]) circle.new")
                assert page.locator("circle").count() == 1
                for _ in range(30):
                    page.keyboard.press("Enter")
                page.wait_for_selector(f"figcaption:has-text('cell {30 * sitting + 31}')")
                said = page.inner_text("#text")
    assert "95% interval" in said and said in cli(
        "change", *maps, *images, "--checked", "check.gpkg"
    )
    clicks = read_features(Path("check.gpkg"), "sample")[2]
    assert (np.nansum(clicks["new"]), np.nansum(clicks["removed"])) == (2, 0)


@needs_chromium
def test_from_no_model_to_a_checked_count(tmp_path, cli):
    from playwright.sync_api import sync_playwright

    roofs, faults = toy.roofs(448), []
    toy.write_raster(tmp_path / "new.tif", toy.paint(roofs, 448))
    folder, arguments = tmp_path / "new-review", ("new.tif", "--minutes", 0.3)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium()).new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
        with review_server(*arguments) as (_, address):
            analyst = Analyst(page, address, Scene(folder).image, shapely.centroid(roofs))
            analyst.go_to("Teach")
            analyst.press("n")
            for _ in range(8):
                analyst.mark_cell("teach")
            analyst.learn()
            assert "Learned from" in page.inner_text("#verdict")
            analyst.go_to("Check")
            for _ in range(10):
                analyst.mark_cell("check")
            assert sum(analyst.state["check"]["done"]) == 10
        with review_server(*arguments) as (_, address):
            analyst.open(f"{address}#check")
            for _ in range(32):
                analyst.mark_cell("check")
            total, low, high = analyst.state["check"]["estimate"]
            analyst.hand_over("5")
    assert low <= len(roofs) <= high and high - low < 0.4 * total and faults == []
    assert analyst.clicks < 0.8 * len(roofs)
    work = folder / "review"
    again = json.loads(cli("census", work / "map.gpkg", "--checked", work / "check.gpkg", "--json"))
    assert np.allclose([again["totals"]["dwellings"][end] for end in ("low", "high")], [low, high])
    assert f"{5 * total:,.0f} people" in (work / "report.html").read_text("utf-8")
