"""Each dwelling followed through any number of dates."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from dwellings.analysis.change import CHANGE_COLOURS
from dwellings.analysis.dates import Dates
from dwellings.analysis.links import Links, link_roofs
from dwellings.analysis.zones import count_in, masked_where_unseen, records
from dwellings.geodata.layer import Layer, joined
from dwellings.outputs.layers import write_layers
from dwellings.outputs.style import Style
from dwellings.scoring.matching import one_to_one

LAYERS = ("series", "blocks")
SIGHTINGS = ("mapped", "kept")
GONE_AFTER = 2  # dates on which a roof is absent; one that then stands there must look like it
ARRIVAL_COLOURS = np.array([(255, 255, 255), (255, 217, 47), (255, 110, 40), (230, 40, 220)])


@dataclass(frozen=True)
class Series:
    dates: Dates
    tracks: Layer  # a row for each dwelling, as last mapped: `id`, `area_m2`, and `states` by date
    zones: Layer | None

    @cached_property
    def labels(self) -> list[str]:
        stated = [each.inventory.origin.get("date") or "" for each in self.dates.maps]
        is_clear = all(stated) and len({*stated}) == len(stated)
        return stated if is_clear else [f"map {number + 1}" for number in range(len(stated))]

    @cached_property
    def stands(self) -> np.ndarray:
        """(dwelling, date). One that is missed between two sightings has stood all along."""
        is_seen = np.isin(self.tracks.fields["states"], SIGHTINGS)
        return _from_then_on(is_seen) & _until_then(is_seen)

    @cached_property
    def roofs(self) -> Layer:
        states, labels = self.tracks.fields["states"], np.array(self.labels)
        has_come = _from_then_on(self.stands)

        def end(beyond: np.ndarray, if_absent: str, if_none: str) -> np.ndarray:
            kinds = [((states == each) & beyond).any(axis=1) for each in ("absent", "uncertain")]
            names = [if_absent, "uncertain", "unobserved"]
            return np.select([*kinds, beyond.any(axis=1)], names, if_none)

        return Layer(self.tracks.shapes, self.tracks.crs).with_fields(
            id=self.tracks.fields["id"],
            first_seen=labels[self.stands.argmax(axis=1)],
            last_seen=labels[::-1][self.stands[:, ::-1].argmax(axis=1)],
            arrival=end(~has_come, "new", "already there"),
            departure=end(has_come & ~self.stands, "removed", "still there"),
            mapped_on=np.sum(states == "mapped", axis=1),
            area_m2=self.tracks.fields["area_m2"],
        )

    @cached_property
    def by_date(self) -> list[dict[str, Any]]:
        """A dwelling is `new` when it is first seen, and `removed` when it is next absent."""
        states, has_come = self.tracks.fields["states"], _from_then_on(self.stands)
        is_absent = (states == "absent") & ~self.stands
        is_gone = _from_then_on(is_absent & has_come)
        is_to_come = _until_then(is_absent & ~has_come)
        is_open = ~(self.stands | is_gone | is_to_come)
        columns = {
            "standing": self.stands,
            "new": np.diff(has_come & is_to_come[:, :1], axis=1, prepend=False),
            "removed": np.diff(is_gone, axis=1, prepend=False),
            "uncertain": is_open & (states == "uncertain"),
            "unobserved": is_open & (states == "unobserved"),
        }
        return [
            {"date": label} | {name: int(each[:, date].sum()) for name, each in columns.items()}
            for date, label in enumerate(self.labels)
        ]

    @cached_property
    def blocks(self) -> Layer | None:
        """What stands in each on each date."""
        if self.zones is None:
            return None
        middles, zones = shapely.point_on_surface(self.tracks.shapes), self.zones
        counts: dict[str, np.ndarray] = {}
        for label, each, stands in zip(self.labels, self.dates.maps, self.stands.T, strict=True):
            count = {label: count_in(middles[stands], zones.shapes)}
            counts |= masked_where_unseen(count, zones.shapes, self.dates.seen_on(each))
        return zones.with_fields(**counts)

    @property
    def colours(self) -> dict[str, str]:
        """For each date of arrival."""
        steps = np.linspace(0, len(ARRIVAL_COLOURS) - 1, len(self.labels))
        bands = [np.interp(steps, range(len(band)), band) for band in ARRIVAL_COLOURS.T]
        hues = (f"#{hue.tobytes().hex()}" for hue in np.transpose(bands).astype(np.uint8))
        return dict(zip(self.labels, hues, strict=True))

    def summary(self) -> dict[str, Any]:
        blocks = self.blocks
        return {
            "dates": self.by_date,
            "fit": [each.inventory.origin.get("fit") for each in self.dates.maps],
            "blocks": records(blocks) if blocks else [],
            "notes": [each.inventory.notes for each in self.dates.maps],
            **self.dates.summary(),
        }

    def write(self, path: Path) -> None:
        crs, blocks = self.dates.latest.file_crs, self.blocks
        layers = (self.roofs.to(crs), blocks.to(crs) if blocks else None)
        colours = self.colours | {"removed": CHANGE_COLOURS["removed"]}
        styles = {"series": Style("if(departure = 'removed', departure, first_seen)", colours)}
        write_layers(path, dict(zip(LAYERS, layers, strict=True)), styles, "change")


def follow(dates: Dates, blocks: Layer | None = None) -> Series:
    """Date by date, so that a further date leaves every id as it was."""
    tracks = _started(dates, 0, np.arange(len(dates.maps[0].roofs)))
    for date in range(1, len(dates.maps)):
        known = len(tracks)
        tracks, is_fresh = _linked(dates, tracks, date)
        _look_forward(dates, tracks, date)
        _look_back(dates, tracks, date, known + np.flatnonzero(is_fresh))
    tracks = tracks.with_fields(id=np.arange(1, len(tracks) + 1))
    return Series(dates, tracks[dates.on_site(tracks)], blocks)


def _started(dates: Dates, date: int, rows: np.ndarray) -> Layer:
    states = np.full((len(rows), len(dates.maps)), "", "U10")
    states[:, date] = "mapped"
    return dates.maps[date].roofs[rows].with_fields(states=states, drawn=np.full(len(rows), date))


def _linked(dates: Dates, tracks: Layer, date: int) -> tuple[Layer, np.ndarray]:
    """The tracks with this date's roofs, and which of the added ones have no past yet."""
    roofs, states = dates.maps[date].roofs, tracks.fields["states"]
    links = _without_rebuilt(dates, tracks, date, link_roofs(tracks, roofs))
    linked = links.first
    states[linked, date] = "mapped"
    heirs, taken = one_to_one(linked, links.second)
    # A row that this map joins keeps the outlines of its parts.
    is_single = np.bincount(links.second, minlength=len(roofs))[taken] == 1
    redrawn, outlines = heirs[is_single], roofs[taken[is_single]]
    tracks.shapes[redrawn], tracks.fields["drawn"][redrawn] = outlines.shapes, date
    tracks.fields["area_m2"][redrawn] = outlines.fields["area_m2"]
    # Where it splits an earlier outline, each part has that outline's past.
    parent = np.full(len(roofs), -1)
    parent[links.second[::-1]] = linked[::-1]
    others = np.delete(np.arange(len(roofs)), taken)
    added, is_part = _started(dates, date, others), parent[others] >= 0
    added.fields["states"][is_part] = states[parent[others[is_part]]]
    return joined(tracks, added), ~is_part


def _without_rebuilt(dates: Dates, tracks: Layer, date: int, links: Links) -> Links:
    """A roof that has long been absent is back only if it is as it was, as from under a tree."""
    rows = np.unique(links.first)
    gone = rows[~_is_live(tracks.fields["states"][rows])]
    others = gone[_fates_since_drawn(dates, tracks, gone, date) != "kept"]
    return Links(*(side[~np.isin(links.first, others)] for side in links))


def _look_forward(dates: Dates, tracks: Layer, date: int) -> None:
    states = tracks.fields["states"]
    missing = np.flatnonzero(_is_live(states) & (states[:, date] == ""))
    states[missing, date] = _fates_since_drawn(dates, tracks, missing, date)


def _look_back(dates: Dates, tracks: Layer, date: int, rows: np.ndarray) -> None:
    states = tracks.fields["states"]
    for earlier in reversed(range(date)):
        states[rows, earlier] = dates.fates(tracks.shapes[rows], date, earlier)
        rows = rows[_is_live(states[rows, ::-1])]


def _fates_since_drawn(dates: Dates, tracks: Layer, rows: np.ndarray, date: int) -> np.ndarray:
    found, drawn = np.full(len(rows), "", "U10"), tracks.fields["drawn"][rows]
    for own in np.unique(drawn).tolist():
        found[drawn == own] = dates.fates(tracks.shapes[rows[drawn == own]], own, date)
    return found


def _is_live(states: np.ndarray) -> np.ndarray:
    is_since_seen = ~_until_then(np.isin(states, SIGHTINGS))
    return np.sum(is_since_seen & (states == "absent"), axis=1) < GONE_AFTER


def _from_then_on(is_so: np.ndarray) -> np.ndarray:
    return np.logical_or.accumulate(is_so, axis=1)


def _until_then(is_so: np.ndarray) -> np.ndarray:
    return _from_then_on(is_so[:, ::-1])[:, ::-1]
