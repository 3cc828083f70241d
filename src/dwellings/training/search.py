"""Optuna chooses a model's thresholds on validation ground, within its label budget."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import optuna

from dwellings.geodata.threads import ahead
from dwellings.mapping.mapper import SMALLEST_M2, Mapper, Model, View
from dwellings.models.kind import SearchSpace, Thresholds
from dwellings.scoring.metrics import objective, pooled_scores
from dwellings.scoring.tally import Scorer
from dwellings.training.labelled import LabelledArea

# Roofs are surer or fainter on other ground. A confidence just above which the count falls away
# would suit this ground alone, so F1 is also taken as if it were this much lower and higher.
CONFIDENCE_SHIFT = 0.075
PATIENCE, LEAST_GAIN = 20, 0.002  # the search ends when so many trials have gained less


class Trials:
    """Scores any thresholds on one pass of the network, by the mapper's own steps."""

    def __init__(self, model: Model, areas: Sequence[LabelledArea]):
        self._scenes = []
        for scene, scorer, area in areas:
            mapper = Mapper(model, scene.image, area)
            views = _views(mapper)
            self._scenes.append((mapper, views, scorer))
        self._known: dict[tuple[Thresholds, Sequence[float]], list[dict[str, float]]] = {}

    def scores(
        self, thresholds: Thresholds, shifts: Sequence[float] = (0,)
    ) -> list[dict[str, float]]:
        """For each shift of the confidence."""
        levels = [thresholds.confidence + shift for shift in shifts]
        lowest = thresholds.model_copy(update={"confidence": min(levels)})

        def tally(mapper: Mapper, views: list[View], scorer: Scorer) -> list[np.ndarray]:
            # A weak network draws many specks, which are slow to outline and never count.
            found = ahead(lambda view: mapper.find(view, lowest, SMALLEST_M2), views)
            return scorer.tallies_from(mapper.finish(list(found), lowest), levels)

        if (thresholds, shifts) not in self._known:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                tallies = pool.map(tally, *zip(*self._scenes, strict=True))
            self._known[thresholds, shifts] = list(map(pooled_scores, zip(*tallies, strict=True)))
        return self._known[thresholds, shifts]


def _views(mapper: Mapper) -> list[View]:
    loosest = mapper.model.card.kind.loosest_thresholds()
    return list(mapper.each(lambda window: mapper.view(window, *loosest)))


def search(
    cached: Trials,
    space: SearchSpace,
    trials: int,
    seed: int,
    first: Thresholds,
) -> list[dict[str, Any]]:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial(first.model_dump(include=set(space)))
    records: list[dict[str, Any]] = []
    for _ in range(trials):
        trial = study.ask()
        values = {
            name: round(trial.suggest_float(name, low, high, step=step), 4)
            for name, (low, high, step) in space.items()
        }
        scores = cached.scores(type(first)(**values), (0, -CONFIDENCE_SHIFT, CONFIDENCE_SHIFT))
        f1 = float(np.mean([each["object_f1"] for each in scores]))
        steady = objective(scores[0] | {"object_f1": f1})
        study.tell(trial, steady)
        kept = {name: scores[0][name] for name in ("object_f1", "count_bias", "count_error")}
        records.append({"thresholds": values, "objective": steady, **kept})
        best = np.maximum.accumulate([record["objective"] for record in records])
        if len(best) > PATIENCE and best[-1] - best[-1 - PATIENCE] < LEAST_GAIN:
            break
    return records
