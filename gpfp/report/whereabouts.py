"""Where the test scans were and where each method put them, for the page's map of errors and its walks."""

from typing import Any

import numpy as np
import pandas as pd

from gpfp.analysis import evidence
from gpfp.analysis.comparison import Comparison
from gpfp.analysis.figures import WORST_PLACES
from gpfp.analysis.selection import walks_of
from gpfp.core.survey import FLOOR_COLUMNS, Survey, floor_keys
from gpfp.report.packing import numbers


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
    """The walks that were tracked, the longest first, with every method's fixes both tracked and scan by scan."""
    if "track" not in (outcomes := comparison.outcomes):
        return None
    tracked = next(iter(outcomes["track"].values())).fixes.index.to_numpy()
    test = comparison.test.take(tracked)
    methods: dict[str, np.ndarray] = {}
    for rule, manner in (("track", "tracked"), ("default", "scan by scan")):
        methods |= {f"{name}, {manner}": _fixes(part.fixes.loc[tracked], test) for name, part in outcomes[rule].items()}
    times = test.scans["time"].to_numpy(float) if "time" in test.scans else np.full(len(test), np.nan)
    shown = [
        {
            "name": name,
            "seconds": None if np.isnan(times[rows]).any() else numbers(times[rows] - times[rows[0]], 1),
            "truth": numbers(test.xy[rows].T),
            "floor": floor_indices[tracked[rows]].tolist(),
            "fixes": [numbers(fixes[rows].T) for fixes in methods.values()],
        }
        for name, rows in sorted(walks_of(test), key=lambda walk: -len(walk[1]))
    ]
    return {"methods": list(methods), "walks": shown, "scans": len(test)}


def _fixes(fixes: pd.DataFrame, test: Survey) -> np.ndarray:
    """[scans, 4] x, y, radius90, and 1 for a fix on the wrong floor."""
    labels = [name for name in FLOOR_COLUMNS if name in fixes and name in test.scans]
    wrong = (floor_keys(fixes[labels]).to_numpy() != floor_keys(test.scans[labels]).to_numpy()).any(axis=1)
    return np.column_stack([fixes[["x", "y", "radius90"]].to_numpy(float), wrong])
