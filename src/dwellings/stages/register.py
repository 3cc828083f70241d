"""The `register` stage: the results into MLflow, and the best model into the registry."""

from dwellings.models.card import read_card
from dwellings.project.project import Project
from dwellings.storage.files import write_json
from dwellings.study.promotion import admit
from dwellings.study.results import read_results
from dwellings.tracking.registry import Registry
from dwellings.tracking.runs import log_study
from dwellings.tracking.store import Store


def register(project: Project) -> None:
    results, store = read_results(project), Store(project.root)
    registry, best = Registry(store), project.models / results.named(results.best).model
    with store.session():
        ids = log_study(store, project, results, is_current=True)
        note = f"The best of the study {results.name}. {results.best_scores}"
        version = registry.register(best, ids[results.best], results.best_validation, note)
        role = admit(project, version, read_card(best), results.best_validation)
    # Neither git nor DVC's cache holds this file, so the stage runs once on every machine.
    write_json(project.results / "registered.json", {"model": read_card(best).id})
    print(f"{len(ids)} runs are in MLflow, as the study {results.name}.")
    print(f"'{results.best}' is {role}")
