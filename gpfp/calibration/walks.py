"""What a map learns for tracking, from the survey's walks."""

import logging
import math
from dataclasses import replace

import numpy as np
import pandas as pd

from gpfp.calibration.holdout import POINTS, Groups
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.core.walking import OdometryCalibration, WalkCalibration
from gpfp.tracking.odometry import calibrate_odometry, odometry_at, walk_rows

log = logging.getLogger("gpfp")


def with_walks(radio_map: RadioMap, survey: Survey, groups: Groups, steps: pd.DataFrame | None) -> RadioMap:
    """The map with its walks' speed, and with the scale and heading of their `steps`, from `read_odometry`."""
    odometry = None if steps is None else surveyed_odometry(survey, steps, radio_map.usual_error)
    walks = WalkCalibration(walking_speed(survey, groups), odometry)
    return replace(radio_map, calibration=replace(radio_map.calibration, walks=walks))


def surveyed_odometry(survey: Survey, steps: pd.DataFrame, usual_error: float) -> OdometryCalibration | None:
    odometry, found = odometry_at(steps, survey.scans), None
    if not np.isnan(odometry).all():
        times, xy = survey.scans["time"].to_numpy(float), survey.xy
        walks = [rows[times[rows].argsort(kind="stable")] for rows in walk_rows(survey.scans)]
        found = calibrate_odometry([(xy[rows], odometry[rows]) for rows in walks], usual_error)
    if found is None:
        log.warning("The odometry is not used: none of it has the trajectory and the times of a walk in the survey.")
    else:
        turn = math.degrees(found.heading)
        log.info(
            "The walks are their odometry times %.2f, turned by %.0f degrees; they agree on that to %.0f%%.",
            found.scale,
            turn,
            100 * found.agreement,
        )
    return found


def walking_speed(survey: Survey, groups: Groups) -> float | None:
    """The usual speed of the survey's walks while they moved, in m/s, if it has timed walks."""
    if groups.kind == POINTS or "time" not in survey.scans:
        return None
    steps = (
        survey.scans.assign(walk=groups.number)
        .sort_values("time", kind="stable")
        .groupby("walk")[["x", "y", "time"]]
        .diff()
    )
    speeds = (np.hypot(steps["x"], steps["y"]) / steps["time"])[steps["time"] > 0]
    moving = speeds[speeds > speeds.quantile(0.9) / 5]
    return float(moving.median()) if len(moving) >= 10 and len(moving) > len(speeds) / 4 else None
