"""The factor by which an AP's variances differ from its floor's, from place to place.

It is the local mean of the misfit at the survey's points: their readings' squared error when predicted from the other
points, over what the model expected. A weak signal has less room to vary, so the factor follows the level too.
"""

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


def fit(floor: PointStatistics, misfit: np.ndarray, level: np.ndarray, tuning: ModelTuning) -> Parameters:
    """From each entry's `misfit` and predicted `level` above a weak reading [E]."""
    misfit, level = np.minimum(misfit, tuning.largest_misfit), np.clip(level, 0, LOUD_DB)
    centred = level - level.mean()
    slope = centred @ (misfit / (misfit.mean() + 1e-9) - 1) / (centred @ centred + LOUD_DB**2)
    trend = np.array([np.clip(slope, -0.1, 0.1), level.mean()])
    misfit = np.minimum(misfit / level_factor(level, trend), tuning.largest_misfit).astype(np.float32)
    overall = (floor.total(misfit) + tuning.ap_shrinkage) / (np.diff(floor.starts) + tuning.ap_shrinkage)
    fitted = {"misfit": misfit, "overall": overall, "trend": trend, "spacing": local_spacing(floor.points)}
    return fitted | {"smoothing": np.array([tuning.scale_reach, 1])}


def level_factor(level: Any, trend: np.ndarray, maths: Any = np) -> Any:
    """`trend` is the slope of the log variance against the level, and its pivot."""
    return maths.exp(trend[0] * (maths.clip(level, 0, LOUD_DB) - trend[1]))


def at(floor: PointStatistics, parameters: Parameters, xy: np.ndarray) -> np.ndarray:
    """[APs, places] without the level's factor."""
    near = Neighbours(floor.points, parameters["spacing"], xy, NEIGHBOURS)
    (reach, shrinkage), own, misfit = parameters["smoothing"], parameters["overall"], parameters["misfit"]
    weights = near.weights(reach)
    scale = spread_over(floor.table(misfit - own[floor.ap]), weights)
    scale /= spread_over(floor.table(np.ones_like(misfit)), weights) + np.float32(shrinkage)
    scale += own[:, None].astype(np.float32)
    return scale
