"""Parts of a table of scans, by the names that a user gives: a floor or a walk."""

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.survey import Survey, floor_key, floor_keys
from gpfp.readers.names import some

PAUSE_SECONDS = 120
"""Among scans without a trajectory, a longer pause begins a new walk."""


def floor_names(survey: Survey) -> list[str]:
    """Such as "building 1, floor 2"; empty if the survey names no floors."""
    labels = survey.floors()[1].to_dict("records") or [{}]
    return [", ".join(f"{key} {value}" for key, value in label.items()) for label in labels]


def on_floor(survey: Survey, floor: object = None, building: object = None) -> Survey:
    """The scans of this floor or building, as far as they are given."""
    given = {key: value for key, value in (("building", building), ("floor", floor)) if value is not None}
    if missing := [key for key in given if key not in survey.scans]:
        raise InputError(f"the scans have no {missing[0]} column")
    if not given:
        return survey
    kept = (floor_keys(survey.scans[list(given)]) == floor_key(*given.values())).all(axis=1)
    if not kept.any():
        asked = ", ".join(f"{key} {value}" for key, value in given.items())
        raise InputError(f"the scans have no {asked}; they have {'; '.join(floor_names(survey)[:20])}")
    return survey.take(kept.to_numpy())


def walk_rows(scans: pd.DataFrame, trajectory: object) -> np.ndarray:
    """The rows of this walk, or by default of the longest, in the order of time."""
    rows = np.arange(len(scans))
    if "trajectory" in scans:
        names = scans["trajectory"].convert_dtypes().astype(str).fillna("")
        rows = np.flatnonzero(names == (names.mode()[0] if trajectory is None else str(trajectory)))
        if not len(rows):
            raise InputError(f"there is no trajectory {trajectory}; there are {some(list(names.unique()), 5)}")
    elif trajectory is not None:
        raise InputError("the scans have no trajectory column")
    return rows[np.argsort(scans["time"].to_numpy(float)[rows], kind="stable")] if "time" in scans else rows


def walks_of(survey: Survey) -> list[tuple[str, np.ndarray]]:
    """Each walk's name, and its rows in the order of time."""
    scans = survey.scans.sort_values("time", kind="stable") if "time" in survey.scans else survey.scans
    keys = [scans[name].convert_dtypes().astype(str).fillna("") for name in ("trajectory", "device") if name in scans]
    if "trajectory" not in scans and "time" in scans:
        pauses = scans["time"].groupby(keys or np.zeros(len(scans))).diff() > PAUSE_SECONDS
        keys.append("walk " + (1 + pauses.groupby(keys or np.zeros(len(scans))).cumsum()).astype(str))
    groups = pd.Series(scans.index, scans.index).groupby(keys or np.full(len(scans), "walk 1"))
    return [(", ".join(np.atleast_1d(name)), rows.to_numpy()) for name, rows in groups]
