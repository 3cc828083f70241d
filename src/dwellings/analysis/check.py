"""A map set against the sample of cells that a person counted."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from dwellings.analysis.estimate import Estimate, TooLittleEvidenceError, estimate_total
from dwellings.analysis.inventory import Inventory
from dwellings.analysis.sample import CHECKS, are_same_cells, read_counted, read_sample
from dwellings.analysis.sampling import Design, Signs, design_sample
from dwellings.analysis.sampling_0_2 import design_of_0_2
from dwellings.analysis.zones import count_in
from dwellings.errors import DwellingsError
from dwellings.geodata.layer import Layer, polygonal
from dwellings.geodata.vectors import DOUBTFUL_LAYER, TEXTURE_LAYER

HAIR_M = 0.01  # closes the gaps that rounding leaves between adjoining cells


class Check(NamedTuple):
    design: Design
    counted: dict[str, np.ndarray]  # the first cells' counts, for each column that is filled in
    estimates: dict[str, Estimate]
    lacking: str | None = None  # why there is no estimate yet
    taught: Layer | None = None


class SamplingFrame:
    """Taught cells add their own counts, and are no evidence of the map's error elsewhere."""

    def __init__(self, design: Design, roofs: Layer, taught: Layer | None = None):
        middles = shapely.point_on_surface(roofs.shapes)
        homes = middles[roofs.fields["may_be_home"]]
        self.design, self._taught = design, taught
        self._mapped = {
            "structures": count_in(middles, design.cells),
            "dwellings": count_in(homes, design.cells),
        }

    def check(self, counted: dict[str, np.ndarray], half_width: float) -> Check:
        estimates, lacking = {}, None
        for name, counts in counted.items():
            known = float(self._taught.fields[name].sum()) if self._taught else 0
            try:
                estimates[name] = estimate_total(
                    self.design, self._mapped[name], counts, half_width, known
                )
            except TooLittleEvidenceError as error:
                lacking = str(error)
        return Check(self.design, counted, estimates, None if estimates else lacking, self._taught)


def sampling_frame(
    inventory: Inventory, roofs: Layer, ground: shapely.Geometry, taught: Layer | None, seed: int
) -> SamplingFrame:
    if taught:
        ground = polygonal(ground - taught.union().buffer(HAIR_M, join_style="mitre"))
    signs = signs_of(inventory, shapely.point_on_surface(roofs.shapes))
    return SamplingFrame(design_sample(ground, signs, seed), roofs, taught)


def check_map(
    inventory: Inventory,
    roofs: Layer,
    ground: shapely.Geometry,
    sample: Path | None,
    seed: int,
    half_width: float,
) -> Check:
    taught = read_counted(sample, roofs.crs) if sample else None
    frame = sampling_frame(inventory, roofs, ground, taught, seed)
    if sample is None:
        return frame.check({}, half_width)
    if not len(frame.design.cells):  # the whole site was taught
        return frame.check(dict.fromkeys(CHECKS, np.empty(0)), half_width)
    cells, counted = read_sample(sample, roofs.crs, CHECKS)
    if not are_same_cells(cells, frame.design.cells[: len(cells)]):
        middles = shapely.point_on_surface(roofs.shapes)
        frame = SamplingFrame(design_of_0_2(ground, middles, seed), roofs)
    if not are_same_cells(cells, frame.design.cells[: len(cells)]):
        raise DwellingsError(
            f"The cells of {sample} were moved, or drawn from other footprints, --aoi or --seed."
        )
    check = frame.check(counted, half_width)
    return check._replace(lacking=check.lacking and f"{sample}: {check.lacking}")


def signs_of(inventory: Inventory, middles: np.ndarray) -> Signs:
    doubtful, texture = inventory.layer(DOUBTFUL_LAYER), inventory.layer(TEXTURE_LAYER)
    signs = Signs(middles, shapely.centroid(doubtful.shapes)) if doubtful else Signs(middles)
    if texture is None:
        return signs
    is_busy = texture.fields["level"] == "busy"
    return signs._replace(textured=texture.shapes, busy=texture.shapes[is_busy])
