"""The one training loop, on Lightning."""

import io
import logging
import math
import os
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from dwellings.errors import DwellingsError
from dwellings.models.apart import call_apart
from dwellings.models.arrays import SceneArrays, Use
from dwellings.models.augment import augment
from dwellings.models.device import has_fast_bf16
from dwellings.models.length import Length
from dwellings.models.network import Network
from dwellings.models.patches import Batch, Patches
from dwellings.models.progress import Progress
from dwellings.models.recipe import Recipe
from dwellings.storage.files import write_json
from dwellings.storage.writer import atomic

CURVE_POINTS, MOST_STEPS_A_POINT = 10, 200  # of a training of fixed length
VALIDATION_BATCHES, BATCHES_TO_STOP_BY = 2, 8
CHECKPOINT_SECONDS = 20


@dataclass(frozen=True)
class FitOptions:
    recipe: Recipe
    scenes: Sequence[SceneArrays]
    checkpoint: Path  # resumed from if it exists, so its name must follow from every input
    seed: int = 0
    finetune: bool = False
    minutes: float | None = None  # train for this long, in place of the recipe's length
    device: str = "cpu"
    devices: int = 1  # processes that share the work
    title: str = "training"

    @property
    def growing_curves(self) -> Path:
        """For whoever follows the training, from any process."""
        return self.checkpoint.with_suffix(".json")


class Fitted(NamedTuple):
    curves: list[dict[str, float]]
    converged: bool  # it stopped because validation no longer gained


def fit(network: Network, options: FitOptions) -> Fitted:
    """Train the network in place."""
    if options.devices > 1:
        call_apart(partial(_train, network, options), options.title)
    else:
        _train(network, options)
    # Read back, because other processes may have done the training.
    finished = torch.load(options.checkpoint, map_location="cpu", weights_only=True)
    network.to("cpu", memory_format=torch.channels_last).eval().load_state_dict(finished["network"])
    return Fitted(finished["curves"], finished["converged"])


def _train(network: Network, options: FitOptions) -> None:
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    module = TrainingModule(network.to(memory_format=torch.channels_last).train(), options)
    if module.progress >= 1:
        return
    trainer = Trainer(
        accelerator=options.device,
        devices=options.devices,
        # Some encoders keep blocks beyond the last stage that the decoder reads.
        strategy="ddp_spawn_find_unused_parameters_true" if options.devices > 1 else "auto",
        plugins=[LightningEnvironment()],
        precision="bf16-mixed" if has_fast_bf16(options.device) else "32-true",
        max_epochs=1,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    with warnings.catch_warnings(action="ignore"):  # advice on workers and loggers
        trainer.fit(module)


class Stream(IterableDataset):
    """Endless batches; each process and worker takes its own numbers."""

    def __init__(self, patches: Patches, first_step: int, rank: int, ranks: int):
        self.patches, self.first_step, self.rank, self.ranks = patches, first_step, rank, ranks

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        offset, stride = (worker.id, worker.num_workers) if worker else (0, 1)
        for step in count(self.first_step + offset, stride):
            yield self.patches.batch(step * self.ranks + self.rank)


class TrainingModule(LightningModule):
    def __init__(self, network: Network, options: FitOptions):
        super().__init__()
        self.network, self.options, self.recipe = network, options, options.recipe
        self.patches = Patches(options.scenes, self.recipe, options.seed, Use.TRAINING)
        self.held_out = Patches(options.scenes, self.recipe, options.seed, Use.VALIDATION)
        self.length = Length.of(
            self.recipe, options.finetune, self.patches.batches_per_epoch, options.devices
        )
        if options.minutes:
            self.length = self.length._replace(patience=None)
        self.step, self.seconds, self.progress = 0, 0.0, 0.0
        self.curves: list[dict[str, float]] = []
        self.recent: list[Tensor] = []
        self.resumed: dict[str, Any] = {}
        if options.checkpoint.exists():
            self.resumed = torch.load(options.checkpoint, map_location="cpu", weights_only=True)
            network.load_state_dict(self.resumed["network"])
            self.step, self.seconds, self.progress = self.resumed["position"]
            self.curves, self.recent = self.resumed["curves"], self.resumed["recent"]
        self.plateau = self.length.plateau(self.curves)

    def train_dataloader(self) -> DataLoader:
        on_gpu = self.device.type == "cuda"
        stream = Stream(self.patches, self.step, self.global_rank, self.trainer.world_size)
        workers = min(8, (os.cpu_count() or 1) // self.trainer.world_size) if on_gpu else 0
        return DataLoader(stream, batch_size=None, num_workers=workers, pin_memory=on_gpu)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimiser = self.network.optimiser()
        if self.resumed:
            optimiser.load_state_dict(self.resumed["optimiser"])
        return optimiser

    def on_train_start(self) -> None:
        self.loss = self.network.loss
        torch.backends.cudnn.benchmark = self.network.has_fixed_shapes
        if self.recipe.compile and self.network.has_fixed_shapes and self.device.type == "cuda":
            self.loss = torch.compile(self.loss, mode="reduce-overhead")
        self.recent = [loss.to(self.device) for loss in self.recent]
        self.started = time.monotonic() - self.seconds
        self.saved_at = self.seconds
        if self.trainer.is_global_zero:
            if self.step:
                print(f"{self.options.title}: resuming at step {self.step}", flush=True)
            self.display = Progress(self.options.title, self.seconds)

    def training_step(self, batch: tuple[Tensor, Tensor], _index: int) -> Tensor:
        # Seeded by the step, so that a resumed training equals one that never stopped.
        torch.manual_seed(hash((self.options.seed, self.step, self.global_rank)) % 2**63)
        self._set_learning_rates()
        pixels, ids = _as_input(*batch)
        if self.patches.is_random:
            with torch.autocast(self.device.type, enabled=False):
                pixels, ids = augment(pixels, ids, self.recipe.patch_px)
        try:
            loss = self.loss(pixels.contiguous(memory_format=torch.channels_last), ids)
        except FloatingPointError as error:  # raised by Detectron2
            raise self._diverged() from error
        self.recent.append(loss.detach().clone())
        return loss

    def on_before_optimizer_step(self, _optimiser: torch.optim.Optimizer) -> None:
        if most := self.network.max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(self.parameters(), most, foreach=True)

    def on_train_batch_end(self, *_: Any) -> None:
        self.step += 1
        self.seconds = time.monotonic() - self.started
        self.progress = self.length.progress(self.step, self.plateau)
        if self.options.minutes:
            self.progress = self.trainer.strategy.broadcast(
                self.seconds / 60 / self.options.minutes
            )
        self.trainer.should_stop = self.progress >= 1
        if self.progress >= 1 or self._is_point_due():
            self._record_losses()
        if self.trainer.is_global_zero:
            self._show_progress()
            if self.progress >= 1 or self.seconds - self.saved_at > CHECKPOINT_SECONDS:
                self._save()

    def on_train_end(self) -> None:
        torch.backends.cudnn.benchmark = False  # windows to map come in many shapes
        if self.trainer.is_global_zero:
            self.display.close()

    def _is_point_due(self) -> bool:
        if self.length.patience:
            return self.length.is_check(self.step)
        is_behind = self.progress * CURVE_POINTS >= len(self.curves) + 1
        return is_behind or len(self.recent) >= MOST_STEPS_A_POINT

    def _show_progress(self) -> None:
        is_open = bool(self.length.patience) and not self.plateau
        steps = self.length.steps(self.plateau or (self.step if is_open else None))
        left = (max(steps, self.length.fewest_steps) - self.step) * self.seconds / self.step
        if self.options.minutes:
            left = 60 * self.options.minutes - self.seconds
        loss = self.curves[-1]["training_loss"] if self.curves else self.recent[0].item()
        self.display.show(self.step, self.seconds, max(left, 0), is_open, loss)

    def _set_learning_rates(self) -> None:
        groups = self.trainer.optimizers[0].param_groups
        recipe, finetune = self.recipe, self.options.finetune
        shares = self.network.schedule(self.step, self.progress, finetune)
        rate = recipe.setting("learning_rate", finetune)
        for group, share in zip(groups, np.broadcast_to(shares, len(groups)).tolist(), strict=True):
            group["lr"] = rate * (share * group.get("lr_scale", 1))

    def _record_losses(self) -> None:
        loss = torch.stack(self.recent).mean().item()
        point = {"step": self.step, "seconds": round(self.seconds, 2), "training_loss": loss}
        self.recent.clear()
        if not math.isfinite(loss):
            raise self._diverged()
        most = BATCHES_TO_STOP_BY if self.length.patience else VALIDATION_BATCHES
        batches = min(most, self.held_out.batches_per_epoch)
        # Short trainings would spend more on this curve than on learning.
        is_long = self.length.patience or self.length.most_steps >= 100
        if batches and (is_long or self.progress >= 1):
            self.network.freeze_statistics()
            torch.manual_seed(self.options.seed)  # a detector samples its regions
            with torch.no_grad(), self.trainer.precision_plugin.forward_context():
                losses = [self._validation_loss(number) for number in range(batches)]
            point["validation_loss"] = sum(losses) / batches
            self.network.train()
        # All processes must stop at one step, so all take the first one's losses.
        self.curves.append(self.trainer.strategy.broadcast(point | {"time": round(time.time(), 3)}))
        self.plateau = self.plateau or self.length.plateau(self.curves)
        if self.trainer.is_global_zero:
            write_json(self.options.growing_curves, self.curves)

    def _validation_loss(self, number: int) -> float:
        batch = (torch.from_numpy(array).to(self.device) for array in self.held_out.batch(number))
        return self.network.validation_loss(*_as_input(*batch)).item()

    def _diverged(self) -> DwellingsError:
        return DwellingsError(f"{self.options.title} diverged. Lower its learning_rate.")

    def _save(self) -> None:
        self.saved_at = self.seconds
        state = {
            "network": self.network.state_dict(),
            "optimiser": self.trainer.optimizers[0].state_dict() if self.progress < 1 else {},
            "position": (self.step, self.seconds, self.progress),
            "curves": self.curves,
            "recent": self.recent,
            "converged": self.plateau is not None,
        }
        content = io.BytesIO()  # written by Python, so that a full disk is an OSError
        torch.save(state, content)
        with atomic(self.options.checkpoint) as draft:
            draft.write_bytes(content.getbuffer())


def _as_input(pixels: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
    return pixels.permute(0, 3, 1, 2).float(), ids
