"""Mask R-CNN anywhere, and the U-Net on a GPU."""

import warnings
from pathlib import Path

import numpy as np
import torch

from dwellings.card import WEIGHTS, Card, Precision, Thresholds
from dwellings.errors import DwellingsError
from dwellings.mapping.instances import Detections, Output, Probabilities, select
from dwellings.mapping.windows import MOST_STREAMS
from dwellings.networks.build import load_network
from dwellings.networks.device import best_device, has_fast_bf16


def choose_device(device: str) -> str:
    if device == "cuda" and best_device() != "cuda":
        raise DwellingsError("torch finds no CUDA device. Use --device cpu.")
    return best_device() if device == "auto" else device


class TorchRuntime:
    """Each calling thread gets its own share of the cores, so that none waits on another."""

    def __init__(self, folder: Path, card: Card, precision: Precision, device: str):
        self.device, self.kind = device, card.recipe.kind
        self._cores = torch.get_num_threads()
        self.streams = min(self._cores, MOST_STREAMS)
        is_reduced = precision == "bf16" and has_fast_bf16(device)
        self.precision: Precision = "bf16" if is_reduced else "fp32"
        network = load_network(card.recipe, folder / WEIGHTS)
        if self.kind == "unet":
            from dwellings.networks import unet

            network = unet.Probabilities(network)
        else:
            network.fold_statistics()
        self._network = network.to(device, memory_format=torch.channels_last).eval()
        warnings.filterwarnings("ignore", "torch.meshgrid")  # in Detectron2's anchors

    def __call__(self, pixels: np.ndarray, *thresholds: Thresholds) -> Output:
        torch.set_num_threads(self._cores // self.streams)  # holds for this thread
        try:
            return self._run(pixels, *thresholds)
        finally:
            torch.set_num_threads(self._cores)

    def _run(self, pixels: np.ndarray, *thresholds: Thresholds) -> Output:
        reduced = torch.autocast(self.device, torch.bfloat16, enabled=self.precision == "bf16")
        with torch.inference_mode(), reduced:
            batch = torch.from_numpy(pixels[None]).to(self.device)
            if self.kind == "unet":
                return Probabilities(self._network(batch)[0].cpu().numpy())
            features, *candidates = self._network.boxes(batch.permute(0, 3, 1, 2).float())
            boxes, scores = (tensor.cpu().numpy() for tensor in candidates)
            # A box that is suppressed never suppresses another, so dropping it changes nothing.
            kept = np.unique(np.concatenate([select(boxes, scores, each) for each in thresholds]))
            masks = self._network.masks(features, torch.from_numpy(boxes[kept]).to(self.device))
            return Detections(boxes[kept], scores[kept], masks.cpu().numpy())
