"""Real kills, cuts and full disks. Each must lose no finished training."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
import tiny_project
from tiny_project import MANUAL, mlflow_runs, run, stages_run

from dwellings.models.card import read_card
from dwellings.tracking.store import Store

pytestmark = pytest.mark.posix

TRAIN = ["dwellings", "stage", "train", MANUAL]


def weights(project):
    return read_card(project / "work" / "trained" / MANUAL / "model").weights_hash


def forget_training(project):
    shutil.rmtree(project / "work" / "trained" / MANUAL)
    shutil.rmtree(project / ".dvc" / "cache")


def test_a_killed_training_resumes_to_the_same_weights(project, tmp_path):
    unbroken = weights(project)
    forget_training(project)
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'train' in sys.orig_argv:\n"
        "    from dwellings.models import loop\n"
        "    loop.CHECKPOINT_SECONDS = 0.3\n"
    )
    stage = ["dvc", "repro", "--single-item", f"train@{MANUAL}"]
    env = os.environ | {"PYTHONPATH": tiny_project.python_path(tmp_path)}
    process = subprocess.Popen(stage, env=env, start_new_session=True)
    while not list(project.glob(f"work/checkpoints/{MANUAL}/model/*.pt")):
        assert process.poll() is None
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert "resuming at step" in run(project, *stage)
    assert weights(project) == unbroken


def test_a_full_disk_is_a_message_and_costs_no_training(project):
    run(project, *TRAIN)
    finished = weights(project)
    (checkpoint,) = project.glob(f"work/checkpoints/{MANUAL}/model/*.pt")
    saved = checkpoint.stat().st_mtime_ns

    def no_room():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    full = subprocess.run(TRAIN, preexec_fn=no_room, capture_output=True, text=True)
    assert full.returncode == 1 and "Traceback" not in full.stderr and "too large" in full.stderr
    assert weights(project) == finished
    shutil.rmtree(project / "work" / "trained" / MANUAL)  # as DVC does before it tries again
    run(project, *TRAIN)
    assert (weights(project), checkpoint.stat().st_mtime_ns) == (finished, saved)


def test_an_unreachable_server_delays_only_the_logging(project):
    (project / "results" / "registered.json").unlink()
    (project / "mlflow.db").unlink()
    env = {"MLFLOW_TRACKING_URI": f"http://user:secret@127.0.0.1:{tiny_project.free_port()}"}
    said = run(
        project, "dvc", "repro", env=env | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}, fails=True
    )
    assert "No training is lost" in said and "secret" not in said
    assert stages_run(run(project, "dvc", "repro")) == ["register"]
    assert len(mlflow_runs(project)) == 3


def test_logging_that_is_killed_leaves_no_run_running(project, cli):
    (project / "mlflow.db").unlink()
    script = (
        "import os, dwellings.cli, dwellings.tracking.runs as runs\n"
        "runs.log_model = lambda *_: os.kill(os.getpid(), 9)\n"
        "dwellings.cli.main(['stage', 'register'])"
    )
    run(project, sys.executable, "-c", script, fails=True)
    assert [each.info.status for each in Store(project).runs({})] == ["RUNNING"]
    cli("stage", "register")
    assert [each.info.status for each in Store(project).runs({})] == ["FINISHED"] * 3
