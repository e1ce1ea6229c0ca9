"""Maps of format version 1, brought up to date as they are loaded."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpfp.core.floor_map import FloorMap

if TYPE_CHECKING:
    from gpfp.core.radio_map import RadioMap

EXACT_NAMES = ("kernel.lengthscales", "kernel.variance", "offset_variance", "likelihood.variance", "mean_function.c")


def described(description: dict[str, Any], version: int) -> dict[str, Any]:
    """The file's description in today's terms."""
    if version > 1:
        return description
    old = description["settings"] or {}
    settings = {name: old[name] for name in ("model", "seed", "calibrate") if name in old}
    if old:
        settings["recipe"] = {name: old[name] for name in ("layers", "noise") if old["model"] == "dgp"}
    description["floors"] = description.pop("levels")
    return description | {"imported": not old, "settings": settings or {"model": "imported"}}


def migrated(radio_map: "RadioMap", version: int) -> "RadioMap":
    if version > 1 or radio_map.imported:
        return radio_map
    return replace(radio_map, floors=tuple(_floor(floor, radio_map) for floor in radio_map.floors))


def _floor(floor: FloorMap, radio_map: "RadioMap") -> FloorMap:
    parameters = dict(floor.parameters)
    logs = parameters.pop("log_hyperparameters")
    if "prior_mean" in parameters:  # the two exact GPs
        columns = np.broadcast_to(np.exp(logs), (len(floor.aps), 4)), parameters.pop("prior_mean") + 0 * floor.aps
        parameters |= {"hyperparameter_names": np.array(EXACT_NAMES), "hyperparameters": np.column_stack(columns)}
    return replace(floor, parameters=parameters | {"weak": np.array(radio_map.weak)})
