"""The names of runs in MLflow, whose tables and legends show only their start."""

from collections.abc import Sequence

from dwellings.study.runs import Run

SHOWN = 25  # characters


def titles(runs: Sequence[Run]) -> dict[str, str]:
    """By the runs' own names. They are numbered if nothing else tells them apart in time."""
    has_seeds = any(run.repeats for run in runs)
    found = {run.name: f"s{run.seed} " * has_seeds + _title(run) for run in runs}
    if len({title[:SHOWN] for title in found.values()}) == len(found):
        return found
    width = len(str(len(found)))
    return {name: f"{n:0{width}} {title}" for n, (name, title) in enumerate(found.items(), 1)}


def _title(run: Run) -> str:
    share = f"+{run.finetune_pct}%" if run.finetune_pct else None
    if run.strategy:
        labels = share or run.labels  # only an OBIA model is given a share
        return " ".join(filter(None, (run.strategy, labels, run.arm, run.target)))
    sources = str(run.source).split(" + ")
    site = run.target.partition("-")[0]
    is_shared = all(name.startswith(f"{site}-") for name in (*sources, run.target))
    *dates, target = (
        name[len(site) + 1 :] if is_shared else name for name in (*sources, run.target)
    )
    words = (f"{'+'.join(dates)}>{target}", share, run.start, site if is_shared else None)
    return " ".join(filter(None, words))
