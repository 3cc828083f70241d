"""Trains one model from its start."""

from dwellings.project.project import Project
from dwellings.stages.arrays import with_arrays
from dwellings.storage.files import write_json
from dwellings.training.fit import Watch, fit_job
from dwellings.training.job import read_jobs


def train(project: Project, name: str, watch: Watch) -> None:
    (job,) = read_jobs(project.jobs_file(name))
    base = project.data / job.start if job.start else None
    # The finished checkpoint stays. DVC deletes a stage's outputs before it runs again, so it is
    # what saves a training if DVC is killed, or the disk fills, just after it.
    output = project.trained / job.name
    job = with_arrays(job, project)
    fit_job(job, project.arrays, output, project.checkpoints, base=base, watch=watch)
    write_json(project.trained / name / "models.json", [job.name])
