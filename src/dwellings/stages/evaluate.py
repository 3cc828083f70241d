"""Scores every run on test ground, and picks the best model on validation ground."""

import csv
import datetime
from pathlib import Path

from tqdm import tqdm

from dwellings.geodata.description import slug
from dwellings.mapping.mapper import Model
from dwellings.outputs.layers import write_layers
from dwellings.project.project import Project
from dwellings.reports.error_maps import draw_errors
from dwellings.scoring.metrics import objective
from dwellings.storage.files import hash_value, read_json, write_json
from dwellings.storage.revision import current_commit
from dwellings.storage.writer import atomic
from dwellings.study.evaluator import Evaluator, SceneScores, by_block, overall
from dwellings.study.results import HEADLINE, RESULTS, Results, ScoredRun
from dwellings.study.runs import Run, Strategy


def evaluate(project: Project) -> None:
    planned = read_json(project.planned_runs)
    runs = [Run.model_validate(run) for run in planned["runs"]]
    test, validation = Evaluator(project, "test"), Evaluator(project, "validation")
    untested = {run.target for run in runs if not {*run.scenes} & {*test.scenes}}
    left_out = planned["left_out"] + [f"{name} has no test ground." for name in sorted(untested)]
    runs = [run for run in runs if run.target not in untested]

    with atomic(project.evaluation) as draft:
        scored = {}
        for name in tqdm(dict.fromkeys(run.model for run in runs), "scoring", disable=None):
            model = Model(project.models / name)
            datasets = model.card.trained_on
            dwellings = sum(
                each.training_dwellings + each.validation_dwellings for each in datasets
            )
            for run in (run for run in runs if run.model == name):
                tested, validated = (
                    test.evaluate(model, run.scenes),
                    validation.evaluate(model, run.scenes),
                )
                scored[run.name] = ScoredRun(
                    **run.model_dump(),
                    test=overall(tested),
                    validation=overall(validated) if validated else {},
                    blocks=by_block(tested),
                    dwellings=dwellings,
                    model_id=model.card.id,
                    cut_short=not model.card.converged,
                    pictures=_write_pictures(project, draft, run, tested),
                    error_map=_write_error_map(draft, run, runs, tested),
                )
        finalists = {
            run.name: overall(validation.evaluate(Model(project.models / run.model)))
            for run in _finalists(list(scored.values()), project.reference)
        }
        best = scored[max(finalists, key=lambda name: objective(finalists[name]))]
        results = Results(
            reference=project.reference,
            synthetic=any(scene.about.synthetic for scene in project.scenes.values()),
            runs=[scored[run.name] for run in runs],
            best=best.name,
            best_test=overall(test.evaluate(Model(project.models / best.model))),
            best_validation=finalists[best.name],
            left_out=left_out,
            test_hashes={name: _test_hash(project, name) for name in test.scenes},
            date=datetime.date.today().isoformat(),
            commit=current_commit(),
        )
        write_json(draft / RESULTS, results.model_dump())
    _write_for_dvc(project, results)


def _finalists(runs: list[ScoredRun], reference: str) -> list[ScoredRun]:
    """Those that meet on every scene: each target's best, and the U-Nets of reference labels."""
    ranked = sorted(
        (run for run in runs if run.validation), key=lambda run: objective(run.validation)
    )
    winners = {run.target: run for run in ranked}.values()
    broad = [run for run in runs if run.labels == reference and run.strategy]
    return list({run.model: run for run in reversed([*winners, *broad] or runs)}.values())


def _test_hash(project: Project, name: str) -> str:
    scene = project.scenes[name]
    blocks = project.ground.blocks(scene, project.reference, "test").fields["id"].tolist()
    return hash_value([scene.image_hash, scene.labels_hash(project.reference), blocks])


def _write_pictures(
    project: Project, folder: Path, run: Run, tested: dict[str, SceneScores]
) -> str:
    name = max(tested, key=lambda name: len(tested[name].comparison.reference))
    scene, (_, predicted, reference) = project.scenes[name], tested[name].comparison
    blocks = project.ground.blocks(scene, project.reference, "test")
    pictures = f"pictures/{run.model}/{slug(run.target)}"
    maps = draw_errors(scene.image, blocks, project.params.split.block_m, predicted, reference)
    maps.write(folder / pictures)
    return pictures


def _write_error_map(
    folder: Path, run: Run, runs: list[Run], tested: dict[str, SceneScores]
) -> str | None:
    """For the runs that the papers draw: each label set unmixed, and one model's transfers."""
    first_detector = next((each.model for each in runs if each.design), None)
    is_drawn = run.strategy is Strategy.OCOS or run.model == first_detector
    if run.base or run.arm or run.repeats or not is_drawn:
        return None
    scene, (_, comparison) = next(iter(tested.items()))
    file = f"errors/{run.model.partition('/')[0]}/{scene}.gpkg"
    write_layers(
        folder / file, {"predicted": comparison.predicted, "reference": comparison.reference}
    )
    return file


def _write_for_dvc(project: Project, results: Results) -> None:
    def headline(scores: dict[str, float]) -> dict[str, float]:
        return {name: round(scores[name], 4) for name in HEADLINE if name in scores}

    metrics = {"best": headline(results.best_test)}
    metrics |= {run.name: headline(run.test) for run in results.runs}
    write_json(project.results / "metrics.json", metrics)
    with (
        atomic(project.results / "shares.csv") as draft,
        draft.open("w", newline="", encoding="utf-8") as stream,
    ):
        table = csv.writer(stream, lineterminator="\n")
        table.writerow(["run", "manual_pct", *HEADLINE])
        for run in results.gao:
            table.writerow([run.name, run.manual_pct, *map(headline(run.test).get, HEADLINE)])
