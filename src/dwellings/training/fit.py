"""Runs a job, and writes the model folder."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import torch

from dwellings.models.card import CURVES, GRAPH, WEIGHTS, Card, read_card, write_card
from dwellings.models.device import choose_device
from dwellings.models.integrity import write_checksums
from dwellings.models.kinds import kind_of
from dwellings.models.loop import FitOptions, fit
from dwellings.models.weights_file import load_weights, save_weights
from dwellings.storage.files import hash_files, hash_value, write_json
from dwellings.storage.revision import code_hash, current_commit
from dwellings.storage.writer import atomic
from dwellings.training.job import Job, Underway

Watch = Callable[[Underway], AbstractContextManager[object]]  # is entered around a training


def fit_job(
    job: Job,
    prepared: Path,
    output: Path,
    checkpoints: Path,
    *,
    base: Path | None = None,
    minutes: float | None = None,
    device: str = "auto",
    devices: int | None = None,
    watch: Watch = nullcontext,
) -> None:
    """The finished checkpoint stays. Until it is deleted, the same call costs no training."""
    device = choose_device(device)
    # Fine-tunes are too short to repay starting a process on each GPU.
    devices = devices or (torch.cuda.device_count() if device == "cuda" and not base else 1)
    recipe, base_card = job.recipe, read_card(base) if base else None
    inputs = [job.model_dump(mode="json"), base_card and base_card.weights_hash, minutes, devices]
    checkpoint = checkpoints / job.name / f"{hash_value([*inputs, code_hash()])}.pt"
    for stale in checkpoint.parent.glob("[!.]*.*"):
        if stale.stem != checkpoint.stem:
            stale.unlink()

    torch.manual_seed(job.seed)
    kind = kind_of(recipe)
    network = kind.network(recipe)
    if base and base_card:
        load_weights(network, base / WEIGHTS, base_card.recipe.classes != recipe.classes)
    else:
        network.load_start()
    scenes = job.open_arrays(prepared)
    options = FitOptions(
        recipe, scenes, checkpoint, job.seed, bool(base), minutes, device, devices, job.name
    )
    with watch(Underway(job, base_card, options.growing_curves, output)):
        curves, converged = fit(network, options)
        with atomic(output) as draft:
            draft.mkdir()
            save_weights(network, draft / WEIGHTS)
            if kind.has_graph:
                kind.export(network, draft / GRAPH)
            write_json(draft / CURVES, curves)
            card = Card(
                recipe=recipe,
                weights_hash=hash_files([draft / WEIGHTS]),
                thresholds=base_card.thresholds if base_card else kind.initial_thresholds(recipe),
                trained_on=job.datasets,
                split=job.split.model_dump(),
                seed=job.seed,
                steps=int(curves[-1]["step"]),
                converged=converged,
                base=base_card,
                commit=current_commit(),
            )
            write_card(draft, card)
            write_checksums(draft)
