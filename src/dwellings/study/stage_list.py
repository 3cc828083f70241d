"""`study.yaml`: the stages that `dvc.yaml` repeats, derived from the scenes and the parameters."""

from dwellings.errors import DwellingsError
from dwellings.geodata.description import slug
from dwellings.models.kinds import kind_of
from dwellings.project.project import Project, finetuned
from dwellings.storage.settings import Schema, read_settings, write_yaml
from dwellings.study.gao import plan_gao
from dwellings.study.gella import plan_gella
from dwellings.study.plan import Plan

HEADER = "# Written by `dwellings plan` from data/ and params.yaml. Commit it; do not edit it.\n"
# GIS programs leave these beside the files that they open.
INCIDENTAL = (".aux.xml", ".qml", ".qmd", ".qix", "-wal", "-shm", ".ds_store", "thumbs.db")


class StageList(Schema):
    trainings: list[str] = []  # noqa: RUF012
    finetunes: list[str] = []  # noqa: RUF012
    tunings: list[str] = []  # noqa: RUF012
    files: list[str] = []  # noqa: RUF012

    def chain(self, training: str) -> list[str]:
        """DVC's names of the stages that follow from one training, in order."""
        finetuning = [f"finetune@{training}", f"tune@{finetuned(training)}"]
        return [f"train@{training}", f"tune@{training}", *finetuning * (training in self.finetunes)]


def make_plan(project: Project) -> Plan:
    if len({slug(name) for name in project.scenes}) < len(project.scenes):
        raise DwellingsError("Two folders in data/ differ only in case or punctuation. Rename one.")
    first, *further = dict.fromkeys(project.params.seed)
    plan = _planned(Plan(first), project)
    for seed in further:
        plan.add(_planned(Plan(seed, is_repeat=True), project))
    for recipe in {training.recipe for training in plan.trainings}:
        kind_of(recipe).check(recipe)
    return plan


def _planned(plan: Plan, project: Project) -> Plan:
    plan_gao(plan, project)
    plan_gella(plan, project)
    return plan


def write_stage_list(project: Project) -> Plan:
    plan = make_plan(project)
    write_yaml(project.stage_list, _stage_list(project, plan).model_dump(), HEADER)
    return plan


def check_files_present(project: Project) -> None:
    """DVC records whatever is in `data/`, so a partial pull would silently shrink the study."""
    listed = read_settings(project.stage_list, StageList).files
    if missing := [file for file in listed if not (project.data / file).exists()]:
        raise DwellingsError(
            f"data/ lacks {len(missing)} of the study's files, such as {missing[0]}.\n"
            "To get them back: git checkout data.dvc && dvc pull\n"
            "If you removed them on purpose: dwellings plan"
        )


def current_plan(project: Project) -> Plan:
    """The plan, provided that the stages which DVC has loaded are the plan's."""
    check_files_present(project)
    plan = make_plan(project)
    if not plan.trainings:
        raise DwellingsError("There is nothing to train. Add a labelled scene with: dwellings add")
    loaded, needed = read_settings(project.stage_list, StageList), _stage_list(project, plan)
    if loaded != needed:
        write_stage_list(project)
    if loaded.tunings != needed.tunings:
        raise DwellingsError(
            "The scenes or parameters call for other stages. study.yaml now lists them: "
            "run the same command again."
        )
    return plan


def _stage_list(project: Project, plan: Plan) -> StageList:
    bases = [training for training in plan.trainings if training.finetunes]
    trainings = [training.name for training in plan.trainings]
    return StageList(
        trainings=trainings,
        finetunes=[base.name for base in bases],
        tunings=trainings + [base.finetuned_group for base in bases],
        files=sorted(
            file.relative_to(project.data).as_posix()
            for file in project.data.rglob("*")
            if file.is_file() and not file.name.lower().endswith(INCIDENTAL)
        ),
    )
