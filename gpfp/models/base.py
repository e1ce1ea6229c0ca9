"""What every model takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import gpflow
import numpy as np
from scipy import sparse

from gpfp.core.repeats import PointStatistics
from gpfp.core.tuning import Tuning

Parameters = dict[str, np.ndarray]
"""All that a model needs to predict one floor again. Arrays of numbers or text are saved; those of objects are not."""


class Prediction(NamedTuple):
    """[APs, places] each, in dBm and dB²."""

    mean: np.ndarray
    noise_variance: np.ndarray
    """The variance of the signal itself."""
    survey_variance: np.ndarray
    """The variance that more surveying would remove."""


@dataclass(frozen=True)
class Context:
    """What a floor's model knows of the survey as a whole."""

    spacing: float
    """The usual distance between neighbouring points, in metres."""
    weak: float
    """A reading at the edge of hearing, in dBm."""
    seed: int = 0
    tuning: Tuning = field(default_factory=Tuning)
    gain_variance: float = 0.0
    """Of the gains that were taken out of the readings, in dB²."""
    left_gain_variance: float = 0.0
    """And of those that were left in."""


class FloorReadings(NamedTuple):
    """One floor's scans, both as they were taken and reduced to points."""

    xy: np.ndarray
    """[scans, 2]"""
    readings: sparse.csr_array
    """[scans, this floor's APs]"""
    statistics: PointStatistics

    @classmethod
    def of(cls, xy: np.ndarray, readings: sparse.csr_array) -> Self:
        return cls(xy, readings, PointStatistics.of(xy, readings))


class Model(ABC):
    """A model of each AP's readings over a floor. Fitting never changes the object, so it can be used again."""

    name: ClassVar[str]
    effort: ClassVar[int]
    """Ranks the kinds of model by how long they take to fit, from 0."""
    merges_points: ClassVar[bool] = True
    """Whether scans that are very near each other may count as repeats at one point."""
    removes_gains: ClassVar[bool] = False
    """Whether the gains of phones and scans are taken out of the readings first."""
    refits_quickly: ClassVar[bool] = True
    """If not, the map is calibrated on a few large folds instead of many small ones."""

    @abstractmethod
    def fit(
        self, floors: Sequence[FloorReadings], context: Context, like: Sequence[Parameters] | None = None
    ) -> list[Parameters]:
        """Fit several floors at once. `like` is a fit to more of the same data, whose hyperparameters may be kept."""

    @abstractmethod
    def predict(self, parameters: Parameters, xy: np.ndarray) -> Prediction:
        """All APs of one fitted floor, at places [Q, 2]."""

    @abstractmethod
    def as_gpflow(self, parameters: Parameters, row: int, gain_variance: float) -> gpflow.models.GPModel:
        """The AP in this row of a fitted floor. `gain_variance` is the noise that was removed before fitting."""

    @abstractmethod
    def recipe(self) -> dict[str, Any] | None:
        """The constructor's arguments as plain data, or None if they hold code."""


def hyperparameter_table(names: Sequence[str], values: np.ndarray) -> Parameters:
    """The values [APs, names] as `gpfp.hyperparameters` looks for them."""
    return {"hyperparameter_names": np.array(names, str), "hyperparameters": values}


def hyperparameter_columns(parameters: Parameters, names: Sequence[str]) -> np.ndarray:
    """[APs, names]"""
    stored = parameters["hyperparameter_names"].tolist()
    return parameters["hyperparameters"][:, [stored.index(name) for name in names]]
