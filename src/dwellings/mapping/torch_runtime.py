"""Runs a network in torch: on a GPU, or where its kind has no graph."""

import warnings
from pathlib import Path

import numpy as np
import torch

from dwellings.mapping.windows import MOST_STREAMS
from dwellings.models.card import WEIGHTS, Card, Precision
from dwellings.models.device import has_fast_bf16
from dwellings.models.kind import Output, Thresholds
from dwellings.models.weights_file import load_weights


class TorchRuntime:
    """Each calling thread gets its own share of the cores, so that none waits on another."""

    def __init__(self, folder: Path, card: Card, precision: Precision, device: str):
        self.device, self._decode = device, card.kind.decode
        self._cores = torch.get_num_threads()
        self.streams = min(self._cores, MOST_STREAMS)
        is_reduced = precision == "bf16" and has_fast_bf16(device)
        self.precision: Precision = "bf16" if is_reduced else "fp32"
        network = load_weights(card.kind.network(card.recipe), folder / WEIGHTS)
        network.prepare_for_mapping()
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
            return self._decode(*self._network.predict(batch, thresholds))
