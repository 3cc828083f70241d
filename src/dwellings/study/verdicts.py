"""The papers' questions, answered in plain words from this study's runs."""

from collections.abc import Callable
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from dwellings.scoring.metrics import Interval
from dwellings.study.comparisons import Runs, format_gain, over_manual, paired_gain
from dwellings.study.results import Results
from dwellings.study.runs import Arm, Design, Strategy

TARGET, SOURCE, BOTH = attrgetter("target"), attrgetter("source"), attrgetter("source", "target")
NEGLIGIBLE = 0.02  # a difference in IoU or quality that would change no decision
CANNOT_TELL = "The data can't tell."
CUT_SHORT = "But trainings were cut short."
ARMS: dict[Arm, str] = {
    "replay": "And with corrected OBIA labels replayed beside them?",
    "self-training": "And with self-training on the other ground?",
    "points": "And if they are only points?",
    "suggested": "And in suggested cells?",
}


class Answer(NamedTuple):
    question: str
    verdict: str
    evidence: str


class Finding(NamedTuple):
    verdict: str
    evidence: str
    compared: Runs = ()


def answers(results: Results) -> list[Answer]:
    findings = {
        "Can OBIA labels stand in for manual ones?": _standing_in(results),
        "What share of manual labels closes the gap?": _closing_share(results),
        **{
            question: _closing_share(results, arm)
            for arm, question in ARMS.items()
            if any(cell.arm == arm for cell in results.cells.values())
        },
        "Does mixing camps and seasons help?": _mixing(results),
        "How does a model age?": _ageing(results),
        "Do pretrained weights help?": _starts(results),
    }
    return [Answer(question, *_qualified(finding)) for question, finding in findings.items()]


def _qualified(finding: Finding) -> tuple[str, str]:
    models = {run.model: run.cut_short for cell in finding.compared for run in cell.seeds}
    if not any(models.values()):
        return finding.verdict, finding.evidence
    return f"{finding.verdict} {CUT_SHORT}", (
        f"{finding.evidence} Of the {len(models)} trainings, {sum(models.values())} ended at "
        "their limit of steps, and might have gained more."
    )


def _direction(difference: Interval) -> str:
    if difference.low is None or difference.high is None:
        return "unclear"
    if difference.low > -NEGLIGIBLE and difference.high < NEGLIGIBLE:
        return "level"
    return "better" if difference.low > 0 else "worse" if difference.high < 0 else "unclear"


def _is_no_worse(difference: Interval) -> bool:
    return difference.low is not None and difference.low > -NEGLIGIBLE


def _from_obia(results: Results, percent: int | None, arm: Arm | None = None) -> Runs:
    cells = (cell for cell in results.cells.values() if cell.strategy and cell.labels == "obia")
    return [cell for cell in cells if (cell.finetune_pct, cell.arm) == (percent, arm)]


def _unaided(results: Results) -> Runs:
    return [cell for cell in results.gao if not cell.base]


def _main_metric(results: Results) -> tuple[str, str]:
    return ("iou", "pixel IoU") if results.has_areas else ("object_f1", "object F1")


def _standing_in(results: Results) -> Finding:
    metrics, obia = (_main_metric(results)[0], "object_f1"), _from_obia(results, None)
    iou, objects = (over_manual(results, obia, metric) for metric in metrics)
    if iou is None or objects is None:
        return Finding(CANNOT_TELL, "It takes both manual and OBIA labels.")
    verdict = CANNOT_TELL
    if _is_no_worse(iou) and _is_no_worse(objects):
        verdict = "Yes."
    elif "worse" in (_direction(iou), _direction(objects)):
        verdict = "Not without loss."
    pixels = f"pixel IoU by {format_gain(iou)} and " if results.has_areas else ""
    evidence = (
        f"Training on OBIA labels in place of manual ones changes {pixels}object F1 by "
        f"{format_gain(objects)}."
    )
    return Finding(verdict, evidence, _unaided(results))


def _closing_share(results: Results, arm: Arm | None = None) -> Finding:
    tried = sorted({run.finetune_pct for run in results.runs if run.finetune_pct})
    tuned = {share: _from_obia(results, share, arm) for share in tried}
    metric, title = _main_metric(results)
    gaps = {share: gap for share in tried if (gap := over_manual(results, tuned[share], metric))}
    if not gaps:
        return Finding(CANNOT_TELL, "It takes an OBIA model and manual labels to fine-tune it on.")
    listed = "; ".join(f"{share}%: {format_gain(gap)}" for share, gap in gaps.items())
    evidence = f"In {title}, against all manual labels, after fine-tuning on {listed}."

    def smallest(is_close: Callable[[Interval], bool]) -> int | None:
        """From which all larger shares are close too, so that a lucky small one does not count."""
        larger = ({each for each in gaps if each >= share} for share in gaps)
        return next(
            (min(shares) for shares in larger if all(is_close(gaps[s]) for s in shares)), None
        )

    verdict = CANNOT_TELL
    if sure := smallest(_is_no_worse):
        verdict = f"{sure}% comes within {NEGLIGIBLE} of {title}."
    elif all(
        gap.high is not None and gap.high < 0 and gap.estimate < -NEGLIGIBLE
        for gap in gaps.values()
    ):
        verdict = f"No share up to {max(gaps)}% closes it."
    likely = smallest(lambda gap: gap.estimate >= -NEGLIGIBLE)
    if likely and likely != sure:
        evidence += f" By the estimates alone, {likely}% comes within {NEGLIGIBLE}."
    return Finding(verdict, evidence, [*_unaided(results), *chain(*tuned.values())])


def _mixing(results: Results) -> Finding:
    words = {"better": "it helps", "worse": "it harms", "level": "it makes no real difference"}
    verdicts, evidence, (metric, title) = [], [], _main_metric(results)
    for labels, name in (("manual", "manual"), ("obia", "OBIA")):
        runs = [run for run in results.gao if run.labels == labels and not run.base]
        by_breadth = sorted(runs, key=attrgetter("strategy.mixes_sites", "strategy.mixes_seasons"))
        widest = list({run.target: run for run in by_breadth}.values())
        unmixed = [run for run in runs if run.strategy is Strategy.OCOS]
        if difference := paired_gain(widest, unmixed, metric, TARGET):
            finding = words.get(_direction(difference), "the data can't tell")
            verdicts.append(f"With {name} labels {finding}.")
            evidence.append(f"{format_gain(difference)} with {name} labels")
    if not verdicts:
        return Finding(CANNOT_TELL, "It takes more than one site or season, and their mixes.")
    changes = f"The widest mix changes {title} by {' and '.join(evidence)}."
    return Finding(" ".join(verdicts), changes, _unaided(results))


def _ageing(results: Results) -> Finding:
    detectors = [run for run in results.gella if not run.base]
    main = [run for run in detectors if run.start == detectors[0].start]
    dated = [run for run in main if run.design == Design.ONE_DATE]
    last = {run.model: run for run in dated if run.transfer}
    own = [run for run in dated if not run.transfer]
    change = paired_gain(list(last.values()), own, "quality", SOURCE)
    if change is None:
        return Finding(CANNOT_TELL, "It takes Mask R-CNN, and labels of one site on several dates.")
    words = {"worse": "It gets worse.", "better": "It does not get worse.", "level": "It holds."}
    evidence = [
        f"From a model's own date to the last, object quality changes by {format_gain(change)}."
    ]
    later = [run for run in main if run.transfer]
    remedies = {
        f"training on {design.replace('-', ' ')}": paired_gain(
            [run for run in later if run.design == design], dated, "quality", TARGET
        )
        for design in (Design.TWO_SEASONS, Design.TWO_YEARS)
    }
    finetuned = [run for run in results.gella if run.base]
    remedies["fine-tuning"] = paired_gain(finetuned, dated, "quality", BOTH)
    evidence += [
        f"On later dates, {name} changes it by {format_gain(difference)}."
        for name, difference in remedies.items()
        if difference
    ]
    verdict = words.get(_direction(change), CANNOT_TELL)
    return Finding(verdict, " ".join(evidence), [*main, *finetuned])


def _starts(results: Results) -> Finding:
    runs = [run for run in results.gella if not run.base]
    scratch = [run for run in runs if run.start == "scratch"]
    pretrained = [run for run in runs if run.start != "scratch"]
    difference = paired_gain(pretrained, scratch, "quality", BOTH)
    if difference is None:
        return Finding(CANNOT_TELL, "It takes Mask R-CNN from scratch and from pretrained weights.")
    words = {"better": "Yes.", "worse": "No, they harm.", "level": "Not noticeably."}
    evidence = f"Against a start from scratch, object quality changes by {format_gain(difference)}."
    return Finding(words.get(_direction(difference), CANNOT_TELL), evidence, runs)
