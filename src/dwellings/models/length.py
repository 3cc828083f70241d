"""How long a training goes on: for its steps, or until validation stops gaining."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from dwellings.models.recipe import COOL_DOWN, Recipe

Curves = Sequence[Mapping[str, float]]
CHECKS = 5  # within a patience
LEAST_GAIN = 0.01  # of the loss
COOLING = 0.5  # of the steps before it


class Length(NamedTuple):
    """All follows from the step and the curves, so a resumed training stops where it would have."""

    most_steps: int
    patience: int | None

    @classmethod
    def of(cls, recipe: Recipe, finetune: bool, batches_per_epoch: int, devices: int) -> "Length":
        epochs, steps, patience = (
            recipe.setting(name, finetune) for name in ("epochs", "steps", "patience")
        )
        batches = epochs * batches_per_epoch if epochs else steps
        return cls(-(-batches // devices), patience and -(-patience // devices))

    @property
    def fewest_steps(self) -> int:
        least = round(2 * self.patience * (1 + COOLING)) if self.patience else self.most_steps
        return min(least, self.most_steps)

    def is_check(self, step: int) -> bool:
        return bool(self.patience) and step % max((self.patience or 0) // CHECKS, 1) == 0

    def plateau(self, curves: Curves) -> int | None:
        """The step at which a patience's median loss was hardly below that of the one before.

        Labels that leave nothing to validate on are judged by the training loss.
        """
        losses = [point.get("validation_loss", point["training_loss"]) for point in curves]
        for end in range(2 * CHECKS, len(curves) + 1) if self.patience else ():
            earlier = median(losses[end - 2 * CHECKS : end - CHECKS])
            if median(losses[end - CHECKS : end]) > (1 - LEAST_GAIN) * earlier:
                step = int(curves[end - 1]["step"])
                return step if step <= self._last_turn else None
        return None

    def progress(self, step: int, plateau: int | None) -> float:
        """From 0 to 1, through the schedule. It waits at the full rate for the plateau."""
        if not self.patience:
            return step / self.most_steps
        turn, full_rate = plateau or self._last_turn, 1 - COOL_DOWN
        if step <= turn:
            return min(step / self.fewest_steps, full_rate)
        end = self.steps(plateau)
        return 1.0 if step >= end else full_rate + COOL_DOWN * (step - turn) / (end - turn)

    def steps(self, plateau: int | None) -> int:
        return min(round(plateau * (1 + COOLING)), self.most_steps) if plateau else self.most_steps

    @property
    def _last_turn(self) -> int:
        return int(self.most_steps / (1 + COOLING))
