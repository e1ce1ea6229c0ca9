"""What every model takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from importlib import import_module
from typing import NamedTuple, Protocol

import numpy as np

from gpfp.core.choices import Settings
from gpfp.core.repeats import PointStatistics

Parameters = dict[str, np.ndarray]
"""All that a model needs to predict one floor again. Arrays only, so that they can be saved."""


class Prediction(NamedTuple):
    """[APs, places] each, in dBm and dB²."""

    mean: np.ndarray
    noise: np.ndarray
    """The variance of the signal itself."""
    unknown: np.ndarray | None
    """The variance that the survey leaves, if it was asked for."""


@dataclass(frozen=True)
class Context:
    """What a floor's model knows of the survey as a whole."""

    settings: Settings
    spacing: float
    """The usual distance between neighbouring points, in metres."""
    weak: float
    """A reading at the edge of hearing, in dBm."""


class Model(Protocol):
    """A model is a module with these two functions."""

    def fit(
        self, floors: Sequence[PointStatistics], context: Context, like: Sequence[Parameters] | None = None
    ) -> list[Parameters]:
        """Fit several floors at once. `like` is a fit to more of the same data, whose hyperparameters may be kept."""

    def predict(self, parameters: Parameters, xy: np.ndarray, unknown: bool = True) -> Prediction: ...


def model_named(name: str) -> Model:
    return import_module(f"gpfp.models.{name}")


def pack(statistics: PointStatistics) -> Parameters:
    return {field.name: np.asarray(getattr(statistics, field.name)) for field in fields(statistics)}


def unpack(parameters: Parameters) -> PointStatistics:
    arrays: dict = {field.name: parameters[field.name] for field in fields(PointStatistics)}
    arrays["ap_count"] = int(arrays["ap_count"])
    return PointStatistics(**arrays)
