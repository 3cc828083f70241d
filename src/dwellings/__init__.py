"""Map and count refugee-camp dwellings from satellite images."""

from dwellings.api import evaluate, predict, train
from dwellings.errors import DwellingsError
from dwellings.privacy import silence_telemetry

__all__ = ["DwellingsError", "evaluate", "predict", "train"]

silence_telemetry()
