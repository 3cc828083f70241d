"""The rules of a sound experiment: held-out ground stays held out, and label budgets are kept."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
import toy
from pyproj import CRS
from rasterio.vrt import WarpedVRT

import dwellings
from dwellings.geodata.ground import Ground, Split
from dwellings.geodata.layer import layer_of
from dwellings.geodata.scene import Scene
from dwellings.models.arrays import Use
from dwellings.models.card import Source
from dwellings.models.kinds import preset
from dwellings.models.patches import Patches
from dwellings.models.shelters import paint_shelters
from dwellings.project.project import ground_for
from dwellings.training.prepare import Preparer

SPLIT = Split(block_m=32)
ROLES = ("train", "validation", "test")


@pytest.fixture
def seasons(tmp_path):
    """One site twice, the second time with another extent, CRS and labels."""
    dry = toy.write_scene(tmp_path / "dry", 384, seed=0)
    wet = toy.write_scene(tmp_path / "wet", 384, seed=1, left=toy.LEFT + 21.3)
    with rasterio.open(wet / "image.tif") as raster, WarpedVRT(raster, crs="EPSG:3857") as warped:
        rasterio.shutil.copy(warped, tmp_path / "warped.tif")
    (tmp_path / "warped.tif").replace(wet / "image.tif")
    return [Scene(dry), Scene(wet)]


def pixels_in_use(scene, job, folder, *uses):
    """Their centres, in UTM."""
    rows, columns = np.nonzero(np.isin(job.open_arrays(folder)[0].arrays[2], uses))
    grid = scene.image.grid(job.recipe.pixel_size_m)
    return (
        toy.layer(grid.to_map(shapely.points(columns + 0.5, rows + 0.5)), grid.crs)
        .to(toy.UTM)
        .shapes
    )


def test_the_roles_divide_the_ground(seasons):
    areas = [Ground(SPLIT, seasons).area(seasons[0], "manual", role) for role in ROLES]
    assert [area.area / 192**2 for area in areas] == pytest.approx([0.65, 0.15, 0.2], abs=0.05)
    assert shapely.union_all(areas).area == pytest.approx(sum(area.area for area in areas))


@pytest.mark.parametrize("has_test_area", [False, True])
def test_no_training_pixel_lies_on_held_out_ground_of_any_season(has_test_area, seasons, tmp_path):
    if has_test_area:
        toy.write_geojson(tmp_path / "dry" / "test-area.geojson", [toy.box(60, 60, 70, 50)])
        seasons = [Scene(scene.folder) for scene in seasons]
    ground = Ground(SPLIT, seasons)
    held_out = shapely.union_all(
        [
            ground.blocks(s, "manual", role).to(toy.UTM).union()
            for s in seasons
            for role in ROLES[1:]
        ]
    )
    assert not has_test_area or held_out.contains(toy.box(61, 61, 68, 48))
    shapely.prepare(held_out)
    preparer = Preparer(seasons, ground, 0, tmp_path / "arrays")
    for scene in seasons:
        job = preparer.job(
            "a", preset("unet", pixel_size_m=0.5), [Source(scene=scene.name, labels="obia")]
        )
        used = pixels_in_use(scene, job, preparer.folder, Use.TRAINING, Use.TRAINING_IMAGE)
        assert len(used) > 50_000
        assert not shapely.intersects(held_out, used).any()


def test_shares_are_seeded_nested_and_within_budget(seasons):
    ground, scene = Ground(SPLIT, seasons), seasons[0]
    whole = ground.area(scene, "manual", "train")
    shares = [ground.share(scene, "manual", "train", percent, 0) for percent in (10, 20, 50)]
    for share, percent in zip(shares, (10, 20, 50), strict=True):
        assert percent - 1.5 < 100 * share.area / whole.area <= percent
    assert (shares[0] - shares[1]).area < 1e-3 and (shares[1] - shares[2]).area < 1e-3
    assert ground.share(scene, "manual", "train", 20, 0).equals(shares[1])
    assert not ground.share(scene, "manual", "train", 20, 1).equals(shares[1])


def batches(scene, source, folder, recipe):
    job = Preparer([scene], Ground(SPLIT, [scene]), 0, folder).job("a", recipe, [source])
    streams = [
        Patches(job.open_arrays(folder), job.recipe, 0, role)
        for role in (Use.TRAINING, Use.VALIDATION)
    ]
    drawn = [stream.batch(number) for stream in streams for number in range(8)]
    return job, [(pixels, ids.clip(max=1)) for pixels, ids in drawn]


@pytest.mark.parametrize("recipe", [preset("unet"), preset("unet", "paper", batch=4)])
def test_a_share_learns_nothing_from_the_labels_outside_it(recipe, seasons, tmp_path):
    scene, source = seasons[0], Source(scene="dry", labels="manual", percent=30)
    ground = Ground(SPLIT, [scene])
    share = shapely.union_all([ground.share(scene, "manual", role, 30, 0) for role in ROLES[:2]])
    job, before = batches(scene, source, tmp_path / "before", recipe)

    labels = scene.labels("manual").shapes
    inside = labels[shapely.intersects(labels, share)]
    toy.write_geojson(scene.folder / "manual.geojson", inside)
    (scene.folder / "scene.yaml").write_text("labels_complete: true")
    same_job, after = batches(Scene(scene.folder), source, tmp_path / "after", recipe)

    assert same_job.recipe == job.recipe
    for one, other in zip(before, after, strict=True):
        np.testing.assert_array_equal(one[0], other[0])
        np.testing.assert_array_equal(one[1], other[1])
    dataset = job.datasets[0]
    assert 0.15 < (dataset.training_dwellings + dataset.validation_dwellings) / len(labels) < 0.3


def test_patches_show_nothing_of_held_out_ground(seasons, tmp_path):
    scene, folder = seasons[0], tmp_path / "arrays"
    job, before = batches(scene, Source(scene="dry", labels="manual"), folder, preset("unet"))
    pixels, ids, use = (np.load(folder / file, mmap_mode="r+") for file in job.arrays[0])
    hidden = ~np.isin(use, (Use.TRAINING, Use.TRAINING_IMAGE))
    pixels[hidden], ids[hidden] = 255, 7
    after = Patches(job.open_arrays(folder), job.recipe, 0, Use.TRAINING)
    for number in range(8):
        np.testing.assert_array_equal(after.batch(number)[0], before[number][0])
        np.testing.assert_array_equal(after.batch(number)[1].clip(max=1), before[number][1])


def test_an_obia_training_never_opens_the_manual_labels(seasons, tmp_path):
    (tmp_path / "dry" / "manual.geojson").write_text("not to be read")
    job, _ = batches(
        Scene(tmp_path / "dry"), Source(scene="dry", labels="obia"), tmp_path / "a", preset("unet")
    )
    assert [dataset.labels for dataset in job.datasets] == ["obia"]


def test_areas_are_true_in_any_crs():
    roof = layer_of(toy.box(0, 0, 10, 10), toy.UTM)
    for code in (3857, 4326):
        assert roof.to(CRS.from_epsg(code)).areas_m2() == pytest.approx([100], rel=0.002)


@pytest.mark.posix
def test_a_projects_scene_keeps_its_test_ground_from_any_folder(tmp_path, cli):
    cli("init", "project")
    toy.write_scene(tmp_path / "project" / "data" / "a")
    (tmp_path / "link").symlink_to(tmp_path / "project" / "data" / "a")
    for folder in ("project/data/a", "link"):
        assert ground_for([Scene(Path(folder))], None).split.test == 0.2
    assert ground_for([Scene(toy.write_scene(tmp_path / "b"))], None).split.test == 0


def test_scattered_tiles_take_only_their_own_pixels(tmp_path):
    (tmp_path / "s" / "image").mkdir(parents=True)
    lefts = [toy.LEFT + 1500 * n for n in range(3)]
    roofs = [toy.roofs(left=left) for left in lefts]
    for left, shapes in zip(lefts, roofs, strict=True):
        toy.write_raster(
            tmp_path / f"s/image/{left}.tif", toy.paint(shapes, left=left), toy.transform(left)
        )
    toy.write_geojson(tmp_path / "s" / "manual.geojson", np.concatenate(roofs))
    (tmp_path / "s" / "scene.yaml").write_text("labels_complete: true")
    source, recipe = Source(scene="s", labels="manual"), preset("unet", pixel_size_m=0.5)
    job, _ = batches(Scene(tmp_path / "s"), source, tmp_path / "arrays", recipe)
    pixels, ids, use = job.open_arrays(tmp_path / "arrays")[0].arrays
    assert ids.size < 2 * 3 * 256**2
    assert len(np.unique(ids)) - 1 == sum(map(len, roofs))
    assert np.median(pixels[ids > 0]) > np.percentile(pixels[(ids == 0) & (use > 0)], 99)
    assert pixels[use > 0].any(axis=1).all()


def test_painted_shelters_are_labelled_and_keep_off_other_ground():
    for seed in range(6):
        pixels, ids = np.full((192, 192, 3), 60, np.uint8), np.zeros((192, 192), np.int32)
        ids[:50], ids[80:110, 80:110] = -1, 7
        paint_shelters(pixels, ids, 0.3, np.random.default_rng(seed))
        assert (ids[:50] == -1).all() and (ids[80:110, 80:110] == 7).all()
        assert pixels[ids > 7].mean() > 70 and np.median(pixels[ids == 0]) == 60


def test_few_labels_all_teach_unless_a_share_is_asked_for(tmp_path):
    scene, settings = toy.write_scene(tmp_path / "few", 384), ["start=scratch", "steps=1"]
    held_out = [
        dwellings.train(scene, name, settings=settings, trials=0, validation=share).trained_on[0]
        for name, share in (("all", None), ("half", 0.5))
    ]
    assert [each.validation_dwellings > 0 for each in held_out] == [False, True]
    assert held_out[0].training_dwellings == len(toy.roofs(384))
