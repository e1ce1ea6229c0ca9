"""A map's mean and variance at any point."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial import KDTree

from gpfp.core.errors import InputError
from gpfp.core.floor_map import FloorMap
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.core.repeats import distinct_rows
from gpfp.core.survey import FLOOR_COLUMNS
from gpfp.positioning.heard import Matcher
from gpfp.readers import Source, read_points

if TYPE_CHECKING:
    import gpflow

    from gpfp.models.base import Model

MOST_ROWS = 50_000_000


def read_places(radio_map: RadioMap, points: Source | np.ndarray, **reading: Any) -> tuple[pd.DataFrame, np.ndarray]:
    """Points in the map's metres, and the index of each one's floor."""
    if isinstance(points, np.ndarray | list | tuple):
        if np.ndim(points) != 2 or np.shape(points)[1] != 2:
            raise InputError(
                f"an array of points must be [N, 2], not {list(np.shape(points))}; for floors, give a table"
            )
        points = pd.DataFrame(points, columns=["x", "y"])
    table = read_points(points, radio_map.conventions, **reading)
    if (empty := table[["x", "y"]].isna().any(axis=1)).any():
        raise InputError(f"point {empty.argmax() + 1} has no position")
    return table, radio_map.floor_indices_of(table)


def predict(radio_map: RadioMap | PathLike, points: Source | np.ndarray, **reading: Any) -> pd.DataFrame:
    """One row for each point and each AP that was heard on its floor, in the order of the points.

    `variance` is a new reading's, in dB²: the signal's own `noise_variance` plus the `survey_variance` that more
    surveying would remove.

    Args:
        radio_map: A map, or the path of its file.
        points: A path, a DataFrame or a Survey; or an array [N, 2] if the map has one floor.
        **reading: The options of `read_survey`.

    >>> list(gpfp.predict(radio_map, [[10, 7]]))
    ['x', 'y', 'ap', 'mean', 'variance', 'noise_variance', 'survey_variance']
    """
    radio_map = as_map(radio_map)
    table, floor_indices = read_places(radio_map, points, **reading)
    xy = table[["x", "y"]].to_numpy(float)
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
    mean, noise, unsurveyed = values
    names = np.array(radio_map.aps, object)[ap]
    return result.assign(
        ap=names, mean=mean, variance=noise + unsurveyed, noise_variance=noise, survey_variance=unsurveyed
    )


def at_points(radio_map: RadioMap, floor: FloorMap, xy: np.ndarray) -> np.ndarray:
    """[3, the floor's APs, points] the mean, the noise variance and the survey's variance."""
    places, place = distinct_rows(xy)
    if (model := model_of(radio_map)) is None:
        return _interpolated(floor, radio_map.pitch, places)[:, :, place]
    mean, noise, unsurveyed = model.predict(floor.parameters, places)
    return np.array([mean, noise + radio_map.gain_variance, unsurveyed])[:, :, place]


def on_grid(radio_map: RadioMap) -> RadioMap:
    """The map without its model. It predicts from its grid, and so needs no TensorFlow."""
    return replace(radio_map, settings=replace(radio_map.settings, recipe=None), model_object=None)


def model_of(radio_map: RadioMap) -> "Model | None":
    if radio_map.model_object is not None or radio_map.settings.recipe is None:
        return radio_map.model_object
    from gpfp.models.catalogue import rebuilt_model

    return rebuilt_model(radio_map.model, json.dumps(radio_map.settings.recipe))


def _interpolated(floor: FloorMap, pitch: tuple[float, float], xy: np.ndarray) -> np.ndarray:
    """Bilinear between four cells; elsewhere, the nearest place."""
    places = floor.places
    maps = np.stack([places.mean, places.noise_variance, places.variance - places.noise_variance])
    values = maps[:, :, KDTree(places.cells).query(xy)[1]]
    x, y, image = floor.raster(maps[:, :, : len(floor.cells)], pitch)
    if min(len(x), len(y)) > 1:
        between = RegularGridInterpolator((x, y), image.T, bounds_error=False)(xy).T
        values = np.where(np.isnan(between), values, between)
    return values


def as_gpflow(
    radio_map: RadioMap | PathLike, ap: str, floor: object = None, building: object = None
) -> "gpflow.models.GPModel":
    """One AP on one floor as a GPflow model, in the survey's coordinates, whose ``predict_y`` is the map's.

    A ``gp`` map gives a stock ``GPR``, and a custom map your own trained model. The model is a copy.

    Args:
        radio_map: A fitted map. One whose model holds your own code must not have been through a file.
        ap: The AP's name.
        floor: The floor, if the map has several.
        building: The building, if the map has several.

    >>> model = gpfp.as_gpflow(radio_map, "ap_1")
    >>> mean, variance = model.predict_y(np.array([[10.0, 7.0]]))
    """
    radio_map = as_map(radio_map)
    chosen = radio_map.floor(floor, building)
    rows = np.flatnonzero(chosen.aps == Matcher(radio_map.aps).columns((ap,))[0])
    if not len(rows):
        raise InputError(f"the AP {ap} was never heard on {chosen.name}")
    if (model := model_of(radio_map)) is None:
        cause = "it was imported" if radio_map.imported else "its model was your own code, which a file does not hold"
        raise InputError(f"this map has only its grid, because {cause}; fit the survey to get a GPflow model")
    return model.as_gpflow(chosen.parameters, rows[0], radio_map.gain_variance)


def hyperparameters(radio_map: RadioMap | PathLike) -> pd.DataFrame:
    """Each AP's fitted hyperparameters on each floor, under GPflow's names, in metres and dB.

    `points` counts the places where the AP was heard. ``likelihood.variance`` is the noise of one reading, and
    ``offset_variance`` the part that the repeats at a point share.

    Args:
        radio_map: A fitted map.

    >>> list(gpfp.hyperparameters(radio_map).columns[:4])
    ['ap', 'points', 'kernel.lengthscales', 'kernel.variance']
    """
    radio_map = as_map(radio_map)
    if any("hyperparameters" not in floor.parameters for floor in radio_map.floors):
        cause = "it was imported" if radio_map.imported else "gpfp 0.1.0 did not store the deep GP's; fit it again"
        raise InputError(f"this map has no table of hyperparameters: {cause}")
    tables = []
    for floor in radio_map.floors:
        names, values = (floor.parameters[key] for key in ("hyperparameter_names", "hyperparameters"))
        aps = {"ap": [radio_map.aps[ap] for ap in floor.aps], "points": np.bincount(floor.parameters["ap"])}
        tables.append(pd.DataFrame(floor.label | aps | dict(zip(names.tolist(), values.T, strict=True))))
    return pd.concat(tables, ignore_index=True)
