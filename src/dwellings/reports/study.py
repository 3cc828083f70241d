"""The study report: one offline page, and its tables as CSV."""

from pathlib import Path
from typing import NamedTuple

from dwellings.geodata.vectors import VectorFile, read_polygons
from dwellings.models.kinds import KINDS
from dwellings.project.project import Project
from dwellings.reports import tables
from dwellings.reports.charts import shares_chart
from dwellings.reports.error_maps import COLOURS, draw_errors
from dwellings.reports.page import as_text, write_csv, write_page
from dwellings.storage.writer import atomic
from dwellings.study.results import Results, ScoredRun, headline_sentence
from dwellings.study.verdicts import NEGLIGIBLE, answers


class ErrorMap(NamedTuple):
    title: str
    pixels: bytes
    objects: bytes


def write_study_report(project: Project, results: Results) -> None:
    gao = [tables.gao_table(results, metric) for metric in tables.GAO_TABLES]
    gao = [table for table in (*gao, tables.gao_differences(results)) if table.rows]
    gella = tables.gella_tables(results)
    metrics = ["iou", "object_f1"] if results.has_areas else ["object_f1"]
    targets = {run.target: None for run in results.gao if run.base}
    with atomic(project.report) as draft:
        draft.mkdir()
        for table in map(tables.in_numbers, (*gao, *gella, tables.all_runs(results))):
            write_csv(draft / f"{table.name}.csv", table.header, table.rows)
        write_page(
            draft / "index.html",
            "study.html",
            results=results,
            answers=answers(results),
            negligible=NEGLIGIBLE,
            gao=list(map(tables.in_words, gao)),
            gella=list(map(tables.in_words, gella)),
            charts={each: [shares_chart(results, each, m) for m in metrics] for each in targets},
            maps=[_error_map(project, run) for run in results.runs if run.error_map],
            colours=COLOURS,
        )


def summary(results: Results) -> str:
    """The main results, for a terminal."""
    main = [tables.gao_table(results, metric) for metric in ("iou", "object_f1")]
    parts = [as_text(table) for table in main if table.rows]
    parts.append("\n".join(f"{each.question} {each.verdict}" for each in answers(results)))
    scores = headline_sentence(results.best_test)
    parts.append(f"Best on validation ground: {results.best}. On all test ground: {scores}.")
    synthetic = ["These figures come from synthetic imagery."] if results.synthetic else []
    return "\n\n".join([*parts, *results.left_out, *synthetic])


def _error_map(project: Project, run: ScoredRun) -> ErrorMap:
    file = project.evaluation / str(run.error_map)
    scene = project.scenes[Path(file).stem]
    predicted, reference = (
        read_polygons(VectorFile(file, name), columns=None, allow_empty=True, with_points=True)
        for name in ("predicted", "reference")
    )
    blocks = project.ground.blocks(scene, project.reference, "test")
    maps = draw_errors(scene.image, blocks, project.params.split.block_m, predicted, reference)
    title = f"{KINDS[run.kind].title}: {run.name}"
    return ErrorMap(title, maps.pixels.encode(), maps.objects.encode())
