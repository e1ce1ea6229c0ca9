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
    Where no scan listened for the AP, the level alone decides.
    """
    weights = Neighbours(floor.points, local_spacing(floor.points), places, NEIGHBOURS).weights(tuning.detection_reach)
    bins, exposure = np.clip(level[:, of_points] / BIN_DB, 0, BINS - 1).astype(np.intp), floor.exposure
    chances = np.bincount(bins.ravel(), None if exposure is None else exposure.ravel(), BINS)
    by_level = np.bincount(bins[floor.ap, floor.point], floor.rate, BINS) / (chances + 1)
    curve = np.interp(
        np.arange(BINS * BIN_DB * 4) / 4, (np.arange(BINS) + 0.5) * BIN_DB, np.maximum.accumulate(by_level)
    )
    implied = curve.astype(np.float32).take((level * 4).astype(np.intp), mode="clip")
    share = np.float32(tuning.detection_from_level)
    rates = (1 - share) * spread_over(floor.table(floor.rate), weights) + share * implied
    return rates if exposure is None else rates / ((1 - share) * (weights @ exposure.T).T + share)
