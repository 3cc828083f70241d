import json

import numpy as np
import pytest
import shapely
import toy
from toy import box

from dwellings.scoring.matching import self_overlaps, without_overlaps
from dwellings.scoring.metrics import interval, object_scores, pooled_scores, scores
from dwellings.scoring.tally import Scorer

TILES = toy.layer([box(0, 0, 50, 100), box(50, 0, 50, 100)])


def tallies(predicted, reference, tiles=TILES):
    return (
        Scorer(toy.layer(reference), tiles, box(0, 0, 100, 100))
        .compare(toy.layer(predicted))
        .tallies
    )


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ((13_902, 175, 4_844), (0.988, 0.742, 0.735, 0.847)),  # Gella's table 3
        ((14_720, 1_935, 2_450), (0.884, 0.857, 0.770, 0.870)),  # table 2, COCO on June 2016
        ((16_532, 3_037, 4_580), (0.845, 0.783, 0.685, 0.813)),  # table 4, February 2017
    ],
)
def test_the_papers_own_figures(counts, expected):
    assert list(object_scores(*counts).values()) == pytest.approx(expected, abs=0.0006)


def test_a_case_worked_by_hand():
    reference = [box(10, 10, 10, 10), box(60, 10, 10, 10), box(60, 50, 10, 10)]
    predicted = [box(12, 10, 10, 10), box(66, 10, 10, 10), box(10, 80, 5, 10)]
    assert scores(tallies(predicted, reference)) == pytest.approx(
        {
            "precision": 120 / 250,
            "predicted_m2": 250,
            "reference_m2": 300,
            "recall": 120 / 300,
            "f1": 240 / 550,
            "iou": 120 / 430,
            "two_class_mean_iou": (120 / 430 + 9570 / 9880) / 2,
            "tile_mean_iou": (80 / 170 + 40 / 260) / 2,
            **dict.fromkeys(["correctness", "completeness", "object_f1"], 1 / 3),
            "quality": 1 / 5,
            "point_f1": 2 / 3,
            **{
                f"any_overlap_{name}": 2 / 3
                for name in ("correctness", "completeness", "object_f1")
            },
            "any_overlap_quality": 2 / 4,
            **{"predicted": 3, "reference": 3, "count_bias": 0, "count_error": 0},
            **{"true_objects": 1, "false_objects": 2, "missed_objects": 2},
        },
        rel=0.001,
    )


def test_a_doubled_prediction_matches_once_and_covers_once():
    result = scores(tallies([box(45, 10, 10, 10), box(46, 10, 10, 10)], [box(45, 10, 10, 10)]))
    assert (result["true_objects"], result["false_objects"]) == (1, 1)
    assert result["iou"] == pytest.approx(100 / 110, abs=1e-4)


def test_layers_are_cut_to_the_area_and_slivers_dropped():
    shapes = [box(95, 10, 10, 10), box(99.9, 30, 10, 10), box(200, 0, 5, 5), box(5, 5, 1, 2)]
    assert scores(tallies(shapes, shapes))["reference"] == 2


def test_a_blocks_edge_cuts_no_object():
    reference = [box(43, 10, 10, 10), box(47, 30, 10, 10), box(46, 50, 10, 10)]
    predicted = [box(46, 10, 10, 10), box(47, 30, 10, 10), box(44, 50, 10, 10)]
    west, east = (scores(tallies(predicted, reference, TILES[[n]])) for n in (0, 1))
    assert [(each["reference"], each["object_f1"]) for each in (west, east)] == [(1, 1), (2, 1)]
    assert west["reference_m2"] == pytest.approx(70 + 30 + 40, rel=0.002)


def test_miou_leaves_out_tiles_without_a_roof():
    roof = box(10, 10, 10, 10)
    assert scores(tallies([roof, box(60, 10, 5, 5)], [roof]))["tile_mean_iou"] == pytest.approx(1)


def test_empty_layers():
    assert scores(tallies([], [box(1, 1, 5, 5)]))["count_bias"] == -1
    assert scores(tallies([box(1, 1, 5, 5)], []))["false_objects"] == 1


def test_errors_of_two_scenes_do_not_cancel():
    one, two = [box(1, 1, 5, 5)], [box(1, 1, 5, 5), box(20, 1, 5, 5)]
    pooled = pooled_scores([tallies(one, two), tallies(two, one)])
    assert (pooled["count_bias"], pooled["count_error"]) == (0, pytest.approx(2 / 3))


def test_paired_intervals_cover_the_true_gain():
    random, covered = np.random.default_rng(0), 0
    for _ in range(200):
        roofs = random.poisson(random.uniform(5, 40, 12))
        sides = []
        for found in (random.binomial(roofs, 0.8), random.binomial(roofs, 0.7)):
            sides.append(
                np.stack(
                    [roofs * 99, found, roofs, found, found, roofs, *[found] * 4, 0 * roofs], 1
                )
            )
        gain = interval(sides[0], "completeness", baseline=sides[1])
        covered += gain.low < 0.1 < gain.high
    assert 182 <= covered <= 198


def test_too_few_tiles_give_no_interval():
    assert interval(tallies([box(1, 1, 5, 5)], [box(1, 1, 5, 5)]), "iou") == (
        pytest.approx(1),
        None,
        None,
    )


def test_the_command(scene, cli):
    arguments = [scene / "obia.geojson", scene / "manual.geojson", "--image", scene / "image.tif"]
    result = json.loads(cli("evaluate", *arguments, "--json"))
    count = len(toy.roofs(seed=1))
    assert (result["reference"], result["predicted"]) == (count, count - len(range(0, count, 6)))
    assert 0.5 < result["iou"] < 0.7
    assert json.loads(cli("evaluate", *arguments, "--json", "--min-iou", 0.9))["object_f1"] == 0


def test_tallies_from_a_score_are_those_of_the_objects_that_reach_it():
    reference = toy.layer([box(10, 10, 10, 10), box(60, 10, 10, 10), box(60, 50, 10, 10)])
    found = [box(200, 0, 9, 9), box(12, 10, 10, 10), box(66, 10, 10, 10), box(61, 50, 10, 10)]
    predicted = toy.layer(found).with_fields(score=np.array([0.9, 0.3, 0.8, 0.6]))
    scorer, levels = Scorer(reference, TILES, box(0, 0, 100, 100)), (0.2, 0.6, 0.7, 1)
    for level, tallied in zip(levels, scorer.tallies_from(predicted, levels), strict=True):
        alone = scorer.compare(predicted[predicted.fields["score"] >= level]).tallies
        np.testing.assert_array_equal(tallied, alone)


def test_a_blot_gives_way_to_many_specks():
    blot = shapely.box(0, 0, 50, 50)
    inside = [shapely.box(x, 10, x + 2, 12) for x in range(1, 40, 4)]
    touching, apart = shapely.box(50, 0, 52, 2), shapely.box(60, 0, 62, 2)
    shapes = np.array([*inside, touching, blot, apart])
    assert sorted(zip(*self_overlaps(shapes), strict=True)) == [(n, 11) for n in range(10)]
    assert shapely.area(without_overlaps(shapes)).tolist() == [4] * 11 + [2460, 4]
