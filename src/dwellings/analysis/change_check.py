"""A change set against the sample of cells in which a person counted new and removed roofs."""

from pathlib import Path

import numpy as np
import shapely

from dwellings.analysis.change import CHANGES, Change
from dwellings.analysis.check import Check, signs_of
from dwellings.analysis.estimate import TooLittleEvidenceError, estimate_change
from dwellings.analysis.sample import are_same_cells, read_sample
from dwellings.analysis.sampling import CHANGE_STRATA, design_sample
from dwellings.analysis.zones import count_in
from dwellings.errors import DwellingsError
from dwellings.geodata.layer import Layer, polygonal, translate

FEWEST_CHECKED = 60  # more than for a count, since change is rarer
ROOF_M = 10  # beyond the last roof of a layer that does not state its ground
UNCERTAIN = 0.25  # what an uncertain roof counts for, in the figure that the sample corrects


class ChangeFrame:
    """The cells follow from the two maps alone, so a sample holds with or without the images."""

    def __init__(self, change: Change, seed: int):
        dates, sides = change.dates, (change.later, change.earlier)
        middles = [shapely.point_on_surface(side.shapes) for side in sides]
        is_in_both = np.concatenate([side.fields["is_in_both"] for side in sides])
        signs = signs_of(change.after, np.concatenate(middles)[~is_in_both])
        hints = np.concatenate([signs.doubtful, np.concatenate(middles)[is_in_both]])
        sites = [translate(each.inventory.site, each.shift_m) for each in dates.maps]
        ground = dates.seen_on(*dates.maps) & shapely.union_all(sites).buffer(ROOF_M, quad_segs=1)
        ground = polygonal(ground & dates.boundary if dates.boundary else ground)
        design = design_sample(ground, signs._replace(doubtful=hints), seed, CHANGE_STRATA)
        self.design = design._replace(fewest_checked=FEWEST_CHECKED)
        self.cells = Layer(self.design.cells, change.later.crs)
        self._mapped = {
            name: count_in(points[states == name], self.design.cells)
            + UNCERTAIN * count_in(points[states == "uncertain"], self.design.cells)
            for name, points, side in zip(CHANGES, middles, sides, strict=True)
            for states in [side.fields["change"]]
        }

    def check(self, counted: dict[str, np.ndarray]) -> Check:
        mapped, checked = ([each[name] for name in CHANGES] for each in (self._mapped, counted))
        try:
            estimates = estimate_change(self.design, np.array(mapped), np.array(checked))
        except TooLittleEvidenceError as error:
            return Check(self.design, counted, {}, str(error))
        return Check(self.design, counted, dict(zip((*CHANGES, "net"), estimates, strict=True)))

    def check_file(self, sample: Path) -> Check:
        cells, counted = read_sample(sample, self.cells.crs, CHANGES)
        if not are_same_cells(cells, self.design.cells[: len(cells)]):
            raise DwellingsError(
                f"The cells of {sample} were moved, or drawn from other maps, --aoi, --hidden "
                "or --seed."
            )
        if len({len(counted.get(name, ())) for name in CHANGES}) > 1:
            raise DwellingsError(f"{sample}: each checked cell needs both 'new' and 'removed'.")
        return self.check(counted)
