"""Runs a model folder's network on pixels. On a CPU, a kind that has a graph needs no torch."""

import os
import platform
import shutil
from pathlib import Path
from typing import Protocol

import numpy as np

from dwellings.errors import DwellingsError
from dwellings.mapping.windows import MOST_STREAMS, STRIDE_PX
from dwellings.models.card import GRAPH, INT8_GRAPH, Card, Precision
from dwellings.models.kind import Kind, Output, Thresholds


class Runtime(Protocol):
    streams: int  # how many threads are worth calling it from
    precision: Precision

    def __call__(self, pixels: np.ndarray, *thresholds: Thresholds) -> Output:
        """For (H, W, RGB) bytes. What all of the thresholds rule out may be left out."""


def load_runtime(
    folder: Path, card: Card, precision: Precision, device: str = "auto", cores: int | None = None
) -> Runtime:
    """Reduced precision is used only where the processor has it."""
    has_no_gpu = device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi"))
    if card.kind.has_graph and has_no_gpu:
        return GraphRuntime(folder, card.kind, precision, cores)
    from dwellings.mapping.torch_runtime import TorchRuntime
    from dwellings.models.device import choose_device

    device = choose_device(device)
    if card.kind.has_graph and device == "cpu":
        return GraphRuntime(folder, card.kind, precision, cores)
    return TorchRuntime(folder, card, precision, device)


def has_fast_int8() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


class GraphRuntime:
    """OpenVINO, with a stream for each thread, so that one polygonises while another infers."""

    def __init__(self, folder: Path, kind: Kind, precision: Precision, cores: int | None = None):
        import openvino

        self._decode = kind.decode
        core = openvino.Core()
        is_fast = {
            # OpenVINO claims bf16 even where its kernels are held below it, and then fails.
            "bf16": "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
            and not os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper().startswith("AVX2"),
            "int8": has_fast_int8(),
        }
        self.precision: Precision = precision if is_fast.get(precision) else "fp32"
        graph = folder / (INT8_GRAPH if self.precision == "int8" else GRAPH)
        self.streams = min(cores or os.cpu_count() or 1, MOST_STREAMS)
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if self.precision == "bf16" else "f32",
            "NUM_STREAMS": self.streams,
            "INFERENCE_NUM_THREADS": cores or 0,
            "ENABLE_CPU_PINNING": False,
        }
        try:
            self._model = core.compile_model(graph, "CPU", settings)
        except RuntimeError as error:
            raise DwellingsError(f"{graph} is missing or damaged.") from error
        self._idle: list[openvino.InferRequest] = []
        # OpenVINO's bindings can deadlock if two threads make the process's first call at once.
        self(np.zeros((STRIDE_PX, STRIDE_PX, 3), np.uint8))

    def __call__(self, pixels: np.ndarray, *thresholds: Thresholds) -> Output:
        try:
            request = self._idle.pop()
        except IndexError:
            request = self._model.create_infer_request()
        request.start_async(pixels[None], share_inputs=True)
        request.wait()
        arrays = [tensor.data[0].copy() for tensor in request.output_tensors]
        self._idle.append(request)
        return self._decode(*arrays)
