"""The arrays of a study's jobs. DVC does not store them: each machine keeps its own."""

from dwellings.errors import DwellingsError
from dwellings.mapping.mapper import Model
from dwellings.project.project import Project
from dwellings.training.array_files import array_files
from dwellings.training.job import Job
from dwellings.training.prepare import Preparer


def with_arrays(job: Job, project: Project) -> Job:
    """They are made again if `prepare` ran on another machine."""
    base = Model(project.data / job.start) if job.start and job.start_hash else None
    card = base.card if base else None
    files = [array_files(each, job.recipe, project.ground, job.seed, card) for each in job.datasets]
    if not all((project.arrays / file).exists() for each in files for file in each):
        scenes = list(project.scenes.values())
        preparer = Preparer(scenes, project.ground, job.seed, project.arrays, base)
        if preparer.job(job.name, job.recipe, job.sources).arrays != files:
            raise DwellingsError("data/ has changed since 'prepare' ran. Run dvc repro.")
    return job.model_copy(update={"arrays": files})
