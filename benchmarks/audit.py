"""Measures audit against a scene's known labels.

python benchmarks/audit.py SCENE --model MODEL
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import shapely

import dwellings
from dwellings.geodata.layer import Layer, cut, reproject, translate
from dwellings.geodata.scene import Scene
from dwellings.labels.audit import compare_with_roofs

random = np.random.default_rng(0)


def planted_faults(labels: Layer, roofs: Layer, doubtful: Layer) -> None:
    """Shifts all labels, drops 5%, and merges 5% with their nearest neighbour."""
    shapes, shift = labels.shapes, np.array([1.5, -2.0])
    nearest = shapely.STRtree(shapes).query_nearest(shapes, exclusive=True, all_matches=False)[1]
    order, count = random.permutation(len(shapes)).tolist(), len(shapes) // 20
    used, dropped, merged = set(order[:count]), shapes[order[:count]], []
    for row in order[count:]:
        pair = [row, int(nearest[row])]
        if len(merged) < count and not used & {*pair} and shapely.dwithin(*shapes[pair], 1.5):
            used |= {*pair}
            merged.append(shapely.union_all(shapely.buffer(shapes[pair], 0.8)).buffer(-0.8))
    spoiled = translate(np.array([*np.delete(shapes, list(used)), *merged]), shift)
    audit = compare_with_roofs(Layer(spoiled, labels.crs), roofs, doubtful)
    top = audit.ranked[: len(audit.ranked) // 5]
    missing, flagged = (
        top.shapes[top.fields["fault"] == "missing"],
        top.shapes[top.fields["fault"] != "missing"],
    )
    hits = [
        np.sum(
            shapely.area(cut(dropped, shapely.union_all(missing))) > 0.3 * shapely.area(dropped)
        ),
        sum(
            shapely.equals_exact(flagged, shape, 1e-3).any()
            for shape in translate(np.array(merged), shift)
        ),
    ]
    print(
        f"audit: shift found within {np.hypot(*(audit.offset_m - shift)):.2f} m; in the top fifth, "
        f"{hits[0]} of {count} dropped and {hits[1]} of {len(merged)} merged"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", type=Path)
    parser.add_argument("--model", type=Path, required=True)
    arguments = parser.parse_args()
    scene, model = Scene(arguments.scene.absolute()), arguments.model.absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        crs = scene.labels("manual").metric_crs()
        ground = reproject(scene.labelled_area("manual"), scene.image.crs, crs)
        mapped = dwellings.predict(scene.folder, "map.gpkg", model=model)
        roofs = mapped.dwellings.to(crs)
        labels = Layer(cut(scene.labels("manual").to(crs).shapes, ground), crs)
        labels = labels[shapely.area(labels.shapes) >= 2]
        planted_faults(labels, roofs, mapped.doubtful)
