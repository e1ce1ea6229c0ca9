"""What a map learns for tracking, from the survey's walks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpfp.calibration.folds import SCATTERED
from gpfp.calibration.holdout import POINTS, Groups
from gpfp.calibration.trials import Trial
from gpfp.core.parallel import in_threads
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.core.walking import WalkCalibration
from gpfp.tracking.walks import track

TRACKED_SCANS = 200
"""Of each fold."""


def with_walks(radio_map: RadioMap, survey: Survey, groups: Groups, trials: Sequence[Trial]) -> RadioMap:
    """A map whose single fixes are calibrated, with what its tracks need."""

    def given(any_map: RadioMap, walks: WalkCalibration) -> RadioMap:
        return replace(any_map, calibration=replace(radio_map.calibration, walks=walks))

    walks = WalkCalibration(walking_speed(survey, groups))

    def ratios(trial: Trial) -> np.ndarray:
        scans = trial.fold.take(slice(TRACKED_SCANS))
        fixes = track(given(trial.map, replace(walks, radius_factor=1.0)), scans, speed=walks.speed)
        return np.hypot(*(fixes[["x", "y"]].to_numpy() - scans.xy).T) / fixes["radius90"].to_numpy()

    if groups.kind != POINTS and (scattered := [trial for trial in trials if trial.kind == SCATTERED]):
        factor = np.nanquantile(np.concatenate(list(in_threads(ratios, scattered))), 0.9)
        walks = replace(walks, radius_factor=max(float(factor), 1e-3))
    return given(radio_map, walks)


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
