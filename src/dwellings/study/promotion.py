"""Whether a challenger replaces the champion. Both are scored on today's validation ground."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dwellings.errors import DwellingsError
from dwellings.mapping.mapper import Model
from dwellings.models.card import Card
from dwellings.project.project import Project
from dwellings.scoring.metrics import interval
from dwellings.study.base import scenes_seen
from dwellings.study.evaluator import Evaluator, SceneScores, by_block, overall
from dwellings.tracking.registry import CHALLENGER, CHAMPION, DECISION, ROLLED_BACK, Registry
from dwellings.tracking.store import Store


class Check(NamedTuple):
    passed: bool
    finding: str

    def __str__(self) -> str:
        return f"{'ok  ' if self.passed else 'FAIL'} {self.finding}"


def admit(project: Project, version: Any, card: Card, scores: Mapping[str, float]) -> str:
    """Gives a version its alias, and says which. `scores` are on validation ground, if any."""
    registry, name = Registry(Store(project.root)), f"version {version.version}"
    champion, challenger = registry.find(CHAMPION), registry.find(CHALLENGER)
    if champion and champion.version == version.version:
        return f"{name}, the champion."
    if champion:
        # Every teammate's first `dvc repro` registers the study's best again.
        is_waiting = challenger and DECISION not in challenger.tags
        if challenger and is_waiting and int(challenger.version) > int(version.version):
            return f"{name}. Version {challenger.version} stays the challenger."
        registry.set_challenger(version)
        return f"{name}, the challenger; see dwellings promote."
    checks = _first_checks(project, card, scores)
    findings = " ".join(check.finding for check in checks if not check.passed)
    if not findings:
        registry.set_champion(version, "\n".join(["The first champion.", *map(str, checks)]))
        return f"{name}, the champion. {checks[0].finding}"
    registry.set_challenger(version)
    registry.record(version, "\n".join([f"Refused {name}.", *map(str, checks)]))
    return (
        f"{name}, but NOT the champion. {findings}\n"
        'To count with it all the same: dwellings promote --override "the reason"'
    )


def promote(project: Project, reference: str, override: str | None, dry_run: bool = False) -> str:
    """Returns the decision with its reasons, as recorded on the version."""
    registry = Registry(Store(project.root))
    champion, challenger = registry.find(CHAMPION), registry.find(reference)
    if challenger is None and reference != CHALLENGER:
        registry.require(reference)
    if challenger is None or (champion and challenger.version == champion.version):
        return (
            f"There is no challenger. Version {registry.require(CHAMPION).version} stays champion."
        )
    rivals = [Model(registry.folder(each)) for each in (challenger, champion) if each]
    checks = compare(project, *rivals)
    if ROLLED_BACK in challenger.tags:
        checks.append(Check(False, "This version was rolled back before."))
    pair = " over ".join(f"version {each.version}" for each in (challenger, champion) if each)
    is_better = all(check.passed for check in checks)
    verdict = f"Promoted {pair}." if is_better else f"Refused {pair}."
    if override and not is_better:
        verdict = f"Promoted {pair} by override: {override}"
    decision = "\n".join([verdict, *map(str, checks)])
    if dry_run:
        return f"Dry run; nothing changed. The decision would be:\n{decision}"
    if is_better or override:
        registry.set_champion(challenger, decision)
    else:
        registry.record(challenger, decision)
    return decision


def compare(project: Project, challenger: Model, champion: Model | None = None) -> list[Check]:
    evaluator = Evaluator(project, "validation")
    if not evaluator.scenes:
        raise DwellingsError("There is no labelled validation ground. Run dvc pull first.")
    new = evaluator.evaluate(challenger)
    if champion is None:
        return _first_checks(project, challenger.card, overall(new))
    old = evaluator.evaluate(champion)
    return [
        _check_unseen(project, challenger.card),
        _check_gain(new, old),
        _check_count(new, old, project.params.promote.count_bias_margin),
        *_check_sites(project, new, old),
    ]


def _first_checks(project: Project, card: Card, scores: Mapping[str, float]) -> list[Check]:
    if not scores:
        return [Check(True, "There is no validation ground to check it on.")]
    error, most = scores["count_error"], project.params.promote.first_count_error
    finding = f"Its count error on validation ground is {error:.0%}; the limit is {most:.0%}."
    return [Check(error <= most, finding), _check_unseen(project, card)]


def _check_unseen(project: Project, challenger: Card) -> Check:
    """Only the challenger: a champion that saw this ground merely makes the bar higher."""
    split = project.params.split
    cards = [card for card in challenger.lineage if scenes_seen(project, card)]
    if not cards:
        return Check(True, "The challenger learned from none of this project's images.")
    is_unseen = all(
        card.split["block_m"] == split.block_m and card.split["validation"] >= split.validation
        for card in cards
    )
    saw = "never trained on" if is_unseen else "had another split, and may have trained on"
    return Check(is_unseen, f"The challenger {saw} today's validation ground.")


def _check_gain(new: dict[str, SceneScores], old: dict[str, SceneScores]) -> Check:
    ours, theirs = (np.array(list(by_block(scored).values())) for scored in (new, old))
    gain = interval(ours, "object_f1", baseline=theirs)
    scores = f"Object F1 {overall(old)['object_f1']:.3f} -> {overall(new)['object_f1']:.3f}"
    if gain.low is None:
        return Check(False, f"{scores}, but too few blocks hold dwellings to tell it from chance.")
    bounds = f"95% interval {gain.low:+.3f} to {gain.high:+.3f} over {len(ours)} blocks"
    return Check(gain.low > 0, f"{scores}: {gain.estimate:+.3f} ({bounds}); it must lie above 0.")


def _check_count(new: dict[str, SceneScores], old: dict[str, SceneScores], margin: float) -> Check:
    after, before = (overall(scored)["count_error"] for scored in (new, old))
    finding = (
        f"Count error, scene by scene, {before:.1%} -> {after:.1%}; it may grow by {margin:.1%}."
    )
    return Check(after <= before + margin, finding)


def _check_sites(
    project: Project, new: dict[str, SceneScores], old: dict[str, SceneScores]
) -> list[Check]:
    checks, margin = [], project.params.promote.site_margin
    for site in sorted({project.scenes[name].site for name in new}):
        names = [name for name in new if project.scenes[name].site == site]
        after, before = (
            overall({n: scored[n] for n in names})["object_f1"] for scored in (new, old)
        )
        finding = f"Object F1 at {site} {before:.3f} -> {after:.3f}; it may fall by {margin:g}."
        checks.append(Check(after >= before - margin, finding))
    return checks
