"""The one training loop."""

import shutil
import sys
import time

import pytest
import torch
import toy
from conftest import OUR_KINDS, TOY_RECIPES
from tiny_project import run

import dwellings
from dwellings.geodata.ground import Ground, Split
from dwellings.geodata.scene import Scene
from dwellings.models import device, loop
from dwellings.models.card import Source, read_card
from dwellings.models.length import Length
from dwellings.project.params import Params
from dwellings.training.fit import fit_job
from dwellings.training.prepare import Preparer
from dwellings.training.single import choose_recipe


@pytest.fixture
def fitting(scene, tmp_path):
    """Trains for a few steps, and gives the weights' hash."""

    def fit(kind, labels="manual", settings=(), **options):
        recipe = choose_recipe(kind, None, [*TOY_RECIPES[kind], "steps=8", *settings], None)
        scenes = [Scene(scene)]
        preparer = Preparer(scenes, Ground(Split(), scenes), 0, tmp_path / "arrays")
        job = preparer.job("a", recipe, [Source(scene="unseen", labels=labels)])
        fit_job(job, preparer.folder, tmp_path / "m", tmp_path / "resume", **options)
        shutil.rmtree(tmp_path / "resume")
        return read_card(tmp_path / "m").weights_hash

    return fit


def stop_after_saving(monkeypatch, step):
    save = loop.TrainingModule._save

    def interrupted(module):
        save(module)
        if module.step == step:
            raise InterruptedError

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop.TrainingModule, "_save", interrupted)


@pytest.mark.parametrize("kind", [*OUR_KINDS, "colour"])
def test_a_resumed_training_equals_an_unbroken_one(kind, fitting, monkeypatch, capsys):
    unbroken = fitting(kind)
    stop_after_saving(monkeypatch, 3)
    with pytest.raises(InterruptedError):
        fitting(kind)
    assert fitting(kind) == unbroken
    assert "resuming at step 3" in capsys.readouterr().out


def test_a_training_stops_when_validation_does_and_resumes_to_the_same(
    fitting, monkeypatch, tmp_path
):
    settings = ["steps=5000", "patience=10"]
    unbroken, card = fitting("unet", settings=settings), read_card(tmp_path / "m")
    assert card.converged and 30 <= card.steps < 1000
    stop_after_saving(monkeypatch, 17)
    with pytest.raises(InterruptedError):
        fitting("unet", settings=settings)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 20)
    assert fitting("unet", settings=settings) == unbroken


def test_a_card_that_torch_has_no_kernels_for_is_passed_over(monkeypatch, caplog):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nAdvice on debugging")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    monkeypatch.setattr(device, "_cuda_fault", device._cuda_fault.__wrapped__)
    assert device.choose_device() == "cpu" and "no kernel image" in caplog.text
    with pytest.raises(dwellings.DwellingsError, match="Use --device cpu"):
        device.choose_device("cuda")


@pytest.mark.posix
def test_an_unguarded_script_trains_an_encoder_with_unused_blocks_in_two_processes(scene, tmp_path):
    settings = [*TOY_RECIPES["unet"], "encoder=efficientnet_b0", "steps=6", "patience=10"]
    (tmp_path / "script.py").write_text(
        "import dwellings\nprint('started')\n"
        f"dwellings.train({str(scene)!r}, 'm', settings={settings}, devices=2, trials=0)"
    )
    assert run(tmp_path, sys.executable, "script.py").count("started") == 1
    assert read_card(tmp_path / "m").steps == 3


def test_a_checkpoint_of_other_labels_is_not_resumed(fitting, monkeypatch):
    unbroken = fitting("unet")
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        stop_after_saving(patch, 3)
        fitting("unet", labels="obia")
    assert fitting("unet") == unbroken


@pytest.mark.posix
def test_two_processes_share_one_training(fitting, scene, tmp_path):
    fitting("unet", settings=["steps=160"], devices=2)
    assert read_card(tmp_path / "m").steps == 80
    assert len(dwellings.predict(scene, model="m")) == pytest.approx(
        len(toy.roofs(seed=1)), rel=0.1
    )


def test_minutes_take_the_place_of_steps(fitting, tmp_path, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(loop, "time", type(time)("clock"))
    loop.time.time = time.time
    loop.time.monotonic = lambda: 10.0 * next(ticks)
    fitting("unet", minutes=2)
    assert read_card(tmp_path / "m").steps == 12


def test_steps_that_are_given_replace_a_papers_epochs():
    by_option = choose_recipe("unet", "paper", ["steps=5"], None)
    by_file = Params(unet={"recipe": "paper", "steps": 5}).unet
    for recipe in (by_option, by_file):
        assert Length.of(recipe, False, 100, 1).most_steps == 5
        assert Length.of(recipe, True, 100, 1).most_steps == 10 * 100
