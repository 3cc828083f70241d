"""The papers' tables, filled with this study's runs."""

from collections.abc import Sequence
from typing import Any

from dwellings.reports.page import Table
from dwellings.scoring.metrics import Interval
from dwellings.study.comparisons import format_gain, over_base, over_first_model, over_manual
from dwellings.study.results import Cell, Results
from dwellings.study.runs import Design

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


def column_of(run: Cell) -> str:
    share = f"{run.finetune_pct}%" if run.finetune_pct else ""
    labels = {"obia": "OBIA", "manual": "Manual"}[run.labels]
    return f"{share} {run.arm or ''}".strip().capitalize() or labels


def gao_table(results: Results, metric: str) -> Table:
    cells: dict[tuple[str, str | None], dict[str, float]] = {}
    for run in (run for run in results.cells.values() if run.strategy and metric in run.test):
        row = cells.setdefault((run.target, run.strategy), {})
        row[column_of(run)] = run.test[metric]
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    rows: list[list[Any]] = [[*key, *map(row.get, columns)] for key, row in cells.items()]
    return Table(*GAO_TABLES[metric], ["Target", "Strategy", *columns], rows)


def gao_differences(results: Results) -> Table:
    rows = []
    for run in (run for run in results.cells.values() if run.strategy):
        gains = [over_manual(results, [run], metric) for metric in ("iou", "object_f1")]
        if all(gains):
            iou, objects = gains
            cell = [run.target, run.strategy, column_of(run), run.dwellings]
            rows.append([*cell, iou if "iou" in run.test else None, objects])
    header = ["Target", "Strategy", "Labels", "Dwellings used", "Pixel IoU", "Object F1"]
    return Table("gao-differences", "Difference from training on all manual labels", header, rows)


def gella_tables(results: Results) -> list[Table]:
    runs = [run for run in results.gella if not run.base]
    if not runs:
        return []
    main = runs[0].start
    compared = {run.source for run in runs if run.start != main}
    starts = [run for run in runs if run.source in compared]
    starts.sort(key=lambda run: run.target)

    def design(wanted: Design) -> list[Cell]:
        return [run for run in runs if run.design is wanted and run.start == main]

    tables = [
        _runs_table(
            results,
            "gella-2-starts",
            "Starting weights (Gella's table 2)",
            starts,
            PIXEL_COLUMNS | OBJECT_COLUMNS,
        ),
        _runs_table(
            results, "gella-3-one-date", "One date (Gella's table 3)", design(Design.ONE_DATE)
        ),
        _runs_table(
            results, "gella-4-seasons", "Two seasons (Gella's table 4)", design(Design.TWO_SEASONS)
        ),
        _runs_table(
            results, "gella-5-years", "Two years (Gella's table 5)", design(Design.TWO_YEARS)
        ),
        _finetune_table(results),
    ]
    return [table for table in tables if table.rows]


def _runs_table(
    results: Results,
    name: str,
    title: str,
    runs: list[Cell],
    columns: dict[str, str] = OBJECT_COLUMNS,
) -> Table:
    rows = []
    for run in runs:
        values = [run.test.get(metric) for metric in columns]
        change = over_first_model(results, run, "quality")
        rows.append([run.source, run.start, run.target, *values, change])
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
    for run in results.gella:
        if run.base:
            base = results.cells[run.base]
            row: list[Any] = [run.source, run.target, run.dwellings]
            for metric in ("tile_mean_iou", "quality"):
                change = over_base(results, run, metric) if metric in run.test else None
                row += [base.test.get(metric), run.test.get(metric), change]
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
        [
            run.name,
            *map(run.tags.get, tags),
            run.dwellings,
            run.cut_short,
            *(run.test.get(name) for name in metrics),
        ]
        for run in results.runs
    ]
    return Table("runs", "Every run", ["run", *tags, "dwellings_used", "cut_short", *metrics], rows)


def in_words(table: Table) -> Table:
    rows = [[format_gain(x) if isinstance(x, Interval) else x for x in row] for row in table.rows]
    return table._replace(rows=rows)


def in_numbers(table: Table) -> Table:
    """With three columns for each that holds intervals."""
    columns: list[Sequence[Any]] = []
    for name, *cells in zip(table.header, *table.rows, strict=True):
        if any(isinstance(cell, Interval) for cell in cells):
            names = (name, f"{name}, low", f"{name}, high")
            columns += zip(names, *(cell or (None,) * 3 for cell in cells), strict=True)
        else:
            columns.append((name, *cells))
    header, *rows = map(list, zip(*columns, strict=True))
    return table._replace(header=header, rows=rows)
