"""How often the 95% interval of a checked count or change holds the truth, and how wide it is.

python benchmarks/coverage.py [--real FOOTPRINTS REFERENCE]...

The camps are generated. `--real` adds a map that `predict` made, against outlines or points.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from scipy.special import stdtrit

from dwellings.analysis.change_check import FEWEST_CHECKED
from dwellings.analysis.check import signs_of
from dwellings.analysis.estimate import TooLittleEvidenceError, estimate_change, estimate_total
from dwellings.analysis.inventory import read_inventory
from dwellings.analysis.sampling import CHANGE_STRATA, Design, Signs, draw, stratify
from dwellings.analysis.zones import count_in
from dwellings.demo.layout import lay_out
from dwellings.geodata.features import read_features
from dwellings.geodata.layer import Layer
from dwellings.geodata.vectors import VectorFile

CHECKS, DEFAULT_CELLS = 1000, 150
CHANGE_SCENARIOS = ((0.9, 0.01, 0.04, 1), (0.7, 0.05, 0.2, 1), (0.4, 0.1, 0.05, 0.3))
random = np.random.default_rng(0)


def measure(title: str, truth: np.ndarray, signs: Signs, ground: shapely.Geometry) -> None:
    frame = stratify(ground, signs)
    mapped, true = count_in(signs.roofs, frame.cells), count_in(truth, frame.cells)
    results: dict[str, list[tuple[float, ...]]] = {"smallest": [], "default": []}
    for seed in range(CHECKS):
        order = draw(frame, seed)
        design = Design(frame.cells[order], frame.stratum[order])
        for name, least in (("smallest", design.fewest_checked), ("default", DEFAULT_CELLS)):
            for size in range(min(least, len(order)), len(order) + 1):
                try:
                    found = estimate_total(design, mapped[order], true[order][:size], 0.05)
                    break
                except TooLittleEvidenceError:
                    continue
            covers = found.low <= true.sum() <= found.high
            results[name].append((covers, found.high - found.low, size, true[order][:size].sum()))
    print(f"{title}: {mapped.sum():,} mapped of {true.sum():,}")
    for name, rows in results.items():
        covered, width, size, roofs = np.mean(rows, axis=0)
        print(
            f"  {name:<9}{size:4.0f} cells, {roofs:4.0f} roofs: covered {covered:6.1%}, "
            f"±{width / 2 / true.sum():.1%}; no model ±{without_model(true, roofs):.1%}"
        )


def measure_change(found: float, false: float, removed: float, years: float) -> None:
    """The map has a share of the true change, and calls a share of the other roofs changed."""
    built = [each for each in lay_out(0, 1300, 0.3).structures if each.form != "latrine"]
    built = [each for each in built if each.built <= years]
    roofs = shapely.centroid([each.outline for each in built])
    is_new = np.array([each.built > 0 for each in built])
    truth = np.array([is_new, ~is_new & (random.random(len(roofs)) < removed)])
    called = random.random(truth.shape) < np.where(truth, found, false / 2)
    is_called = called.any(axis=0)
    signs = Signs(roofs[is_called], roofs[~is_called & ~truth.any(axis=0)])
    frame = stratify(shapely.box(0, 0, 1300, 1300), signs, CHANGE_STRATA)
    mapped, true = (np.array([count_in(roofs[r], frame.cells) for r in x]) for x in (called, truth))
    totals = [*true.sum(axis=1), true[0].sum() - true[1].sum()]
    results: dict[int, list[list[tuple[bool, float]]]] = {
        FEWEST_CHECKED: [],
        DEFAULT_CELLS: [],
    }
    for seed in range(CHECKS):
        order = draw(frame, seed)
        design = Design(frame.cells[order], frame.stratum[order], frame.strata)
        for size, rows in results.items():
            pairs = zip(
                estimate_change(design, mapped[:, order], true[:, order[:size]]),
                totals,
                strict=True,
            )
            rows.append([(e.low <= total <= e.high, (e.high - e.low) / 2) for e, total in pairs])
    print(f"Change, {found:.0%} found and {false:.0%} false: {totals[0]} new, {totals[1]} removed")
    for size, rows in results.items():
        means = zip(("new", "removed", "net"), np.mean(rows, axis=0), strict=True)
        print(
            f"  {size} cells:", *(f"{name} {held:.1%} ±{half:.0f}" for name, (held, half) in means)
        )


def without_model(true: np.ndarray, roofs: float) -> float:
    """The half-width from random cells of the same size that hold as many roofs."""
    size = roofs / true.mean()
    error = true.std(ddof=1) * (max(0, 1 - size / len(true)) / size) ** 0.5
    return stdtrit(size - 1, 0.975) * error / true.mean()


def generated() -> Iterator[tuple[str, np.ndarray, np.ndarray, shapely.Geometry]]:
    standing = lay_out(0, 1300, 0.45).standing(1)
    camp = shapely.get_coordinates(
        shapely.centroid([each.outline for each in standing if each.form != "latrine"])
    )
    site = shapely.box(0, 0, 1300, 1300)

    def found(share: float | np.ndarray, places: np.ndarray = camp) -> np.ndarray:
        kept = places[random.random(len(places)) < share]
        return kept + random.normal(0, 0.2, kept.shape)

    def false(count: int) -> np.ndarray:
        return random.choice(camp, count) + random.normal(0, 15, (count, 2))

    def square(side: float) -> np.ndarray:
        return (np.abs(camp - (500, 700)) < side / 2).all(axis=1)

    good = np.concatenate([found(0.97), false(len(camp) // 50)])
    yield "A good map", camp, good, site
    yield "A fifth missed, uniformly", camp, found(0.8), site
    for side in (400, 200):
        yield (
            f"90% missed in one {side} m square",
            camp,
            found(np.where(square(side), 0.1, 1)),
            site,
        )
    yield "All missed in one 400 m square", camp, found(np.where(square(400), 0, 0.97)), site
    yield "A tenth found", camp, found(0.1), site
    yield "A threefold overcount", camp, np.concatenate([found(1), false(2 * len(camp))]), site
    yield "One 300 m square of false finds", camp[~square(300)], found(1), site
    yield "A good map in 16 km² of empty land", camp, good, shapely.box(-1000, -1000, 3000, 3000)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", nargs=2, type=Path, action="append", default=[])
    for footprints, reference in parser.parse_args().real:
        inventory = read_inventory(VectorFile(footprints))
        shapes, crs, _ = read_features(reference, None)
        labels = shapely.point_on_surface(Layer(shapes, crs).to(inventory.roofs.crs).shapes)
        middles = shapely.point_on_surface(inventory.roofs.shapes)
        measure(footprints.stem, labels, signs_of(inventory, middles), inventory.observed)
    for name, places, mapped_places, boundary in generated():
        measure(name, shapely.points(places), Signs(shapely.points(mapped_places)), boundary)
    for scenario in CHANGE_SCENARIOS:
        measure_change(*scenario)
