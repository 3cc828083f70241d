"""What is new, removed and kept between two maps of one place."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS

from dwellings.analysis.census import records
from dwellings.analysis.inventory import Inventory, read_blocks, read_inventory, zone_of
from dwellings.errors import DwellingsError
from dwellings.geodata.layer import Layer, cut, polygonal, translate
from dwellings.geodata.output import write_layers
from dwellings.geodata.style import Style
from dwellings.geodata.vectors import DOUBTFUL_LAYER, read_beside
from dwellings.scoring.matching import overlaps
from dwellings.scoring.shift import find_shift

CHANGE_COLOURS = {
    "new": "#00e5ff",
    "removed": "#ff3030",
    "kept": "#ffffff",
    "unobserved": "#b388ff",
}
SAME_ROOF = 0.3  # of the smaller of two outlines, shared
LEAST_COVER = 0.15  # of the roof itself, so that a speck cannot vouch for it
EDGE_M = 1.0
SEEN = 0.9  # of a roof's ground must be observed before its absence means anything


@dataclass(frozen=True)
class Change:
    before: Inventory
    after: Inventory
    roofs: Layer  # where AFTER has them, with `change` and `area_m2`
    blocks: Layer | None
    shift_m: np.ndarray  # of AFTER from BEFORE, east and north

    @property
    def totals(self) -> dict[str, int]:
        return {name: int(np.sum(self.roofs.fields["change"] == name)) for name in CHANGE_COLOURS}

    @property
    def assumed_observed(self) -> list[str]:
        return [side.name for side in (self.before, self.after) if side.observed is None]

    def summary(self) -> dict[str, Any]:
        return {
            **self.totals,
            "shift_m": self.shift_m.round(2).tolist(),
            "blocks": records(self.blocks) if self.blocks else [],
            "assumed_observed": self.assumed_observed,
        }

    def write(self, path: Path) -> None:
        layers = {"change": self.roofs} | ({"blocks": self.blocks} if self.blocks else {})
        placed = {name: layer.to(self.after.file_crs) for name, layer in layers.items()}
        write_layers(path, placed, {"change": Style("change", CHANGE_COLOURS)})


def find_change(
    before_file: Path,
    after_file: Path,
    blocks: Path | None = None,
    block_name: str | None = None,
    hidden: Path | None = None,
    aoi: Path | None = None,
) -> Change:
    """Roofs that one map splits and the other joins are kept, and counted as AFTER has them."""
    after = read_inventory(after_file)
    crs = after.roofs.crs
    before = read_inventory(before_file, crs)
    _check_comparable(before, after)
    shift = find_shift(before.roofs.shapes, after.roofs.shapes)
    old, new = translate(before.roofs.shapes, shift), after.roofs.shapes
    faint_old, faint_new = (_doubtful(file, crs) for file in (before_file, after_file))
    gone = old[~_is_among(old, new)]
    seen = _seen_on_both_dates(before, after, shift, hidden)

    def classed(shapes: np.ndarray, other_date: np.ndarray, otherwise: str) -> np.ndarray:
        states = np.full(len(shapes), "kept", "U10")
        alone = ~_is_among(shapes, other_date)
        share = shapely.area(cut(shapes[alone], seen)) / shapely.area(shapes[alone])
        states[alone] = np.where(share > SEEN, otherwise, "unobserved")
        return states

    # A roof near the threshold comes and goes with the light, so a faint find is enough to keep it.
    earlier = np.concatenate([old, translate(faint_old, shift)])
    states = np.concatenate([classed(new, earlier, "new"), classed(gone, faint_new, "removed")])
    shapes = np.concatenate([new, gone])
    roofs = Layer(shapes, crs, {"change": states, "area_m2": shapely.area(shapes).round(2)})
    middles = shapely.point_on_surface(shapes)
    if aoi:
        inside = zone_of(middles, np.array([after.area_from(aoi)])) == 0
        roofs, states, middles = roofs[inside], states[inside], middles[inside]

    zones = read_blocks(blocks, block_name, crs) if blocks else None
    if zones:
        zone = zone_of(middles, zones.shapes)
        counts = {
            name: np.bincount(zone[(states == name) & (zone >= 0)], minlength=len(zones))
            for name in CHANGE_COLOURS
        }
        zones = zones.with_fields(**counts)
    return Change(before, after, roofs, zones, shift)


def _doubtful(footprints: Path, crs: CRS) -> np.ndarray:
    layer = read_beside(footprints, DOUBTFUL_LAYER)
    return layer.to(crs).shapes if layer else np.empty(0, object)


def _is_among(shapes: np.ndarray, others: np.ndarray) -> np.ndarray:
    pairs = overlaps(shapes, others)
    own, other = shapely.area(shapes)[pairs.first], shapely.area(others)[pairs.second]
    same = pairs.area > np.maximum(SAME_ROOF * np.minimum(own, other), LEAST_COVER * own)
    return np.isin(np.arange(len(shapes)), pairs.first[same])


def _seen_on_both_dates(
    before: Inventory, after: Inventory, shift: np.ndarray, hidden: Path | None
) -> shapely.Geometry:
    """Less a margin, since the sliver of a roof at the edge of a gap is found only by chance."""
    seen = shapely.box(-1e7, -1e7, 1e7, 1e7)
    for side, offset in ((before, shift), (after, np.zeros(2))):
        if side.observed is not None:
            seen &= translate(side.observed, offset).buffer(-EDGE_M)
    return polygonal(seen - after.area_from(hidden) if hidden else seen)


def _check_comparable(before: Inventory, after: Inventory) -> None:
    extents = [
        shapely.box(*shapely.total_bounds([side.observed, *side.roofs.shapes]))
        for side in (before, after)
    ]
    if not extents[0].intersects(extents[1]):
        raise DwellingsError(f"{before.name} and {after.name} show different places.")
    first, second = (side.origin.get("date") for side in (before, after))
    if first and second and first > second:
        raise DwellingsError(
            f"{before.name} ({first}) is later than {after.name} ({second}). Swap them."
        )
