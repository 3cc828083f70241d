"""Writes the arrays, and a small file for each training that names all that it learns from.

Later stages depend on those files, not on `data/`, so a change reruns only what it touches.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from dwellings.errors import DwellingsError
from dwellings.geodata.ground import Role
from dwellings.mapping.mapper import Model
from dwellings.models.kinds import preset
from dwellings.project.project import Project
from dwellings.storage.files import write_json
from dwellings.storage.writer import atomic
from dwellings.study.plan import Plan, Training
from dwellings.study.stage_list import current_plan
from dwellings.training.job import Job
from dwellings.training.prepare import NothingToLearnError, Preparer


def prepare(project: Project) -> None:
    plan = current_plan(project)
    _check_held_out(project, plan)
    scenes = list(project.scenes.values())
    with atomic(project.prepared) as draft:
        models, arrays = set(), set()

        @cache
        def preparer_for(seed: int, base: str | None) -> Preparer:
            start = Model(project.data / base) if base else None
            return Preparer(scenes, project.ground, seed, project.arrays, start)

        for training in plan.trainings:
            preparer = preparer_for(training.seed, training.base)
            job = _first_job(preparer, training)
            groups: dict[str, Sequence[Job]] = {training.name: [job]}
            if training.finetunes:
                groups[training.finetuned_group] = _finetunes(
                    preparer, training, job, plan.left_out
                )
            for group, jobs in groups.items():
                file = draft / project.jobs_file(group).relative_to(project.prepared)
                write_json(
                    file, [each.model_dump(mode="json", exclude={"arrays"}) for each in jobs]
                )
                arrays |= {file for each in jobs for files in each.arrays for file in files}
                models |= {each.name for each in jobs}
        runs = [run.model_dump() for run in plan.runs if run.model in models]
        write_json(draft / project.planned_runs.name, {"runs": runs, "left_out": plan.left_out})
    for file in project.arrays.glob("*.npy"):
        if file.name not in arrays:
            file.unlink()
    print(f"{len(models)} models to train and {len(runs)} runs to score.", *plan.left_out, sep="\n")


def _check_held_out(project: Project, plan: Plan) -> None:
    """Now, so that no training is spent on a study that cannot be scored."""
    targets = [project.scenes[name] for name in {name for run in plan.runs for name in run.scenes}]
    roles: tuple[Role, ...] = ("validation", "test")
    for role in roles:
        if not any(len(project.ground.blocks(each, project.reference, role)) for each in targets):
            raise DwellingsError(
                f"No {role} block lies on the labelled ground. Label more of the image, or make "
                "'split.block_m' smaller."
            )


def _first_job(preparer: Preparer, training: Training) -> Job:
    # Without the settings of its fine-tunes, so that a change to these does not retrain it.
    stock = preset(training.recipe.kind, training.recipe.recipe)
    recipe = training.recipe.with_finetuning_of(stock)
    if not preparer.base:
        return preparer.job(training.model, recipe, training.sources)
    # It is itself a fine-tune, though at the full length.
    lengths = {f"finetune_{key}": getattr(recipe, key) for key in ("epochs", "steps", "patience")}
    recipe = replace(training.recipe, **lengths)
    start = {"start": training.base, "start_hash": preparer.base.card.weights_hash}
    return preparer.job(training.model, recipe, training.sources).model_copy(update=start)


def _finetunes(preparer: Preparer, training: Training, base: Job, left_out: list[str]) -> list[Job]:
    jobs, recipe = [], base.recipe.with_finetuning_of(training.recipe).for_finetuning()
    for name, finetune in training.finetunes.items():
        how = finetune._asdict()
        try:
            job = preparer.job(f"{training.finetuned_group}/{name}", recipe, how.pop("sources"))
            jobs.append(job.model_copy(update=how))
        except NothingToLearnError:
            left_out.append(f"{training.name} is not fine-tuned on {name}: no dwelling lies there.")
    return jobs
