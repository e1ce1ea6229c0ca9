"""Odometry: each walk's displacements at the times of its scans, and their scale and heading."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from gpfp.core.survey import floor_keys
from gpfp.core.walking import OdometryCalibration

WALK_COLUMNS = ("trajectory", "device")
ERRORS_A_PIECE = 8
"""A walk is compared with its odometry in pieces of this many usual errors, so that drift does not blur the fit."""
SURVEYED_PIECES = 3


def walk_rows(scans: pd.DataFrame) -> list[np.ndarray]:
    """The rows of each trajectory and device."""
    keys = [scans[name] for name in WALK_COLUMNS if name in scans] or [np.zeros(len(scans))]
    return list(scans.groupby(keys, dropna=False, sort=False).indices.values())


def odometry_at(steps: pd.DataFrame, scans: pd.DataFrame, live: bool = False) -> np.ndarray:
    """[scans] complex: the sum of each walk's displacements up to each scan. NaN in a walk that has none.

    `steps` is from `read_odometry`. Unless `live`, a scan between two rows gets its share of the later one.
    """
    names = [name for name in WALK_COLUMNS if name in scans and name in steps]
    totals = np.full(len(scans), np.nan, complex)
    if "time" not in scans:
        return totals
    own = steps.groupby(_labels(steps, names)).indices
    labels, times = _labels(scans, names), scans["time"].to_numpy(float)
    for rows in walk_rows(scans):
        walk = steps.iloc[own.get(labels[rows[0]], [])]
        at, at_steps = pd.Series(times[rows]).ffill().bfill().to_numpy(), walk["time"].to_numpy()
        if len(walk) and at.min() <= at_steps[-1] and at_steps[0] <= at.max():
            sums = np.cumsum(walk["dx"].to_numpy() + 1j * walk["dy"].to_numpy())
            so_far = np.append(0, sums)[at_steps.searchsorted(at, "right")]
            totals[rows] = so_far if live else np.interp(at, at_steps, sums)
    return totals


def _labels(table: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """[rows] each one's walk as text, since one file may have read its name as a number."""
    labels = pd.Series("", table.index)
    for name in names:
        labels += "\n" + floor_keys(table[[name]])[name].fillna("")
    return labels.to_numpy()


def calibrate_odometry(
    walks: Iterable[tuple[np.ndarray, np.ndarray]], usual_error: float, surveyed: OdometryCalibration | None = None
) -> OdometryCalibration | None:
    """From each walk's positions [scans, 2] and odometry [scans], in the order of time. None if no odometry moved.

    What was `surveyed` counts as a few more pieces, and its scale stays unless the walks' own is far from it.
    """
    pieces = [_compared(true, measured, usual_error) for true, measured in _pieces(walks, usual_error)]
    scales, turns, weights = np.array(pieces).reshape(-1, 3).T
    scales, weights = scales.real, weights.real
    if not (moved := np.flatnonzero(scales)).size:
        return None
    moved = moved[scales[moved].argsort()]
    scale = scales[moved[np.cumsum(weights[moved]).searchsorted(weights[moved].sum() / 2)]]
    # Without a survey, one more piece of any heading keeps a few pieces from seeming to agree.
    before, count = (surveyed.agreement * np.exp(1j * surveyed.heading), SURVEYED_PIECES) if surveyed else (0, 1)
    mean = (weights @ turns + count * before) / (weights.sum() + count)
    if surveyed and (abs(np.log(scale / surveyed.scale)) < np.log(1.5) or weights.sum() < count):
        scale = surveyed.scale
    return OdometryCalibration(float(scale), float(np.angle(mean)), float(abs(mean)))


def _pieces(
    walks: Iterable[tuple[np.ndarray, np.ndarray]], usual_error: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Positions and odometry, as complex numbers less their means."""
    for xy, odometry in walks:
        known = ~np.isnan(xy[:, 0] + odometry)
        places, odometry = xy[known] @ [1, 1j], odometry[known]
        piece = np.cumsum(np.abs(np.diff(places, prepend=places[:1]))) // (ERRORS_A_PIECE * usual_error)
        for rows in np.split(np.arange(len(piece)), np.flatnonzero(np.diff(piece)) + 1) if len(piece) else ():
            yield places[rows] - places[rows].mean(), odometry[rows] - odometry[rows].mean()


def _compared(true: np.ndarray, measured: np.ndarray, usual_error: float) -> tuple[float, complex, float]:
    """The scale, the turn and the weight of one piece. The turn's length is the correlation of the two shapes."""
    weight = min(np.abs(true).mean() / usual_error, 1) ** 2
    if not (sizes := np.linalg.norm(true) * np.linalg.norm(measured)) > 1e-9:
        return 0.0, 0j, weight
    # The ratio of the sizes, since a regression would shrink the scale by the noise of either.
    return float(np.linalg.norm(true) / np.linalg.norm(measured)), complex(np.vdot(measured, true) / sizes), weight
