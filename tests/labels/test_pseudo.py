"""Labels that a model makes, and the budget of the arms that learn from them."""

import shutil

import numpy as np
import pytest
import shapely
import toy
from shapely import affinity

from dwellings.geodata.ground import Ground, Split
from dwellings.geodata.scene import Scene
from dwellings.labels.pseudo import corrected_obia
from dwellings.mapping.mapper import Model
from dwellings.models.arrays import Use
from dwellings.models.card import Source, read_card
from dwellings.training.arms import prepared_with_start
from dwellings.training.prepare import Preparer


def test_obia_labels_are_moved_completed_and_doubted(scene, trained, tmp_path):
    roofs, folder = toy.roofs(seed=1), shutil.copytree(scene, tmp_path / "faulty")
    false = (toy.box(0, 0, 100, 100) - shapely.union_all(roofs).buffer(3)).point_on_surface()
    drawn = [affinity.translate(roof, 1.5, -1) for roof in [*roofs[::2], false.buffer(1.5)]]
    toy.write_geojson(folder / "obia.geojson", drawn)
    faulty = Scene(folder)
    labels = corrected_obia(Model(trained("unet")), faulty, faulty.image.observed)
    truth, mended = shapely.union_all(roofs), labels.roofs.union()
    assert (truth & mended).area / (truth | mended).area > 0.8
    assert len(labels.roofs) == pytest.approx(len(roofs), rel=0.05)
    assert shapely.intersects(labels.unsure, false).any() and not mended.intersects(false)


@pytest.mark.parametrize("arm", ["replay", "self-training", "points"])
def test_no_arm_depends_on_manual_labels_outside_its_share(arm, scene, trained, tmp_path):
    source = Source(scene="camp", labels="manual", percent=30, as_points=arm == "points")

    def taught(folder):
        camp, start = Scene(folder), trained("unet")
        ground = Ground(Split(block_m=32), [camp])
        preparer = Preparer([camp], ground, 0, folder.parent / "first")
        job = preparer.job("a", read_card(start).recipe, [source])
        job = job.model_copy(update={"arm": None if source.as_points else arm})
        job = prepared_with_start(job, start, {"camp": camp}, ground, folder.parent / "again")
        budget = preparer.area(source, "train") | preparer.area(source, "validation")
        arrays = [each.arrays for each in job.open_arrays(folder.parent / "again")]
        return budget, np.array([np.sign(ids) * (use == Use.TRAINING) for _, ids, use in arrays])

    budget, roofs = taught(shutil.copytree(scene, tmp_path / "a" / "camp"))
    changed = shutil.copytree(scene, tmp_path / "b" / "camp")
    moved = [
        roof
        if roof.distance(budget) < 2
        else affinity.scale(roof, 0.5, 0.5, origin=roof.bounds[:2])
        for roof in toy.roofs(seed=1)
    ]
    toy.write_geojson(changed / "manual.geojson", moved)
    assert (taught(changed)[1] == roofs).all()
    assert len(roofs) == 2 - source.as_points and (roofs > 0).any(axis=(1, 2)).all()
    assert (roofs > 0).sum(axis=0).max() == 1
