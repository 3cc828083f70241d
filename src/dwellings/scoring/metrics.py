"""Gao's and Gella's measures, and intervals for them over tiles of ground."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dwellings.scoring.tally import COLUMNS

COUNT_WEIGHT = 0.5
RESAMPLES = 2000
FEWEST_TILES = 5  # with dwellings; a bootstrap over fewer says nothing
AREA_METRICS = (
    "precision",
    "recall",
    "f1",
    "iou",
    "two_class_mean_iou",
    "tile_mean_iou",
    "predicted_m2",
    "reference_m2",
)
COUNTS = ("predicted", "reference", "true_objects", "false_objects", "missed_objects")


class Interval(NamedTuple):
    """An estimate with its 95% bounds, which are None when there are too few tiles."""

    estimate: float
    low: float | None
    high: float | None


def object_scores(true: Any, false: Any, missed: Any) -> dict[str, Any]:
    """Gella's equations 7 to 10."""
    return {
        "correctness": _ratio(true, true + false),
        "completeness": _ratio(true, true + missed),
        "quality": _ratio(true, true + false + missed),
        "object_f1": _harmonic(_ratio(true, true + false), _ratio(true, true + missed)),
    }


def scores(tallies: np.ndarray) -> dict[str, float]:
    """Every metric of (tile, COLUMNS) tallies. A ratio of nothing to nothing is 0.

    Against points alone, or of points alone, there are no metrics of area.
    """
    values = _weighted_scores(tallies, np.ones(len(tallies)))
    if any(values[side] and not values[f"{side}_m2"] for side in ("reference", "predicted")):
        values = {name: value for name, value in values.items() if name not in AREA_METRICS}
    return {name: int(value) if name in COUNTS else float(value) for name, value in values.items()}


def pooled_scores(scenes: Sequence[np.ndarray]) -> dict[str, float]:
    """As `scores`, but one scene's overcount does not cancel another's undercount."""
    result = scores(np.concatenate(scenes))
    miscounted = sum(abs(each["predicted"] - each["reference"]) for each in map(scores, scenes))
    return result | {"count_error": miscounted / max(result["reference"], 1)}


def objective(values: Mapping[str, float]) -> float:
    """What thresholds, and the best of several models, are chosen by."""
    return values["object_f1"] - COUNT_WEIGHT * values["count_error"]


def interval(tallies: np.ndarray, metric: str, baseline: np.ndarray | None = None) -> Interval:
    """A metric or, paired tile by tile, its gain over a baseline on the same tiles.

    Tiles are resampled. Tallies with a first axis of seeds give the seeds' mean, and their spread
    is added. The whole is widened by Student's t, as there are often few of either.
    """
    from scipy.special import stdtrit

    def by_seed(side: np.ndarray, weights: np.ndarray) -> np.ndarray:
        seeds = side.reshape(-1, *side.shape[-2:])
        return np.array([_weighted_scores(each, weights)[metric] for each in seeds])

    def measure(weights: np.ndarray) -> np.ndarray:
        return by_seed(tallies, weights) - (0 if baseline is None else by_seed(baseline, weights))

    count = tallies.shape[-2]
    estimates = measure(np.ones(count))
    estimate, seeds = float(estimates.mean()), len(estimates)
    references = tallies[..., COLUMNS.index("reference")].reshape(seeds, count)
    settled = int(np.count_nonzero(references[0]))
    if settled < FEWEST_TILES:
        return Interval(estimate, None, None)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    variance, freedom = measure(weights).mean(axis=0).var() * settled / (settled - 1), settled - 1
    if seeds > 1 and (of_seeds := estimates.var(ddof=1) / seeds):
        # Welch and Satterthwaite's degrees of freedom
        freedom = (variance + of_seeds) ** 2 / (variance**2 / freedom + of_seeds**2 / (seeds - 1))
        variance += of_seeds
    half = float(stdtrit(freedom, 0.975) * variance**0.5)
    return Interval(estimate, estimate - half, estimate + half)


def _weighted_scores(tallies: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    total = dict(zip(COLUMNS, (weights @ tallies).T, strict=True))
    tile = dict(zip(COLUMNS, tallies.T, strict=True))
    shared, predicted, reference = total["shared_m2"], total["predicted"], total["reference"]
    union = total["predicted_m2"] + total["reference_m2"] - shared
    precision, recall = _ratio(shared, total["predicted_m2"]), _ratio(shared, total["reference_m2"])
    background_iou = _ratio(total["ground_m2"] - union, total["ground_m2"] - shared)
    tile_union = tile["predicted_m2"] + tile["reference_m2"] - tile["shared_m2"]
    has_roof = tile["reference"] > tile["reference_points"]
    true, touching = total["matched"], total["predicted_touching"]
    loose = object_scores(touching, predicted - touching, reference - total["reference_touched"])
    return {
        "precision": precision,
        "recall": recall,
        "f1": _harmonic(precision, recall),
        "iou": _ratio(shared, union),
        "two_class_mean_iou": (_ratio(shared, union) + background_iou) / 2,
        "tile_mean_iou": _ratio(
            weights @ (_ratio(tile["shared_m2"], tile_union) * has_roof), weights @ has_roof
        ),
        **object_scores(true, predicted - true, reference - true),
        **{f"any_overlap_{name}": value for name, value in loose.items()},
        "point_f1": _ratio(2 * total["middles_matched"], predicted + reference),
        "predicted_m2": total["predicted_m2"],
        "reference_m2": total["reference_m2"],
        "predicted": predicted,
        "reference": reference,
        "true_objects": true,
        "false_objects": predicted - true,
        "missed_objects": reference - true,
        "count_bias": (predicted - reference) / np.maximum(reference, 1),
        "count_error": np.abs(predicted - reference) / np.maximum(reference, 1),
    }


def _ratio(part: Any, whole: Any) -> Any:
    return np.where(whole > 0, part / np.where(whole > 0, whole, 1), 0.0)[()]


def _harmonic(first: Any, second: Any) -> Any:
    return _ratio(2 * first * second, first + second)
