"""The factor by which an AP's variances differ from its floor's, from place to place.

It is the local mean of the misfit at the survey's points: their readings' squared error when predicted from the other
points, over what the model expected. A weak signal has less room to vary, so the factor follows the level too.
"""

from itertools import product
from typing import Any

import numpy as np

from gpfp.core.geometry import local_spacing
from gpfp.core.neighbours import Neighbours, spread_over
from gpfp.core.repeats import PointStatistics
from gpfp.core.tuning import ModelTuning
from gpfp.models.base import Parameters

NEIGHBOURS = 40
LOUD_DB = 35
"""This far above a weak reading, the variance no longer follows the level."""


def fit(
    floor: PointStatistics, misfit: np.ndarray, level: np.ndarray, smoothing: np.ndarray | None, tuning: ModelTuning
) -> Parameters:
    """From each entry's `misfit` and predicted `level` above a weak reading [E]. `smoothing` is an earlier fit's."""
    misfit, level = np.minimum(misfit, tuning.largest_misfit), np.clip(level, 0, LOUD_DB)
    centred = level - level.mean()
    slope = centred @ (misfit / (misfit.mean() + 1e-9) - 1) / (centred @ centred + LOUD_DB**2)
    trend = np.array([np.clip(slope, -0.1, 0.1), level.mean()])
    misfit = np.minimum(misfit / level_factor(level, trend), tuning.largest_misfit).astype(np.float32)
    overall = (floor.total(misfit) + tuning.ap_shrinkage) / (np.diff(floor.starts) + tuning.ap_shrinkage)
    fitted = {"misfit": misfit, "overall": overall, "trend": trend, "spacing": local_spacing(floor.points)}
    return fitted | {"smoothing": _best_smoothing(floor, fitted, tuning) if smoothing is None else smoothing}


def level_factor(level: Any, trend: np.ndarray, maths: Any = np) -> Any:
    """`trend` is the slope of the log variance against the level, and its pivot."""
    return maths.exp(trend[0] * (maths.clip(level, 0, LOUD_DB) - trend[1]))


def at(floor: PointStatistics, parameters: Parameters, xy: np.ndarray) -> np.ndarray:
    """[APs, places] without the level's factor."""
    near = Neighbours(floor.points, parameters["spacing"], xy, NEIGHBOURS)
    return _smoothed(floor, parameters, near, *parameters["smoothing"])


def _smoothed(
    floor: PointStatistics, parameters: Parameters, near: Neighbours, reach: float, shrinkage: float, skip: int = 0
) -> np.ndarray:
    weights, own, misfit = near.weights(reach, skip), parameters["overall"], parameters["misfit"]
    scale = spread_over(floor.table(misfit - own[floor.ap]), weights)
    scale /= spread_over(floor.table(np.ones_like(misfit)), weights) + np.float32(shrinkage)
    scale += own[:, None].astype(np.float32)
    return scale


def _best_smoothing(floor: PointStatistics, parameters: Parameters, tuning: ModelTuning) -> np.ndarray:
    near = Neighbours(floor.points, parameters["spacing"], floor.points, NEIGHBOURS)

    def loss(smoothing: tuple[float, float]) -> float:
        scale = _smoothed(floor, parameters, near, *smoothing, skip=1)[floor.ap, floor.point]
        return float(np.sum(np.log(scale) + parameters["misfit"] / scale))

    choices = list(product(tuning.scale_reaches, tuning.scale_shrinkages))
    return np.array(min(choices, key=loss) if len(floor.points) > 1 else choices[-1])
