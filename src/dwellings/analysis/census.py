"""Counts and roof area by size class: for the site, for blocks, and on a grid."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from dwellings.analysis import population
from dwellings.analysis.check import Check, check_map
from dwellings.analysis.inventory import Inventory, read_inventory
from dwellings.analysis.population import Count, Crowding, Population, Range, RoofArea
from dwellings.analysis.sample import (
    CHECKS,
    COUNTED_LAYER,
    SAMPLE_LAYER,
    sample_layer,
    sample_style,
)
from dwellings.analysis.zones import read_blocks, records, with_counts, zone_of
from dwellings.errors import DwellingsError, LimitError
from dwellings.geodata.ground import lattice
from dwellings.geodata.layer import Layer, cut, polygonal
from dwellings.geodata.sizes import (
    AUXILIARY_BELOW_M2,
    FACILITY_ABOVE_M2,
    SIZE_COLOURS,
    size_classes,
)
from dwellings.geodata.vectors import CLASS, VectorFile
from dwellings.outputs.layers import write_layers

MOST_GRID_CELLS = 250_000
# Of all structures. A default bound that leaves out more is leaving out homes.
MOST_AUXILIARY, MOST_FACILITIES = 1 / 3, 1 / 4
SIZE_PERCENTILES = (5, 25, 50, 75, 95)


@dataclass(frozen=True, kw_only=True)
class CensusOptions:
    aoi: VectorFile | None = None
    blocks: VectorFile | None = None
    block_name: str | None = None
    grid_m: float = 50
    auxiliary_below: float | None = None
    facility_above: float | None = None
    checked: Path | None = None
    seed: int = 0
    precision: float = 0.05
    occupancy: tuple[str, ...] = ()  # each a figure, or figures by class
    m2_per_person: str | float | None = None
    population: int | None = None  # known from elsewhere, such as a registration
    standard: float = 3.5  # covered m² a person

    @property
    def occupancies(self) -> dict[str, Range]:
        return population.parse_occupancies(self.occupancy)

    @property
    def bounds_m2(self) -> tuple[float, float]:
        return (
            AUXILIARY_BELOW_M2 if self.auxiliary_below is None else self.auxiliary_below,
            FACILITY_ABOVE_M2 if self.facility_above is None else self.facility_above,
        )


@dataclass(frozen=True)
class Census:
    inventory: Inventory
    options: CensusOptions
    ground: shapely.Geometry  # the observed part of the site
    roofs: Layer  # those on the site, with `size_class`, `is_by_size`, `class` and `area_m2`
    site: Layer  # one row; it, the blocks and the grid have the same fields
    blocks: Layer | None

    @cached_property
    def grid(self) -> Layer:
        crs, boundary = self.site.crs, self.site.shapes[0]
        cells = cut(lattice(self.ground, crs, self.options.grid_m).shapes, boundary)
        return self.counted(Layer(cells[shapely.area(cells) > 0], crs))

    @cached_property
    def roofs_to_check(self) -> Layer:
        """With `may_be_home`, which a bound that does not fit the site does not rule out."""
        uses, is_by_size = self.roofs.fields["size_class"], self.roofs.fields["is_by_size"]
        is_misjudged = is_by_size & np.isin(uses, [*self.unfit_bounds])
        return self.roofs.with_fields(may_be_home=(uses == "dwelling") | is_misjudged)

    @cached_property
    def check(self) -> Check:
        options = self.options
        return check_map(
            self.inventory,
            self.roofs_to_check,
            self.ground,
            options.checked,
            options.seed,
            options.precision,
        )

    @property
    def is_checked(self) -> bool:
        return bool(self.options.checked and self.check.estimates)

    def counted(self, zones: Layer) -> Layer:
        return with_counts(zones, self.roofs, self.inventory.observed)

    def mapped(self, field: str) -> Any:
        return records(self.site)[0][field] or 0

    @cached_property
    def counts(self) -> dict[str, Count]:
        """Of `dwellings` and `structures`. A check of either corrects both."""
        raw = {"dwellings": self.mapped("dwelling"), "structures": self.mapped("structures")}
        if not self.is_checked:
            return {name: Count(count, count, count, "unchecked") for name, count in raw.items()}
        ends = {
            name: np.array([each.total, each.low, each.high])
            for name, each in self.check.estimates.items()
        }
        if "dwellings" not in ends:
            share = raw["dwellings"] / raw["structures"] if raw["structures"] else 1
            ends["dwellings"] = ends["structures"] * share
        others = np.sum(~self.roofs_to_check.fields["may_be_home"])
        all_roofs = ends.get("structures", ends["dwellings"] + others)
        ends["structures"] = np.maximum(all_roofs, ends["dwellings"])
        return {
            name: Count(total, low, high, "checked" if name in self.check.estimates else "inferred")
            for name in raw
            for total, low, high in [ends[name].tolist()]
        }

    @property
    def size_percentiles(self) -> dict[int, float]:
        if np.isnan(self.roofs.fields["area_m2"]).all():
            return {}
        sizes = np.nanpercentile(self.roofs.fields["area_m2"], SIZE_PERCENTILES).round().tolist()
        return dict(zip(SIZE_PERCENTILES, sizes, strict=True))

    @property
    def unfit_bounds(self) -> dict[str, float]:
        """The classes whose default bound takes in an implausible share, and that share."""
        limits = {
            "auxiliary": (self.options.auxiliary_below, MOST_AUXILIARY),
            "facility": (self.options.facility_above, MOST_FACILITIES),
        }
        by_size = self.roofs.fields["size_class"][self.roofs.fields["is_by_size"]]
        shares = {name: np.sum(by_size == name) / max(len(self.roofs), 1) for name in limits}
        return {
            name: shares[name]
            for name, (given, most) in limits.items()
            if given is None and shares[name] > most
        }

    @property
    def classes(self) -> dict[str, int]:
        return dict(Counter(filter(None, self.roofs.fields[CLASS].tolist())).most_common())

    @property
    def has_poor_fit(self) -> bool:
        return self.inventory.origin.get("fit") == "poor"

    @property
    def _doubt(self) -> str | None:
        """What rules out every figure of people."""
        if self.has_poor_fit and not self.is_checked:
            return "The model fits this image poorly, and no sample has been checked."
        # Whoever checked the dwellings told them by eye, so that an occupancy needs no bounds.
        needs_bounds = self.options.population or not self.options.occupancy
        if self.unfit_bounds and (needs_bounds or self.counts["dwellings"].status != "checked"):
            return "The default size bounds do not fit this site."
        return None

    @property
    def roof_area(self) -> RoofArea | None:
        area = records(self.site)[0]["dwelling_m2"]
        if area is None:
            return None
        return population.roof_area(area, self.mapped("dwelling"), self.counts["dwellings"])

    @property
    def withheld(self) -> str | None:
        """Why a figure of people or of crowding that was asked for is not given."""
        options = self.options
        needs_area = options.m2_per_person is not None or options.population
        if self._doubt and (needs_area or options.occupancy):
            return self._doubt
        if needs_area and not self.roof_area:
            is_known = records(self.site)[0]["dwelling_m2"] is not None
            return (
                "The check shows that the map's roof area is far off."
                if is_known
                else "The map has no roof areas."
            )
        return None

    @property
    def people(self) -> Population | None:
        options, dwellings, area = self.options, self.counts["dwellings"], self.roof_area
        if options.occupancy:
            homes = self.roofs.fields[CLASS][self.roofs.fields["size_class"] == "dwelling"]
            occupancy = population.mean_occupancy(options.occupancies, homes.tolist())
            people = population.people_by_occupancy(dwellings, occupancy)
        elif options.m2_per_person is not None and area:
            rate = population.parse_range(options.m2_per_person, "--m2-per-person")
            people = population.people_by_area(dwellings, area, rate)
        else:
            return None
        return None if self._doubt else people

    @property
    def outside_blocks(self) -> int:
        inside = np.ma.filled(self.blocks.fields["structures"], 0).sum() if self.blocks else 0
        return len(self.roofs) - int(inside)

    @property
    def people_by_block(self) -> np.ndarray | None:
        """The site's people, shared out as the raw map's dwellings would house them."""
        if self.blocks is None or not (people := self.people):
            return None
        homes = self.roofs[self.roofs.fields["size_class"] == "dwelling"]
        weights = homes.fields["area_m2"]
        if rates := self.options.occupancies:
            weights = np.array([sum(rates.get(name) or rates[""]) for name in homes.fields[CLASS]])
        rows = zone_of(shapely.point_on_surface(homes.shapes), self.blocks.shapes)
        housed = np.bincount(rows + 1, weights, len(self.blocks) + 1)[1:]
        shares = (people.people * housed / (weights.sum() or 1)).round().astype(int)
        return np.ma.masked_array(shares, np.ma.getmaskarray(self.blocks.fields["dwelling"]))

    @property
    def crowding(self) -> Crowding | None:
        people, area = self.options.population, self.roof_area
        if not people or not area or self._doubt:
            return None
        return population.crowding(area, people, self.options.standard)

    def summary(self) -> dict[str, Any]:
        estimates = self.check.estimates if self.is_checked else {}
        return {
            **self.inventory.origin,
            "count": "checked" if self.is_checked else "unchecked",
            "site": records(self.site)[0],
            "blocks": records(self.blocks) if self.blocks else [],
            "classes": self.classes,
            "roof_m2_percentiles": self.size_percentiles,
            "estimates": {name: asdict(estimate) for name, estimate in estimates.items()},
            "totals": {name: count._asdict() for name, count in self.counts.items()},
            "population": self.people and asdict(self.people),
            "crowding": self.crowding and asdict(self.crowding),
            "notes": self.inventory.notes,
            "withheld": self.withheld,
            "standard_m2_per_person": self.options.standard,
        }

    def write(self, path: Path, sample: int) -> None:
        layers = {"grid": self.grid, "site": self.site}
        layers |= {"blocks": self.blocks} if self.blocks else {}
        styles = {}
        if sample or self.options.checked:
            cells = Layer(self.check.design.cells, self.site.crs)
            layers = {
                SAMPLE_LAYER: sample_layer(cells, sample, self.check.counted, CHECKS),
                **layers,
            }
            layers |= {COUNTED_LAYER: self.check.taught} if self.check.taught else {}
            styles[SAMPLE_LAYER] = sample_style(CHECKS)
        placed = {name: layer.to(self.inventory.file_crs) for name, layer in layers.items()}
        write_layers(path, placed, styles, "census")


def take_census(footprints: VectorFile | Inventory, options: CensusOptions) -> Census:
    if not 0 <= options.bounds_m2[0] < options.bounds_m2[1]:
        raise DwellingsError("--auxiliary-below must be less than --facility-above.")
    if options.occupancy and options.m2_per_person is not None:
        raise DwellingsError("Give --occupancy or --m2-per-person, not both.")
    inventory = footprints if isinstance(footprints, Inventory) else read_inventory(footprints)
    roofs, crs = inventory.roofs, inventory.roofs.crs
    boundary, ground = _site(inventory, options.aoi)
    if ground.area / options.grid_m**2 > MOST_GRID_CELLS:
        raise LimitError(f"The grid would have over {MOST_GRID_CELLS:,} cells. Raise --grid-m.")
    if options.aoi:
        roofs = roofs[zone_of(shapely.point_on_surface(roofs.shapes), np.array([boundary])) == 0]
    roofs = _with_uses(roofs, options, is_models=bool(inventory.origin))
    whole = Layer(np.array([boundary]), crs)
    site = with_counts(whole, roofs, inventory.observed, np.zeros(len(roofs), int))
    blocks = None
    if options.blocks:
        drawn = read_blocks(
            options.blocks, options.block_name, crs, boundary if options.aoi else None
        )
        if not shapely.intersects(drawn.shapes, boundary).any():
            raise DwellingsError(
                f"No block of {options.blocks} lies on the ground of {inventory.path}."
            )
        blocks = with_counts(drawn, roofs, inventory.observed)
    return Census(inventory, options, ground, roofs, site, blocks)


def _with_uses(roofs: Layer, options: CensusOptions, is_models: bool) -> Layer:
    """A roof's class says whether it is a home, if the model learned it or it has an occupancy.

    Otherwise its size does, and a roof of unknown size is a dwelling.
    """
    classes, occupancies = roofs.fields[CLASS], options.occupancies
    if unknown := sorted({*occupancies} - {"", *classes.tolist()}):
        known = ", ".join(sorted({*classes.tolist()} - {""})) or "no classes"
        raise DwellingsError(f"--occupancy names '{unknown[0]}', but the map has {known}.")
    uses = size_classes(roofs.fields["area_m2"], *options.bounds_m2)
    has_bounds = (options.auxiliary_below, options.facility_above) != (None, None)
    is_by_class = (classes != "") & (
        np.isin(classes, [*occupancies]) | (is_models and not has_bounds)
    )
    uses[is_by_class] = np.where(np.isin(classes, [*SIZE_COLOURS]), classes, "dwelling")[
        is_by_class
    ]
    for name, (_, most) in occupancies.items():
        if name:
            uses[classes == name] = (
                "dwelling" if most else "auxiliary" if name == "auxiliary" else "facility"
            )
    return roofs.with_fields(size_class=uses, is_by_size=~is_by_class)


def _site(
    inventory: Inventory, aoi: VectorFile | None
) -> tuple[shapely.Geometry, shapely.Geometry]:
    """Its boundary, and the part that was looked at."""
    observed, boundary = inventory.observed, inventory.area_from(aoi) if aoi else inventory.site
    ground = boundary if observed is None else polygonal(boundary & observed)
    if ground.is_empty or (
        aoi and observed is None and not shapely.intersects(boundary, inventory.roofs.shapes).any()
    ):
        raise DwellingsError(f"{aoi} does not overlap the ground of {inventory.name}.")
    return boundary, ground
