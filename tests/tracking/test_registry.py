"""Models into and out of the registry, and a study that starts from one."""

import json
import shutil

import tiny_project
import toy
from tiny_project import MANUAL, OBIA, run

from dwellings.models.card import read_card
from dwellings.project.project import Project
from dwellings.study.results import read_results
from dwellings.tracking.registry import Registry, _describe
from dwellings.tracking.store import Store


def test_the_champions_page_has_the_scores_that_chose_it_and_the_reports(project):
    results, champion = read_results(Project(project)), Registry(Store(project)).require("champion")
    for scores in (results.best_validation, results.best_test):
        assert f"object F1 {scores['object_f1']:.3f}" in champion.description


def test_a_poor_first_model_is_not_champion_and_an_imported_one_can_win(project, cli, trained):
    (project / "mlflow.db").unlink()
    assert "No model is registered" in cli("models")
    weak = tiny_project.weakened(project / "results/models" / OBIA / "model", project / "weak")
    (weak / "tuning.json").rename(weak / "notes.txt")  # it maps without its records
    (weak / "curves.json").unlink()
    assert "NOT the champion. Its count error" in cli("import", weak)
    assert "No model is champion yet" in cli("predict", "data/north", "-o", "a.gpkg", fails=True)
    assert "Refused version 1." in cli("promote")
    assert "by override" in cli("promote", "--override", "it is all we have")

    for _ in range(2):
        assert "version 2, the challenger" in cli("import", trained("unet"))
    decision = cli("promote")
    assert "Promoted version 2" in decision and "none of this project's images" in decision
    listed = json.loads(cli("models", "--json"))
    assert [(each["version"], each["aliases"]) for each in listed] == [(1, None), (2, "champion")]
    assert listed[0]["count_error"] > 0.25 > listed[1]["count_error"]

    cli("export", "1", "-o", "out")
    assert (
        read_card(project / "out") == read_card(weak) and not (project / "out/notes.txt").exists()
    )
    assert "exists" in cli("export", "champion", "-o", "out", fails=True)
    cli("export", "champion", "-o", "out", "--overwrite")
    assert read_card(project / "out") == read_card(trained("unet"))


def test_registering_again_does_not_displace_an_imported_challenger(project, cli, trained):
    cli("import", trained("unet"))
    assert "Promoted version 2" in cli("promote", "--override", "to try it")
    cli("import", tiny_project.weakened(trained("unet"), project / "weak"))
    assert "Version 3 stays the challenger" in cli("stage", "register")


def test_a_description_of_many_scenes_fits_postgresql(trained):
    card = read_card(trained("unet"))
    text = _describe(card.model_copy(update={"trained_on": card.trained_on * 200}), "run", "Best.")
    assert len(text) < 5000 and text.endswith("more, which `card.json` lists")


def test_a_study_starts_from_a_base_in_data(project, cli, trained):
    params = tiny_project.PARAMS.replace("[30]}", "[], base: data/mine}").replace(" 100\n", " 5\n")
    (project / "params.yaml").write_text(params.replace("[16, 16]", "[8, 8]"))
    assert "no folder in data/" in cli("plan", fails=True)
    cli("export", "champion", "-o", "data/mine")
    assert "learned from north" in cli("plan", fails=True)
    shutil.rmtree(project / "data" / "mine")
    shutil.copytree(trained("unet"), project / "data" / "mine")
    cli("plan")
    run(project, "dvc", "repro", f"train@{MANUAL}")
    model = project / "work" / "trained" / MANUAL / "model"
    card = read_card(model)
    assert (card.base, card.steps, card.recipe.decoder) == (read_card(trained("unet")), 5, (16, 16))
    found = int(cli("predict", "data/north", "-o", "a.gpkg", "--model", model).split()[2])
    assert abs(found / len(toy.roofs(448)) - 1) < 0.1
