"""Counts and roof area by size class: for the site, for blocks, and on a grid."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from dwellings.analysis.inventory import Inventory, read_blocks, read_inventory, zone_of
from dwellings.analysis.population import Population, estimate_population, parse_range
from dwellings.analysis.sample import SAMPLE_LAYER, read_checked, sample_layer
from dwellings.analysis.survey import Estimate, estimate_total, survey_cells
from dwellings.errors import DwellingsError
from dwellings.geodata.ground import tile
from dwellings.geodata.layer import Layer, cut, polygonal
from dwellings.geodata.output import write_layers
from dwellings.geodata.sizes import (
    AUXILIARY_BELOW_M2,
    FACILITY_ABOVE_M2,
    SIZE_COLOURS,
    size_classes,
)
from dwellings.geodata.style import Style

MOST_GRID_CELLS = 250_000


@dataclass(frozen=True, kw_only=True)
class CensusOptions:
    aoi: Path | None = None
    blocks: Path | None = None
    block_name: str | None = None
    grid_m: float = 50
    auxiliary_below: float = AUXILIARY_BELOW_M2
    facility_above: float = FACILITY_ABOVE_M2
    checked: Path | None = None
    seed: int = 0
    precision: float = 0.05
    occupancy: str | float | None = None
    m2_per_person: str | float | None = None
    standard: float = 3.5  # covered m² a person


@dataclass(frozen=True)
class Census:
    inventory: Inventory
    options: CensusOptions
    roofs: Layer  # those on the site, with `size_class`
    site: Layer  # one row; it, the blocks and the grid have the same fields
    blocks: Layer | None
    grid: Layer
    cells: Layer  # for the check, in the sample's order
    checked: dict[str, np.ndarray]
    estimates: dict[str, Estimate]  # of 'structures' and 'dwellings', where they were checked
    population: Population | None

    def summary(self) -> dict[str, Any]:
        return {
            **self.inventory.origin,
            "count": "checked" if self.estimates else "unchecked",
            "site": records(self.site)[0],
            "blocks": records(self.blocks) if self.blocks else [],
            "estimates": {name: asdict(estimate) for name, estimate in self.estimates.items()},
            "population": self.population and asdict(self.population),
            "standard_m2_per_person": self.options.standard,
        }

    def write(self, path: Path, sample: int) -> None:
        layers = {"grid": self.grid, "site": self.site}
        layers |= {"blocks": self.blocks} if self.blocks else {}
        styles = {}
        if sample or self.checked:
            layers = {SAMPLE_LAYER: sample_layer(self.cells, sample, self.checked), **layers}
            state = "if(coalesce(structures, dwellings) IS NULL, 'to check', 'checked')"
            styles[SAMPLE_LAYER] = Style(state, {"to check": "#ff3030", "checked": "#30d060"})
        write_layers(
            path, {name: each.to(self.inventory.file_crs) for name, each in layers.items()}, styles
        )


def take_census(footprints: Path, options: CensusOptions) -> Census:
    if not 0 <= options.auxiliary_below < options.facility_above:
        raise DwellingsError("--auxiliary-below must be less than --facility-above.")
    inventory = read_inventory(footprints)
    roofs, crs = inventory.roofs, inventory.roofs.crs
    boundary, ground = _site(inventory, options.aoi)
    if boundary.area / options.grid_m**2 > MOST_GRID_CELLS:
        raise DwellingsError(f"The grid would have over {MOST_GRID_CELLS:,} cells. Raise --grid-m.")
    middles = shapely.point_on_surface(roofs.shapes)
    if options.aoi:
        inside = zone_of(middles, np.array([boundary])) == 0
        roofs, middles = roofs[inside], middles[inside]
    areas = shapely.area(roofs.shapes).round(2)
    classes = size_classes(areas, options.auxiliary_below, options.facility_above)

    def counted(zones: Layer, zone: np.ndarray | None = None) -> Layer:
        zone = zone_of(middles, zones.shapes) if zone is None else zone
        return _with_counts(zones, zone, areas, classes, inventory.observed)

    site = counted(Layer(np.array([boundary]), crs), np.zeros(len(roofs), int))
    blocks = (
        counted(read_blocks(options.blocks, options.block_name, crs)) if options.blocks else None
    )
    if blocks and not shapely.intersects(blocks.shapes, boundary).any():
        raise DwellingsError(f"No block of {options.blocks} lies on the ground of {footprints}.")
    grid = counted(Layer(tile(boundary, crs, options.grid_m, sliver=0).shapes, crs))

    cells = Layer(survey_cells(middles, ground, options.seed), crs)
    checked = read_checked(options.checked, cells) if options.checked else {}
    estimates = {}
    for name, counts in checked.items():
        cell = zone_of(
            middles if name == "structures" else middles[classes == "dwelling"], cells.shapes
        )
        predicted = np.bincount(cell[cell >= 0], minlength=len(cells))
        estimates[name] = estimate_total(predicted, counts, options.precision)
    population = estimate_population(
        int(site.fields["dwelling"][0]),
        float(site.fields["dwelling_m2"][0]),
        estimates.get("dwellings"),
        None if options.occupancy is None else parse_range(options.occupancy, "--occupancy"),
        None
        if options.m2_per_person is None
        else parse_range(options.m2_per_person, "--m2-per-person"),
    )
    classed = Layer(roofs.shapes, crs, {"size_class": classes})
    return Census(
        inventory, options, classed, site, blocks, grid, cells, checked, estimates, population
    )


def records(zones: Layer) -> list[dict[str, Any]]:
    """Plain rows, with None for what is unknown."""
    columns = [
        [None if value != value else value for value in values.tolist()]
        for values in zones.fields.values()
    ]
    return [dict(zip(zones.fields, row, strict=True)) for row in zip(*columns, strict=True)]


def _site(inventory: Inventory, aoi: Path | None) -> tuple[shapely.Geometry, shapely.Geometry]:
    """Its boundary, and the part that was looked at."""
    observed = inventory.observed
    if aoi:
        boundary = inventory.area_from(aoi)
    elif observed is not None:
        boundary = observed.convex_hull
    else:
        boundary = shapely.multipoints(shapely.get_coordinates(inventory.roofs.shapes)).convex_hull
    ground = boundary if observed is None else polygonal(boundary & observed)
    if ground.is_empty or (
        aoi and observed is None and not shapely.intersects(boundary, inventory.roofs.shapes).any()
    ):
        raise DwellingsError(f"{aoi} does not overlap the ground of {inventory.name}.")
    return boundary, ground


def _with_counts(
    zones: Layer,
    zone: np.ndarray,
    areas: np.ndarray,
    classes: np.ndarray,
    observed: shapely.Geometry | None,
) -> Layer:
    def total(chosen: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        rows = chosen & (zone >= 0)
        return np.bincount(zone[rows], None if weights is None else weights[rows], len(zones))

    counts = {name: total(classes == name) for name in SIZE_COLOURS}
    roofed = {f"{name}_m2": total(classes == name, areas).round(1) for name in SIZE_COLOURS}
    whole = shapely.area(zones.shapes)
    seen = whole if observed is None else shapely.area(cut(zones.shapes, observed))
    unknown = np.full(len(zones), np.nan)
    return zones.with_fields(
        structures=sum(counts.values()),
        **counts,
        **roofed,
        area_ha=(whole / 1e4).round(3),
        dwellings_per_ha=np.divide(
            counts["dwelling"] * 1e4, seen, out=unknown.copy(), where=seen > 0
        ).round(1),
        unobserved_share=unknown if observed is None else (1 - seen / whole).clip(0).round(4),
    )
