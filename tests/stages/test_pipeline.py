"""`dvc repro` on a tiny project, with the real DVC and MLflow."""

import csv
import json
import shutil
import sys

import pytest
import tiny_project
import toy
from conftest import needs_detectron
from tiny_project import MANUAL, OBIA, cli_count, mlflow_runs, pyfunc_count, run, stages_run

from dwellings.geodata.scene import Scene
from dwellings.geodata.vectors import VectorFile, read_polygons
from dwellings.models.card import read_card
from dwellings.outputs.layers import write_layers
from dwellings.project.project import Project
from dwellings.study.results import read_results
from dwellings.tracking.registry import Registry
from dwellings.tracking.store import Store


def test_a_second_repro_does_nothing(project):
    assert "up to date" in run(project, "dvc", "repro")
    assert run(project, "git", "status", "--porcelain") == ""


def test_the_best_on_validation_is_champion_and_registers_once(project, cli):
    results = read_results(Project(project))
    assert results.best_test["object_f1"] > 0.85
    cli("stage", "register")
    champion = Registry(Store(project)).require("champion")
    assert champion.run_id == mlflow_runs(project)[results.best].info.run_id
    assert (
        len(Store(project).client.search_model_versions()) == 1 and len(mlflow_runs(project)) == 3
    )
    assert Project(project).scenes["north"].image_hash in champion.description
    assert " v1" in cli("predict", "data/north", "-o", "maps/north.gpkg")


def test_an_experiment_changes_a_parameter_and_metrics_diff_shows_it(project):
    output = run(project, "dvc", "exp", "run", "-S", "gao.finetune_pcts=[50]")
    assert [stage for stage in stages_run(output) if "@" in stage] == [
        f"finetune@{OBIA}",
        f"tune@{OBIA}_finetuned",
    ]
    difference = json.loads(run(project, "dvc", "metrics", "diff", "--json"))[
        "results/metrics.json"
    ]
    assert "new" in difference["north-dry OCOS obia +50%.iou"]
    run(project, "dvc", "plots", "show")
    assert "north-dry OCOS obia +50%" in (project / "dvc_plots" / "index.html").read_text()
    commit = run(project, "git", "rev-parse", "HEAD").strip()
    assert (
        mlflow_runs(project)["north-dry OCOS obia +50%"].data.tags["mlflow.source.git.commit"]
        == commit
    )


def test_a_fine_tunes_settings_do_not_retrain_its_base(project):
    (project / "params.yaml").write_text(
        tiny_project.PARAMS.replace("finetune_steps: 10", "finetune_steps: 4")
    )
    ran = stages_run(run(project, "dvc", "repro", f"finetune@{OBIA}"))
    assert ran == ["prepare", f"finetune@{OBIA}"]
    assert read_card(project / f"work/trained/{OBIA}_finetuned/north-dry_30").steps == 4


def test_arrays_stay_out_of_dvc_and_only_those_of_a_changed_label_are_made_again(project, cli):
    def arrays():
        return {file.name: file.stat().st_mtime_ns for file in project.glob("work/arrays/*.npy")}

    def weights():
        cli("stage", "train", MANUAL)
        return read_card(project / f"work/trained/{MANUAL}/model").weights_hash

    assert not list(project.glob("work/prepared/**/*.npy"))
    trained = read_card(project / f"work/trained/{MANUAL}/model").weights_hash
    shutil.rmtree(project / "work/arrays")  # as on a machine that pulled `prepare`
    assert weights() == trained

    cli("stage", "prepare")
    before, labels = arrays(), project / "data/north/manual.geojson"
    content = json.loads(labels.read_text())
    labels.write_text(json.dumps(content | {"features": content["features"][1:]}))
    (project / "work/arrays").rename(project / "work/aside")
    assert "has changed since" in cli("stage", "train", MANUAL, fails=True)
    shutil.rmtree(project / "work/arrays")
    (project / "work/aside").rename(project / "work/arrays")
    cli("stage", "prepare")
    assert [name[:3] for name, _ in arrays().items() ^ before.items()] == ["ids", "ids"]


def test_a_partial_pull_stops_every_repro(project):
    (project / "data" / "north" / "obia.geojson").unlink()
    for _ in range(2):
        assert "lacks 1 of the study's files" in run(project, "dvc", "repro", fails=True)
    run(project, "git", "checkout", "data.dvc")
    run(project, "dvc", "checkout")
    assert "up to date" in run(project, "dvc", "repro")


def test_the_report_opens_offline(reproduced, open_offline):
    page = open_offline(reproduced / "results" / "report" / "index.html")
    manual = read_results(Project(reproduced)).named("north-dry OCOS manual")
    assert "Can OBIA labels stand in" in page.inner_text("dl")
    assert "It takes more than one site or season" in page.inner_text("dl")
    assert f"{manual.test['iou']:.3f}" in page.inner_text("table")
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 6
    with (reproduced / "results" / "report" / "gao-2-iou.csv").open(encoding="utf-8-sig") as stream:
        (row,) = csv.DictReader(stream)
    assert float(row["Manual"]) == pytest.approx(manual.test["iou"], abs=1e-4)
    assert "cut short" in page.inner_text("dl") and "Intersection over" in page.inner_text(".terms")
    assert read_results(Project(reproduced)).date in page.inner_text(".note")
    linked = page.eval_on_selector_all(
        "a[href$='.csv']", "all => all.map(a => a.getAttribute('href'))"
    )
    assert set(linked) == {file.name for file in (reproduced / "results/report").glob("*.csv")}
    with (reproduced / "results/report/gao-differences.csv").open(encoding="utf-8-sig") as stream:
        gap = next(csv.DictReader(stream))
    assert float(gap["Pixel IoU, low"]) < float(gap["Pixel IoU"]) < float(gap["Pixel IoU, high"])
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


@needs_detectron
def test_mask_rcnn_transfers_and_serves_through_mlflow_run(project, tmp_path, cli):
    later = toy.write_scene(tmp_path / "later", size_px=448, seed=5, obia=False)
    about = ["--site", "north", "--season", "wet", "--date", "2021-07-01"]
    params = tiny_project.PARAMS.replace("sites: []", "sites: [north]").replace("[north-dry]", "[]")
    (project / "params.yaml").write_text(params)
    cli(
        "add", "later", "--image", later / "image.tif", "--manual", later / "manual.geojson", *about
    )
    run(project, "mlflow", "run", ".", "--env-manager", "local")
    runs = {name: each.data for name, each in mlflow_runs(project).items()}
    assert set(runs) == {
        f"north (scratch) on {target}" for target in ("north", "later", "later +20%")
    }
    assert "trial_nms" in runs["north (scratch) on later"].metrics
    assert (project / "results" / "report" / "gella-6-finetuning.csv").exists()
    assert pyfunc_count(project, "challenger") == cli_count(cli, "challenger")


def test_a_moved_project_keeps_its_runs_and_champion(project, cli, monkeypatch):
    before = cli_count(cli, "1")
    moved = project.rename(project.with_name("été 100% moved"))
    shutil.rmtree(moved / "work" / "registry")
    monkeypatch.chdir(moved)
    assert cli_count(cli, "champion") == pyfunc_count(moved, "champion") == before
    assert all(
        each.info.artifact_uri.startswith(moved.as_uri()) for each in mlflow_runs(moved).values()
    )
    assert not project.exists()


@pytest.mark.posix
def test_nothing_leaves_the_machine(reproduced, project, tmp_path):
    log = reproduced.with_name("connections.log")
    env = tiny_project.guarded(log)
    run(project, "dwellings", "predict", "data/north", "-o", "a.gpkg", env=env)
    with tiny_project.serving(project, "dwellings", "ui", "--no-browser", env=env) as address:
        import mlflow

        assert len(mlflow.MlflowClient(address).search_runs([Store(project).experiment])) == 3
    assert not log.exists(), log.read_text()

    # The guard itself, on an event that is only raised: no connection is attempted.
    probe = "import sys; sys.audit('socket.getaddrinfo', 'example.invalid', 80, 0, 0, 0)"
    run(
        project,
        sys.executable,
        "-c",
        probe,
        env=tiny_project.guarded(tmp_path / "probe.log"),
        fails=True,
    )
    assert "example.invalid" in (tmp_path / "probe.log").read_text()


def test_further_arms_and_corrected_cells_are_trained(project, tmp_path, cli):
    fresh = toy.write_scene(tmp_path / "fresh", seed=7, left=toy.LEFT + 5000)
    cli("add", "south", "--image", fresh / "image.tif")
    assert "6 cells" in cli("suggest", "data/south", "-o", "todo.gpkg", "--cells", 6)
    cells = read_polygons(VectorFile(project / "todo.gpkg", "aoi"), columns=None)
    ground, scene = Project(project).ground, Project(project).scenes["south"]
    assert (cells.union() - ground.visible(scene, "train")).area < 1e-3
    corrected = shutil.copy(project / "todo.gpkg", project / "data" / "south" / "corrected.gpkg")
    assert "tick 'done'" in cli(
        "train", "data/south", "-o", "m", "--labels", "corrected", fails=True
    )
    done = cells.with_fields(done=cells.fields["rank"] <= 4)
    write_layers(corrected, {"dwellings": Scene(fresh).labels("manual"), "aoi": done})

    arms = tiny_project.PARAMS.replace("[30]}", "[30], suggest_pcts: [10]}")
    (project / "params.yaml").write_text(arms)
    cli("plan")
    trained = [
        stage
        for stage in stages_run(run(project, "dvc", "repro"))
        if stage.startswith(("train", "fine"))
    ]
    assert trained == [f"finetune@{MANUAL}", f"finetune@{OBIA}"]
    results = read_results(Project(project))
    (suggested,), (mended,) = (
        [each for each in results.runs if each.arm == arm] for arm in ("suggested", "corrected")
    )
    manual = results.named("north-dry OCOS manual")
    few, every = (
        read_card(project / "results/models" / each.model).trained_on[0]
        for each in (suggested, manual)
    )
    assert 0 < few.training_dwellings <= 0.1 * every.training_dwellings
    assert 0 < few.validation_dwellings <= 0.2 * every.validation_dwellings
    (dataset,) = read_card(project / "results/models" / mended.model).trained_on
    assert dataset.training_m2 == pytest.approx(done[:4].areas_m2().sum(), rel=0.01)


def test_further_seeds_and_arms_add_trainings_and_widen_the_cells(project, cli):
    arms = "[30], self_training_pcts: [30], points_pcts: [50]}"
    params = tiny_project.PARAMS.replace("[30]}", arms).replace("seed: 0", "seed: [0, 7]")
    (project / "params.yaml").write_text(params)
    cli("plan")
    ran = stages_run(run(project, "dvc", "repro"))
    assert [each for each in ran if "train@" in each] == [
        f"train@{n}_seed7" for n in (MANUAL, OBIA)
    ]
    results = read_results(Project(project))
    assert (len(results.runs), len(results.cells)) == (10, 5)
    cell = results.cells["north-dry OCOS obia +30% self-training"]
    assert cell.test["iou"] == pytest.approx(sum(each.test["iou"] for each in cell.seeds) / 2)
    first, second = (read_card(project / "results/models" / each.model) for each in cell.seeds)
    assert [card.seed for card in second.lineage] == [7, 7, 7]
    assert first.trained_on[0].ground_hash != second.trained_on[0].ground_hash
    assert first.trained_on[0].ground_hash == first.base.trained_on[0].ground_hash
    assert "And if they are only points?" in cli("results")
    assert "means of 2 seeds" in (project / "results/report/index.html").read_text()
    assert len(mlflow_runs(project)) == 10


def test_a_study_with_no_test_ground_stops_before_training(project, cli):
    (project / "params.yaml").write_text(tiny_project.PARAMS.replace("test: 0.2", "test: 0"))
    assert "No test block" in cli("stage", "prepare", fails=True)
