"""How often each AP is heard at each place."""

import numpy as np

from gpfp.core.footprint import NEIGHBOURS
from gpfp.core.geometry import local_spacing
from gpfp.core.neighbours import Neighbours, spread_over
from gpfp.core.repeats import PointStatistics
from gpfp.core.tuning import SurveyTuning

BIN_DB, BINS = 3.0, 16


def detection_rates(
    floor: PointStatistics, places: np.ndarray, level: np.ndarray, of_points: np.ndarray, tuning: SurveyTuning
) -> np.ndarray:
    """[APs, places] the rates at the nearest points, drawn towards the rate that this floor has at such a level.

    `level` [APs, places] is the map's mean, in dB above a weak reading. `of_points` is each point's place.
    """
    rate = floor.count / floor.scans[floor.point]
    near = Neighbours(floor.points, local_spacing(floor.points), places, NEIGHBOURS)
    nearby = spread_over(floor.table(rate), near.weights(tuning.detection_reach))
    bins = np.clip(level[:, of_points] / BIN_DB, 0, BINS - 1).astype(np.intp)
    by_level = np.bincount(bins[floor.ap, floor.point], rate, BINS) / (np.bincount(bins.ravel(), minlength=BINS) + 1)
    curve = np.interp(
        np.arange(BINS * BIN_DB * 4) / 4, (np.arange(BINS) + 0.5) * BIN_DB, np.maximum.accumulate(by_level)
    )
    implied = curve.astype(np.float32).take((level * 4).astype(np.intp), mode="clip")
    return nearby + np.float32(tuning.detection_from_level) * (implied - nearby)
