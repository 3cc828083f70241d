"""Muon (Jordan et al., 2024) for convolutions, with Adam for what is left.

Muon makes each weight matrix's update orthogonal, so that all directions learn at one rate.
torch's own version takes only two-dimensional weights.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
ITERATIONS = 4
ADAM_LIKE = 0.2  # the root mean square of a typical Adam update, so that one rate serves both
NARROWEST = 16  # input and output layers are left to Adam


class Muon(torch.optim.AdamW):
    def __init__(self, parts: Sequence[tuple[Sequence[Tensor], float]], weight_decay: float):
        """Each part is some parameters, and their share of the learning rate."""
        groups = [
            {
                "params": [weight for weight in weights if _is_matrix(weight) == orthogonal],
                "lr_scale": share,
                "orthogonal": orthogonal,
                "weight_decay": weight_decay * orthogonal,
            }
            for weights, share in parts
            for orthogonal in (True, False)
        ]
        super().__init__(groups, betas=(0.9, 0.98), fused=True)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for weight in group["params"]:
                    if group["orthogonal"] and weight.grad is not None:
                        self._update(weight, group["lr"], group["weight_decay"])
                        weight.grad = None  # so that Adam passes over it
        super().step()
        return loss

    def _update(self, weight: Tensor, rate: float, decay: float) -> None:
        state = self.state[weight]
        if not state:
            state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
        state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
        ahead = weight.grad.lerp_(state["momentum"], MOMENTUM).movedim(1, -1)
        matrix = _orthogonal(ahead.flatten(1))
        size = rate * ADAM_LIKE * max(matrix.shape) ** 0.5
        weight.mul_(1 - rate * decay).movedim(1, -1).sub_(matrix.reshape(ahead.shape), alpha=size)


def _is_matrix(weight: Tensor) -> bool:
    return weight.ndim > 1 and min(weight.shape[:2]) >= NARROWEST


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz on the Gram matrix, which for a convolution is a ninth of the size."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (torch.linalg.vector_norm(matrix) + 1e-12)
    gram, factors = matrix @ matrix.T, list[Tensor]()
    for _ in range(ITERATIONS):
        if factors:
            gram = factors[-1] @ gram @ factors[-1]
        factors.append(torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic))
        factors[-1].diagonal().add_(linear)
    return torch.linalg.multi_dot([*reversed(factors), matrix])
