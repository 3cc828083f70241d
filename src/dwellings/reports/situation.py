"""The situation report: one offline page, and its tables as CSV beside it."""

import base64
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from dwellings.analysis.census import Census
from dwellings.analysis.change import CHANGE_COLOURS, Change
from dwellings.errors import DwellingsError
from dwellings.geodata.image import Image
from dwellings.geodata.layer import Layer, reproject
from dwellings.geodata.sizes import SIZE_COLOURS
from dwellings.reports.counts import census_findings, census_tables, change_finding, change_tables
from dwellings.reports.page import Table, write_csv, write_page
from dwellings.reports.pictures import Picture

IMAGE_PX = 4096
FEWEST_SHARED = 5  # structures in a cell or block; fewer could point to one household
DENSITY_COLOURS = ("#ffffb2", "#fecc5c", "#fd8d3c", "#f03b20", "#bd0026")
UNOBSERVED = {"unobserved": "#8d99a6"}
TABLES = ("classes", "blocks", "change")


def table_file(page: Path, name: str) -> Path:
    return page.with_name(f"{page.stem}-{name}.csv")


def write_situation_report(
    page: Path,
    title: str,
    census: Census,
    change: Change | None,
    image: Image | None,
    shareable: bool,
) -> None:
    """The shareable form holds only aggregates: no imagery, outlines, file names or coordinates."""
    if shareable:
        census, change = _aggregates(census, change)
    tables = census_tables(census) + (change_tables(change) if change else [])
    if shareable:
        note = f"Blocks with 1 to {FEWEST_SHARED - 1} structures are left out."
        tables = [
            table._replace(note=note) if table.name != "classes" else table for table in tables
        ]
    origin = census.inventory.origin
    frame = _Frame(census)
    layers = {"Density": frame.density(census)}
    if not shareable:
        layers = {"Outlines": frame.outlines(census.roofs, "size_class", SIZE_COLOURS), **layers}
        if change:
            layers["Change"] = frame.outlines(change.roofs, "change", CHANGE_COLOURS)
    write_page(
        page,
        "situation.html",
        title=title,
        date=origin.get("date") or (image and image.date),
        model=origin.get("model"),
        source=None if shareable else origin.get("image") or census.inventory.name,
        is_checked=bool(census.estimates),
        shareable=shareable and FEWEST_SHARED,
        findings=census_findings(census),
        change=change and change_finding(change),
        since=change and change.before.origin.get("date"),
        tables=tables,
        map={
            "size": frame.size,
            "layers": [{"name": name, **layer} for name, layer in layers.items()],
            "unobserved": frame.unobserved(census),
            "image": frame.image(image, census) if image and not shareable else None,
        },
    )
    _write_tables(page, tables)


def _write_tables(page: Path, tables: list[Table]) -> None:
    for name in TABLES:  # one from an earlier report must not pass for this one's
        table_file(page, name).unlink(missing_ok=True)
    for table in tables:
        write_csv(table_file(page, table.name), table.header, table.rows)


def _aggregates(census: Census, change: Change | None) -> tuple[Census, Change | None]:
    def large(zones: Layer, counts: np.ndarray) -> Layer:
        return zones[(counts == 0) | (counts >= FEWEST_SHARED)]

    grid = large(census.grid, census.grid.fields["structures"])
    blocks = census.blocks and large(census.blocks, census.blocks.fields["structures"])
    if change:
        zones = change.blocks and large(
            change.blocks, np.sum([change.blocks.fields[name] for name in CHANGE_COLOURS], axis=0)
        )
        before, after = (
            replace(change.before, name="The earlier map"),
            replace(change.after, name="The later map"),
        )
        change = replace(change, blocks=zones, before=before, after=after)
    return replace(census, grid=grid, blocks=blocks), change


class _Frame:
    """The map's plane: metres right of and below the site's top-left corner."""

    def __init__(self, census: Census):
        self.crs = census.site.crs
        left, bottom, right, top = census.site.shapes[0].bounds
        self.corner, self.size = np.array([left, top]), [right - left, top - bottom]

    def outlines(self, roofs: Layer, field: str, colours: dict[str, str]) -> dict[str, Any]:
        classes = [
            self._class(name, colour, roofs.shapes[roofs.fields[field] == name])
            for name, colour in colours.items()
        ]
        return {"filled": False, "classes": classes}

    def density(self, census: Census) -> dict[str, Any]:
        # A sliver of a cell at the site's edge would show a wild density.
        grid = census.grid[census.grid.fields["area_ha"] * 1e4 > census.options.grid_m**2 / 5]
        grid = grid[grid.fields["dwelling"] > 0]
        density = grid.fields["dwellings_per_ha"]
        step = 5 * max(1, int(np.ceil(np.nanmax(density, initial=0) / 5 / len(DENSITY_COLOURS))))
        band = np.minimum(density // step, len(DENSITY_COLOURS) - 1)
        classes = [
            self._class(f"{n * step} to {(n + 1) * step}", colour, grid.shapes[band == n])
            for n, colour in enumerate(DENSITY_COLOURS)
        ]
        unit = f"dwellings a hectare, in cells of {census.options.grid_m:g} m"
        return {"filled": True, "classes": classes, "unit": unit}

    def unobserved(self, census: Census) -> dict[str, Any]:
        observed, site = census.inventory.observed, census.site.shapes[0]
        gaps = shapely.get_parts([] if observed is None else site - observed)
        ((name, colour),) = UNOBSERVED.items()
        return self._class(name, colour, gaps[shapely.area(gaps) > 2])

    def image(self, image: Image, census: Census) -> dict[str, Any]:
        if not reproject(image.outline, image.crs, self.crs).intersects(census.site.shapes[0]):
            raise DwellingsError(
                f"{image.name} does not show the ground of {census.inventory.name}."
            )
        grid, pixels, _ = image.preview(IMAGE_PX)
        middle = np.array([grid.width, grid.height]) / 2
        probes = grid.to_map(shapely.points(middle + np.array([(0, 0), (1, 0), (0, 1)])))
        centre, right, down = self._place(
            shapely.get_coordinates(reproject(probes, grid.crs, self.crs))
        )
        axes = np.array([right - centre, down - centre])
        content = base64.b64encode(Picture(grid, pixels).encode()).decode()
        return {
            "uri": f"data:image/jpeg;base64,{content}",
            "matrix": [*axes.ravel(), *(centre - middle @ axes)],
        }

    def _class(self, name: str, colour: str, shapes: np.ndarray) -> dict[str, Any]:
        """Packed, since a hundred thousand outlines as JSON would take the browser seconds."""
        rings = shapely.get_rings(shapely.get_parts(shapes))
        corners = self._place(shapely.get_coordinates(rings)).astype("<f4")
        lengths = shapely.get_num_coordinates(rings).astype("<u4")
        packed = (base64.b64encode(array.tobytes()).decode() for array in (corners, lengths))
        return {"name": name, "colour": colour, "corners": next(packed), "lengths": next(packed)}

    def _place(self, corners: np.ndarray) -> np.ndarray:
        return (corners - self.corner) * (1, -1)
