"""The `train` and `finetune` stages. A base's fine-tunes share a process, to share its imports."""

import tempfile
from pathlib import Path

from dwellings.files import read_json, write_json
from dwellings.mapping.mapper import Model
from dwellings.study.plan import BASE_MODEL, finetuned
from dwellings.study.project import Project
from dwellings.study.suggest import suggested_sources
from dwellings.training.fit import fit_job
from dwellings.training.job import Job
from dwellings.training.prepare import Preparer


def train(project: Project, name: str) -> None:
    _fit_group(project, name, base=None)


def finetune(project: Project, name: str) -> None:
    _fit_group(project, finetuned(name), base=project.trained / name / BASE_MODEL)


def _fit_group(project: Project, group: str, base: Path | None) -> None:
    jobs = [Job.model_validate(job) for job in read_json(project.jobs_file(group))]
    for job in jobs:
        with tempfile.TemporaryDirectory() as scratch:
            prepared = project.prepared
            if base and job.suggest_pct:
                prepared = Path(scratch)
                job = _on_suggested_cells(project, job, base, prepared)
            # The finished checkpoint stays. DVC deletes a stage's outputs before it runs again,
            # so it is what saves a training if DVC is killed, or the disk fills, just after it.
            fit_job(job, prepared, project.trained / job.name, project.checkpoints, base=base)
    write_json(project.trained / group / "models.json", [job.name for job in jobs])


def _on_suggested_cells(project: Project, job: Job, base: Path, folder: Path) -> Job:
    assert job.suggest_pct
    scenes, labels = [project.scenes[each.scene] for each in job.lessons], job.lessons[0].labels
    sources = suggested_sources(Model(base), scenes, project.ground, labels, job.suggest_pct)
    preparer = Preparer(scenes, project.ground, job.seed, folder)
    return preparer.job(job.name, job.recipe, sources)
