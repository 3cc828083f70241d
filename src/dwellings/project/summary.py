"""For a pull request: how the labels and the scores changed. It holds no imagery or coordinates."""

import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException

from dwellings.geodata.layer import Layer, as_areas
from dwellings.geodata.scene import find_parts
from dwellings.geodata.vectors import read_polygons
from dwellings.project.project import Project
from dwellings.scoring.matching import match, overlaps
from dwellings.storage.files import read_json
from dwellings.study.results import HEADLINE, read_results

UNMOVED_IOU = 0.98
SCORES_HEADING = "### Scores on test ground"
MOST_ROWS = 60  # a comment has a size limit


class LabelChanges(NamedTuple):
    added: int
    removed: int
    moved: int


def label_changes(before: Layer, after: Layer) -> LabelChanges:
    """A label that still overlaps its old self has moved, or been reshaped."""
    crs = (after if len(after) else before).metric_crs()
    old, new = as_areas(before.to(crs).shapes), as_areas(after.to(crs).shapes)
    rows, others = match(overlaps(old, new), min_iou=0.1)
    shared = shapely.area(shapely.intersection(old[rows], new[others]))
    iou = shared / (shapely.area(old[rows]) + shapely.area(new[others]) - shared)
    return LabelChanges(len(new) - len(rows), len(old) - len(rows), int(np.sum(iou < UNMOVED_IOU)))


def review(project: Project, base: str | None) -> str:
    """Markdown. Without a base revision, only today's scores."""
    sections, earlier = [], {}
    try:
        if base:
            files = DVCFileSystem(str(project.root), rev=base)
            rows = _label_rows(project, files)
            header = ["Scene", "Labels", "Added", "Removed", "Moved"]
            sections += ["### Labels", _table(header, rows) if rows else "No label changed."]
            earlier = json.loads(files.cat_file("/results/metrics.json"))
    except (OSError, DvcException):
        lacking = "scores" if sections else "labels or scores"
        sections.append(f"The base revision has no stored {lacking} to compare with.")
    rows = [
        [
            _code(run),
            *(_change(scores.get(name), earlier.get(run, {}).get(name)) for name in HEADLINE),
        ]
        for run, scores in read_json(project.results / "metrics.json").items()
        if run == "best" or scores != earlier.get(run)
    ]
    sections += [
        SCORES_HEADING,
        _table(["Run", "IoU", "Object F1", "Count error"], rows),
    ]
    if read_results(project).synthetic:
        sections.append("These figures come from synthetic imagery.")
    return "\n\n".join(sections) + "\n"


def _label_rows(project: Project, files: DVCFileSystem) -> list[list[str]]:
    rows = []
    was = (
        {Path(path).name for path in files.ls("/data", detail=False)}
        if files.exists("/data")
        else set()
    )
    for name, scene in project.scenes.items():
        listed = files.ls(f"/data/{name}", detail=False) if name in was else []
        for label_set in scene.label_sets:
            now = scene.labels(label_set)
            with tempfile.TemporaryDirectory() as scratch:
                for path in listed:
                    if Path(path).stem.lower() == label_set:
                        files.get(path, str(Path(scratch, Path(path).name)), recursive=True)
                old = find_parts(Path(scratch)).get(label_set)
                file = old and scene.file(label_set)._replace(path=old)
                before = read_polygons(file, allow_empty=True, are_roofs=True) if file else now[:0]
            if any(changes := label_changes(before, now)):
                rows.append([_code(name), _code(label_set), *map(str, changes)])
    gone = sorted(name for name in was if not (project.data / name).exists())
    return rows + [[_code(name), "scene removed", "", "", ""] for name in gone]


def _change(now: float | None, before: float | None) -> str:
    if now is None:
        return ""
    return f"{now:.3f}" if before is None else f"{now:.3f} ({now - before:+.3f})"


def _code(name: str) -> str:
    """Inside a code span, a name can be no link, mention or markup."""
    return "`" + re.sub(r"[`|\r\n]", " ", name) + "`"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows[:MOST_ROWS])]
    more = [f"\nAnd {len(rows) - MOST_ROWS} more."] if len(rows) > MOST_ROWS else []
    return "\n".join(lines + more)
