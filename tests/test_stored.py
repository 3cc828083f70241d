"""What earlier releases stored opens whole."""

import json
from pathlib import Path

import pytest
from networks import build_network

from dwellings.models.card import read_card

STORED = Path(__file__).with_name("stored")


def as_stored(name):
    return json.loads((STORED / name / "card.json").read_text())


@pytest.mark.parametrize("name", ["model-1", "model-2"])
def test_an_older_card_loses_nothing(name):
    expected = each = as_stored(name)
    while each:
        if each["format_version"] == 1:
            each["recipe"]["offsets"], each["thresholds"]["apart_px"] = False, None
        each |= {"format_version": 3, "converged": False}
        each["recipe"] |= {"classes": [], "shelters": None}
        assert each["recipe"].pop("noisy_labels") is False  # a way to train that is gone
        each["recipe"] |= {"patience": None, "finetune_patience": None}
        for dataset in each["trained_on"]:
            dataset |= {"roof_side_m": None, "has_points": False, "has_extents": True}
            dataset["as_points"] = False
        each = each["base"]
    assert read_card(STORED / name).model_dump(mode="json") == expected


@pytest.mark.parametrize(
    ("name", "model_id", "outputs"),
    [("model-1", "e2b53b003ceb", 8), ("model-2", "05026a0f1210", 16)],
)
def test_a_model_keeps_its_id_and_its_network(name, model_id, outputs):
    card = read_card(STORED / name)
    assert card.id == model_id  # the registry knows a model by it
    head = build_network(card.recipe).state_dict()["net.segmentation_head.0.weight"]
    assert head.shape[:2] == (outputs, card.recipe.decoder[-1])
