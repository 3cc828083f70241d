"""Plays the analyst on a labelled scene in a real browser, from no model to a checked count.

PYTHONPATH=tests/support python benchmarks/review.py [SCENE] [--clicks 600] [--seeds 0 1 2 3 4]

With no scene, it generates a camp of about 10,000 dwellings. He takes turns at a cell in which he
sees a dwelling, and one that the page suggests. Other options go to `dwellings review`.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import shapely
from analyst import Analyst, chromium, review_server
from playwright.sync_api import Page, sync_playwright

from dwellings.analysis.estimate import estimate_total
from dwellings.analysis.sampling import Signs, design_sample
from dwellings.analysis.zones import count_in
from dwellings.demo.generate import SITES, generate
from dwellings.geodata.layer import reproject
from dwellings.geodata.scene import Scene

ROUNDS = (0.15, 0.35)  # the shares of all clicks after which he presses Learn
# Corrected cells count whole, so in a small camp he corrects more of them before the check.
SMALL_CAMP, CORRECTED_UNTIL = 3, 0.6  # mapped roofs for each click; the share of all clicks
GENERATED_PX = 2760


def teach(analyst: Analyst, clicks: int) -> None:
    analyst.go_to("Teach")
    for share in ROUNDS:
        mark_cells(analyst, share * clicks, with_suggested=True)
        started = time.monotonic()
        analyst.learn()
        print(f"  {time.monotonic() - started:.0f} s: {analyst.state['verdict']}", flush=True)
    if analyst.state["look"]["structures"] < SMALL_CAMP * clicks:
        mark_cells(analyst, CORRECTED_UNTIL * clicks, with_suggested=False)


def mark_cells(analyst: Analyst, until: float, with_suggested: bool) -> None:
    while analyst.clicks < until:
        marks = analyst.state["teach"]
        cells = np.array([shapely.geometry.shape(each) for each in marks["cells"]])[marks["done"]]
        left = analyst.roofs[~shapely.intersects(shapely.union_all(cells), analyst.roofs)]
        if not len(left):
            break
        roof, cell = analyst.random.choice(left), analyst.open_cell("teach")[1]
        if cell is None or not cell.dwithin(roof, 10):
            analyst.look_at(roof)
            analyst.click(roof)
        for _ in range(1 + with_suggested):
            analyst.mark_cell("teach")


def count_alone(scene: Scene, clicks: int, seed: int) -> str:
    """The same check with no map: only the image's texture guides the sample."""
    labels, texture = scene.labels("manual"), scene.image.texture()
    plane = labels.metric_crs()
    shapes, is_busy = texture.to(plane).shapes, texture.fields["level"] == "busy"
    signs = Signs(np.empty(0, object), textured=shapes, busy=shapes[is_busy])
    design = design_sample(reproject(scene.image.observed, scene.image.crs, plane), signs, seed)
    true = count_in(shapely.point_on_surface(labels.to(plane).shapes), design.cells)
    checked = true[np.cumsum(true) <= clicks]
    found = estimate_total(design, np.zeros(len(true)), checked, 0.05)
    return f"{described(found.total, found.low, found.high)}, from {len(checked)} cells"


def described(total: float, low: float, high: float) -> str:
    return f"{total:,.0f} ({low:,.0f} to {high:,.0f}, ±{(high - low) / 2 / total:.1%})"


def generated_camp(folder: Path) -> Path:
    site = SITES[1]._replace(images={"2021-03-24": "dry"})
    generate(folder / "data", size_px=GENERATED_PX, sites=[site])
    return next(folder.glob("data/*/"))


def play(page: Page, scene: Scene, clicks: int, seed: int, options: list[str]) -> None:
    roofs = shapely.point_on_surface(scene.labels("manual").shapes)
    with (
        tempfile.TemporaryDirectory() as scratch,
        review_server(scene.folder, "-o", Path(scratch, "scene"), *options) as (_, address),
    ):
        analyst = Analyst(page, address, scene.image, roofs, seed)
        teach(analyst, clicks)
        analyst.go_to("Check")
        while (cell := analyst.open_cell("check")[1]) is not None:
            if analyst.clicks + shapely.contains(cell, analyst.roofs).sum() > clicks:
                break
            analyst.mark_cell("check")
        total, low, high = analyst.state["check"]["estimate"] or [np.nan] * 3
        analyst.hand_over("")
    print(
        f"Seed {seed}: {described(total, low, high)} for {len(roofs):,}, from {analyst.clicks} "
        f"clicks and {analyst.keys} keys. Counting alone: {count_alone(scene, clicks, seed)}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", type=Path, nargs="?")
    parser.add_argument("--clicks", type=int, default=600)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    given, for_review = parser.parse_known_args()
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=chromium())
        labelled = Scene(given.scene or generated_camp(Path(folder)))
        for number in given.seeds:
            with browser.new_page() as tab:
                play(tab, labelled, given.clicks, number, for_review)
