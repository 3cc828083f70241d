"""What MLflow shows of a study, and of single trainings."""

import json
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny_project
from conftest import TOY_RECIPES
from tiny_project import MANUAL, OBIA, mlflow_runs, run

from dwellings.project.project import Project
from dwellings.stages.train import train
from dwellings.study.results import read_results
from dwellings.tracking import live, ui
from dwellings.tracking.runs import log_study
from dwellings.tracking.store import SEEN, Store

TUNED = "north-dry OCOS obia +30%"


def test_score_can_be_charted_against_share(project):
    runs, results = mlflow_runs(project), read_results(Project(project))
    shown = {
        (each.data.params["labels"], each.data.params["manual_pct"]): each.data.metrics["iou"]
        for each in runs.values()
        if each.data.params["strategy"] == "OCOS"
    }
    assert shown == {(each.labels, str(each.manual_pct)): each.test["iou"] for each in results.runs}
    assert set(shown) == {("manual", "100"), ("obia", "0"), ("obia", "30")}


def test_a_fine_tune_shows_its_own_settings_data_pictures_and_model(project):
    runs, client = mlflow_runs(project), Store(project).client
    tuned, base = runs[TUNED], runs["north-dry OCOS obia"]
    assert (base.data.params["steps"], tuned.data.params["steps"]) == ("100", "10")
    assert tuned.data.params["learning_rate"] == "0.002"
    expected = {"model": "unet", "labels": "obia", "finetune_pct": "30", "target": "north-dry"}
    assert (expected | {"base_run_id": base.info.run_id}).items() <= tuned.data.tags.items()
    used = [each.data.metrics["dwellings_used"] for each in (tuned, runs["north-dry OCOS manual"])]
    assert used[0] < 0.4 * used[1]

    inputs = {each.dataset.name: each for each in tuned.inputs.dataset_inputs}
    assert {name: each.tags[0].value for name, each in inputs.items()} == {
        "north/manual 30%": "training",
        "north/image": "training",
        "north/obia": "base",
        "north/manual test": "test",
    }
    scene = Project(project).scenes["north"]
    digests = [inputs[name].dataset.digest for name in ("north/image", "north/obia")]
    assert digests == [scene.image_hash, scene.labels_hash("obia")]

    files = {file.path for file in client.list_artifacts(tuned.info.run_id)}
    assert files >= {"predictions.jpg", "errors.jpg", "card.json"}
    (output,) = client.get_run(tuned.info.run_id).outputs.model_outputs
    assert client.get_logged_model(output.model_id).name == f"unet-{tuned.data.tags['model_id']}"


def test_the_trials_end_on_the_chosen_one(project):
    manual, client = mlflow_runs(project)["north-dry OCOS manual"], Store(project).client
    *tried, last = client.get_metric_history(manual.info.run_id, "trial_objective")
    assert len(tried) == 3 and last.value == max(each.value for each in tried)
    chosen = float(manual.data.params["threshold.confidence"])
    assert manual.data.metrics["trial_confidence"] == chosen
    assert "tuning.png" in [file.path for file in client.list_artifacts(manual.info.run_id)]


def test_a_rebuilt_store_has_the_live_runs_curves_and_times(project, cli, monkeypatch):
    def described(root):
        manual, client = mlflow_runs(root)["north-dry OCOS manual"], Store(root).client
        losses = client.get_metric_history(manual.info.run_id, "training_loss")
        return manual, [(each.step, each.value, each.timestamp) for each in losses]

    watched, curve = described(project)
    assert len(Store(project).runs({})) == 3  # evaluation completed the live runs
    assert watched.data.metrics["system/system_memory_usage_megabytes"] > 0
    # Elsewhere, since MLflow would go on reading a deleted store through its open connection.
    bare = shutil.copytree(project, project.with_name("bare"))
    (bare / "mlflow.db").unlink()
    monkeypatch.chdir(bare)
    cli("stage", "register")
    rebuilt, again = described(bare)
    assert rebuilt.info.run_id != watched.info.run_id
    assert len(curve) == 10 and again == curve and rebuilt.data.params == watched.data.params
    assert rebuilt.info.end_time == watched.info.end_time
    assert watched.info.start_time <= rebuilt.info.start_time  # however late MLflow answered
    took = rebuilt.info.end_time - rebuilt.info.start_time
    assert took / 1000 == pytest.approx(rebuilt.data.metrics["seconds"], abs=1)


@pytest.mark.posix
def test_a_curve_grows_while_it_trains_and_two_studies_are_told_apart(project):
    first, store = read_results(Project(project)), Store(project)
    longer = tiny_project.PARAMS.replace("finetune_steps: 10", "finetune_steps: 120")
    (project / "params.yaml").write_text(longer)
    process, lengths = subprocess.Popen(["dvc", "repro"]), {}
    while process.poll() is None:
        for each in store.runs({}, "RUNNING"):
            points = store.client.get_metric_history(each.info.run_id, "training_loss")
            lengths.setdefault(each.info.run_id, set()).add(len(points))
        time.sleep(0.3)
    second, current = read_results(Project(project)), mlflow_runs(project)
    assert len(lengths[current[TUNED].info.run_id]) > 1
    assert {each.data.tags["study"] for each in current.values()} == {second.name} != {first.name}
    assert len(current) == len(store.runs({"study": first.name, "current": "false"})) == 3


def test_another_machines_runs_are_left_alone_until_they_fall_silent(project):
    store = Store(project)
    living, dead = (store.new_run(name, {"current": "true"}) for name in "ab")
    store.client.set_tag(dead, SEEN, "1000")
    trained = store.new_run("c", {"current": "true"})
    store.client.set_terminated(trained)
    log_study(store, Project(project), read_results(Project(project)), is_current=True)
    found = [store.client.get_run(each) for each in (living, dead)]
    assert [(each.info.status, each.info.lifecycle_stage) for each in found] == [
        ("RUNNING", "active"),
        ("KILLED", "active"),
    ]
    assert store.client.get_run(trained).data.tags["current"] == "true"


def test_two_machines_log_one_study_at_once(project):
    (project / "mlflow.db").unlink()
    stores, results = [Store(project) for _ in range(2)], read_results(Project(project))
    assert stores[0].experiment == stores[1].experiment
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(
            lambda n: log_study(stores[n], Project(project), results, is_current=bool(n)), (0, 1)
        )
    assert first == second == {name: r.info.run_id for name, r in mlflow_runs(project).items()}


def test_the_ui_logs_no_old_scores_for_new_models(project):
    assert ui._has_whole_study(Project(project))
    model = project / "results" / "models" / OBIA / "model"
    tiny_project.weakened(model.rename(project / "old"), model)
    assert not ui._has_whole_study(Project(project))


def test_a_server_that_never_answers_stops_no_training(project, cli, monkeypatch):
    monkeypatch.setattr(live, "LAST_WAIT_S", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        (project / f"work/trained/{OBIA}_finetuned/models.json").unlink()
        cli("stage", "finetune", OBIA)
    assert (project / f"work/trained/{OBIA}_finetuned/models.json").exists()


def test_train_in_a_project_is_tracked(project, cli):
    settings = [f"--set={each}" for each in [*TOY_RECIPES["unet"], "steps=20"]]
    cli("train", "data/north", "-o", "mine", "--trials=2", *settings)
    cli("train", "data/north", "-o", "quiet", "--trials=0", "--no-track", *settings)
    store = Store(project)
    (single,) = store.runs({"study": "none"})
    assert (single.info.run_name, single.info.status) == ("train mine", "FINISHED")
    assert single.data.params["steps"] == "20" and len(store.runs({})) == 4
    assert {"training_loss", "validation_object_f1"} <= single.data.metrics.keys()
    assert "errors.jpg" in [file.path for file in store.client.list_artifacts(single.info.run_id)]


def test_a_taken_port_is_a_message(project, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is taken" in cli("ui", "--port", taken.getsockname()[1], fails=True)


def test_plan_estimates_the_time_and_mends_a_killed_dvc(project, cli):
    def minutes(steps):
        (project / "params.yaml").write_text(tiny_project.PARAMS.replace(" 100\n", f" {steps}\n"))
        return cli("plan").partition("takes about ")[2].split()[:2]

    (project / ".dvc" / "tmp" / "rwlock").write_text("")
    assert "corrupted" in run(project, "dvc", "repro", "--force", "report", fails=True)
    assert minutes(10**7)[1] == "hours" and minutes(100)[1] == "minutes"
    assert len(list(project.glob("work/pace/*"))) == 1
    run(project, "dvc", "repro", "--force", "--single-item", "report")


def test_a_piped_training_prints_the_time_left(project, monkeypatch, capsys):
    monkeypatch.setattr("dwellings.models.progress.LINE_SECONDS", 0.2)
    train(Project(project), MANUAL, live.LiveStudy(Project(project)).watch)
    lines = capsys.readouterr().err.splitlines()
    assert 1 < len(lines) < 100 and all(line.endswith(" left") for line in lines)
    curves = json.loads((project / f"work/trained/{MANUAL}/model/curves.json").read_text())
    assert curves[-1]["time"] == pytest.approx(time.time(), abs=60)
