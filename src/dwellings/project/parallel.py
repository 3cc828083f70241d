"""Runs the study's independent stages side by side, each through DVC, which records it."""

import os
import queue
import shutil
from concurrent.futures import ThreadPoolExecutor

from dwellings.project.project import Project
from dwellings.project.tools import dvc, run
from dwellings.storage.settings import read_settings
from dwellings.study.stage_list import StageList, check_files_present, write_stage_list


def repro_in_parallel(project: Project, jobs: int | None) -> None:
    """One job for each GPU, unless told otherwise."""
    check_files_present(project)
    write_stage_list(project)
    dvc(project, "repro", "prepare")
    stages, gpus = read_settings(project.stage_list, StageList), _gpus(project)
    jobs = jobs or max(len(gpus), 1)
    seats: queue.Queue[dict[str, str]] = queue.Queue()
    for number in range(jobs):
        seat = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // jobs))}
        seats.put(seat | ({"CUDA_VISIBLE_DEVICES": gpus[number % len(gpus)]} if gpus else {}))

    def study(training: str) -> None:
        chain = stages.chain(training)
        seat = seats.get()
        try:
            run(project, "dvc", "--wait-for-lock", "repro", "--single-item", *chain, env=seat)
        finally:
            seats.put(seat)

    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(study, stages.trainings))
    dvc(project, "repro")


def _gpus(project: Project) -> list[str]:
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [gpu for gpu in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if gpu]
    if not shutil.which("nvidia-smi"):
        return []
    return run(
        project, "nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader", capture=True
    ).split()
