"""Model folders of every format open whole."""

import json
from pathlib import Path

import pytest

from dwellings.card import read_card
from dwellings.networks.build import build_network

STORED = Path(__file__).with_name("stored")


def as_stored(name):
    return json.loads((STORED / name / "card.json").read_text())


def test_todays_card_opens_unchanged():
    assert read_card(STORED / "model-2").model_dump(mode="json") == as_stored("model-2")


def test_a_card_of_format_1_loses_nothing():
    card, expected = read_card(STORED / "model-1"), as_stored("model-1")
    for each in (expected, expected["base"]):
        each["format_version"], each["recipe"]["offsets"] = 2, False
        each["thresholds"]["apart_px"] = None
    assert card.model_dump(mode="json") == expected


@pytest.mark.parametrize(
    ("name", "model_id", "outputs"),
    [("model-1", "e2b53b003ceb", 8), ("model-2", "05026a0f1210", 16)],
)
def test_a_model_keeps_its_id_and_its_network(name, model_id, outputs):
    card = read_card(STORED / name)
    assert card.id == model_id  # the registry knows a model by it
    head = build_network(card.recipe).state_dict()["net.segmentation_head.0.weight"]
    assert head.shape[:2] == (outputs, card.recipe.decoder[-1])
