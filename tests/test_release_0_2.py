"""A project that release 0.2 made, by its own code, goes on under today's."""

import io
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
import tiny_project
import toy
from camp import fill_in
from conftest import TOY_RECIPES
from tiny_project import MANUAL, cli_count, mlflow_runs, pyfunc_count, run, stages_run
from toy import roofs

from dwellings.project.project import Project
from dwellings.study.results import read_results
from dwellings.tracking.store import Store

RELEASE = "cc09309"
pytestmark = [pytest.mark.posix, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The environment in which `dwellings` is that release."""
    tmp_path = tmp_path_factory.mktemp("code")
    archive = ["git", "archive", RELEASE]
    packed = subprocess.run(archive, cwd=Path(__file__).parents[1], capture_output=True)
    if packed.returncode:
        pytest.skip("this checkout lacks the release's commit")
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as files:
        files.extractall(tmp_path / "release", filter="data")
    # That release fails on a processor with bf16 whose kernels are held below it.
    return {"PYTHONPATH": str(tmp_path / "release" / "src"), "ONEDNN_MAX_CPU_ISA": "DEFAULT"}


def test_its_project_store_models_footprints_and_sample_all_go_on(
    released, tmp_path, cli, monkeypatch
):
    project = tiny_project.start_project(tmp_path, released)
    monkeypatch.chdir(project)
    # As its default profile had it.
    aware = tiny_project.PARAMS.replace("[30]}", "[30], noise_aware: true}")
    (project / "params.yaml").write_text(aware)
    run(project, "dwellings", "plan", env=released)
    run(project, "dvc", "repro", env=released)
    assert not list(project.rglob("checksums.json"))  # so it was the release that ran
    said = run(project, "dwellings", "predict", "data/north", "-o", "map.gpkg", env=released)
    run(project, "dwellings", "census", "map.gpkg", "-o", "check.gpkg", env=released)
    fill_in(project / "check.gpkg", 22, roofs(448))
    checking = ["census", "map.gpkg", "--checked", "check.gpkg", "--json"]
    then = json.loads(run(project, "dwellings", *checking, env=released))
    summary, runs = run(project, "dwellings", "results", env=released), Store(project).runs({})

    now = json.loads(cli(*checking))
    assert now["site"] == pytest.approx(then["site"])
    assert now["estimates"]["structures"]["total"] == pytest.approx(
        then["estimates"]["structures"]["total"]
    )
    assert cli("results") == summary
    assert cli_count(cli, "champion") == pyfunc_count(project, "champion") == int(said.split()[2])
    cli("stage", "register")
    assert mlflow_runs(project).keys() == {each.info.run_name for each in runs}
    for each in runs:
        assert Store(project).client.get_run(each.info.run_id).data.metrics == each.data.metrics
    assert "no challenger" in cli("promote") and "champion" in cli("models")
    assert "up to date" in run(project, "dvc", "repro")

    # Today's stages take up from the release's job files and models.
    forced = run(project, "dvc", "repro", "--force", "--downstream", f"train@{MANUAL}")
    assert stages_run(forced)[0] == f"train@{MANUAL}"
    assert {*stages_run(forced)[-2:]} == {"report", "register"}  # DVC runs them in either order
    assert read_results(Project(project)).best_test["object_f1"] > 0.85
    cli(
        "add",
        "north",
        "--image",
        tmp_path / "delivered/image.tif",
        "--obia",
        tmp_path / "delivered/manual.geojson",
        "--overwrite",
    )
    assert "prepare" in stages_run(run(project, "dvc", "repro", "prepare"))


@pytest.fixture(scope="module")
def stored(released, tmp_path_factory):
    """The release's map, which lacks a fifth of the roofs, its filled sample, and its total."""
    root, shown = tmp_path_factory.mktemp("stored"), [r for n, r in enumerate(roofs(640)) if n % 5]
    toy.write_scene(root / "known")
    toy.write_raster(root / "image.tif", toy.paint(shown, 640))
    settings = [f"--set={each}" for each in TOY_RECIPES["unet"]]
    for command in (
        ["train", "known", "-o", "model", "--trials=0", *settings],
        ["predict", "image.tif", "-o", "map.gpkg", "--model", "model"],
        ["census", "map.gpkg", "-o", "check.gpkg", "--sample=30"],
    ):
        run(root, "dwellings", *command, env=released)
    fill_in(root / "check.gpkg", 24, roofs(640))
    checking = ["census", "map.gpkg", "--checked", "check.gpkg", "--json"]
    then = json.loads(run(root, "dwellings", *checking, env=released))
    return root, then["estimates"]["structures"]["total"]


def test_its_sample_reads_and_extends(stored, cli, tmp_path):
    root, total = stored
    shutil.copytree(root, tmp_path, dirs_exist_ok=True)
    cli("census", "map.gpkg", "--checked", "check.gpkg", "--sample", 40, "-o", "more.gpkg")
    for sample in ("check.gpkg", "more.gpkg"):
        result = json.loads(cli("census", "map.gpkg", "--checked", sample, "--json"))
        estimate = result["estimates"]["structures"]
        assert (estimate["checked_cells"], round(estimate["total"])) == (24, round(total))
        assert estimate["low"] < len(roofs(640)) < estimate["high"]


def test_its_footprints_may_be_replaced_but_not_its_filled_sample(stored, cli, tmp_path):
    shutil.copytree(stored[0], tmp_path, dirs_exist_ok=True)
    assert "did not write" in cli(
        "census", "map.gpkg", "-o", "check.gpkg", "--overwrite", fails=True
    )
    cli("predict", "known", "-o", "map.gpkg", "--overwrite", "--model", "model")
