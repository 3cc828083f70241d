"""Checks and times both networks on this machine's best device, beside plain fp32 loops.

python benchmarks/training.py

It needs only torch, Lightning, pydantic, ruamel.yaml, OpenCV and the model libraries.
"""

import math
import tempfile
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import segmentation_models_pytorch as smp
import torch
from torch.utils.data import DataLoader, TensorDataset

from dwellings.models.arrays import SceneArrays
from dwellings.models.device import choose_device, has_fast_bf16
from dwellings.models.kinds import kind_of, preset
from dwellings.models.loop import FitOptions, fit
from dwellings.models.pace import made_up_camp
from dwellings.models.recipe import Recipe

DEVICE = choose_device()
STEPS = 600 if DEVICE == "cuda" else 20


def ours(recipe: Recipe, scene: SceneArrays, folder: Path) -> float:
    """Patches a second over the last 80% of the steps, once the start-up is behind."""
    recipe = replace(recipe, start="scratch", epochs=None, steps=STEPS)
    network, checkpoint = kind_of(recipe).network(recipe), folder / f"{time.monotonic_ns()}.pt"
    curves = fit(network, FitOptions(recipe, [scene], checkpoint, device=DEVICE)).curves
    first, last = curves[1], curves[-1]
    assert (
        math.isfinite(last["training_loss"]) and last["training_loss"] < curves[0]["training_loss"]
    )
    check_against_cpu(network, recipe, scene)
    return (last["step"] - first["step"]) * recipe.batch / (last["seconds"] - first["seconds"])


def check_against_cpu(network: torch.nn.Module, recipe: Recipe, scene: SceneArrays) -> None:
    pixels = torch.tensor(scene.arrays[0][None, :256, :256]).permute(0, 3, 1, 2).float()
    outputs = []
    for device in ("cpu", DEVICE):
        network.to(device)
        with torch.inference_mode():
            if recipe.kind == "unet":
                outputs.append(network(pixels.to(device)).sigmoid().cpu())
            else:
                features, boxes, scores = network.boxes(pixels.to(device))
                masks = network.masks(features, boxes)
                outputs.append(torch.stack([scores.sum(), masks.sum()]).cpu())
    torch.testing.assert_close(*outputs, rtol=0.05, atol=0.05)


def plain(scene: SceneArrays) -> float:
    """The same U-Net as a tutorial would train it."""
    pixels, ids, _ = (torch.tensor(array) for array in scene.arrays)
    patches = pixels.unfold(0, 128, 96).unfold(1, 128, 96).flatten(0, 1).float() / 255
    masks = (ids > 0).unfold(0, 128, 96).unfold(1, 128, 96).flatten(0, 1)[:, None].float()
    loader = DataLoader(TensorDataset(patches, masks), 32, shuffle=True, drop_last=True)
    network = smp.Unet("tu-resnet34", encoder_weights=None).to(DEVICE)
    optimiser, times = torch.optim.Adam(network.parameters(), 4e-4), []
    while len(times) < STEPS // 2:
        for images, truth in loader:
            logits = network(images.to(DEVICE))
            loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, truth.to(DEVICE))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            loss.item()
            times.append(time.monotonic())
    times = times[len(times) // 5 :]
    return 32 * (len(times) - 1) / (times[-1] - times[0])


if __name__ == "__main__":
    name = (
        torch.cuda.get_device_name()
        if DEVICE == "cuda"
        else f"{torch.get_num_threads()} CPU threads"
    )
    print(f"{name}, bf16 {has_fast_bf16(DEVICE)}; patches a second:")
    recipes = {"Gao's U-Net": preset("unet", "paper"), "default U-Net": preset("unet")}
    if DEVICE == "cuda":
        recipes["Gao's U-Net, compiled"] = preset("unet", "paper", compile=True)
    if find_spec("detectron2"):
        recipes["default Mask R-CNN"] = preset("maskrcnn", anchors_px=(10, 16, 24), proposals=128)
    with tempfile.TemporaryDirectory() as scratch:
        scene = made_up_camp(Path(scratch), 1024)
        print(f"Gao's U-Net, plain fp32 loop: {plain(scene):.0f}", flush=True)
        for title, recipe in recipes.items():
            print(f"{title}: {ours(recipe, scene, Path(scratch)):.0f}", flush=True)
