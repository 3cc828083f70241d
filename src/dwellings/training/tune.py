"""From a trained model to a finished one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dwellings.geodata.ground import Ground, Role
from dwellings.geodata.scene import Scene
from dwellings.mapping.mapper import Model
from dwellings.models.card import MODEL_FILES, TUNING, Card, copy_model, write_card
from dwellings.models.integrity import write_checksums
from dwellings.storage.files import write_json
from dwellings.storage.writer import atomic_entries
from dwellings.training.labelled import own_areas
from dwellings.training.precision import lowest_safe_precision
from dwellings.training.search import Trials, search

FEWEST_DWELLINGS = 40  # on fewer, tuning fits chance
ENOUGH_TO_VALIDATE = 100


def tune_model(
    trained: Path,
    output: Path,
    scenes: Mapping[str, Scene],
    ground: Ground,
    trials: int,
    check_precision: bool = True,
) -> Card:
    """Write the model again with its best thresholds and lowest safe precision, and the trials."""
    model = Model(trained)
    card, space = model.card, model.card.kind.search_space(model.card.recipe)
    record: dict[str, Any] = {"trials": []}
    dwellings = sum(dataset.validation_dwellings for dataset in card.trained_on)
    roles: list[Role] = ["validation"]
    if dwellings < ENOUGH_TO_VALIDATE:
        # A short, augmented training errs on its own ground much as it does beside it.
        dwellings += sum(dataset.training_dwellings for dataset in card.trained_on)
        roles.append("train")
    if trials and space and dwellings >= FEWEST_DWELLINGS:
        cached = Trials(model, own_areas(card, scenes, ground, roles))
        record["trials"] = search(cached, space, trials, card.seed, card.thresholds)
        best = max(record["trials"], key=lambda trial: trial["objective"])
        card = card.model_copy(
            update={"thresholds": card.kind.thresholds_type(**best["thresholds"])}
        )
    with atomic_entries(output, lambda: [output / name for name in MODEL_FILES]) as draft:
        copy_model(trained, draft)
        write_card(draft, card)
        write_checksums(draft)
        if check_precision:
            # On training ground too, since validation alone is too small to show 1%.
            areas = own_areas(card, scenes, ground, ["train", "validation"])
            precision, record["precision"] = lowest_safe_precision(draft, areas)
            card = card.model_copy(update={"precision": precision})
            write_card(draft, card)
        write_json(draft / TUNING, record)
    return card
