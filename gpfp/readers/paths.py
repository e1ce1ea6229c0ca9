"""Path surveys: time-stamped scans take their positions from a log of time-stamped positions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.survey import FLOOR_COLUMNS
from gpfp.readers.scan_columns import Columns


def join_positions(scans: Columns, log: Columns, names: tuple[str, str]) -> np.ndarray:
    """Give `scans` the log's positions and floors at their times. Returns which scans the log covers."""
    for name, columns in zip(names, (scans, log), strict=True):
        if "time" not in columns or np.isnan(columns["time"]).all():
            raise InputError(f"{name} has no times, which --positions needs to join scans to positions")
    usable = ~np.isnan(log["time"] + log["x"] + log["y"])
    shared = [role for role in ("trajectory", "device") if role in scans and role in log][:1]
    walks = [role for role in ("trajectory", "device") if role in log][:1]
    floor_roles = [role for role in FLOOR_COLUMNS if role in log]
    count = len(scans["time"])
    joined = {role: np.full(count, np.nan) for role in ("x", "y")}
    joined |= {role: np.full(count, None, object) for role in (*floor_roles, *walks) if role not in shared}
    covered = np.zeros(count, bool)
    by_time = np.argsort(scans["time"], kind="stable")
    scans_of = _rows_by(scans, shared, by_time)
    for walk, rows in _rows_by(log, shared or walks, np.flatnonzero(usable)).items():
        rows = rows[np.argsort(log["time"][rows], kind="stable")]
        times = log["time"][rows]
        mine = scans_of.get(walk if shared else None, by_time[:0])
        stamps = scans["time"][mine]
        mine = mine[np.searchsorted(stamps, times[0]) : np.searchsorted(stamps, times[-1], side="right")]
        before = np.searchsorted(times, scans["time"][mine], side="right") - 1
        after = np.where(times[before] == scans["time"][mine], before, np.minimum(before + 1, len(rows) - 1))
        same_floor = np.ones(len(mine), bool)
        for role in floor_roles:
            same_floor &= log[role][rows[before]] == log[role][rows[after]]
        mine, before = mine[same_floor], before[same_floor]
        if covered[mine].any():
            raise InputError(
                f"{names[1]} has several walks at the time of one scan; "
                f"give {names[0]} a {walks[0]} column to tell them apart"
            )
        covered[mine] = True
        for role, values in joined.items():
            own = log[role][rows]
            values[mine] = np.interp(scans["time"][mine], times, own) if role in ("x", "y") else own[before]
    if not covered.any():
        spans = [f"{np.nanmin(columns['time']):.0f} to {np.nanmax(columns['time']):.0f} s" for columns in (scans, log)]
        raise InputError(
            f"no scan of {names[0]} ({spans[0]}) falls within a walk of {names[1]} ({spans[1]}); "
            "the two need the same clock, time zone and trajectory names"
        )
    scans.update(joined)
    return covered


def _rows_by(columns: Columns, roles: Sequence[str], rows: np.ndarray) -> dict[str | None, np.ndarray]:
    """These rows, in their order, by the label in the one role given, or all under None."""
    if not roles:
        return {None: rows} if len(rows) else {}
    labels = pd.Series(columns[roles[0]][rows]).fillna("")
    return {label: rows[places] for label, places in labels.groupby(labels, sort=False).indices.items()}
