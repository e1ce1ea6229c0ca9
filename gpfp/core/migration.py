"""Maps of format version 1, brought up to date as they are loaded."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpfp.core.calibration import Calibration
from gpfp.core.floor_map import CELL_VALUES, MAPS, FloorMap, out_of_all_scans
from gpfp.core.repeats import PointStatistics

if TYPE_CHECKING:
    from gpfp.core.radio_map import RadioMap

AP_SHRINKAGE = 8
TUNING = {"scan": {"pattern_weight": 0.3}}
"""Detection rates were sharper then, so the sets of heard APs have less to add."""
EXACT_NAMES = ("kernel.lengthscales", "kernel.variance", "offset_variance", "likelihood.variance", "mean_function.c")


def described(description: dict[str, Any], version: int) -> dict[str, Any]:
    """The file's description in today's terms."""
    if version > 1:
        return description
    old = description["settings"] or {}
    settings = {name: old[name] for name in ("model", "seed", "calibrate") if name in old}
    if old:
        settings["recipe"] = {name: old[name] for name in ("layers", "noise") if old["model"] == "dgp"}
        if old["model"] == "hgp":  # its mean was a constant
            settings["recipe"] = {"mean_function": {"class": "functions.Constant", "arguments": {"c": 0.0}}}
    learned = description["calibration"]
    description["calibration"] = {
        "held_out": learned["held_out"],
        "worst_misfit": max(learned["worst_misfit"], Calibration.worst_misfit),
        "walks": {"speed": learned["speed"]},
    }
    description["floors"] = description.pop("levels")
    return description | {"imported": not old, "tuning": TUNING, "settings": settings or {"model": "imported"}}


def migrated(radio_map: "RadioMap", version: int) -> "RadioMap":
    if version > 1:
        return radio_map
    if radio_map.imported:
        return replace(radio_map, floors=tuple(replace(floor, area=floor.area + 1) for floor in radio_map.floors))
    return replace(radio_map, floors=tuple(_floor(floor, radio_map) for floor in radio_map.floors))


def _floor(floor: FloorMap, radio_map: "RadioMap") -> FloorMap:
    parameters = dict(floor.parameters)
    logs = parameters.pop("log_hyperparameters")
    if "prior_mean" in parameters:  # the two exact GPs
        columns = np.broadcast_to(np.exp(logs), (len(floor.aps), 4)), parameters.pop("prior_mean") + 0 * floor.aps
        parameters |= {"hyperparameter_names": np.array(EXACT_NAMES), "hyperparameters": np.column_stack(columns)}
    if "surprise" in parameters:  # one bandwidth in metres served the whole floor
        misfit, ap = parameters.pop("surprise"), parameters["ap"]
        overall = (np.bincount(ap, misfit) + AP_SHRINKAGE) / (np.bincount(ap) + AP_SHRINKAGE)
        parameters |= {"misfit": misfit, "overall": overall, "spacing": np.ones(len(floor.points))}
        parameters["drift"] = np.array(0.0)
    return _with_points(replace(floor, parameters=parameters | {"weak": np.array(radio_map.weak)}), radio_map)


def _with_points(floor: FloorMap, radio_map: "RadioMap") -> FloorMap:
    """The survey's points become places, with the values of their nearest cells. There are no outskirts."""
    from scipy.spatial import KDTree  # these are slow to import

    from gpfp.core.footprint import survey_arrays

    survey = PointStatistics.from_arrays(floor.parameters)
    points = survey.points[: None if len(survey.points) <= len(floor.cells) else 0]
    at = np.append(np.arange(len(floor.cells)), KDTree(floor.cells).query(points)[1])
    places = np.concatenate([floor.cells, points])
    area = np.repeat([radio_map.cell**2, 0], [len(floor.cells), len(points)])
    arrays: dict[str, Any] = {name: getattr(floor, name).take(at, axis=-1) for name in (*MAPS, *CELL_VALUES)}
    arrays |= survey_arrays(places, area, survey, radio_map.cell, radio_map.tuning.prior)
    arrays["point_detection"] = out_of_all_scans(arrays["point_detection"])
    return replace(floor, cells=places, **arrays).cut_to_grid(len(floor.cells))
