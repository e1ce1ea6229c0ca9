"""Made-up scans, drawn from a map."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gpfp.core.choices import check_count
from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.core.repeats import distinct_rows
from gpfp.core.survey import SCAN_COLUMNS
from gpfp.mapping.prediction import MOST_ROWS, at_points, read_places
from gpfp.readers import Source


def sample(radio_map: RadioMap | PathLike, points: Source | np.ndarray, seed: int = 0, **reading: Any) -> pd.DataFrame:
    """Draw one scan at each point, in the plain layout and in metres. An AP that was missed is NaN.

    Each AP is heard at the map's detection rate, and its reading has the mean and variance of `predict`. A scan's
    readings share its gain, and the repeats at a point share the map's own error there.

    Args:
        radio_map: A map, or the path of its file.
        points: As in `predict`. Repeat a point to get several scans there. Columns such as `time` are carried over.
        seed: One seed always gives the same scans.
        **reading: The options of `read_survey`.

    >>> scans = gpfp.sample(radio_map, [[10, 7]] * 50, seed=1)
    >>> len(scans), list(scans.columns[:2])
    (50, ['x', 'y'])
    """
    check_count("the seed", seed, 0)
    radio_map, random = as_map(radio_map), np.random.default_rng(seed)
    table, floor_indices = read_places(radio_map, points, **reading)
    if len(table) * len(radio_map.aps) > MOST_ROWS:
        raise InputError(
            f"these points times the map's APs are more than the limit of {MOST_ROWS:,}; give fewer at once"
        )
    rss, gain_variance = np.full((len(radio_map.aps), len(table)), np.nan), radio_map.gain_variance
    for floor_index in np.unique(floor_indices):
        floor, rows = radio_map.floors[floor_index], np.flatnonzero(floor_indices == floor_index)
        places, place = distinct_rows(table[["x", "y"]].to_numpy(float)[rows])
        mean, noise, unsurveyed = at_points(radio_map, floor, places)
        level = random.normal(mean, np.sqrt(np.maximum(unsurveyed, 0)))[:, place]
        level += random.normal(0, np.sqrt(gain_variance), len(rows))
        drawn = random.normal(level, np.sqrt(np.maximum(noise - gain_variance, 0))[:, place])
        detection = floor.places.detection[:, KDTree(floor.places.cells).query(places)[1][place]]
        rss[np.ix_(floor.aps, rows)] = np.where(random.random(drawn.shape) < detection, drawn, np.nan)
    columns = table[[name for name in SCAN_COLUMNS if name in table]].reset_index(drop=True)
    return pd.concat([columns, pd.DataFrame(rss.T.round(2), columns=list(radio_map.aps))], axis=1)
