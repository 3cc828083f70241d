"""Which trainings and runs follow from a project's scenes."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from conftest import needs_detectron

from dwellings import DwellingsError
from dwellings.demo.generate import SITES, generate
from dwellings.models.length import Length
from dwellings.project.project import Project
from dwellings.project.start import COPIED, TEMPLATE
from dwellings.project.tools import dvc
from dwellings.study.stage_list import current_plan, make_plan, write_stage_list
from dwellings.tracking.titles import titles

DEMO = [(site.name, date, season) for site in SITES for date, season in site.images.items()]


def project(root, scenes, profile="paper", labels=("manual", "obia")):
    """Planning opens no image and no labels."""
    for site, date, season in scenes:
        folder = root / "data" / f"{site}-{date[:7]}"
        folder.mkdir(parents=True)
        (folder / "scene.yaml").write_text(f"site: {site}\ndate: {date}\nseason: {season}\n")
        for file in ("image.tif", *(f"{name}.geojson" for name in labels)):
            (folder / file).touch()
    shutil.copy(TEMPLATE / "profiles" / f"{profile}.yaml", root / "params.yaml")
    return Project(root)


def of_kind(plan, kind):
    trainings = [training for training in plan.trainings if training.recipe.kind == kind]
    return trainings, [run for run in plan.runs if run.kind == kind]


@pytest.mark.parametrize(("profile", "trainings", "runs"), [("demo", 8, 28), ("paper", 18, 112)])
def test_gaos_cells_and_their_shared_trainings(profile, trainings, runs, tmp_path):
    planned = of_kind(make_plan(project(tmp_path, DEMO, profile)), "unet")
    assert tuple(map(len, planned)) == (trainings, runs)
    cells = {
        tuple(map(run.tags.get, ("target", "strategy", "labels", "finetune_pct")))
        for run in planned[1]
    }
    assert len(cells) == runs


@pytest.mark.parametrize("profile", ["demo", "default", "paper"])
def test_names_in_mlflow_differ_in_their_first_25_characters(profile, tmp_path):
    runs = make_plan(project(tmp_path, DEMO, profile)).runs
    assert len({title[:25] for title in titles(runs).values()}) == len(runs)


def test_the_default_profile_cuts_no_training_short(tmp_path):
    for training in make_plan(project(tmp_path, DEMO, "default")).trainings:
        for is_finetune in (False, True):
            length = Length.of(training.recipe, is_finetune, 1, 1)
            assert length.most_steps >= 200 * length.patience


def test_what_each_strategy_mixes(tmp_path):
    trainings, _ = of_kind(make_plan(project(tmp_path, DEMO, "demo")), "unet")
    mixes = {each.name: {(s.scene, s.labels) for s in each.sources} for each in trainings}
    assert mixes["unet_obia_OCOS_baobab_dry"] == {("baobab-2021-03", "obia")}
    assert {scene for scene, _ in mixes["unet_manual_OCTS_baobab"]} == {
        "baobab-2021-03",
        "baobab-2021-08",
    }
    assert {scene for scene, _ in mixes["unet_obia_TCOS_dry"]} == {
        "baobab-2021-03",
        "acacia-2021-03",
        "acacia-2023-02",
    }
    assert len(mixes["unet_obia_TCTS"]) == 6
    for training in trainings:
        assert len({source.labels for source in training.sources}) == 1
        for sources, *_ in training.finetunes.values():
            assert [(s.scene, s.labels) for s in sources] == [("baobab-2021-03", "manual")]


def test_three_sites_in_three_seasons(tmp_path):
    seasons = [("2020-01-05", "dry"), ("2020-05-05", "wet"), ("2020-09-05", "cold")]
    trainings, runs = of_kind(
        make_plan(project(tmp_path, [(site, *s) for site in "abc" for s in seasons])), "unet"
    )
    assert (len(trainings), len(runs)) == (2 * (9 + 3 + 3 + 1), 9 * 28)


@pytest.mark.parametrize("labels", ["manual", "obia"])
def test_one_site_with_one_label_set(labels, tmp_path):
    _, runs = of_kind(make_plan(project(tmp_path, DEMO[:1], labels=[labels])), "unet")
    assert [run.name for run in runs] == [f"acacia-dry OCOS {labels}"]


@needs_detectron
def test_gellas_designs(tmp_path):
    trainings, runs = of_kind(make_plan(project(tmp_path, DEMO[:4])), "maskrcnn")
    assert [training.name.replace("acacia-", "") for training in trainings] == [
        *(f"maskrcnn_{start}_2021-03" for start in ("coco", "imagenet", "scratch")),
        "maskrcnn_coco_2021-07",
        "maskrcnn_coco_2021-03_2021-07",
        "maskrcnn_coco_2021-03_2022-07",
    ]
    transfers = [run for run in runs if run.transfer]
    assert all(run.target > max(run.source.split(" + ")) for run in transfers)
    assert Counter(run.tags.get("finetune_pct") for run in transfers) == {None: 14, "20": 5}


def test_without_detectron_the_rest_is_planned_and_it_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("dwellings.models.maskrcnn.kind.find_spec", lambda _: None)
    plan = make_plan(project(tmp_path, DEMO, "demo"))
    assert len(plan.runs) == 28 and "conda install" in plan.left_out[0]


def test_an_outdated_stage_list_is_renewed_and_stops_the_run(tmp_path):
    write_stage_list(project(tmp_path, DEMO[:1]))
    with pytest.raises(DwellingsError, match="run the same command again"):
        current_plan(project(tmp_path, DEMO[4:]))
    assert len(current_plan(Project(tmp_path)).runs) > 28


def test_the_demo_is_the_data_that_the_repository_names(tmp_path, cli):
    cli("init", "p")
    generate(tmp_path / "p" / "data")
    dvc(Project(tmp_path / "p"), "add", "--quiet", "data")
    assert (tmp_path / "p" / "data.dvc").read_text() == (
        Path(__file__).parents[2] / "data.dvc"
    ).read_text()


def test_a_folders_name_reaches_no_command_as_typed(tmp_path):
    project(tmp_path, DEMO[:2])
    (tmp_path / "data" / "acacia-2021-03").rename(tmp_path / "data" / "Kulé; rm $(x)")
    names = [training.name for training in make_plan(Project(tmp_path)).trainings]
    assert names and all(re.fullmatch(r"[\w-]+", name) for name in names)


def test_a_new_project_has_this_repositorys_own_files(cli):
    """They are copies, since Git for Windows checks a link out as a file that holds a path."""
    cli("init", "p")
    assert not any(file.is_symlink() for file in TEMPLATE.rglob("*"))
    for name in COPIED.values():
        own = (Path(__file__).parents[2] / name).read_text("utf-8")
        # A project has no source tree, so its stages depend on the pinned package in that place.
        expected = re.sub(r"( +- )src/.*\n(?:\1src/.*\n)*", r"\1requirements.txt\n", own)
        assert Path("p", name).read_text("utf-8") == (expected if name == "dvc.yaml" else own)


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        ("resnet18.tv_in1", "Did you mean 'resnet18.tv_in1k'"),
        ("resnt34", "Did you mean 'resnet34'"),
        ("vit_tiny_patch16_224", "only one size"),
        ("swin_tiny_patch4_window7_224", "only one size"),
    ],
)
def test_an_encoder_that_cannot_serve_stops_the_plan(encoder, message, tmp_path):
    project(tmp_path, DEMO[:1])
    (tmp_path / "params.yaml").write_text(f"unet: {{encoder: {encoder}}}")
    with pytest.raises(DwellingsError, match=message):
        make_plan(Project(tmp_path))
