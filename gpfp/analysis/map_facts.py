"""What a map holds, as plain data."""

from dataclasses import asdict
from typing import Any

import numpy as np

from gpfp.core.floor_map import FloorMap
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap, as_map


def describe_map(radio_map: RadioMap | PathLike) -> dict[str, Any]:
    """The facts that `gpfp inspect MAP` prints, as a dict that JSON can hold.

    Args:
        radio_map: A map, or the path of its file.

    >>> gpfp.describe_map(radio_map)["aps"] == len(radio_map.aps)
    True
    """
    radio_map = as_map(radio_map)
    survey = radio_map.survey
    return {
        "model": radio_map.model,
        "settings": asdict(radio_map.settings),
        "aps": len(radio_map.aps),
        "ap_names": list(radio_map.aps),
        "cell": float(radio_map.cell),
        "spacing": float(radio_map.spacing),
        "weak": float(radio_map.weak),
        "scans_kept": 0 if survey is None else len(survey),
        "floors": [_floor_facts(floor, radio_map.pitch) for floor in radio_map.floors],
        "held_out": dict(radio_map.calibration.held_out),
        "walks": asdict(radio_map.calibration.walks),
        "conventions": asdict(radio_map.conventions),
    }


def _floor_facts(floor: FloorMap, pitch: tuple[float, float]) -> dict[str, Any]:
    x_range, y_range = np.quantile(floor.cells, [0, 1], axis=0).T.tolist()
    return floor.label | {
        "aps": len(floor.aps),
        "points": len(floor.points),
        "cells": len(floor.cells),
        "area": len(floor.cells) * pitch[0] * pitch[1],
        "x_range": x_range,
        "y_range": y_range,
        "plan": floor.plan is not None,
        "zones": len({room.name for room in floor.plan.rooms}) if floor.plan else 0,
    }
