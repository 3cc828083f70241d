"""Gao's experiment: four ways to mix camps and seasons, two label sets, and fine-tuning."""

from typing import Any

from dwellings.errors import DwellingsError
from dwellings.geodata.scene import Scene
from dwellings.models.card import Source
from dwellings.project.project import Project
from dwellings.study.base import unet_recipe
from dwellings.study.plan import Plan, Training, sources_of
from dwellings.study.runs import Arm, Run, Strategy


def target_of(scene: Scene) -> str:
    return "-".join(filter(None, (scene.site, scene.about.season)))


def plan_gao(plan: Plan, project: Project) -> None:
    targets: dict[str, list[Scene]] = {}
    for scene in project.reference_scenes:
        targets.setdefault(target_of(scene), []).append(scene)
    wanted = project.params.gao.targets
    for target in targets if wanted is None else dict.fromkeys(wanted):
        if target not in targets:
            raise DwellingsError(
                f"params.yaml: gao.targets names '{target}'. There are: {', '.join(targets)}."
            )
        for labels in ("manual", "obia"):
            _plan_target(plan, project, targets[target], labels)
    _plan_corrections(plan, project)


def _plan_target(plan: Plan, project: Project, scenes: list[Scene], labels: str) -> None:
    target, site, season = target_of(scenes[0]), scenes[0].site, scenes[0].about.season
    planned, settings, recipe = [], project.params.gao, unet_recipe(project)
    for strategy in (each for each in Strategy if each in (settings.strategies or Strategy)):
        one_site, one_season = not strategy.mixes_sites, not strategy.mixes_seasons
        mixed = [
            scene
            for scene in project.scenes.values()
            if (scene.site == site or not one_site)
            and (scene.about.season == season or not one_season)
        ]
        sources = sources_of(mixed, labels)
        if not sources or sources in planned:  # with few scenes, strategies coincide
            continue
        planned.append(sources)
        words = ("unet", labels, strategy, one_site and site, one_season and season)
        name = "_".join(word for word in words if isinstance(word, str))
        training = plan.training(name, recipe, sources, settings.base)
        cell = {"kind": "unet", "strategy": strategy, "labels": labels, "target": target}
        run = plan.score(f"{target} {strategy} {labels}", training.model, scenes, None, **cell)
        if labels != project.reference:
            _plan_finetunes(plan, project, training, run, scenes)
        if labels == "obia" and len(planned) == 1:
            _plan_further_arms(plan, project, training, run, scenes)


def _plan_finetunes(
    plan: Plan, project: Project, training: Training, base: Run, scenes: list[Scene]
) -> None:
    settings = project.params.gao
    # The arms that label the other ground start from the plain fine-tune of their share.
    shares = {*settings.finetune_pcts, *settings.replay_pcts, *settings.self_training_pcts}
    for percent in sorted(shares):
        sources = sources_of(scenes, project.reference, percent)
        model = training.finetune(f"{base.target}_{percent}", sources)
        plan.score_finetune(base, f"{percent}%", model, scenes, finetune_pct=percent)


def _plan_further_arms(
    plan: Plan, project: Project, training: Training, run: Run, scenes: list[Scene]
) -> None:
    settings = project.params.gao

    def arm(arm: Arm, percent: int, sources: tuple[Source, ...], /, **how: Any) -> None:
        if project.reference == "manual":
            model = training.finetune(f"{run.target}_{arm}_{percent}", sources, **how)
            suffix = f"{percent}% {arm}"
            plan.score_finetune(run, suffix, model, scenes, arm=arm, finetune_pct=percent)

    for percent in sorted(set(settings.points_pcts)):
        arm("points", percent, sources_of(scenes, "manual", percent, as_points=True))
    pseudo: dict[Arm, list[int]] = {
        "replay": settings.replay_pcts,
        "self-training": settings.self_training_pcts,
    }
    for kind, shares in pseudo.items():
        for percent in sorted(set(shares)):
            plain = f"{training.finetuned_group}/{run.target}_{percent}"
            arm(kind, percent, sources_of(scenes, "manual", percent), arm=kind, start=plain)
    for percent in sorted(set(settings.suggest_pcts)):
        arm("suggested", percent, sources_of(scenes, "manual"), suggest_pct=percent)


def _plan_corrections(plan: Plan, project: Project) -> None:
    """Corrected cells fine-tune the U-Net that learned from the most reference scenes."""
    sources = sources_of(list(project.scenes.values()), "corrected")
    bases = [each for each in plan.trainings if each.sources[0].labels == project.reference]
    if sources and bases:
        training = max(bases, key=lambda each: len(each.sources))
        base = next(run for run in plan.runs if run.model == training.model)
        scenes = [project.scenes[name] for name in base.scenes]
        model = training.finetune("corrected", sources)
        plan.score_finetune(base, "corrected", model, scenes, arm="corrected")
