"""Whether a roof that one map lacks is gone from that map's image, or was only missed.

Each measure is set against the roofs that both maps have. These show how much a roof that
stands differs between this very pair of images, through sensor, season and light.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from dwellings.analysis.likeness import Likeness

# The log odds that a roof is gone: a logistic fit on real pairs and a synthetic one.
PATTERN, EDGES, COLOUR, TRACE, BIAS = -2.5, -4.8, 2.5, -0.75, -7.4
STANDS_BELOW = -2.5
NEIGHBOURS, CAUTION = 6, 6.5
# What is assumed of a pair with few common roofs, and as how many roofs it counts.
USUAL_PATTERN, USUAL_EDGES, USUAL_SPREAD, ASSUMED = 0.7, 0.55, (0.12, 0.05, 0.05), 5
MOST_EXPECTED = 0.85  # a correlation above it shows that a roof stands, however alike the rest
USUAL_TRACE = 0.15


def signs_of_loss(roofs: Likeness, stayed: Likeness, trace: np.ndarray) -> np.ndarray:
    """(roof, sign). `trace` is the share of each roof that the other map has any find on."""

    def expected(values: np.ndarray, usual: float) -> float:
        return min(float(np.median(np.append(values, [usual] * ASSUMED))), MOST_EXPECTED)

    pattern, edges = expected(stayed.pattern, USUAL_PATTERN), expected(stayed.edges, USUAL_EDGES)
    plain = Likeness(*(each[stayed.pattern + stayed.edges >= pattern + edges] for each in stayed))
    recoloured = np.log1p(_colour_change(roofs, plain))
    signs = roofs.pattern - pattern, roofs.edges - edges, recoloured, np.log(trace + 0.05)
    return np.stack(signs, axis=1)


def fates(signs: np.ndarray, middles: np.ndarray) -> np.ndarray:
    """Where the map has missed the standing roofs nearby, it takes more to call one absent."""
    odds = (signs * (PATTERN, EDGES, COLOUR, TRACE)).sum(axis=1) + BIAS
    nearest = KDTree(middles).query(middles, range(1, min(NEIGHBOURS + 1, len(odds)) + 1))[1]
    gone_nearby = (expit(odds)[nearest[:, 1:]].sum(axis=1) + 0.5) / nearest.shape[1]
    is_absent = odds > CAUTION * np.maximum(0.5 - gone_nearby, 0)
    return np.select([is_absent, odds < STANDS_BELOW], ["absent", "kept"], "uncertain")


def _colour_change(roofs: Likeness, stayed: Likeness) -> np.ndarray:
    """In spreads, from the colour that roofs like it took on in the other image."""
    middle = np.median(np.concatenate([stayed.own_colour, roofs.own_colour]), axis=0)

    def terms(each: Likeness) -> tuple[np.ndarray, np.ndarray]:
        colours = np.insert(each.own_colour - middle, 3, 1, axis=1)
        return colours, each.other_colour - each.own_colour

    (known, moved), (asked, found) = terms(stayed), terms(roofs)
    # Drawn towards no change, which matters only if few roofs stayed.
    rule = np.linalg.solve(known.T @ known + 0.05 * np.eye(4), known.T @ moved)
    squares = ((moved - known @ rule) ** 2).sum(axis=0) + ASSUMED * np.square(USUAL_SPREAD)
    return np.linalg.norm(
        (found - asked @ rule) / np.sqrt(squares / (len(known) + ASSUMED)), axis=1
    )
