"""The registered model `dwellings`, with its aliases `challenger` and `champion`."""

import shutil
from collections.abc import Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any

from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException

from dwellings.errors import DwellingsError
from dwellings.models.card import CARD, Card, read_card
from dwellings.storage.files import hash_value
from dwellings.storage.writer import atomic
from dwellings.tracking.logged_models import log_model
from dwellings.tracking.store import Store

NAME = "dwellings"
CHAMPION, CHALLENGER = "champion", "challenger"
# Tags of a version
MODEL_ID, REPLACED, DECISION, ROLLED_BACK = "model_id", "replaced", "decision", "rolled_back"
SCORES = ("object_f1", "count_error")  # on validation ground
MOST_CHARACTERS = 4000  # of a tag or description; PostgreSQL's columns hold 5,000


class Registry:
    def __init__(self, store: Store):
        self.store = store

    def versions(self) -> list[Any]:
        """Oldest first."""
        with self.store.session() as client:
            found = client.search_model_versions(f"name = '{NAME}'")
        return sorted(found, key=lambda each: int(each.version))

    def aliases(self) -> dict[str, str]:
        with self.store.session() as client:
            models = client.search_registered_models(f"name = '{NAME}'")
            aliases = client.get_registered_model(NAME).aliases if models else {}
        return {alias: str(number) for alias, number in aliases.items()}

    def find(self, reference: str) -> Any | None:
        """The version that an alias or a number names."""
        number = self.aliases().get(reference, reference)
        return next((each for each in self.versions() if str(each.version) == number), None)

    def version_of(self, card: Card) -> Any | None:
        return next((each for each in self.versions() if each.tags.get(MODEL_ID) == card.id), None)

    def require(self, reference: str) -> Any:
        version = self.find(reference)
        if version is None and reference == CHAMPION and self.find(CHALLENGER):
            raise DwellingsError("No model is champion yet. To see why, run: dwellings promote")
        if version is None:
            raise DwellingsError(
                f"'{reference}' is neither a model folder nor an alias or version in the registry."
            )
        return version

    def folder(self, version: Any) -> Path:
        """The version's model folder, downloaded once."""
        name = version.tags.get(MODEL_ID) or hash_value(version.source)  # registered in the UI
        folder = self.store.root / "work" / "registry" / name
        if not (folder / CARD).exists():
            with self.store.session() as client, atomic(folder) as draft:
                logged = draft.with_name("logged")
                source = client.get_model_version_download_uri(NAME, version.version)
                download_artifacts(source, dst_path=str(logged), tracking_uri=self.store.uri)
                next(logged.rglob(CARD)).parent.rename(draft)
                shutil.rmtree(logged)
        return folder

    def register(self, folder: Path, run_id: str, scores: Mapping[str, float], note: str) -> Any:
        """The model's version, new if it has none. `note` heads its description."""
        card = read_card(folder)
        description = _describe(card, run_id, note)
        with self.store.session() as client:
            if known := self.version_of(card):
                return client.update_model_version(NAME, known.version, description)
            if not client.search_registered_models(f"name = '{NAME}'"):
                client.create_registered_model(NAME, description="Maps dwellings in an image.")
            logged = log_model(self.store, folder, run_id)
            tags = {MODEL_ID: card.id, "kind": card.recipe.kind, "commit": card.commit or "none"}
            tags |= {name: f"{scores[name]:.3f}" for name in SCORES if name in scores}
            # A server takes only the run that logged the model, which may be an earlier study's.
            origin = client.get_logged_model(logged).source_run_id
            return client.create_model_version(
                NAME, f"models:/{logged}", origin, tags, description=description, model_id=logged
            )

    def set_challenger(self, version: Any) -> None:
        with self.store.session() as client:
            client.set_registered_model_alias(NAME, CHALLENGER, version.version)

    def set_champion(self, version: Any, decision: str) -> None:
        with self.store.session() as client:
            champion, challenger = self.find(CHAMPION), self.find(CHALLENGER)
            if champion:
                client.set_model_version_tag(NAME, version.version, REPLACED, champion.version)
            self.record(version, decision)
            client.set_registered_model_alias(NAME, CHAMPION, version.version)
            if challenger and challenger.version == version.version:
                try:
                    client.delete_registered_model_alias(NAME, CHALLENGER)
                except MlflowException as error:  # only the model's owner may; it does no harm
                    if error.get_http_status_code() != HTTPStatus.FORBIDDEN:
                        raise

    def record(self, version: Any, decision: str) -> None:
        with self.store.session() as client:
            client.set_model_version_tag(
                NAME, version.version, DECISION, decision[:MOST_CHARACTERS]
            )

    def roll_back(self) -> tuple[str, str]:
        """Returns the numbers of the version that goes and the one that returns."""
        with self.store.session() as client:
            champion = self.require(CHAMPION)
            if REPLACED not in champion.tags:
                raise DwellingsError(f"Version {champion.version} had no champion before it.")
            client.set_model_version_tag(NAME, champion.version, ROLLED_BACK, "true")
            client.set_registered_model_alias(NAME, CHAMPION, champion.tags[REPLACED])
        return str(champion.version), champion.tags[REPLACED]


def _describe(card: Card, run_id: str, note: str) -> str:
    recipe = card.recipe
    lines = [
        note,
        "",
        f"{recipe.kind}, {recipe.recipe} recipe, {recipe.encoder}, {card.pixel_size_m} m.",
        f"Run `{run_id}`, commit `{card.commit or 'none'}`. Learned from:",
        "",
    ]
    for row, dataset in enumerate(card.datasets):
        line = (
            f"- `{dataset.scene}`, {dataset.percent:g}% of `{dataset.labels}`, "
            f"{dataset.training_dwellings} dwellings{', synthetic' if dataset.synthetic else ''}: "
            f"image `{dataset.image_hash}`, labels `{dataset.labels_hash}`"
        )
        if len("\n".join([*lines, line])) > MOST_CHARACTERS:
            lines.append(f"- and {len(card.datasets) - row} more, which `{CARD}` lists")
            break
        lines.append(line)
    return "\n".join(lines)
