"""Models into and out of the registry."""

from pathlib import Path

from dwellings.mapping.mapper import Model
from dwellings.models.card import MODEL_FILES, copy_model
from dwellings.outputs.destination import check_model_folder
from dwellings.project.project import Project
from dwellings.storage.writer import atomic_entries
from dwellings.study.evaluator import Evaluator, overall
from dwellings.study.promotion import admit
from dwellings.study.results import headline_sentence
from dwellings.tracking.registry import Registry
from dwellings.tracking.single import log_import
from dwellings.tracking.store import Store


def import_model(project: Project, folder: Path) -> str:
    model, store = Model(folder), Store(project.root)
    evaluator, registry = Evaluator(project, "validation"), Registry(store)
    scores = overall(evaluator.evaluate(model)) if evaluator.scenes else {}
    note = (
        f"Imported. On validation ground: {headline_sentence(scores)}." if scores else "Imported."
    )
    with store.session():
        version = registry.version_of(model.card) or registry.register(
            folder, log_import(store, folder, scores), scores, note
        )
        return f"{note}\n{folder} is {admit(project, version, model.card, scores)}"


def export_model(registry: Registry, reference: str, output: Path, overwrite: bool) -> str:
    version = registry.require(reference)
    model = Model(registry.folder(version), version=str(version.version))
    check_model_folder(output, [model.folder], overwrite)
    with atomic_entries(output, lambda: [output / name for name in MODEL_FILES]) as draft:
        copy_model(model.folder, draft)
    return f"Wrote {output}: {model.name}."
