"""The retraining workflow's own command, with a bare repository, a DVC remote and a server."""

import json
import os
import re
import shlex
import subprocess
import time

import pytest
import tiny_project
import toy
from mlflow.entities import ViewType
from ruamel.yaml import YAML
from shapely import affinity
from tiny_project import OBIA, commit, run, stages_run

from dwellings.project.project import Project
from dwellings.project.summary import label_changes
from dwellings.study.results import read_results
from dwellings.tracking.logged_models import log_model
from dwellings.tracking.registry import Registry
from dwellings.tracking.store import Store

pytestmark = pytest.mark.posix


@pytest.fixture
def server(tmp_path, monkeypatch):
    store = f"sqlite:///{tmp_path}/team.db"
    command = ["mlflow", "server", "--backend-store-uri", store, "--workers", "1"]
    with tiny_project.serving(
        tmp_path, *command, env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    ) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        yield Registry(Store(tmp_path))


def start_job(tmp_path, name, branch):
    """Starts the workflow's command in a fresh clone."""
    run(tmp_path, "git", "clone", "--quiet", "origin.git", name)
    workflow = YAML().load(tmp_path / name / ".github/workflows/retrain.yml")
    commands = [step.get("run", "") for step in workflow["jobs"]["retrain"]["steps"]]
    (command,) = [each for each in commands if each.startswith("dwellings")]
    values = {"BASE": "HEAD~1", "RUNNER_TEMP": str(tmp_path / name), "GITHUB_REF": branch}
    words = [
        re.sub(r"\$(\w+)", lambda name: values[name[1]], word) for word in shlex.split(command)
    ]
    with (tmp_path / f"{name}.log").open("w") as log:
        return subprocess.Popen(
            words,
            cwd=tmp_path / name,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def finish_job(tmp_path, name, job):
    """The trainings and tunings that it ran, and its summary."""
    assert job.wait() == 0, (tmp_path / f"{name}.log").read_text()
    ran = [each for each in stages_run((tmp_path / f"{name}.log").read_text()) if "@" in each]
    return ran, (tmp_path / name / "summary.md").read_text()


def push(project, message, *targets):
    commit(project, message)
    run(project, "dvc", "push", *targets)
    run(project, "git", "push", "--quiet", "origin", "main")


@pytest.mark.timeout(900)
def test_labels_change_and_models_are_refused_promoted_and_rolled_back(
    project, server, tmp_path, cli
):
    run(tmp_path, "git", "init", "--quiet", "--bare", "--initial-branch=main", "origin.git")
    run(project, "git", "remote", "add", "origin", tmp_path / "origin.git")
    run(project, "dvc", "remote", "add", "--default", "team", tmp_path / "remote")
    push(project, "Share", "--run-cache")

    # The team starts with a weak champion.
    store = server.store
    cli(
        "import", tiny_project.weakened(project / "results/models" / OBIA / "model", tmp_path / "w")
    )
    cli("promote", "--override", "it is all we have")

    # Someone edits labels, trains, and commits a dvc.lock whose outputs are never pushed.
    labels = project / "data" / "north" / "obia.geojson"
    edited = json.loads(labels.read_text())
    del edited["features"][40:43]
    labels.write_text(json.dumps(edited))
    run(project, "dvc", "repro", f"train@{OBIA}", env={"MLFLOW_TRACKING_URI": ""})
    push(project, "Remove three labels", "--run-cache", "data.dvc")

    killed, log = start_job(tmp_path, "killed", "refs/pull/1/merge"), tmp_path / "killed.log"
    while f"tune@{OBIA}" not in stages_run(log.read_text()):
        assert killed.poll() is None, log.read_text()
        time.sleep(0.1)
    os.killpg(killed.pid, 9)
    killed.wait()
    assert f"train@{OBIA}" in stages_run(log.read_text())

    # Two jobs at once go on from there, and end with the same files.
    jobs = {name: start_job(tmp_path, name, "refs/pull/1/merge") for name in ("one", "two")}
    (one, summary), (two, _) = (finish_job(tmp_path, *each) for each in jobs.items())
    assert {*one, *two} == {f"tune@{OBIA}", f"finetune@{OBIA}", f"tune@{OBIA}_finetuned"}
    assert "| `north` | `obia` | 0 | 3 | 0 |" in summary
    assert re.search(r"`north-dry OCOS obia` \| 0\.\d{3} \([+-]0\.\d{3}\)", summary)
    assert "manual`" not in summary and "31.8" not in summary and "Promot" not in summary
    assert len(store.client.search_model_versions()) == 1

    # After the merge, main trains nothing, and promotes the model that was reviewed.
    ran, summary = finish_job(tmp_path, "main", start_job(tmp_path, "main", "refs/heads/main"))
    assert not ran and "Promoted version 2 over version 1." in summary
    reviewed, *others = (read_results(Project(tmp_path / name)) for name in (*jobs, "main"))
    assert {each.id for each in others} == {reviewed.id}
    assert server.require("champion").tags["model_id"] == reviewed.named(reviewed.best).model_id
    assert tiny_project.mlflow_runs(project).keys() == reviewed.cells.keys()
    assert not store.client.search_runs([store.experiment], run_view_type=ViewType.DELETED_ONLY)

    assert "Refused version 1 over version 2." in cli("promote", "1")
    assert server.require("1").tags["decision"].startswith("Refused")
    assert server.require("champion").version == "2"
    assert "Version 1 is champion again" in cli("rollback")
    assert "FAIL This version was rolled back" in cli("promote", "2")
    assert "by override: checked by eye" in cli("promote", "2", "--override", "checked by eye")
    assert server.require("champion").version == "2"


def test_a_teammate_who_pulls_gets_the_runs_without_training(project, tmp_path):
    run(project, "dvc", "remote", "add", "--default", "team", tmp_path / "remote")
    commit(project, "Share")
    run(project, "dvc", "push")
    run(tmp_path, "git", "clone", "--quiet", project, "teammate")
    run(tmp_path / "teammate", "dvc", "pull")
    output = run(tmp_path / "teammate", "dvc", "repro")
    assert stages_run(output) == ["register"] and "3 runs are in MLflow" in output


def test_a_server_registers_a_model_that_an_earlier_run_logged(server, trained):
    earlier, later = (server.store.new_run(title, {}) for title in ("earlier", "later"))
    log_model(server.store, trained("unet"), earlier)
    version = server.register(trained("unet"), later, {}, "Best.")
    assert version.run_id == earlier and later in version.description


def test_label_changes_are_counted():
    before = list(toy.roofs()[:10])
    after = [
        *before[:6],
        *(affinity.translate(roof, 1, 0) for roof in before[6:9]),
        *toy.roofs()[20:22],
    ]
    assert label_changes(toy.layer(before), toy.layer(after)) == (2, 1, 3)
