"""Offsets to the middle of a roof, from what is taught to the roofs that they part."""

import numpy as np
import pytest
import torch
import toy

import dwellings
from dwellings.mapping.mapper import MIRRORS
from dwellings.models.arrays import UNKNOWN
from dwellings.models.augment import augment
from dwellings.models.unet.decoding import Probabilities, UnetThresholds, mean_of_flips
from dwellings.models.unet.loss import offsets_to_middle
from dwellings.models.unet.recipe import OFFSET_REACH


def taught(ids):
    return [each[0].numpy() for each in offsets_to_middle(torch.tensor(ids.copy())[None, None])]


def perfect(ids):
    """An output whose offsets are right, but whose cores show no gap at all."""
    offsets = (taught(ids)[0] / OFFSET_REACH).clip(-1, 1) * (ids > 0) * 127.5 + 127.5
    return Probabilities(np.stack([(ids > 0) * 255] * 2 + [*offsets.round()]).astype(np.uint8))


def wall_to_wall(height, width):
    rows = np.arange(1, 13).reshape(3, 4).repeat(height, 0).repeat(width, 1)
    return np.pad(rows, ((5, 123 - len(rows)), (8, 184 - rows.shape[1])))


def test_offsets_point_to_the_middle_in_half_sides():
    ids = np.zeros((32, 32), int)
    ids[2:11, 4:13], ids[20:25, 20:25], ids[25:, :] = 70_000, 2, UNKNOWN
    offsets, (weight,) = taught(ids)
    assert offsets[:, 6, 8] == pytest.approx([0, 0])
    assert offsets[:, 3, 12] == pytest.approx([-4 / 4.5, 3 / 4.5])
    assert ((weight > 0) == (ids == 70_000)).all()  # the other may go on under unknown ground


@pytest.mark.parametrize("size", [(10, 12), (13, 15), (20, 41), (40, 25)])
def test_offsets_part_roofs_whose_cores_have_run_together(size):
    ids = wall_to_wall(*size)
    found, _ = perfect(ids).instances(np.ones(ids.shape, bool), UnetThresholds(apart_px=4), 0.09)
    assert len(np.unique(found[found > 0])) == 12 and ((found > 0) == (ids > 0)).all()
    assert all(np.bincount(found[ids == n]).max() > 0.75 * np.prod(size) for n in range(1, 13))


def test_flips_turn_the_offsets_back():
    ids = wall_to_wall(13, 15)
    mean = mean_of_flips({axes: perfect(np.flip(ids, axes)) for axes in MIRRORS}).channels
    assert np.abs(mean.astype(int) - perfect(ids).channels).max() <= 1


def test_a_map_made_with_flips_says_so(trained, scene):
    mapped = dwellings.predict(scene, "out.gpkg", model=trained("unet"), flips=True)
    assert mapped.observed.fields["model"][0].endswith("with flips")
    assert dwellings.evaluate("out.gpkg", scene / "manual.geojson", scene)["object_f1"] > 0.95


def test_black_is_taught_as_no_roof_but_unlabelled_ground_is_not():
    pixels = torch.from_numpy(toy.paint(toy.roofs(), 96)).float().expand(16, -1, -1, -1).clone()
    pixels[..., :48] = 0
    pixels, ids = augment(pixels, torch.full((16, 96, 96), UNKNOWN), 64)
    assert 0.3 < (ids == 0).float().mean() < 0.7
    assert pixels.amax(dim=1)[ids == 0].max() == 0
