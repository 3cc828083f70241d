"""The papers' tables, filled with this study's runs."""

from typing import Any

from dwellings.reports.page import Table
from dwellings.scoring.metrics import Interval
from dwellings.study.gella import ONE_DATE, TWO_SEASONS, TWO_YEARS
from dwellings.study.results import Results, ScoredRun, gain

GAO_TABLES = {
    "iou": ("gao-2-iou", "Pixel IoU (Gao's table 2)"),
    "recall": ("gao-3-recall", "Pixel recall (Gao's table 3)"),
    "precision": ("gao-4-precision", "Pixel precision (Gao's table 4)"),
    "two_class_mean_iou": ("gao-a2-mean-iou", "Two-class mean IoU (Gao's table A2)"),
    "object_f1": ("object-f1", "Object F1"),
}
PIXEL_COLUMNS = {"recall": "Recall", "precision": "Precision", "f1": "F1"}
OBJECT_COLUMNS = {
    "tile_mean_iou": "MIoU",
    "reference": "Ref.",
    "predicted": "Pred.",
    "true_objects": "True",
    "false_objects": "False",
    "missed_objects": "Missed",
    "correctness": "Correct.",
    "completeness": "Complete.",
    "object_f1": "Object F1",
    "quality": "Quality",
    "any_overlap_quality": "Quality, any overlap",
}


def format_gain(difference: Interval) -> str:
    if difference.low is None:
        return f"{difference.estimate:+.3f} (no interval)"
    return f"{difference.estimate:+.3f} ({difference.low:+.3f} to {difference.high:+.3f})"


def column_of(run: ScoredRun) -> str:
    share = f"{run.tags['finetune_pct']}%" if "finetune_pct" in run.tags else ""
    labels = {"obia": "OBIA", "manual": "Manual"}[run.tags["labels"]]
    return f"{share} {run.tags.get('arm', '')}".strip().capitalize() or labels


def gao_table(results: Results, metric: str) -> Table:
    cells: dict[tuple[str, str], dict[str, float]] = {}
    for run in results.of_kind("unet"):
        row = cells.setdefault((run.tags["target"], run.tags["strategy"]), {})
        row[column_of(run)] = run.test[metric]
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    rows: list[list[Any]] = [[*key, *map(row.get, columns)] for key, row in cells.items()]
    return Table(*GAO_TABLES[metric], ["Target", "Strategy", *columns], rows)


def gao_differences(results: Results) -> Table:
    rows = []
    for run in results.of_kind("unet"):
        cell = {name: run.tags[name] for name in ("target", "strategy")}
        manual = results.select(**cell, labels="manual", finetune_pct=None)
        if manual and manual[0] is not run:
            gains = [format_gain(gain([run], manual, metric)) for metric in ("iou", "object_f1")]
            rows.append([*cell.values(), column_of(run), run.dwellings, *gains])
    header = ["Target", "Strategy", "Labels", "Dwellings used", "Pixel IoU", "Object F1"]
    return Table("gao-differences", "Difference from training on all manual labels", header, rows)


def gella_tables(results: Results) -> list[Table]:
    runs = results.select(model="maskrcnn", finetune_pct=None)
    if not runs:
        return []
    main = runs[0].tags["start"]
    compared = {run.tags["source"] for run in runs if run.tags["start"] != main}
    starts = [run for run in runs if run.tags["source"] in compared]
    starts.sort(key=lambda run: run.tags["target"])

    def design(name: str) -> list[ScoredRun]:
        return results.select(design=name, start=main, finetune_pct=None)

    tables = [
        _runs_table(results, "gella-2-starts", "Starting weights (Gella's table 2)", starts),
        _runs_table(results, "gella-3-one-date", "One date (Gella's table 3)", design(ONE_DATE)),
        _runs_table(
            results, "gella-4-seasons", "Two seasons (Gella's table 4)", design(TWO_SEASONS)
        ),
        _runs_table(results, "gella-5-years", "Two years (Gella's table 5)", design(TWO_YEARS)),
        _finetune_table(results),
    ]
    return [table for table in tables if table.rows]


def _runs_table(results: Results, name: str, title: str, runs: list[ScoredRun]) -> Table:
    columns = (PIXEL_COLUMNS if "starts" in name else {}) | OBJECT_COLUMNS
    rows = []
    for run in runs:
        first = results.select(model="maskrcnn", target=run.tags["target"])[0]
        values = [run.test[metric] for metric in columns]
        change = None if first is run else format_gain(gain([run], [first], "quality"))
        rows.append(
            [
                run.tags["source"].replace(" + ", " +\n"),
                run.tags["start"],
                run.tags["target"],
                *values,
                change,
            ]
        )
    header = [
        "Trained on",
        "Start",
        "Tested on",
        *columns.values(),
        "Quality against the first model",
    ]
    return Table(name, title, header, rows)


def _finetune_table(results: Results) -> Table:
    rows = []
    for run in results.select(model="maskrcnn"):
        if run.base:
            base = results.named(run.base)
            row: list[Any] = [run.tags["source"], run.tags["target"], run.dwellings]
            for metric in ("tile_mean_iou", "quality"):
                row += [
                    base.test[metric],
                    run.test[metric],
                    format_gain(gain([run], [base], metric)),
                ]
            rows.append(row)
    header = ["Trained on", "Fine-tuned and tested on", "Dwellings used"]
    header += [
        f"{name} {when}" for name in ("MIoU", "Quality") for when in ("before", "after", "gain")
    ]
    return Table(
        "gella-6-finetuning", "Fine-tuning on the target date (Gella's table 6)", header, rows
    )


def all_runs(results: Results) -> Table:
    tags = list(dict.fromkeys(tag for run in results.runs for tag in run.tags))
    metrics = list(results.best_test)
    rows = [
        [run.name, *map(run.tags.get, tags), run.dwellings, *(run.test[name] for name in metrics)]
        for run in results.runs
    ]
    return Table("runs", "Every run", ["run", *tags, "dwellings_used", *metrics], rows)
