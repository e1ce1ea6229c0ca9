"""Where the test scans were and where each method put them, for the page's map of errors and its walks."""

from typing import Any

import numpy as np
import pandas as pd

from gpfp.analysis import evidence
from gpfp.analysis.comparison import Comparison, Outcome
from gpfp.analysis.figures import WORST_PLACES
from gpfp.core.survey import FLOOR_COLUMNS, Survey, floor_keys
from gpfp.report.packing import numbers

MOST_WALKED_SCANS = 10_000
PAUSE_SECONDS = 120
"""Among scans without a trajectory, a longer pause begins a new walk."""


def error_places(comparison: Comparison, floor_indices: np.ndarray, choice: str) -> dict[str, Any]:
    """`floor_indices` are the test scans' in the map."""
    places, errors = evidence.places(comparison)
    in_map = floor_indices[np.unique(comparison.test.floors()[0], return_index=True)[1]]
    return {
        "floor": in_map[places["floor_index"]].tolist(),
        **{name: numbers(places[name]) for name in ("x", "y", "scans")},
        "methods": [{"name": name, "errors": numbers(errors[name])} for name in errors],
        "worst": errors[choice].dropna().nlargest(WORST_PLACES).index.tolist(),
    }


def walks(comparison: Comparison, floor_indices: np.ndarray) -> dict[str, Any] | None:
    """The longest walks, each with its truth and with every method's fixes, tracked and scan by scan."""
    if "track" not in comparison.outcomes:
        return None
    test, outcomes = comparison.test, comparison.outcomes
    methods = {f"{name}, tracked": _fixes(outcome, test) for name, outcome in outcomes["track"].items()}
    methods |= {f"{name}, scan by scan": _fixes(outcome, test) for name, outcome in outcomes["default"].items()}
    times = test.scans["time"].to_numpy(float) if "time" in test.scans else np.full(len(test), np.nan)
    shown, room = [], MOST_WALKED_SCANS
    for name, rows in sorted(_walk_rows(test), key=lambda walk: -len(walk[1])):
        if not len(rows := rows[:room]):
            break
        room -= len(rows)
        seconds = None if np.isnan(times[rows]).any() else numbers(times[rows] - times[rows[0]], 1)
        truth = {
            "name": name,
            "seconds": seconds,
            "truth": numbers(test.xy[rows].T),
            "floor": floor_indices[rows].tolist(),
        }
        shown.append(truth | {"fixes": [numbers(fixes[rows].T) for fixes in methods.values()]})
    return {"methods": list(methods), "walks": shown, "left_out": len(test) - (MOST_WALKED_SCANS - room)}


def _fixes(outcome: Outcome, test: Survey) -> np.ndarray:
    """[scans, 4] x, y, radius90, and 1 for a fix on the wrong floor."""
    labels = [name for name in FLOOR_COLUMNS if name in outcome.fixes and name in test.scans]
    wrong = (floor_keys(outcome.fixes[labels]) != floor_keys(test.scans[labels])).any(axis=1)
    return np.column_stack([outcome.fixes[["x", "y", "radius90"]].to_numpy(float), wrong])


def _walk_rows(test: Survey) -> list[tuple[str, np.ndarray]]:
    """Each walk's name, and its rows in the order of time."""
    scans = test.scans.sort_values("time", kind="stable") if "time" in test.scans else test.scans
    keys = [scans[name].convert_dtypes().astype(str).fillna("") for name in ("trajectory", "device") if name in scans]
    if "trajectory" not in scans:
        pauses = scans["time"].groupby(keys or np.zeros(len(scans))).diff() > PAUSE_SECONDS
        keys.append("walk " + (1 + pauses.groupby(keys or np.zeros(len(scans))).cumsum()).astype(str))
    groups = pd.Series(scans.index, scans.index).groupby(keys)
    return [(", ".join(np.atleast_1d(name)), rows.to_numpy()) for name, rows in groups]
