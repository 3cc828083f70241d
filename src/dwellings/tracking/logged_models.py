"""Model folders in MLflow, each kept once, as a pyfunc without pickle."""

import tempfile
import warnings
from importlib.metadata import version as installed_version
from pathlib import Path

import mlflow
from mlflow.entities import LoggedModelOutput
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

from dwellings.models.card import copy_model, read_card
from dwellings.models.integrity import check_integrity
from dwellings.tracking.store import Store

PYFUNC = Path(__file__).with_name("pyfunc.py")
SIGNATURE = ModelSignature(
    Schema([ColSpec("binary", "geotiff")]), Schema([ColSpec("string", "geojson")])
)


def log_model(store: Store, folder: Path, run_id: str) -> str:
    """Makes it an output of the run, and returns MLflow's id of it."""
    client, card = store.client, read_card(folder)
    name = f"{card.recipe.kind}-{card.id}"
    known = client.search_logged_models([store.experiment], f"name = '{name}'")
    model = next((each for each in known if each.status == "READY"), None)
    if model is None:
        check_integrity(folder, card)
        model = client.create_logged_model(store.experiment, name, run_id)
        _upload(store, folder, model.model_id)
        client.finalize_logged_model(model.model_id, "READY")
    outputs = client.get_run(run_id).outputs
    if not (outputs and outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(model.model_id, card.steps)])
    return model.model_id


def _upload(store: Store, folder: Path, model_id: str) -> None:
    # The warning asks for an input example, which would put imagery in the model.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        own, draft = Path(scratch, "model"), Path(scratch, "pyfunc")
        copy_model(folder, own)  # a user's folder may hold other files
        mlflow.pyfunc.save_model(
            draft,
            python_model=str(PYFUNC),
            artifacts={"model": str(own)},
            signature=SIGNATURE,
            # The package is on no index, so a bare name must not be handed to pip.
            pip_requirements=[f"mlflow=={mlflow.__version__}"],
            metadata={"needs": f"dwellings {installed_version('dwellings')} or later"},
        )
        store.client.log_model_artifacts(model_id, str(draft))
