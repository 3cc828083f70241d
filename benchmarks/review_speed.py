"""Times the review page in a real browser, on one copy of an image and on ten, under many outlines.

PYTHONPATH=tests/support python benchmarks/review_speed.py IMAGE
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
import shapely
from analyst import Analyst, chromium, review_server
from playwright.sync_api import Page, sync_playwright
from speed import copies

from dwellings.geodata.layer import Layer
from dwellings.geodata.scene import Scene
from dwellings.outputs.layers import write_layers

SIZES = [((1, 1), 1000), ((5, 2), 100_000)]  # copies across and down, and outlines
CLICKS = 30
PAN = """async zoom => {
    map.setView([3000, 2500], zoom, {animate: false});
    const gaps = [];
    for (let frame = 0, last = performance.now(); frame < 180; frame++) {
        map.panBy([6, 0], {animate: false});
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
    }
    return gaps;
}"""
# From the press to the frame that shows the mark, and to the server's word that it is on disk.
WATCH_CLICKS = """() => {
    window.delays = [];
    map.getContainer().addEventListener("mousedown", async () => {
        const start = performance.now();
        const until = async test => { while (!test()) await new Promise(requestAnimationFrame); };
        await until(() => document.body.ariaBusy === "true");
        const shown = performance.now() - start;
        await until(() => document.body.ariaBusy === "false");
        delays.push([shown, performance.now() - start]);
    }, true);
}"""


def copied_scene(image: Path, folder: Path, side: tuple[int, int], outlines: int) -> Scene:
    (folder / "review").mkdir(parents=True)
    with rasterio.open(image) as source:
        width, height = source.width, source.height
    places = [(x * width, y * height) for x, y in np.ndindex(side)]
    copies(image, str(folder / "image.tif"), (side[0] * width, side[1] * height), places)
    scene = Scene(folder)
    grid = scene.image.grid(scene.image.pixel_size_m)
    plots = np.argwhere(np.ones((grid.width // 24, grid.height // 24))) * 24
    corners = np.random.default_rng(0).permutation(plots)[:outlines]
    roofs = Layer(grid.to_map(shapely.box(*corners.T, *(corners + 16).T)), grid.crs)
    ground = Layer(np.array([scene.image.frame]), grid.crs).with_fields(model=["m"], image=["i"])
    write_layers(folder / "review" / "map.gpkg", {"dwellings": roofs, "observed": ground})
    return scene


def time_panning(page: Page) -> None:
    for zoom in (-4, -2, 0, 2):
        gaps = page.evaluate(PAN, zoom)
        started = time.monotonic()
        page.wait_for_selector(".leaflet-tile:not(.leaflet-tile-loaded)", state="detached")
        print(
            f"Zoom {zoom}: {1000 / np.mean(gaps):.0f} frames a second, and the last tile "
            f"{time.monotonic() - started:.1f} s after the pan"
        )


def time_clicks(analyst: Analyst, step: str) -> None:
    analyst.go_to(step.title())
    if step == "teach":
        analyst.press("n")
    cell = analyst.open_cell(step)[1].buffer(-4)
    analyst.page.evaluate("delays.length = 0")
    for place in analyst.random.uniform(*np.reshape(cell.bounds, (2, 2)), (CLICKS, 2)):
        analyst.click(shapely.Point(place))
        analyst.page.wait_for_timeout(300)
    shown, stored = np.median(analyst.page.evaluate("delays"), axis=0)
    print(f"A click to {step} shows after {shown:.0f} ms, and is stored after {stored:.0f} ms")


def time_page(page: Page, scene: Scene) -> None:
    page.set_default_timeout(120_000)
    started = time.monotonic()
    with review_server(scene.folder) as (_, address):
        analyst = Analyst(page, address, scene.image, np.empty(0, object))
        print(f"The page opens after {time.monotonic() - started:.0f} s")
        time_panning(page)
        page.evaluate(WATCH_CLICKS)
        for each in ("teach", "check"):
            time_clicks(analyst, each)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        for side, outlines in SIZES:
            print(f"{outlines:,} outlines")
            scene = copied_scene(Path(sys.argv[1]), Path(scratch, str(outlines)), side, outlines)
            with browser.new_page() as page:
                time_page(page, scene)
