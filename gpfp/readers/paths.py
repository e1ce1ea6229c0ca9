"""Scans that take their positions from a second table: by time along a path, by id, or row by row."""

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.survey import FLOOR_COLUMNS
from gpfp.readers.scan_columns import Columns


def join_positions(scans: Columns, log: Columns, names: tuple[str, str]) -> tuple[np.ndarray, str]:
    """Give `scans` the log's positions and floors. Returns which scans the log covers, and how they were joined."""
    timed, with_id = (all(pd.notna(table.get(role, [])).any() for table in (scans, log)) for role in ("time", "id"))
    if timed:
        return _interpolate(scans, log, names), "interpolated"
    rows, how = np.arange(len(log["line"])), "row by row"
    if with_id and pd.Index(log["id"]).is_unique and pd.Index(scans["id"]).isin(log["id"]).all():
        rows, how = pd.Index(log["id"]).get_indexer(scans["id"]), "by id"
    if len(rows) != len(scans["line"]):
        raise InputError(
            f"{names[0]} has {len(scans['line']):,} scans and {names[1]} has {len(rows):,} positions; "
            "--positions needs one for each, or times in both files, or the id of every scan"
        )
    scans |= {role: values[rows] for role, values in log.items() if role in FLOOR_COLUMNS or role not in scans}
    return rows >= 0, how


def _interpolate(scans: Columns, log: Columns, names: tuple[str, str]) -> np.ndarray:
    """Within one walk, and never between floors."""
    walks = [role for role in ("trajectory", "device") if role in log]
    walk = next((role for role in walks if role in scans), walks[0] if walks else "")
    floors, count, by_name = [role for role in FLOOR_COLUMNS if role in log], len(scans["time"]), walk in scans
    joined: Columns = {role: np.full(count, np.nan) for role in ("x", "y", "z") if role in log}
    joined |= {role: np.full(count, None, object) for role in (*floors, *walks[: not by_name])}
    covered, by_time = np.zeros(count, bool), np.argsort(scans["time"], kind="stable")
    scans_of = pd.Series(by_time).groupby(scans[walk][by_time].astype(str) if by_name else np.zeros(count)).indices
    marks = pd.DataFrame(log).dropna(subset=["time", "x", "y"]).sort_values("time", kind="stable")
    for label, path in marks.groupby(log[walk][marks.index].astype(str) if walk else np.zeros(len(marks))):
        times, mine = path["time"].to_numpy(), by_time[scans_of.get(label if by_name else 0, [])]
        stamps = scans["time"][mine]
        span = slice(stamps.searchsorted(times[0]), stamps.searchsorted(times[-1], "right"))
        mine, before, after = (
            mine[span],
            times.searchsorted(stamps[span], "right") - 1,
            times.searchsorted(stamps[span]),
        )
        same_floor = (path[floors].to_numpy()[before] == path[floors].to_numpy()[after]).all(axis=1)
        mine, before = mine[same_floor], before[same_floor]
        if covered[mine].any():
            raise InputError(f"{names[1]} has several walks at the time of one scan; give {names[0]} a {walk} column")
        covered[mine] = True
        for role, values in joined.items():
            own = path[role].to_numpy()
            values[mine] = own[before] if values.dtype == object else np.interp(scans["time"][mine], times, own)
    if not covered.any():
        spans = [f"{np.nanmin(columns['time']):.0f} to {np.nanmax(columns['time']):.0f} s" for columns in (scans, log)]
        raise InputError(
            f"no scan of {names[0]} ({spans[0]}) falls within a walk of {names[1]} ({spans[1]}); "
            "the two need the same clock, time zone and trajectory names"
        )
    scans.update(joined)
    return covered
