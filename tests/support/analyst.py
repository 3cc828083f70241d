"""Plays the analyst in a real browser, clicking from reference points with an unsteady hand."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import shapely
from shapely.geometry import shape

from dwellings.scoring.matching import match_middles

JITTER_M = 0.35


def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def review_server(*arguments, command="review"):
    """Yields the process and the page's address. It ends by a kill."""
    words = [sys.executable, "-m", "dwellings", command, "--no-browser", *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().split()[1]
        finally:
            server.kill()


class Analyst:
    """`roofs` are points in the image's CRS."""

    def __init__(self, page, address, image, roofs, seed=0):
        self.page, self.random = page, np.random.default_rng(seed)
        self.grid = image.grid(image.pixel_size_m)
        self.roofs = self.grid.to_pixels(roofs)
        self.clicks = self.keys = 0
        self.open(address)

    def open(self, address):
        self.page.goto(address)
        self.page.wait_for_selector(".leaflet-tile-loaded")

    @property
    def state(self):
        self.page.wait_for_selector("body:not([aria-busy=true])")
        return self.page.evaluate("fetch('state').then(answer => answer.json())")

    def go_to(self, step):
        self.page.get_by_role("link", name=step, exact=True).click()
        self.page.wait_for_selector(f"nav a[aria-current=true]:text-is('{step}')")

    def press(self, key):
        self.keys += 1
        self.page.keyboard.press(key)

    def look_at(self, point):
        self.page.wait_for_selector("body:not([aria-busy=true])")
        pan = "([x, y]) => void map.setView([y, x], 0, {animate: false})"
        self.page.evaluate(pan, list(point.coords[0]))

    def click(self, point, jitter_m=0):
        x, y = point.coords[0] + self.random.normal(0, jitter_m / self.grid.pixel_size_m, 2)
        on_screen = """([x, y]) => {
            const at = map.latLngToContainerPoint([y, x]);
            return [at.x + map.getContainer().offsetLeft, at.y];
        }"""
        self.page.wait_for_selector("body:not([aria-busy=true])")
        self.page.mouse.click(*self.page.evaluate(on_screen, [x, y]))
        self.clicks += 1

    def open_cell(self, step):
        marks = self.state[step]
        return marks, None if marks["open"] is None else shape(marks["cells"][marks["open"]])

    def mark_cell(self, step):
        """Removes false marks, adds the missing ones, and finishes the cell."""
        marks, cell = self.open_cell(step)
        metres = self.grid.pixel_size_m
        shown = np.array([shape(each) for each in marks["roofs"]], object)
        in_metres = (
            shapely.transform(each, lambda xy: xy * metres) for each in (shown, self.roofs)
        )
        right, marked = match_middles(*in_metres)
        for middle in shapely.point_on_surface(np.delete(shown, right)):
            if cell.contains(middle):
                self.click(middle)
        missing = np.delete(self.roofs, marked)
        for roof in missing[shapely.contains(cell, missing)]:
            # He can see the cell's edge, and stays on the roof's side of it.
            room = cell.boundary.distance(roof) * metres
            inside = shapely.shortest_line(cell.buffer(-0.15 / metres), roof)
            place = shapely.get_point(inside, 0) if inside else roof
            self.click(place, min(JITTER_M, room / 4))
        self.press("Enter")

    def learn(self):
        self.page.get_by_role("button", name="Learn and map again").click()
        self.page.wait_for_selector("#progress:not([hidden])")
        self.page.wait_for_selector("#progress", state="hidden", timeout=280_000)

    def hand_over(self, occupancy):
        self.go_to("Hand over")
        self.page.get_by_label("People in a dwelling").fill(occupancy)
        self.page.get_by_role("button", name="Write the report").click()
        self.page.wait_for_selector("#files")
