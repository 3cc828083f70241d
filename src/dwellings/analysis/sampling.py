"""Which cells a person checks, and in what order.

Cells are small and of one size, so that no error of the model makes one slow to count. The map
and the image only decide where cells are drawn more densely.
"""

from typing import NamedTuple

import numpy as np
import shapely

from dwellings.geodata.layer import cut

CELL_M = 25
NEAR_M = 40  # a roof that was missed seldom stands further from all that were found
FEWEST_CHECKED = 40
LEAST_SHARE, MOST_EMPTY_SHARE = 0.08, 0.3  # of the sample, for one stratum
GOLDEN = (5**0.5 - 1) / 2


class Stratum(NamedTuple):
    rate: float  # how densely it is sampled
    surprise: float  # what one of its cells may hide, as a share of a typical inhabited cell


MAPPED = Stratum(1.0, 1.0)  # the map has a roof in the cell
LIKELY = Stratum(0.7, 1.0)  # a roof or a doubtful find is near, or the image is busy there
OPEN = Stratum(0.2, 0.25)  # no sign either way
PLAIN = Stratum(0.05, 0.025)  # nothing stands out in the image
STRATA = (MAPPED, LIKELY, OPEN, PLAIN)
# The same four for a change, where the first has a roof that only one of the maps has.
CHANGE_STRATA = (Stratum(1.0, 0.5), Stratum(0.3, 0.2), Stratum(0.1, 0.05), Stratum(0.03, 0.01))


class Design(NamedTuple):
    """Cells that tile the ground. The first n, for any n, are a stratified random sample."""

    cells: np.ndarray
    stratum: np.ndarray  # each cell's row in `strata`
    strata: tuple[Stratum, ...] = STRATA
    fewest_checked: int = FEWEST_CHECKED


class Signs(NamedTuple):
    """What hints at dwellings. The polygons are None where the image's texture is not known."""

    roofs: np.ndarray  # the middles of the map's
    doubtful: np.ndarray = np.empty(0, object)
    textured: np.ndarray | None = None
    busy: np.ndarray = np.empty(0, object)


def stratify(
    ground: shapely.Geometry, signs: Signs, strata: tuple[Stratum, ...] = STRATA
) -> Design:
    """The cells and their strata, in no order yet."""
    cells = _squares(ground)
    index = shapely.STRtree(cells)
    stratum = np.full(len(cells), STRATA.index(OPEN))
    if signs.textured is not None:
        stratum[:] = STRATA.index(PLAIN)
        stratum[index.query(signs.textured, "intersects")[1]] = STRATA.index(OPEN)
    mapped = np.unique(index.query(signs.roofs, "intersects")[1])
    around = shapely.bounds(cells[mapped]) + np.array([-1, -1, 1, 1]) * NEAR_M
    hints = np.concatenate([shapely.box(*around.T), signs.doubtful, signs.busy])
    stratum[index.query(hints, "intersects")[1]] = STRATA.index(LIKELY)
    stratum[mapped] = STRATA.index(MAPPED)
    return Design(cells, stratum, strata)


def draw(design: Design, seed: int) -> np.ndarray:
    """Rows of the cells. The strata take turns, and each spreads its draws over the site."""
    random, turn = np.random.default_rng(seed), np.zeros(len(design.cells))
    places = shapely.bounds(design.cells).reshape(-1, 2, 2).mean(axis=1) // CELL_M
    along = _z_order((places - places.min(axis=0)).astype(int) + random.integers(64, size=2))
    for number, share in enumerate(_shares(design)):
        rows = np.flatnonzero(design.stratum == number)
        if len(rows):
            # Golden steps fall evenly at every length. The random start gives each cell one chance.
            order = np.argsort(np.arange(len(rows)) * GOLDEN % 1)
            turn[rows[np.argsort(along[rows])]] = (
                np.roll(order, random.integers(len(rows))) + 0.5
            ) / share
    return np.argsort(turn, kind="stable")


def design_sample(
    ground: shapely.Geometry, signs: Signs, seed: int, strata: tuple[Stratum, ...] = STRATA
) -> Design:
    if ground.is_empty:
        return Design(np.empty(0, object), np.empty(0, int))
    design = stratify(ground, signs, strata)
    order = draw(design, seed)
    return Design(design.cells[order], design.stratum[order], strata)


def _squares(ground: shapely.Geometry) -> np.ndarray:
    places = []
    for bounds in shapely.bounds(shapely.get_parts(ground)) / CELL_M:
        (left, bottom), (right, top) = np.floor(bounds[:2]), np.ceil(bounds[2:])
        places.append(np.mgrid[left:right, bottom:top].reshape(2, -1).T)
    corners = np.unique(np.concatenate(places), axis=0) * CELL_M
    cells = cut(shapely.box(*corners.T, *(corners + CELL_M).T), ground)
    return cells[shapely.area(cells) > 0]


def _z_order(places: np.ndarray) -> np.ndarray:
    """Positions along a curve on which neighbours on the ground mostly stay neighbours."""
    bits = range(int(places.max()).bit_length())
    return np.sum([((places >> bit) & 1) @ (1, 2) << 2 * bit for bit in bits], axis=0)


def _shares(design: Design) -> np.ndarray:
    """Wide empty land must not crowd the camp out of the sample, nor go unchecked."""
    sizes = np.bincount(design.stratum, minlength=len(STRATA))
    shares = sizes * np.array([stratum.rate for stratum in design.strata])
    is_empty = np.array([stratum in (OPEN, PLAIN) for stratum in STRATA])
    settled, empty = shares[~is_empty].sum(), shares[is_empty].sum()
    if settled and empty:
        shares[is_empty] *= min(1, settled / empty * MOST_EMPTY_SHARE / (1 - MOST_EMPTY_SHARE))
    return np.maximum(shares / shares.sum(), LEAST_SHARE)
