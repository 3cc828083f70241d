"""Checks a label set against a model's map: its shift, and its likeliest faults first."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from dwellings.geodata.layer import Layer, cut, translate
from dwellings.geodata.output import write_layers
from dwellings.geodata.scene import Scene
from dwellings.geodata.style import Style
from dwellings.mapping.mapper import Mapper, Model
from dwellings.scoring.matching import overlaps
from dwellings.scoring.shift import find_shift

FAULT_COLOURS = {
    "missing": "#ff3030",
    "spurious": "#1e90ff",
    "merged": "#ffd92f",
    "split": "#ff4fd8",
}
SOUND = "none"
LIKELY = 0.3  # the suspicion from which a fault is named
TELLING_M2 = 15  # a model is less sure of smaller roofs than its score says


@dataclass(frozen=True)
class Audit:
    offset_m: np.ndarray  # how far east and north the labels lie from the roofs
    ranked: Layer  # every label, and every roof without one: `rank`, `fault`, `suspicion`
    labels: int

    def summary(self) -> dict[str, Any]:
        faults = Counter(self.ranked.fields["fault"].tolist())
        return {
            "offset_m": self.offset_m.round(2).tolist(),
            "labels": self.labels,
            **{name: faults[name] for name in FAULT_COLOURS},
        }

    def write(self, path: Path) -> None:
        write_layers(path, {"audit": self.ranked}, {"audit": Style("fault", FAULT_COLOURS)})


def audit_labels(scene: Scene, label_set: str, model: Model) -> Audit:
    area, labels = scene.labelled_area(label_set), scene.labels(label_set)
    roofs = Mapper(model, scene.image, area).run()

    def mostly_inside(layer: Layer) -> Layer:
        return layer[shapely.area(cut(layer.shapes, area)) > shapely.area(layer.shapes) / 2]

    return compare_with_roofs(mostly_inside(labels), mostly_inside(roofs))


def compare_with_roofs(labels: Layer, roofs: Layer) -> Audit:
    crs = labels.metric_crs()
    drawn, found = labels.to(crs).shapes, roofs.to(crs).shapes
    offset = find_shift(found, drawn)
    pairs = overlaps(translate(drawn, -offset), found)
    label, roof = pairs.first, pairs.second
    label_m2, roof_m2 = shapely.area(drawn), shapely.area(found)
    of_label, of_roof = pairs.area / label_m2[label], pairs.area / roof_m2[roof]
    trust = roofs.fields["score"] * roof_m2 / (roof_m2 + TELLING_M2 / 3)

    covered = np.bincount(label, of_label, len(drawn)).clip(max=1)
    # A second roof well inside a label suggests a merge; a second label inside a roof, a split.
    merged = _second_largest(label, of_roof * trust[roof] * np.minimum(4 * of_label, 1), len(drawn))
    halved = _second_largest(roof, of_label * np.minimum(4 * of_roof, 1), len(found)) * trust
    split = np.zeros(len(drawn))
    np.maximum.at(split, label, halved[roof] * of_label)
    # Models join touching roofs more often than they invent a wall, so a split weighs less.
    evidence = {"spurious": (1 - covered) ** 1.5, "merged": merged, "split": 0.75 * split}
    by_fault = np.array(list(evidence.values()))
    faults = np.array(list(evidence))[by_fault.argmax(axis=0)]

    bare = 1 - np.bincount(roof, of_roof, len(found)).clip(max=1)
    unlabelled = bare > 0.5
    suspicion = np.concatenate([by_fault.max(axis=0), (trust * bare)[unlabelled]])
    faults = np.concatenate([faults, np.full(unlabelled.sum(), "missing")])
    fields = {
        "fault": np.where(suspicion >= LIKELY, faults, SOUND),
        "suspicion": suspicion.round(3),
    }
    rows = Layer(
        np.concatenate([labels.shapes, roofs.to(labels.crs).shapes[unlabelled]]), labels.crs, fields
    )
    ranked = rows[np.argsort(-suspicion, kind="stable")].with_fields(
        rank=np.arange(1, len(rows) + 1)
    )
    return Audit(offset, ranked, len(labels))


def _second_largest(group: np.ndarray, values: np.ndarray, groups: int) -> np.ndarray:
    order = np.lexsort((-values, group))
    group, values = group[order], values[order]
    is_later = np.diff(group, prepend=-1) == 0
    result = np.zeros(groups)
    np.maximum.at(result, group[is_later], values[is_later])
    return result
