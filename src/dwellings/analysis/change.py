"""What is new, removed and kept between two maps of one place."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from dwellings.analysis.dates import Dates
from dwellings.analysis.inventory import Inventory
from dwellings.analysis.sample import SAMPLE_LAYER, sample_style
from dwellings.analysis.zones import count_in, masked_where_unseen, records
from dwellings.geodata.layer import Layer
from dwellings.outputs.layers import write_layers
from dwellings.outputs.style import Style

CHANGE_COLOURS = {
    "new": "#00e5ff",
    "removed": "#ff3030",
    "kept": "#ffffff",
    "uncertain": "#ff9f40",
    "unobserved": "#b388ff",
}
CHANGES = ("new", "removed")
LAYERS = ("change", "blocks")


@dataclass(frozen=True)
class Change:
    dates: Dates  # of two maps
    earlier: Layer  # every roof of the earlier map, with `change` and `is_in_both`
    later: Layer
    blocks: Layer | None

    @property
    def before(self) -> Inventory:
        return self.dates.maps[0].inventory

    @property
    def after(self) -> Inventory:
        return self.dates.latest

    @property
    def shift_m(self) -> np.ndarray:
        """Of the later map from the earlier, east and north."""
        return self.dates.maps[0].shift_m

    @cached_property
    def roofs(self) -> Layer:
        """A roof of both maps once, as the later has it."""
        sides = {"after": self.later, "before": self.earlier[~self.earlier.fields["is_in_both"]]}
        shapes = np.concatenate([side.shapes for side in sides.values()])
        return Layer(shapes, self.later.crs).with_fields(
            change=np.concatenate([side.fields["change"] for side in sides.values()]),
            area_m2=np.concatenate([side.fields["area_m2"] for side in sides.values()]),
            map=np.repeat(list(sides), [len(side) for side in sides.values()]),
        )

    @property
    def totals(self) -> dict[str, int]:
        return _totals(self.roofs)

    @property
    def net_growth(self) -> int:
        return self.totals["new"] - self.totals["removed"]

    @property
    def by_date(self) -> dict[str, dict[str, int]]:
        """Each map's roofs by class, which add up to its `total`."""
        sides = {"before": self.earlier, "after": self.later}
        return {date: {"total": len(roofs), **_totals(roofs)} for date, roofs in sides.items()}

    def summary(self) -> dict[str, Any]:
        sides = {"before": self.before, "after": self.after}
        return {
            **self.totals,
            **self.by_date,
            "fit": {date: side.origin.get("fit") for date, side in sides.items()},
            "shift_m": self.shift_m.round(2).tolist(),
            "blocks": records(self.blocks) if self.blocks else [],
            "notes": {date: side.notes for date, side in sides.items()},
            **self.dates.summary(),
        }

    def write(self, path: Path, sample: Layer | None = None) -> None:
        layers = dict(zip(LAYERS, (self.roofs, self.blocks), strict=True))
        styles = {"change": Style("change", CHANGE_COLOURS)}
        if sample:
            layers[SAMPLE_LAYER], styles[SAMPLE_LAYER] = sample, sample_style(CHANGES)
        crs = self.after.file_crs
        placed = {name: None if each is None else each.to(crs) for name, each in layers.items()}
        write_layers(path, placed, styles, "change")


def find_change(dates: Dates, blocks: Layer | None = None) -> Change:
    """Between the first map and the last."""
    dates = replace(dates, maps=[dates.maps[0], dates.maps[-1]])

    def classed(date: int, if_absent: str) -> Layer:
        roofs = dates.maps[date].roofs.with_fields(is_in_both=dates.is_in_both(date, 1 - date))
        roofs = roofs[dates.on_site(roofs)]
        is_alone, states = ~roofs.fields["is_in_both"], np.full(len(roofs), "kept", "U10")
        states[is_alone] = dates.fates(roofs.shapes[is_alone], date, 1 - date)
        return roofs.with_fields(change=np.where(states == "absent", if_absent, states))

    change = Change(dates, classed(0, "removed"), classed(1, "new"), None)
    return replace(change, blocks=_by_block(blocks, change)) if blocks else change


def _totals(roofs: Layer) -> dict[str, int]:
    return {name: int(np.sum(roofs.fields["change"] == name)) for name in CHANGE_COLOURS}


def _by_block(zones: Layer, change: Change) -> Layer:
    roofs, seen = change.roofs, change.dates.seen_on(*change.dates.maps)
    middles = shapely.point_on_surface(roofs.shapes)
    counts = {
        name: count_in(middles[roofs.fields["change"] == name], zones.shapes)
        for name in CHANGE_COLOURS
    }
    unobserved = counts.pop("unobserved")
    known = masked_where_unseen(counts, zones.shapes, seen)
    return zones.with_fields(**known, unobserved=unobserved)
