"""When a training stops."""

from itertools import pairwise

import pytest

from dwellings.models.length import Length


def followed(length, loss, key="validation_loss"):
    """The step at which it ends, the plateau, and the progress at each step."""
    curves, progress, plateau = [], [], None
    while not progress or progress[-1] < 1:
        step = len(progress) + 1
        progress.append(length.progress(step, plateau))
        if length.is_check(step):
            curves.append({"step": step, "training_loss": 1 / step, key: loss(step)})
            plateau = length.plateau(curves)
    return len(progress), plateau, progress


@pytest.mark.parametrize("key", ["validation_loss", "training_loss"])
def test_it_cools_down_once_the_loss_is_level(key):
    steps, plateau, progress = followed(Length(10**5, 100), lambda s: max(1, 2 - s / 1000), key)
    assert 1000 < plateau <= 1200 and steps == 1.5 * plateau
    assert all(0 <= later - earlier < 0.01 for earlier, later in pairwise(progress))


def test_one_that_still_gains_cools_down_by_its_limit_and_has_no_plateau():
    steps, plateau, progress = followed(Length(900, 100), lambda step: max(1, 2 - step / 600))
    assert (steps, plateau) == (900, None)
    assert progress[599] == pytest.approx(0.3) and progress[749] == pytest.approx(0.65)


def test_without_patience_the_steps_decide():
    assert followed(Length(70, None), lambda _: 1)[:2] == (70, None)
