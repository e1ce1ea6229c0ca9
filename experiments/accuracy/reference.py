"""The errors to beat: kNN at its best setting, and that kNN smoothed along each walk.

Both are picked on the test set itself, so no user could tune them better.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from gpfp.core.choices import METRICS
from gpfp.core.survey import Survey, floor_keys
from gpfp.positioning.heard import Matcher
from gpfp.positioning.knn import Fingerprints

NEIGHBOUR_COUNTS = (1, 3, 5, 7, 11, 15, 21, 31, 51)
STIFFNESSES = np.geomspace(0.03, 1e5, 14)


class Reference(NamedTuple):
    error: float
    floor_hit_rate: float
    smoothed_error: float
    """NaN unless the test scans are walks."""


def tuned_knn(train: Survey, test: Survey) -> Reference:
    """The best of 144 settings: four metrics, nine k, with and without weights, and with and without a floor vote."""
    heard, labels, candidates = Matcher(train.aps).split(test)[0], floor_keys(train.floors()[1]), []
    true_floor = floor_keys(test.scans[list(labels)]).to_numpy()
    for metric in METRICS:
        prints = Fingerprints(train, metric, None)
        nearest, distance = prints.nearest(heard, max(NEIGHBOUR_COUNTS))
        for k, weighted, one_floor in product(NEIGHBOUR_COUNTS, (False, True), (False, True)):
            floors, weight = prints.floor_index[nearest[:, :k]], (distance[:, :k] + 1e-9) ** -float(weighted)
            floor = np.array([np.bincount(*pair).argmax() for pair in zip(floors, weight, strict=True)])
            weight = weight * (floors == floor[:, None]) if one_floor else weight
            xy = np.einsum("sk,skd->sd", weight, prints.xy[nearest[:, :k]]) / weight.sum(axis=1, keepdims=True)
            candidates.append((_error(xy, test), (labels.to_numpy()[floor] == true_floor).all(axis=1).mean(), xy))
    error, _, xy = min(candidates, key=lambda candidate: candidate[0])
    smoothed = np.nan
    if "trajectory" in test.scans:
        smoothed = min(_error(_smoothed(xy, test, *setting), test) for setting in product((1, 2), STIFFNESSES))
    return Reference(error, max(hits for _, hits, _ in candidates), smoothed)


def _error(xy: np.ndarray, test: Survey) -> float:
    return float(np.hypot(*(xy - test.xy).T).mean())


def _smoothed(xy: np.ndarray, test: Survey, order: int, stiffness: float) -> np.ndarray:
    """Least squares with a penalty on each walk's speed (order 1) or acceleration (order 2)."""
    result, times = xy.copy(), test.scans.get("time", test.scans.index.to_series()).to_numpy(float)
    for rows in test.scans.groupby("trajectory").indices.values():
        rows = rows[np.argsort(times[rows], kind="stable")]
        if len(rows) > order:
            derivative, at = sparse.eye_array(len(rows), format="csr"), times[rows]
            for _ in range(order):
                step, at = np.maximum(np.diff(at), 1e-2), (at[1:] + at[:-1]) / 2
                derivative = sparse.diags_array(1 / step) @ (derivative[1:] - derivative[:-1])
            penalty = derivative.T @ sparse.diags_array(stiffness * step) @ derivative
            result[rows] = spsolve(sparse.csc_array(sparse.eye_array(len(rows)) + penalty), xy[rows])
    return result
