"""What is in a survey, and what may be wrong with it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gpfp.core.repeats import cached_copies
from gpfp.core.survey import Survey
from gpfp.readers.names import counted, some

WEAKEST_PLAUSIBLE_DBM = -160.0
STRONGEST_PLAUSIBLE_DBM = -3.0
FEWEST_POINTS_OF_AN_AP = 3
FEWEST_POINTS_OF_A_FLOOR = 10
STRONG_DBM = -65.0
MOVE_DB = 20.0
_POINTS_COMPARED = 4000


@dataclass(frozen=True)
class Finding:
    """Something about a survey that its owner should look at."""

    kind: str
    count: int
    message: str
    scans: list[int] = field(default_factory=list)
    """The first few scans concerned, counted from 1."""
    aps: list[str] = field(default_factory=list)


def describe(survey: Survey) -> dict[str, Any]:
    """The size and extent of a survey, as plain numbers and lists."""
    scans, rss = survey.scans, survey.readings.data
    facts: dict[str, Any] = {
        "scans": len(survey),
        "points": int(_points(survey).max(initial=-1)) + 1,
        "aps": len(survey.aps),
        "aps_heard": int(np.count_nonzero(np.bincount(survey.readings.indices))),
        "readings": len(rss),
        "median_aps_per_scan": float(np.median(survey.heard_counts)),
        "rss_range": [float(rss.min()), float(rss.max())] if len(rss) else None,
        "x_range": [float(scans["x"].min()), float(scans["x"].max())],
        "y_range": [float(scans["y"].min()), float(scans["y"].max())],
        "floors": len(survey.floors()[1]),
    }
    for column, name in (("building", "buildings"), ("device", "devices"), ("trajectory", "trajectories")):
        if column in scans:
            facts[name] = int(scans[column].nunique())
    if "time" in scans and scans["time"].notna().any():
        facts["duration_seconds"] = float(scans["time"].max() - scans["time"].min())
    return facts


def diagnose(survey: Survey) -> list[Finding]:
    """Cached and silent scans, impossible readings, stray positions, APs that seem to move, and thin coverage."""
    floor_index, point = survey.floors()[0], _points(survey)
    findings = [
        _of_scans(
            "cached_scans",
            cached_copies(survey),
            "repeat the scan before, reading for reading: a phone's cached result",
        ),
        _of_scans("silent_scans", survey.heard_counts == 0, "heard nothing"),
        _impossible_readings(survey),
        _of_scans("stray_positions", _strays(survey.xy), "lie very far from all the others; check their coordinates"),
        _of_aps(
            "moving_aps",
            survey,
            _moving(survey, floor_index),
            f"seem to move: at places where they were strong, they were {MOVE_DB:g} dB weaker at another time",
        ),
        *_thin_coverage(survey, floor_index, point),
    ]
    return [finding for finding in findings if finding.count]


def _points(survey: Survey) -> np.ndarray:
    """A number for each scan's place."""
    return survey.scans.groupby([survey.floors()[0], "x", "y"], sort=False).ngroup().to_numpy()


def _of_scans(kind: str, which: np.ndarray, what: str) -> Finding:
    rows = np.flatnonzero(which)
    share = f"{len(rows):,} of {counted(len(which), 'scan')} ({len(rows) / max(1, len(which)):.1%})"
    first = (rows[:5] + 1).tolist()
    return Finding(kind, len(rows), f"{share} {what}. First: scan {', '.join(map(str, first))}.", scans=first)


def _of_aps(kind: str, survey: Survey, which: np.ndarray, what: str) -> Finding:
    names = [survey.aps[ap] for ap in np.flatnonzero(which)]
    return Finding(
        kind, len(names), f"{len(names):,} of {counted(len(which), 'AP')} {what}: {some(names, 5)}.", aps=names
    )


def _impossible_readings(survey: Survey) -> Finding:
    rss = survey.readings.data
    odd = np.flatnonzero((rss > STRONGEST_PLAUSIBLE_DBM) | (rss < WEAKEST_PLAUSIBLE_DBM))
    odd = odd[:0] if survey.conventions.rss_unit in ("as-is", "db") else odd
    rows = np.unique(np.searchsorted(survey.readings.indptr, odd, side="right"))[:5].tolist()
    values = some([f"{value:g}" for value in pd.Series(rss[odd]).value_counts().index], 5)
    message = (
        f"{counted(len(odd), 'reading')} above {STRONGEST_PLAUSIBLE_DBM:g} or below {WEAKEST_PLAUSIBLE_DBM:g} dBm "
        f'cannot be real ({values}). If a value means "not heard", give it to --missing. '
        f"First: scan {', '.join(map(str, rows))}."
    )
    aps = [survey.aps[ap] for ap in np.unique(survey.readings.indices[odd])]
    return Finding("impossible_readings", len(odd), message, rows, aps)


def _strays(xy: np.ndarray) -> np.ndarray:
    distance = np.hypot(*(xy - np.median(xy, axis=0)).T)
    usual = np.quantile(distance, 0.9, method="lower")
    return (distance > 10 * usual) & (usual > 0)


def _moving(survey: Survey, floor_index: np.ndarray) -> np.ndarray:
    """APs that are strong in one part of the survey, but weak at those same places in another, and the reverse.

    Asking for both directions tells a move from an AP that was switched off, or from a weaker phone.
    Without times, row order stands in for them.
    """
    order = (
        np.argsort(survey.scans["time"].to_numpy(), kind="stable") if "time" in survey.scans else np.arange(len(survey))
    )
    order = order[survey.heard_counts[order] > 0]
    moving = np.zeros(len(survey.aps), bool)
    # Floors are set far apart, so that no neighbour is on another.
    place = np.column_stack([survey.xy, floor_index * 1e9])
    for cut in (len(order) // 4, len(order) // 2, 3 * len(order) // 4):
        early, late = order[:cut], order[cut:]
        if len(early) > 1:
            moving |= _faded(survey, place, early, late) & _faded(survey, place, late, early)
    return moving


def _faded(survey: Survey, place: np.ndarray, these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """APs whose strong readings in `these` scans are mostly far weaker in the nearest of `those`."""
    these = these[:: len(these) // _POINTS_COMPARED + 1]
    distance, nearest = KDTree(place[those], balanced_tree=False).query(place[these])
    close = distance <= 2.0
    here, there = survey.readings[these[close]].tocoo(), survey.readings[those[nearest[close]]]
    peak = np.full(len(survey.aps), -np.inf)
    np.maximum.at(peak, here.col, here.data)
    strong = here.data >= np.maximum(STRONG_DBM, peak[here.col] - MOVE_DB / 2)
    if not strong.any():
        return np.zeros(len(survey.aps), bool)
    rows, aps = here.row[strong], here.col[strong]
    other = np.asarray(there[rows, aps]).ravel()
    weaker = (other == 0) | (other <= here.data[strong] - MOVE_DB)
    compared, faded = (np.bincount(which, minlength=len(survey.aps)) for which in (aps, aps[weaker]))
    return (faded >= 3) & (faded >= 0.7 * compared)


def _thin_coverage(survey: Survey, floor_index: np.ndarray, point: np.ndarray) -> list[Finding]:
    points = int(point.max()) + 1
    pairs = np.unique(survey.readings.indices.astype(np.int64) * points + np.repeat(point, survey.heard_counts))
    heard_at = np.bincount(pairs // points, minlength=len(survey.aps))
    firsts = np.unique(point, return_index=True)[1]
    thin_floor = (np.bincount(floor_index[firsts]) < FEWEST_POINTS_OF_A_FLOOR)[floor_index]
    place = np.column_stack([survey.xy, floor_index * 1e9])[firsts]
    # The third neighbour, so that a lone pair or triple of points counts too.
    gap = KDTree(place, balanced_tree=False).query(place, [4])[0][:, 0]
    isolated = (gap > max(5 * float(np.median(np.minimum(gap, 1e9))), 5.0))[point] & ~thin_floor
    rare = (heard_at > 0) & (heard_at < FEWEST_POINTS_OF_AN_AP)
    few = (survey.heard_counts > 0) & (survey.heard_counts < 3)
    return [
        _of_scans(
            "thin_floors", thin_floor, f"are on a floor with thin coverage: under {FEWEST_POINTS_OF_A_FLOOR} points"
        ),
        _of_scans(
            "thin_coverage", isolated, "are where coverage is thin: points are over 5 times the usual distance apart"
        ),
        _of_scans("few_aps", few, "heard only one or two APs"),
        _of_aps(
            "rare_aps", survey, rare, f"were heard at fewer than {FEWEST_POINTS_OF_AN_AP} points, too few for a map"
        ),
        _of_aps("unheard_aps", survey, heard_at == 0, "were never heard"),
    ]
