"""Which rows of a long table make up one scan."""

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.readers.cells import Table
from gpfp.readers.options import Options
from gpfp.readers.roles import Layout
from gpfp.readers.scan_columns import Columns
from gpfp.readers.vocabulary import COORDINATES

_PAUSE_SECONDS = 1.0
"""Readings that are stamped one by one belong to one scan only if they follow faster than this."""


def group_rows(
    runs: Columns, run: np.ndarray, ap: np.ndarray, layout: Layout, options: Options, table: Table
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's scan, numbered in order of appearance, and each scan's first row.

    `runs` describes the runs of rows that share position, time and so on, and `run` is each row's.
    """
    keys = {role: values for role, values in runs.items() if role not in ("line", "z") and not pd.isna(values).all()}
    if "scan" in keys and not options.scan_seconds:
        return _numbered(keys["scan"][run])
    several_aps = ap.max(initial=0) > 0
    if "id" in keys and several_aps and len(run) > 2:
        name = layout.names[layout.roles["id"]]
        if "scan" not in name.lower() and len(keys["id"]) == len(run) and pd.Index(keys["id"], object).is_unique:
            table.notes.append(f"Column {name} numbers rows, not scans, and is not used.")
            del keys["id"], runs["id"]
    if options.scan_seconds:
        if "time" not in keys:
            raise InputError("--scan-seconds needs a time column; name it with --time-column")
        keys = {role: values for role, values in keys.items() if role not in (*COORDINATES, "id", "scan")}
        keys["time"] = np.floor((keys["time"] - np.nanmin(keys["time"])) / options.scan_seconds)
        table.notes.append(f"A scan is the readings of {options.scan_seconds:g} s, at the time and place of its first.")
        return _numbered(_codes(keys, len(runs["line"]))[run])

    place = _codes({role: keys[role] for role in keys if role != "time"}, len(runs["line"]))
    group = (_stretches(place, keys["time"], 0.0) if "time" in keys else place)[run]
    if "time" in keys and several_aps and len(group) < 1.5 * (group.max() + 1):
        # One scan's rows may each have their own time. An id that comes round again is a point's or a counter's.
        if "id" in keys and not len(_repeats(place[run], ap)):
            return _numbered(place[run])
        bursts = _stretches(place, keys["time"], _PAUSE_SECONDS)[run]
        if bursts.max() < group.max():
            table.notes.append(
                "Each reading has its own time, so a scan runs until an AP repeats, the position changes or a second "
                "passes without a reading; for fixed windows, use --scan-seconds."
            )
            del group, place
            return _numbered(_split_at_repeats(bursts, ap) if len(_repeats(bursts, ap)) else bursts)
        table.notes.append("Most scans have a single reading; to join readings into scans, use --scan-seconds.")
    repeats = _repeats(group, ap)
    # Under a coarse clock all APs repeat. Where only some do, those are names that several radios share.
    few = 10 * len(repeats) < len(ap) or np.isin(ap, repeats).mean() < 0.8
    if not len(repeats) or (few and keys.keys() & {"id", "time"}):
        return _numbered(group)
    table.notes.append("No time or id tells all scans apart, so a new scan starts where an AP repeats.")
    return _numbered(_split_at_repeats(group, ap))


def _codes(keys: Columns, length: int) -> np.ndarray:
    """A number for each distinct combination of the keys."""
    group = np.zeros(length, np.int64)
    for values in keys.values():
        group *= length + 1
        group += pd.factorize(values, size_hint=1024)[0]
        group = pd.factorize(group, size_hint=1024)[0]
    return group.astype(np.int32)


def _stretches(place: np.ndarray, time: np.ndarray, pause: float) -> np.ndarray:
    """A number for each stretch of time at one place in which no gap is as long as `pause`."""
    order = np.lexsort((time, place))
    gaps = np.diff(np.nan_to_num(time[order], copy=False, nan=1e30))
    opens = (np.diff(place[order]) != 0) | ((gaps > 0) & (gaps >= pause))
    stretches = np.zeros(len(order), np.int32)
    stretches[order[1:]] = np.cumsum(opens, dtype=np.int32)
    return stretches


def _repeats(group: np.ndarray, ap: np.ndarray) -> np.ndarray:
    """The AP of each row that names one which its group already has."""
    pairs = group.astype(np.int64) * (count := int(ap.max(initial=0)) + 2) + ap
    pairs.sort()
    return pairs[1:][pairs[1:] == pairs[:-1]] % count


def _split_at_repeats(group: np.ndarray, ap: np.ndarray) -> np.ndarray:
    """Numbers for the scans within groups, such that no scan has an AP twice."""
    rows = len(group)
    order = np.argsort(group, kind="stable").astype(np.int32)
    group, ap = group[order], ap[order]
    by_pair = np.lexsort((ap, group)).astype(np.int32)
    again = (np.diff(group[by_pair]) == 0) & (np.diff(ap[by_pair]) == 0)
    if 10 * np.count_nonzero(again & (np.diff(by_pair) == 1)) > 9 * np.count_nonzero(again):
        # The rows are listed AP by AP, so an AP's k-th reading belongs to the k-th scan.
        counting, scan = np.arange(rows, dtype=np.int32), np.empty(rows, np.int32)
        first = np.maximum.accumulate(np.where(np.append(True, ~again), counting, 0))
        scan[order[by_pair]] = np.searchsorted(group, group) + counting - first
        return scan
    # A scan that starts at a row ends at the first repeat of any row from there on, or with its group.
    ends = np.cumsum(np.bincount(group), dtype=np.int32)[group]
    ends[by_pair[:-1][again]] = by_pair[1:][again]
    ends = np.minimum.accumulate(ends[::-1])[::-1]
    opens, row = np.zeros(rows, bool), 0
    while row < rows:
        opens[row], row = True, ends[row]
    scan = np.empty(rows, np.int32)
    scan[order] = np.cumsum(opens, dtype=np.int32)
    return scan


def _numbered(group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scan = pd.factorize(group, size_hint=1024)[0].astype(np.int32)
    return scan, np.flatnonzero(np.diff(np.maximum.accumulate(scan), prepend=-1))
