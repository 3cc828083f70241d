"""What the retraining workflow does, as one command that runs anywhere."""

import tempfile
from pathlib import Path

from dwellings.outputs.destination import check_output
from dwellings.project.project import Project
from dwellings.project.sharing import pull_outputs, reproduce_shared
from dwellings.project.start import init_project
from dwellings.project.summary import SCORES_HEADING, review
from dwellings.project.tools import dvc, run
from dwellings.stages.register import register
from dwellings.storage.settings import read_settings
from dwellings.storage.writer import atomic
from dwellings.study.promotion import promote
from dwellings.study.results import read_results
from dwellings.study.stage_list import StageList, check_files_present, write_stage_list
from dwellings.tracking.registry import CHALLENGER
from dwellings.tracking.runs import log_study
from dwellings.tracking.store import Store

MAIN = ("main", "refs/heads/main")


def retrain(project: Project, base: str, branch: str, summary: Path) -> None:
    check_output(summary, (), True, _is_summary)
    has_remote = dvc(project, "remote", "list", capture=True).strip()
    text = _retrain(project, base, branch in MAIN) if has_remote else _run_demo()
    with atomic(summary) as draft:
        draft.write_text(text, encoding="utf-8")
    print(text)


def _is_summary(file: Path) -> bool:
    text = file.read_bytes()
    return not text or SCORES_HEADING.encode() in text


def _retrain(project: Project, base: str, is_main: bool) -> str:
    dvc(project, "pull", "data.dvc")  # in full, or not at all
    check_files_present(project)
    write_stage_list(project)
    pull_outputs(project)
    stages = read_settings(project.stage_list, StageList)
    chains = [stage for training in stages.trainings for stage in stages.chain(training)]
    for stage in ("prepare", *chains, "evaluate", "report"):
        reproduce_shared(project, stage)
    text = review(project, base)
    if is_main:
        register(project)
        return f"{text}\n### Promotion\n\n```text\n{promote(project, CHALLENGER, None)}\n```\n"
    store = Store(project.root)  # a branch shows its runs, but leaves the registry alone
    with store.session():
        log_study(store, project, read_results(project), is_current=False)
    return text


def _run_demo() -> str:
    """Without a remote there are no data. Synthetic models are kept out of the team's MLflow."""
    with tempfile.TemporaryDirectory() as scratch:
        demo = Project(Path(scratch))
        init_project(demo.root, demo=True, profile=None)
        run(demo, "dvc", "repro", "report", env={"MLFLOW_TRACKING_URI": ""})
        return f"No DVC remote is configured, so the demo ran.\n\n{review(demo, None)}"
