"""What every kind of model promises, a toy third one too."""

import json
import shutil

import pytest
import toy
from conftest import OUR_KINDS

import dwellings
from dwellings import DwellingsError
from dwellings.geodata.ground import Ground, Split
from dwellings.geodata.scene import Scene
from dwellings.mapping.mapper import Mapper, Model
from dwellings.models.card import read_card
from dwellings.models.kind import Thresholds
from dwellings.scoring.metrics import pooled_scores
from dwellings.training.labelled import own_areas
from dwellings.training.search import Trials, search


@pytest.fixture(params=[*OUR_KINDS, "colour"])
def model(request, trained):
    return trained(request.param)


def test_it_maps_an_unseen_scene(model, scene):
    dwellings.predict(scene, "out.gpkg", model=model)
    scores = dwellings.evaluate("out.gpkg", scene / "manual.geojson", scene)
    assert scores["object_f1"] > 0.95 and scores["iou"] > 0.75


def test_the_count_does_not_depend_on_the_window(model, scene):
    counts = {
        len(Mapper(Model(model), Scene(scene).image, window_px=size).run())
        for size in (64, 128, 960)
    }
    assert len(counts) == 1


def test_the_folder_says_what_it_learned_from_and_holds_no_pickle(model):
    assert {file.suffix for file in model.iterdir()} <= {
        ".json",
        ".safetensors",
        ".onnx",
        ".xml",
        ".bin",
    }
    card = read_card(model)
    (dataset,) = card.trained_on
    assert dataset.labels_hash == Scene(model.parent / "scene").labels_hash("manual")
    assert dataset.training_dwellings + dataset.validation_dwellings == len(toy.roofs(512))
    curves = json.loads((model / "curves.json").read_text())
    assert curves[-1]["training_loss"] < curves[0]["training_loss"]


def test_the_loss_on_held_out_ground_has_fallen(model, scene, tmp_path):
    dwellings.train(scene, "tuned", base=model, validation=0.3, trials=0)
    first, last = (
        json.loads((each / "curves.json").read_text()) for each in (model, tmp_path / "tuned")
    )
    assert last[-1]["validation_loss"] < first[0]["training_loss"]


def test_fine_tuning_keeps_the_network_and_names_its_base(model, scene):
    card = dwellings.train(scene, "tuned", base=model, labels="obia", trials=0)
    assert card.base == read_card(model) and card.recipe == card.base.recipe
    assert card.steps == 5 and card.weights_hash != card.base.weights_hash
    assert len(dwellings.predict(scene, model="tuned")) == pytest.approx(
        len(toy.roofs(seed=1)), rel=0.1
    )


def test_trials_score_what_a_fresh_mapping_gives(model):
    scene, loaded = Scene(model.parent / "scene"), Model(model)
    samples = own_areas(
        loaded.card, {"scene": scene}, Ground(Split(test=0), [scene]), ["validation"]
    )
    trials, ((_, scorer, area),) = Trials(loaded, samples), samples
    for thresholds in (
        loaded.card.kind.thresholds_type(confidence=0.875, nms=0.1, mask=0.7),
        loaded.card.kind.thresholds_type(confidence=0.2, nms=0.7),
    ):
        loaded.card = loaded.card.model_copy(update={"thresholds": thresholds})
        fresh = pooled_scores([scorer.compare(Mapper(loaded, scene.image, area).run()).tallies])
        assert trials.scores(thresholds)[0] == pytest.approx(fresh, abs=2e-3)
    space, start = loaded.card.kind.search_space(loaded.card.recipe), read_card(model).thresholds
    assert search(trials, space, 12, 3, start) == search(trials, space, 12, 3, start)


def test_a_search_ends_once_it_gains_nothing():
    class Slope:
        def __init__(self, gain):
            self.gain, self.f1 = gain, 0.5

        def scores(self, thresholds, shifts):
            self.f1 += self.gain
            return [{"object_f1": self.f1, "count_bias": 0, "count_error": 0}] * len(shifts)

    space, start = {"confidence": (0.1, 0.9, 0.01)}, Thresholds()
    assert len(search(Slope(0), space, 40, 0, start)) == 21
    assert len(search(Slope(0.001), space, 40, 0, start)) == 40


def test_the_winning_thresholds_are_in_the_card_and_are_used(model, scene, tmp_path):
    trials = json.loads((model / "tuning.json").read_text())["trials"]
    assert len(trials) == 8
    assert read_card(model).thresholds == read_card(model).kind.thresholds_type(
        **max(trials, key=lambda t: t["objective"])["thresholds"]
    )
    card = json.loads((shutil.copytree(model, tmp_path / "m") / "card.json").read_text())
    card["thresholds"]["confidence"] = 1
    (tmp_path / "m" / "card.json").write_text(json.dumps(card))
    assert len(dwellings.predict(scene, model="m")) == 0


def test_damaged_and_newer_folders_are_named(model, scene, tmp_path):
    copy = shutil.copytree(model, tmp_path / "m")
    for file in [*copy.glob("*.onnx"), *copy.glob("*.bin"), *copy.glob("*.safetensors")]:
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(DwellingsError, match="damaged"):
        dwellings.predict(scene, model=copy)
    (copy / "card.json").write_text('{"format_version": 99}')
    with pytest.raises(DwellingsError, match="Upgrade"):
        dwellings.predict(scene, model=copy)


def test_the_commands_take_it(model, scene, cli):
    cli("predict", scene, "-o", "out.gpkg", "--model", model, "--probability", "p.tif")
    audit = cli("audit", scene, "--model", model, "-o", "audit.gpkg", "--json")
    assert json.loads(audit)["offset_m"] == pytest.approx([1.0, -0.5], abs=0.25)
