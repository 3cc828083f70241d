"""A U-Net's graph in 8-bit integers, fitted to the values that sample pixels give rise to."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import openvino
from openvino import opset13 as ops

MOST_WEIGHT = 63  # seven bits: with eight, sums overflow on processors without VNNI
MOVES_VALUES = ("Concat", "Interpolate", "MaxPool")  # these work on integers as they are


def quantise(graph: Path, samples: Iterable[np.ndarray], output: Path) -> None:
    """From (H, W, RGB) bytes. OpenVINO compiles what is marked here to integer kernels."""
    model = openvino.Core().read_model(graph)
    layers = [node for node in model.get_ordered_ops() if node.get_type_name() == "Convolution"]
    inputs = [list(_feeding(layer)) for layer in layers]
    tensors = list({tensor.any_name: tensor for joined in inputs for tensor in joined}.values())
    ranges = _ranges(model, tensors, samples)
    for joined in inputs:  # what is concatenated must share one scale
        names = [tensor.any_name for tensor in joined]
        ranges |= dict.fromkeys(names, np.max([ranges[name] for name in names], axis=0))
    for tensor in tensors:
        _round_values(tensor, *ranges[tensor.any_name])
    for layer in layers:
        _round_weights(layer)
    openvino.save_model(model, output, compress_to_fp16=False)


def _feeding(node: openvino.Node) -> Iterator[openvino.Output]:
    """The tensors in which a node's input values were computed."""
    inputs = node.input_values()
    for tensor in inputs if node.get_type_name() == "Concat" else inputs[:1]:
        if tensor.node.get_type_name() in MOVES_VALUES:
            yield from _feeding(tensor.node)
        else:
            yield tensor


def _ranges(
    model: openvino.Model, tensors: list[openvino.Output], samples: Iterable[np.ndarray]
) -> dict[str, np.ndarray]:
    """How far below and above zero each tensor goes."""
    every = ops.constant([0, 1, 2, 3])
    ends = [end(tensor, every) for tensor in tensors for end in (ops.reduce_min, ops.reduce_max)]
    probe = openvino.Core().compile_model(
        openvino.Model(ends, model.get_parameters()), "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
    )
    seen = np.array([probe(pixels[None]).to_tuple() for pixels in samples])
    reach = (seen.reshape(len(seen), -1, 2) * [-1, 1]).max(axis=0)
    return {tensor.any_name: row for tensor, row in zip(tensors, reach, strict=True)}


def _round_values(tensor: openvino.Output, below: float, above: float) -> None:
    high = max(below, above, 1e-6)
    span = [ops.constant(np.float32(end)) for end in (-high * 128 / 127 if below > 0 else 0, high)]
    readers = tensor.get_target_inputs()
    rounded = ops.fake_quantize(tensor, *span, *span, levels=256).output(0)
    for reader in readers:
        reader.replace_source_output(rounded)


def _round_weights(layer: openvino.Node) -> None:
    """Each kernel keeps its sum. Neighbouring pixels are alike, so its errors then cancel."""
    weights = layer.input_value(1).node.data
    step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True).clip(min=1e-12) / MOST_WEIGHT
    floor, left = np.divmod((weights / step).reshape(*weights.shape[:2], -1), 1)
    raised = np.argsort(np.argsort(-left)) < np.rint(left.sum(axis=2, keepdims=True))
    whole = ops.constant((floor + raised).astype(np.int8).reshape(weights.shape))
    restored = ops.multiply(ops.convert(whole, np.float32), ops.constant(step))
    layer.input(1).replace_source_output(restored.output(0))
