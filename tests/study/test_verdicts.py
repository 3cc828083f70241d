"""The report's answers and promotion's checks, from tallies whose verdicts are known."""

from types import SimpleNamespace

import numpy as np
import pytest

from dwellings.geodata.ground import Split
from dwellings.project.params import Params
from dwellings.scoring.metrics import objective
from dwellings.scoring.tally import Comparison
from dwellings.study import promotion
from dwellings.study.evaluator import SceneScores, overall
from dwellings.study.results import Results, ScoredRun
from dwellings.study.runs import Run
from dwellings.study.verdicts import CANNOT_TELL, answers


def tallies(found, blocks=12, noise=0.0, predicted=None):
    """Blocks of 100 roofs, of which about this share is found exactly."""
    true = 100 * np.random.default_rng(round(found * 1000)).normal(found, noise, blocks).clip(0, 1)
    mapped, roofs = true if predicted is None else np.full(blocks, predicted), np.full(blocks, 100)
    return np.stack(
        [roofs * 99, mapped, roofs, true, mapped, roofs, *[true] * 4, 0 * roofs], axis=1
    )


def run(found, blocks=12, noise=0.005, **fields):
    fields = {"kind": "unet", "labels": "manual", "target": "t", "name": str(fields)} | fields
    scores = dict(zip(map(str, range(blocks)), tallies(found, blocks, noise).tolist(), strict=True))
    return ScoredRun(
        model=fields.get("source", "m") + str(fields.get("start")),
        scenes=[],
        test={},
        validation={},
        blocks=scores,
        dwellings=1,
        **fields,
    )


def verdict(question, *runs):
    results = Results(
        reference="manual", synthetic=True, runs=runs, best="", best_test={}, left_out=[]
    )
    (found,) = [each.verdict for each in answers(results) if question in each.question]
    return found


@pytest.mark.parametrize(
    ("obia", "expected"),
    [
        ({"found": 0.895}, "Yes."),
        ({"found": 0.7}, "Not without loss."),
        ({"found": 0.88, "noise": 0.2}, CANNOT_TELL),
        ({"found": 0.7, "blocks": 3}, CANNOT_TELL),
    ],
)
def test_whether_obia_labels_stand_in(obia, expected):
    manual = run(0.9, obia.get("blocks", 12), strategy="OCOS")
    assert verdict("stand in", manual, run(**obia, strategy="OCOS", labels="obia")) == expected


@pytest.mark.parametrize(
    ("by_share", "expected"),
    [
        ({5: 0.8, 20: 0.895, 50: 0.9}, "20% comes within"),
        ({5: 0.9, 20: 0.8, 50: 0.9}, "50% comes within"),  # not a lucky small one
        ({5: 0.7, 20: 0.8}, "No share up to 20%"),
    ],
)
def test_the_share_that_closes_the_gap(by_share, expected):
    tuned = [
        run(found, strategy="OCOS", labels="obia", finetune_pct=share)
        for share, found in by_share.items()
    ]
    assert verdict("closes", run(0.9, strategy="OCOS"), *tuned).startswith(expected)


@pytest.mark.parametrize(("widest", "word"), [(0.9, "helps"), (0.7, "harms"), (0.801, "no real")])
def test_mixing_is_judged_by_the_widest_mix_in_any_order(widest, word):
    runs = [run(widest, strategy="TCTS"), run(0.5, strategy="OCTS"), run(0.8, strategy="OCOS")]
    assert word in verdict("mixing", *runs)


def test_a_verdict_says_when_a_training_was_cut_short():
    tuned = {"strategy": "OCOS", "labels": "obia", "finetune_pct": 20}
    said = verdict("closes", run(0.9, strategy="OCOS"), run(0.8, **tuned, cut_short=True))
    assert said == "No share up to 20% closes it. But trainings were cut short."


@pytest.mark.parametrize(
    ("by_seed", "expected"),
    [((0.85, 0.851, 0.849), "Not without loss."), ((0.8, 0.85, 0.9), CANNOT_TELL)],
)
def test_intervals_cover_the_luck_of_training(by_seed, expected):
    runs = [
        run(found, strategy="OCOS", labels=labels, seed=seed, repeats=labels)
        for seed, obia in enumerate(by_seed)
        for labels, found in (("manual", 0.9), ("obia", obia))
    ]
    assert verdict("stand in", *runs) == expected


def test_ageing_and_starts():
    def detector(found, start, target):
        dated = {"design": "one-date", "source": "a", "transfer": target != "a"}
        return run(found, kind="maskrcnn", start=start, target=target, **dated)

    runs = [
        detector(0.9, "imagenet", "a"),
        detector(0.7, "imagenet", "b"),
        detector(0.6, "scratch", "a"),
    ]
    assert (verdict("age?", *runs), verdict("pretrained", *runs)) == ("It gets worse.", "Yes.")


def test_a_run_of_release_0_2_keeps_its_tags():
    tags = {"model": "maskrcnn", "labels": "manual", "target": "b", "design": "one-date"}
    tags |= {"start": "coco", "source": "a", "transfer": "true", "finetune_pct": "20"}
    stored = Run.model_validate({"name": "n", "model": "m", "scenes": ["b"], "tags": tags})
    assert (stored.transfer, stored.manual_pct, stored.tags) == (True, 20, tags)


def scenes(*rows):
    return {
        name: SceneScores([], Comparison(row, None, None))
        for name, row in zip("ab", rows, strict=True)
    }


def test_miscounts_do_not_cancel():
    steady, cancelling = (
        scenes(*(tallies(0.7, predicted=n) for n in pair)) for pair in ((97, 97), (125, 75))
    )
    assert objective(overall(steady)) > objective(overall(cancelling))
    assert promotion._check_count(steady, cancelling, 0.02).passed
    assert not promotion._check_count(cancelling, steady, 0.02).passed


def test_a_gain_at_one_site_does_not_excuse_a_loss_at_another():
    sites = {"a": SimpleNamespace(site="north"), "b": SimpleNamespace(site="south")}
    project = SimpleNamespace(params=Params(), scenes=sites)
    new, old = scenes(tallies(0.95), tallies(0.7)), scenes(tallies(0.6), tallies(0.8))
    assert [check.passed for check in promotion._check_sites(project, new, old)] == [True, False]


@pytest.mark.parametrize(
    ("splits", "passes"),
    [
        ([{}], True),
        ([{"validation": 0.3}], True),
        ([{"validation": 0.1}], False),
        ([{"block_m": 32}], False),
        ([{}, {}, {"validation": 0.1}], False),  # its base's base
    ],
)
def test_a_challenger_must_not_have_seen_the_validation_ground(splits, passes):
    seen = [SimpleNamespace(scene="north", image_hash="a")]
    cards = [SimpleNamespace(split=Split(**each).model_dump(), trained_on=seen) for each in splits]
    scenes = {"renamed": SimpleNamespace(name="renamed", image_hash="a")}
    project, card = SimpleNamespace(params=Params(), scenes=scenes), SimpleNamespace(lineage=cards)
    check = promotion._check_unseen(project, card)
    assert check.passed == passes
