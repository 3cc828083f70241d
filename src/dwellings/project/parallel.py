"""Runs the study's independent stages side by side, each through DVC, which records it."""

import json
import os
import queue
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from dwellings.project.project import Project
from dwellings.project.tools import dvc, run
from dwellings.project.warm import Command, warm_starts
from dwellings.storage.settings import read_settings
from dwellings.study.stage_list import StageList, check_files_present, write_stage_list

MOST_CPU_JOBS = 4  # each holds a training in memory


def repro_in_parallel(project: Project, jobs: int | None, run_stage: Command) -> None:
    """Unless told otherwise, one job for each GPU, or else for each core."""
    check_files_present(project)
    write_stage_list(project)
    stages, gpus = read_settings(project.stage_list, StageList), _gpus(project)
    cores = os.cpu_count() or 1
    jobs = min(jobs or len(gpus) or min(cores, MOST_CPU_JOBS), max(len(stages.trainings), 1))
    threads = {"OMP_NUM_THREADS": str(max(1, cores // jobs))}
    seats: queue.Queue[dict[str, str]] = queue.Queue()

    def study(training: str) -> None:
        chain = stages.chain(training)
        seat = seats.get()
        try:
            run(project, "dvc", "--wait-for-lock", "repro", "--single-item", *chain, env=seat)
        finally:
            seats.put(seat)

    # So that no core waits for a long chain at the end.
    longest_first = sorted(stages.trainings, key=lambda name: -len(stages.chain(name)))
    with ExitStack() as stack:
        # A GPU's data loaders start processes of their own, and its trainings are not short.
        warm = {} if gpus else stack.enter_context(warm_starts(run_stage, threads))
        dvc(project, "repro", "prepare")
        # Asked once, since each call of DVC takes seconds.
        changed = json.loads(dvc(project, "status", "--json", capture=True)).keys()
        due = [name for name in longest_first if changed & stages.chain(name)]
        for number in range(jobs):
            own = {"CUDA_VISIBLE_DEVICES": gpus[number % len(gpus)]} if gpus else {}
            seats.put(threads | warm | own)
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(study, due))
    dvc(project, "repro")


def _gpus(project: Project) -> list[str]:
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [gpu for gpu in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if gpu]
    if not shutil.which("nvidia-smi"):
        return []
    return run(
        project, "nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader", capture=True
    ).split()
