"""The logged model. MLflow stores this file as code, so nothing is pickled."""

from pathlib import Path

import pandas
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

from dwellings.mapping.mapper import Model
from dwellings.mapping.upload import map_upload


class Dwellings(PythonModel):
    """Each row's `geotiff` bytes to a `geojson` text."""

    def load_context(self, context: PythonModelContext) -> None:
        self.model = Model(Path(context.artifacts["model"]))

    def predict(
        self, context: PythonModelContext, model_input: pandas.DataFrame
    ) -> pandas.DataFrame:
        answers = [map_upload(self.model, bytes(upload)) for upload in model_input["geotiff"]]
        return pandas.DataFrame({"geojson": answers})


set_model(Dwellings())
