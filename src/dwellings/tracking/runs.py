"""Completes a study's runs in MLflow. Any machine can, and at once with others, or again."""

import random
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException

from dwellings.models.card import CARD, CURVES, TUNING, read_card
from dwellings.project.project import Project
from dwellings.reports.charts import trials_chart
from dwellings.storage.files import hash_value, read_json
from dwellings.study.results import Results, ScoredRun
from dwellings.tracking import entries
from dwellings.tracking.entries import CELL, CURRENT, IN_PROGRESS, STUDY, WEIGHTS
from dwellings.tracking.logged_models import log_model
from dwellings.tracking.store import SEEN, Store
from dwellings.tracking.titles import titles
from dwellings.tracking.views import save_view

KEY, STUDY_ID = "dwellings.key", "dwellings.study"
DOUBLE = "dwellings.double_of"  # a run that another machine began at the same moment
WAS_CURRENT = "dwellings.was_current"  # unlike `current`, no machine takes it back
ATTEMPTS = 4  # MLflow refuses a row that another machine inserts at the same moment
SILENT_MS = 600_000  # after which a running run counts as killed


def log_study(store: Store, project: Project, results: Results, is_current: bool) -> dict[str, str]:
    """Returns each run's MLflow id."""
    names, known = titles(results.runs), store.runs({STUDY_ID: results.id})
    ids = {run.data.tags[CELL]: run.info.run_id for run in known}
    for run in results.runs:  # a base comes before its fine-tunes
        for left in reversed(range(ATTEMPTS)) if run.name not in ids else ():
            try:
                ids[run.name] = _claim(store, project, results, run, names[run.name])
                _fill(store, project, results, run, ids)
                _mark_complete(store, ids[run.name], results, is_current)
                break
            except MlflowException:
                if not left:
                    raise
                time.sleep(random.random())
    save_view(store)
    # Only at a change, or opening the UI would hide the finished part of a study under way.
    if is_current and sum(run.data.tags[CURRENT] == "true" for run in known) < len(results.runs):
        _mark_current(store, results.id)
    for run in store.runs({}, "RUNNING"):
        if entries.now_ms() - int(run.data.tags.get(SEEN, entries.now_ms())) > SILENT_MS:
            store.client.set_terminated(run.info.run_id, "KILLED", int(run.data.tags[SEEN]))
    return ids


def log_finished(
    store: Store, run_id: str, folder: Path, scores: Mapping[str, float], pictures: Path | None
) -> None:
    """All that a tuned model's folder says, and the model itself."""
    client, card, curves = store.client, read_card(folder), entries.curves_in(folder / CURVES)
    records = [folder / name for name in (CARD, TUNING) if (folder / name).exists()]
    trials = read_json(folder / TUNING)["trials"] if folder / TUNING in records else []
    end = entries.span_of(curves)[1]
    settings = entries.settings_of(card.recipe, bool(card.base), card.seed, card.split)
    settings |= {"steps_run": card.steps, "converged": card.converged}
    settings |= {f"threshold.{name}": value for name, value in card.thresholds}
    is_synthetic = any(dataset.synthetic for dataset in card.datasets)
    tags = {"model_id": card.id, "imagery": "synthetic" if is_synthetic else "real"}
    tags |= {"mlflow.source.git.commit": card.commit} if card.commit else {}
    metrics = entries.metrics_of(scores, end) + entries.trial_metrics(trials, end)
    if "training_loss" not in client.get_run(run_id).data.metrics:
        metrics += entries.curve_metrics(curves)
    client.log_batch(run_id, metrics, entries.params_of(settings), entries.tags_of(tags))
    client.log_inputs(run_id, entries.training_inputs(card.trained_on, card.base))
    with tempfile.TemporaryDirectory() as scratch:
        for file in (*records, *(pictures.iterdir() if pictures else ())):
            shutil.copyfile(file, Path(scratch, file.name))
        if trials:
            Path(scratch, "tuning.png").write_bytes(trials_chart(trials))
        client.log_artifacts(run_id, scratch)
    log_model(store, folder, run_id)
    client.set_terminated(run_id, "FINISHED", end)


def _claim(store: Store, project: Project, results: Results, run: ScoredRun, title: str) -> str:
    """The run that someone began to complete, or else the live one, or else a new one."""
    key, folder = hash_value([results.id, run.name]), project.models / run.model

    def first_begun() -> str | None:
        begun = [each for each in store.runs({KEY: key}) if DOUBLE not in each.data.tags]
        return min(begun, key=lambda each: each.data.tags[SEEN]).info.run_id if begun else None

    if begun := first_begun():
        return begun
    live = store.runs({WEIGHTS: read_card(folder).weights_hash, CELL: run.name, STUDY: IN_PROGRESS})
    if free := [each.info.run_id for each in live if _is_free_for(each, folder)]:
        own = free[0]
        store.client.log_batch(own, tags=entries.tags_of({KEY: key, "mlflow.runName": title}))
    else:
        start = entries.span_of(entries.curves_in(folder / CURVES))[0]
        own = store.new_run(title, {KEY: key, CELL: run.name, STUDY: IN_PROGRESS}, start)
    if (begun := first_begun() or own) != own:
        store.client.log_batch(own, tags=entries.tags_of({DOUBLE: begun, CURRENT: "false"}))
        store.client.set_terminated(own)
    return begun


def _is_free_for(live: Any, folder: Path) -> bool:
    """Two machines can train the same weights. Each one's run has its own training's times."""
    end = entries.span_of(entries.curves_in(folder / CURVES))[1]
    return KEY not in live.data.tags and live.info.end_time == end


def _fill(
    store: Store, project: Project, results: Results, run: ScoredRun, ids: Mapping[str, str]
) -> None:
    run_id, design = ids[run.name], entries.design_of(run)
    scores = run.test | {"dwellings_used": run.dwellings}
    scores |= {f"validation_{name}": value for name, value in run.validation.items()}
    notes = [f"Scores are on the test ground of {run.target}."]
    tags = design | {"mlflow.source.name": "dvc repro", "folder": f"results/models/{run.model}"}
    if run.base:
        tags |= {"base_run_id": ids[run.base]}
        notes.append(f"[Base run](#/experiments/{store.experiment}/runs/{ids[run.base]})")
    if run.name == results.best:
        tags |= {"best": "true"}
        notes.append(f"It is the study's best. {results.best_scores}")
        scores |= {f"all_scenes_{name}": value for name, value in results.best_test.items()}
    tags |= {"mlflow.note.content": "\n\n".join(notes)}
    store.client.log_batch(run_id, params=entries.params_of(design), tags=entries.tags_of(tags))
    tested = [
        entries.dataset_input(scene, f"{results.reference} test", digest, "test")
        for scene, digest in results.test_hashes.items()
        if scene in run.scenes
    ]
    store.client.log_inputs(run_id, tested)
    pictures = project.evaluation / run.pictures if run.pictures else None
    log_finished(store, run_id, project.models / run.model, scores, pictures)


def _mark_complete(store: Store, run_id: str, results: Results, is_current: bool) -> None:
    client, study = store.client, {STUDY: results.name, STUDY_ID: results.id}
    if is_current:
        client.log_batch(
            run_id, tags=entries.tags_of(study | {CURRENT: "true", WAS_CURRENT: "true"})
        )
    elif STUDY_ID not in client.get_run(run_id).data.tags:
        client.log_batch(run_id, tags=entries.tags_of(study | {CURRENT: "false"}))
        if WAS_CURRENT in client.get_run(run_id).data.tags:  # by another machine, just now
            client.set_tag(run_id, CURRENT, "true")


def _mark_current(store: Store, study: str) -> None:
    """Trainings that are still running stay in view."""
    for run in store.runs({CURRENT: "true"}):
        if run.data.tags.get(STUDY_ID) != study and run.info.status != "RUNNING":
            store.client.set_tag(run.info.run_id, CURRENT, "false")
    for run in store.runs({STUDY_ID: study, CURRENT: "false"}):
        store.client.set_tag(run.info.run_id, CURRENT, "true")
