"""How much of what `change` reports is real.

python benchmarks/change.py --model MODEL --pairs FOLDER...
python benchmarks/change.py --model MODEL --demo DATA

A pair has the scenes `before` and `after`. In before's labels, `damage` = `destroyed` is gone.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from pyproj import CRS

import dwellings
from dwellings.analysis.change import find_change
from dwellings.analysis.dates import open_dates
from dwellings.analysis.series import follow
from dwellings.demo.generate import EPSG, SITES, SIZE_PX
from dwellings.demo.layout import lay_out
from dwellings.demo.render import PIXEL_M
from dwellings.geodata.layer import Layer, apply_affine, lies_mostly_in, translate
from dwellings.geodata.vectors import VectorFile, read_polygons
from dwellings.scoring.matching import match_middles


def mapped(scenes: list[Path], model: Path, scratch: Path) -> list[VectorFile]:
    files = [scratch / f"{scene.name}.gpkg" for scene in scenes]
    for scene, file in zip(scenes, files, strict=True):
        dwellings.predict(scene, file, model=model, overwrite=True)
    return [VectorFile(file) for file in files]


def real_pair(pair: Path, model: Path, scratch: Path) -> None:
    maps = mapped([pair / "before", pair / "after"], model, scratch)
    labels = read_polygons(pair / "before" / "manual.geojson", columns=["damage"])
    forward, swapped = find_change(open_dates(maps)), find_change(open_dates(maps[::-1]))
    for name, roofs, shift in (
        ("removed", forward.earlier, forward.shift_m),
        ("new", swapped.later, np.zeros(2)),
    ):
        placed = Layer(translate(labels.to(roofs.crs).shapes, shift), roofs.crs)
        is_gone = labels.fields["damage"] == "destroyed"
        standing, gone = (
            roofs.fields["change"][lies_mostly_in(roofs.shapes, placed[rows].union())]
            for rows in (~is_gone, is_gone)
        )
        print(
            f"{pair.name}: of {len(standing)} standing, {np.sum(standing == name)} {name} and "
            f"{np.sum(standing == 'uncertain')} uncertain; "
            f"of {len(gone)} destroyed, {np.sum(gone == name)} {name}"
        )


def demo_series(data: Path, model: Path, scratch: Path) -> None:
    site = SITES[0]
    scenes = [data / f"{site.name}-{date[:7]}" for date in site.images]
    series = follow(open_dates(mapped(scenes, model, scratch)))
    camp = lay_out(0, SIZE_PX * PIXEL_M, site.first_extent)
    built, is_home = camp.structures, np.array([e.form != "latrine" for e in camp.structures])
    outlines = apply_affine(np.array([each.outline for each in built]), site.from_metres)
    roofs, years = series.roofs, np.array([site.years(date) for date in site.images])
    truth = Layer(outlines, CRS.from_epsg(EPSG)).to(roofs.crs)
    stands = np.array([(each.built <= years) & (years < each.removed) for each in built])
    # A latrine is not one to find, but a new one that is found is no false change.
    for date, label in list(enumerate(series.labels))[1:]:
        ends = {
            "new": (roofs.fields["arrival"], roofs.fields["first_seen"] == label, date),
            "removed": (
                roofs.fields["departure"],
                roofs.fields["last_seen"] == series.labels[date - 1],
                date - 1,
            ),
        }
        for name, (end, is_then, stood) in ends.items():
            called = roofs.shapes[(end == name) & is_then]
            has_changed = stands[:, stood] & (stands[:, date] != stands[:, date - 1])
            found = match_middles(called, truth.shapes[has_changed])[1]
            print(
                f"{label}, {name}: {is_home[has_changed][found].sum()} of "
                f"{np.sum(has_changed & is_home)} found, and {len(called) - len(found)} false, "
                f"among {np.sum(stands[:, date] & is_home)} roofs"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--pairs", type=Path, nargs="+", default=[])
    parser.add_argument("--demo", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for each in given.pairs:
            real_pair(each, given.model, Path(folder))
        if given.demo:
            demo_series(given.demo, given.model, Path(folder))
