"""Maps of one place on several dates, laid over each other, and what each date says of a roof."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
import shapely

from dwellings.analysis.evidence import USUAL_TRACE, fates, signs_of_loss
from dwellings.analysis.inventory import Inventory, read_inventory
from dwellings.analysis.likeness import PlacedImage, measure_likeness
from dwellings.analysis.links import Links, link_roofs
from dwellings.analysis.zones import read_blocks, zone_of
from dwellings.errors import DwellingsError, LimitError
from dwellings.geodata.image import Image
from dwellings.geodata.layer import Layer, as_areas, cut, polygonal, reproject, translate
from dwellings.geodata.provenance import recorded_image
from dwellings.geodata.vectors import DOUBTFUL_LAYER, VectorFile
from dwellings.mapping.fitness import SMALLEST_DOUBTFUL_M2
from dwellings.scoring.matching import overlaps
from dwellings.scoring.shift import find_shift

MOST_DATES = 100
EDGE_M = 1.0
SEEN = 0.9  # of a roof's ground must be observed before its absence means anything
EVERYWHERE = shapely.box(-1e7, -1e7, 1e7, 1e7)


@dataclass(frozen=True)
class DatedMap:
    """Its shapes are moved to where the latest map has the same ground."""

    inventory: Inventory
    shift_m: np.ndarray  # east and north
    image: Image | None

    @cached_property
    def roofs(self) -> Layer:
        """With `area_m2`. A point is a small disc."""
        own = self.inventory.roofs
        shapes = as_areas(translate(own.shapes, self.shift_m))
        return Layer(shapes, own.crs, {"area_m2": own.fields["area_m2"]})

    @cached_property
    def seen(self) -> shapely.Geometry:
        """Less a margin, since a roof's sliver at the edge of a gap is found only by chance."""
        observed = self.inventory.observed
        return EVERYWHERE if observed is None else translate(observed, self.shift_m).buffer(-EDGE_M)

    @property
    def is_by_model(self) -> bool:
        return bool(self.inventory.origin)

    @property
    def placed_image(self) -> PlacedImage | None:
        return PlacedImage(self.image, self.shift_m) if self.image else None

    def trace_of(self, shapes: np.ndarray) -> np.ndarray:
        """The share of each shape that the map has a find on, however doubtful."""
        if not np.any(shapely.area(self._doubtful) >= SMALLEST_DOUBTFUL_M2):  # it keeps none
            return np.full(len(shapes), USUAL_TRACE)
        pairs = overlaps(shapes, np.concatenate([self._doubtful, self.roofs.shapes]))
        return (np.bincount(pairs.first, pairs.area, len(shapes)) / shapely.area(shapes)).clip(0, 1)

    @cached_property
    def _doubtful(self) -> np.ndarray:
        layer = self.inventory.layer(DOUBTFUL_LAYER)
        return translate(layer.shapes, self.shift_m) if layer else np.empty(0, object)


@dataclass(frozen=True)
class Dates:
    maps: list[DatedMap]  # the earliest first
    hidden: shapely.Geometry | None
    boundary: shapely.Geometry | None
    _links: dict[tuple[int, int], Links] = field(default_factory=dict, init=False)

    @property
    def latest(self) -> Inventory:
        return self.maps[-1].inventory

    @property
    def lacking_images(self) -> list[DatedMap]:
        """Layers that people drew need none, unless they are set against a model's."""
        is_needed = any(each.is_by_model for each in self.maps)
        return [each for each in self.maps if is_needed and each.image is None]

    def summary(self) -> dict[str, list[str]]:
        unstated = [each for each in self.maps if each.inventory.observed is None]
        return {
            "assumed_observed": [each.inventory.name for each in unstated],
            "without_image": [each.inventory.name for each in self.lacking_images],
        }

    def read_blocks(self, file: VectorFile | None, name_column: str | None) -> Layer | None:
        return file and read_blocks(file, name_column, self.latest.roofs.crs, self.boundary)

    def seen_on(self, *maps: DatedMap) -> shapely.Geometry:
        seen = shapely.intersection_all([each.seen for each in maps])
        return polygonal(seen - self.hidden if self.hidden else seen)

    def on_site(self, roofs: Layer) -> np.ndarray:
        if self.boundary is None:
            return np.ones(len(roofs), bool)
        return zone_of(shapely.point_on_surface(roofs.shapes), np.array([self.boundary])) == 0

    def is_in_both(self, date: int, other: int) -> np.ndarray:
        """For each roof of a date's map, whether the other map has it."""
        first, second = sorted((date, other))
        if (first, second) not in self._links:
            self._links[first, second] = link_roofs(self.maps[first].roofs, self.maps[second].roofs)
        rows = self._links[first, second][date != first]
        return np.isin(np.arange(len(self.maps[date].roofs)), rows)

    def fates(self, roofs: np.ndarray, date: int, other_date: int) -> np.ndarray:
        """`absent`, `kept`, `uncertain` or `unobserved`: what another date says of these roofs."""
        own, other = self.maps[date], self.maps[other_date]
        found = np.full(len(roofs), "unobserved")
        is_seen = shapely.area(cut(roofs, self.seen_on(own, other))) > SEEN * shapely.area(roofs)
        asked, first, second = roofs[is_seen], own.placed_image, other.placed_image
        if not (own.is_by_model or other.is_by_model):
            found[is_seen] = "absent"
        elif first and second and len(asked):
            stayed = own.roofs.shapes[self.is_in_both(date, other_date)]
            likeness = measure_likeness(asked, stayed, self.latest.roofs.crs, first, second)
            signs = signs_of_loss(*likeness, other.trace_of(asked))
            found[is_seen] = fates(signs, shapely.get_coordinates(shapely.centroid(asked)))
        else:
            found[is_seen] = "uncertain"
        return found


def open_dates(
    files: Sequence[VectorFile],
    images: Sequence[Image | None] = (),
    hidden: VectorFile | None = None,
    aoi: VectorFile | None = None,
) -> Dates:
    """An image that is not given is the one that `predict` recorded, if it is still there."""
    if len(files) > MOST_DATES:
        raise LimitError(f"A series may have {MOST_DATES} dates.")
    if len(images) not in (0, len(files)):
        raise DwellingsError(f"Name an image for each of the {len(files)} maps, in their order.")
    latest = read_inventory(files[-1])
    inventories = [*(read_inventory(file, latest.roofs.crs) for file in files[:-1]), latest]
    _check_comparable(inventories)
    maps: list[DatedMap] = []
    for inventory, image in zip(
        inventories[::-1], images[::-1] or [None] * len(files), strict=True
    ):
        shift = np.zeros(2)
        if maps:
            shift = maps[0].shift_m + find_shift(
                inventory.roofs.shapes, maps[0].inventory.roofs.shapes
            )
        if image:
            check_shows(image, inventory)
        maps.insert(0, DatedMap(inventory, shift, image or _recorded(inventory)))
    return Dates(maps, *(latest.area_from(file) if file else None for file in (hidden, aoi)))


def check_shows(image: Image, inventory: Inventory) -> None:
    date = inventory.origin.get("date")
    if date and image.date and str(image.date) != date:
        raise DwellingsError(f"{image.name} is of {image.date}, but {inventory.name} is of {date}.")
    if not reproject(image.outline, image.crs, inventory.roofs.crs).intersects(inventory.site):
        raise DwellingsError(f"{image.name} does not show the ground of {inventory.name}.")


def _recorded(inventory: Inventory) -> Image | None:
    return recorded_image(inventory.source, inventory.path.parent) if inventory.source else None


def _check_comparable(inventories: Sequence[Inventory]) -> None:
    extents = [
        shapely.box(*shapely.total_bounds([each.observed, *each.roofs.shapes]))
        for each in inventories
    ]
    for each, extent in zip(inventories, extents, strict=True):
        if not extent.intersects(extents[-1]):
            raise DwellingsError(f"{each.name} and {inventories[-1].name} show different places.")
    for before, after in combinations(inventories, 2):
        first, second = (side.origin.get("date") for side in (before, after))
        if first and second and first > second:
            raise DwellingsError(
                f"{before.name} ({first}) is later than {after.name} ({second}). Swap them."
            )
