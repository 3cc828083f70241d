"""The situation report's map, as plain values for its script."""

import base64
from typing import Any

import numpy as np
import shapely

from dwellings.analysis import disclosure
from dwellings.analysis.census import Census
from dwellings.analysis.change import CHANGE_COLOURS, Change
from dwellings.analysis.disclosure import FEWEST_SHARED
from dwellings.analysis.series import Series
from dwellings.geodata.image import Image
from dwellings.geodata.layer import Layer, as_areas, reproject
from dwellings.geodata.sizes import SIZE_COLOURS
from dwellings.reports.pictures import UNOBSERVED_COLOUR, Picture

IMAGE_PX = 4096
DENSITY_COLOURS = ("#ffffb2", "#fecc5c", "#fd8d3c", "#f03b20", "#bd0026")
WITHHELD_COLOUR, HIDDEN_COLOUR = "#d5dbe2", "#b388ff"


def full_map(
    census: Census, change: Change | None, series: Series | None, image: Image | None
) -> dict[str, Any]:
    frame, site, observed = _Frame(census), census.site.shapes[0], census.inventory.observed
    layers = [
        frame.outlines("Outlines", census.roofs, "size_class", SIZE_COLOURS),
        frame.density(census.grid, census.options.grid_m),
    ]
    gaps = shapely.get_parts([] if observed is None else site - observed)
    ground = [frame.group("unobserved ground", UNOBSERVED_COLOUR, gaps[shapely.area(gaps) > 2])]
    if change:
        layers.append(frame.outlines("Change", change.roofs, "change", CHANGE_COLOURS))
        if change.dates.hidden:
            hidden = np.array([reproject(change.dates.hidden, change.later.crs, frame.crs)])
            ground.append(frame.group("hidden on one date", HIDDEN_COLOUR, hidden))
    if series:
        standing = series.roofs[series.stands[:, -1]]
        arrivals = frame.outlines("Arrival", standing, "first_seen", series.colours)
        layers.append(arrivals | {"unit": "the date on which each was first seen"})
    names = census.blocks.fields["name"].tolist() if census.blocks else []
    blocks = census.blocks.shapes if census.blocks else np.empty(0, object)
    return {
        "size": frame.size,
        "layers": layers,
        "ground": ground,
        "borders": [
            frame.group("site boundary", "#ffffff", np.array([site])),
            frame.group("block", "#7dff8a", blocks),
        ],
        "names": [
            [name, *frame.place(np.array(block.point_on_surface().coords[0]))]
            for name, block in zip(names, blocks, strict=True)
            if not block.is_empty
        ],
        "image": image and frame.image(image),
    }


def shareable_map(census: Census) -> dict[str, Any]:
    """Empty cells look like withheld ones, which would else point to a household."""
    step, grid = census.options.grid_m, disclosure.shareable_grid(census)
    frame, is_shown = _Frame(census, step), np.ma.filled(grid.fields["dwelling"], 0) > 0
    density = frame.density(grid, step)
    few = f"under {FEWEST_SHARED} dwellings, or none"
    density["classes"].append(frame.group(few, WITHHELD_COLOUR, grid.shapes[~is_shown]))
    gaps = grid.shapes[grid.fields["unobserved_share"] > 0.5]
    return {
        "size": frame.size,
        "layers": [density],
        "ground": [frame.group("unobserved ground", UNOBSERVED_COLOUR, gaps)],
        "borders": [],
        "names": [],
        "image": None,
    }


class _Frame:
    """The map's plane: metres right of and below the site's top-left corner."""

    def __init__(self, census: Census, step_m: float | None = None):
        self.crs = census.site.crs
        left, bottom, right, top = census.site.shapes[0].bounds
        self.corner, size = np.array([left, top]), np.array([right - left, top - bottom])
        self.size = (np.ceil(size / step_m) * step_m if step_m else size).tolist()

    def outlines(
        self, title: str, roofs: Layer, field: str, colours: dict[str, str]
    ) -> dict[str, Any]:
        roofs = roofs.to(self.crs)
        parts = {name: roofs[roofs.fields[field] == name] for name in colours}
        classes = [
            self.group(name, colours[name], part.shapes, part.fields["area_m2"])
            for name, part in parts.items()
        ]
        return {"name": title, "filled": False, "classes": classes, "measure": "m² of roof"}

    def density(self, grid: Layer, grid_m: float) -> dict[str, Any]:
        # A sliver of a cell at the site's edge would show a wild density.
        seen_ha = grid.fields["area_ha"] * (1 - np.nan_to_num(grid.fields["unobserved_share"]))
        counts = np.ma.filled(grid.fields["dwelling"], 0)
        is_shown = (seen_ha * 1e4 > grid_m**2 / 5) & (counts > 0)
        cells, counts = grid.shapes[is_shown], counts[is_shown]
        density = np.ma.filled(grid.fields["dwellings_per_ha"], 0)[is_shown]
        step = 5 * max(1, int(np.ceil(np.nanmax(density, initial=0) / 5 / len(DENSITY_COLOURS))))
        band = np.minimum(density // step, len(DENSITY_COLOURS) - 1)
        classes = [
            self.group(f"{n * step} to {n * step + step}", hue, cells[band == n], counts[band == n])
            for n, hue in enumerate(DENSITY_COLOURS)
        ]
        return {
            "name": "Density",
            "filled": True,
            "classes": classes,
            "unit": f"dwellings a hectare, in cells of {grid_m:g} m",
            "measure": "dwellings in this cell",
        }

    def image(self, image: Image) -> dict[str, Any]:
        grid, pixels, _ = image.preview(IMAGE_PX, stretch="display")
        middle = np.array([grid.width, grid.height]) / 2
        probes = grid.to_map(shapely.points(middle + np.array([(0, 0), (1, 0), (0, 1)])))
        centre, right, down = self.place(
            shapely.get_coordinates(reproject(probes, grid.crs, self.crs))
        )
        axes = np.array([right - centre, down - centre])
        content = base64.b64encode(Picture(grid, pixels).encode()).decode()
        return {
            "uri": f"data:image/jpeg;base64,{content}",
            "matrix": [*axes.ravel(), *(centre - middle @ axes)],
        }

    def group(
        self, name: str, colour: str, shapes: np.ndarray, measures: np.ndarray | None = None
    ) -> dict[str, Any]:
        """Packed, since a hundred thousand outlines as JSON would take the browser seconds."""
        parts, rows = shapely.get_parts(as_areas(shapes), return_index=True)
        rings, owners = shapely.get_rings(parts, return_index=True)
        arrays = {
            "corners": self.place(shapely.get_coordinates(rings)).round(2).astype("<f4"),
            "lengths": shapely.get_num_coordinates(rings).astype("<u4"),
            "measures": np.asarray([] if measures is None else measures[rows[owners]], "<f4"),
        }
        packed = {key: base64.b64encode(array.tobytes()).decode() for key, array in arrays.items()}
        return {"name": name, "colour": colour, **packed}

    def place(self, corners: np.ndarray) -> np.ndarray:
        return (corners - self.corner) * (1, -1)
