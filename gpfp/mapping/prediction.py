"""A map's mean and variance at any point."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial import KDTree

from gpfp.core.errors import InputError
from gpfp.core.floor_map import FloorMap
from gpfp.core.radio_map import RadioMap
from gpfp.core.repeats import distinct_rows
from gpfp.core.survey import FLOOR_COLUMNS
from gpfp.positioning.heard import Matcher
from gpfp.readers import Source, read_points

if TYPE_CHECKING:
    import gpflow

MOST_ROWS = 50_000_000


def predict(radio_map: RadioMap, points: Source | np.ndarray, **reading: Any) -> pd.DataFrame:
    """One row for each point and each AP that was heard on its floor, in the order of the points.

    `variance` is a new reading's, in dB²: the signal's own `noise_variance` plus the `survey_variance` that more
    surveying would remove. Points are a table, or an array [N, 2] if the map has one floor.
    """
    table = pd.DataFrame(points, columns=["x", "y"]) if isinstance(points, np.ndarray | list) else points
    table = read_points(table, radio_map.conventions, **reading)
    xy, floor_indices = table[["x", "y"]].to_numpy(float), radio_map.floor_indices_of(table)
    if (empty := np.isnan(xy).any(axis=1)).any():
        raise InputError(f"point {empty.argmax() + 1} has no position")
    sizes = np.array([len(floor.aps) for floor in radio_map.floors])[floor_indices]
    if sizes.sum() > MOST_ROWS:
        raise InputError(
            f"these points would give {sizes.sum():,} rows, and the limit is {MOST_ROWS:,}; give fewer at once"
        )
    values, ap = np.empty((3, sizes.sum())), np.empty(sizes.sum(), int)
    for floor_index in np.unique(floor_indices):
        floor = radio_map.floors[floor_index]
        rows = (np.cumsum(sizes) - sizes)[floor_indices == floor_index] + np.arange(len(floor.aps))[:, None]
        values[:, rows], ap[rows] = at_points(radio_map, floor, xy[floor_indices == floor_index]), floor.aps[:, None]
    given = table[["x", "y", *(name for name in ("latitude", "longitude", *FLOOR_COLUMNS[::-1]) if name in table)]]
    if (scale := table.attrs["conventions"].scale) != 1:
        given[["x", "y"]] = (given[["x", "y"]] / scale).round(9)
    result = given.iloc[np.repeat(np.arange(len(table)), sizes)].reset_index(drop=True)
    mean, noise, unknown = values
    names = np.array(radio_map.aps, object)[ap]
    return result.assign(ap=names, mean=mean, variance=noise + unknown, noise_variance=noise, survey_variance=unknown)


def at_points(radio_map: RadioMap, floor: FloorMap, xy: np.ndarray) -> np.ndarray:
    """[3, the floor's APs, points] the mean, the noise variance and the survey's variance."""
    places, place = distinct_rows(xy)
    if radio_map.settings is None:
        return _interpolated(floor, radio_map.pitch, places)[:, :, place]
    from gpfp.models.base import model_named

    mean, noise, unknown = model_named(radio_map.settings.model).predict(floor.parameters, places)
    return np.array([mean, noise + radio_map.gain_variance, unknown])[:, :, place]


def _interpolated(floor: FloorMap, pitch: tuple[float, float], xy: np.ndarray) -> np.ndarray:
    """Bilinear between four cells; elsewhere, the nearest cell."""
    maps = np.stack([floor.mean, floor.noise_variance, floor.variance - floor.noise_variance])
    values = maps[:, :, KDTree(floor.cells).query(xy)[1]]
    x, y, image = floor.raster(maps, pitch)
    if min(len(x), len(y)) > 1:
        between = RegularGridInterpolator((x, y), image.T, bounds_error=False)(xy).T
        values = np.where(np.isnan(between), values, between)
    return values


def as_gpflow(radio_map: RadioMap, ap: str, floor: object = None, building: object = None) -> "gpflow.models.GPR":
    """One AP's `gp` fit on one floor, as a stock GPflow model in the survey's coordinates."""
    if radio_map.model != "gp":
        raise InputError(f"only a gp map has stock GPflow models, and this one is {radio_map.model}")
    chosen = radio_map.floor(floor, building)
    rows = np.flatnonzero(chosen.aps == Matcher(radio_map.aps).columns((ap,))[0])
    if not len(rows):
        raise InputError(f"the AP {ap} was never heard on {chosen.name}")
    from gpfp.models import gp

    return gp.as_gpflow(chosen.parameters, rows[0])
