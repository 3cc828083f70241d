"""Fine-tunes one base on each of its shares, in one process, to share its imports."""

from dwellings.project.project import BASE_MODEL, Project, finetuned
from dwellings.stages.arrays import with_arrays
from dwellings.storage.files import write_json
from dwellings.storage.writer import scratch_folder
from dwellings.training.arms import needs_its_start, prepared_with_start
from dwellings.training.fit import Watch, fit_job
from dwellings.training.job import read_jobs


def finetune(project: Project, name: str, watch: Watch) -> None:
    group = finetuned(name)
    jobs = read_jobs(project.jobs_file(group))
    for job in jobs:
        start = project.trained / (job.start or f"{name}/{BASE_MODEL}")
        with scratch_folder(project.trained.parent) as scratch:
            if needs_its_start(job):
                job = prepared_with_start(job, start, project.scenes, project.ground, scratch)
                arrays = scratch
            else:
                job, arrays = with_arrays(job, project), project.arrays
            output = project.trained / job.name
            fit_job(job, arrays, output, project.checkpoints, base=start, watch=watch)
    write_json(project.trained / group / "models.json", [job.name for job in jobs])
