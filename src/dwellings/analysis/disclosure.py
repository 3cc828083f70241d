"""Totals that can be shared: none points to a household, or to where the site lies."""

from dataclasses import replace

import numpy as np
import shapely

from dwellings.analysis.census import Census
from dwellings.analysis.change import Change
from dwellings.analysis.dates import Dates
from dwellings.analysis.zones import zone_of
from dwellings.geodata.layer import Layer

FEWEST_SHARED = 5  # roofs in a cell or block; fewer could point to one household


def shareable(census: Census, change: Change | None) -> tuple[Census, Change | None]:
    """Both tables show the same blocks, so that neither gives away what the other withholds."""
    if census.blocks:
        groups = [census.roofs, census.roofs[census.roofs.fields["size_class"] == "dwelling"]]
        shown = _shown(
            census.blocks, [*groups, *([change.earlier, change.later] if change else [])]
        )
        census = replace(census, blocks=census.blocks[shown])
        if change and change.blocks:
            change = replace(change, blocks=change.blocks[shown])
    if change:
        change = replace(change, dates=unnamed(change.dates))
    return census, change


def unnamed(dates: Dates) -> Dates:
    maps = [
        replace(each, inventory=replace(each.inventory, name=f"map {number}"))
        for number, each in enumerate(dates.maps, 1)
    ]
    return replace(dates, maps=maps)


def shareable_grid(census: Census) -> Layer:
    """Whole squares from the site's corner. One that holds few roofs is given no `dwelling`.

    The Earth's lattice would give the latitude away by its cells' shape, and so would the image's
    outline by its tilt.
    """
    step, site = census.options.grid_m, census.site.shapes[0]
    left, bottom, right, top = site.bounds
    x, y = np.meshgrid(np.arange(left, right, step), np.arange(top, bottom, -step))
    cells = shapely.box(x, y - step, x + step, y).ravel()
    shapely.prepare(site)
    grid = census.counted(Layer(cells[shapely.intersects(site, cells)], census.site.crs))
    counts = np.ma.filled(np.ma.stack([grid.fields["structures"], grid.fields["dwelling"]]), 0)
    is_few = _is_few(counts).any(axis=0)
    return grid.with_fields(dwelling=np.where(is_few, 0, counts[1]))


def _shown(blocks: Layer, groups: list[Layer]) -> np.ndarray:
    """The rest can be had from the totals by subtraction, so it must not be few either."""
    rows = (zone_of(shapely.point_on_surface(roofs.shapes), blocks.shapes) for roofs in groups)
    counts = np.array([np.bincount(zone + 1, minlength=len(blocks) + 1) for zone in rows])
    outside, counts = counts[:, 0], counts[:, 1:]
    shown = ~_is_few(counts).any(axis=0)
    while True:
        lacking = _is_few(outside + counts[:, ~shown].sum(axis=1))
        helps = np.flatnonzero(shown & counts[lacking].any(axis=0))
        if not len(helps):
            return shown
        shown[helps[counts[0, helps].argmin()]] = False


def _is_few(counts: np.ndarray) -> np.ndarray:
    return (counts > 0) & (counts < FEWEST_SHARED)
