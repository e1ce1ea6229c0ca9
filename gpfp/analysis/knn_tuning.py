"""A fair kNN baseline: its setting is picked on the training survey alone."""

from typing import NamedTuple

import numpy as np

from gpfp.calibration.holdout import fold_numbers, scan_groups
from gpfp.core.choices import METRICS
from gpfp.core.survey import Survey
from gpfp.positioning.heard import Heard, Matcher
from gpfp.positioning.knn import Fingerprints

NEIGHBOUR_COUNTS = (1, 3, 5, 11, 21, 51)
FOLDS, FOLDS_TRIED, SCANS_A_FOLD = 10, 3, 150


class KnnSetting(NamedTuple):
    k: int = 5
    metric: str = METRICS[0]


def tune_knn(survey: Survey, seed: int = 0) -> KnnSetting:
    """The setting with the lowest mean error on held-out points or walks."""
    errors: dict[KnnSetting, list[float]] = {}
    fold = fold_numbers(scan_groups(survey), FOLDS, seed)
    for number in range(FOLDS_TRIED):
        rest, held = survey.take(fold != number), survey.take(fold == number)
        if not rest.readings.nnz:
            continue
        rows = np.flatnonzero(held.heard_counts)
        held = held.take(np.random.default_rng(seed).permutation(rows)[:SCANS_A_FOLD])
        if not len(held):
            continue
        heard = Matcher(rest.aps).split(held)[0]
        for metric in METRICS:
            fingerprints = Fingerprints(rest, metric, None)
            nearest = _nearest(fingerprints, heard)
            for k in NEIGHBOUR_COUNTS:
                found = _voted(fingerprints, *(part[:, :k] for part in nearest))
                errors.setdefault(KnnSetting(k, metric), []).extend(np.hypot(*(found - held.xy).T)[heard.counts > 0])
    return min(errors, key=lambda setting: np.nansum(errors[setting]), default=KnnSetting())


def _nearest(fingerprints: Fingerprints, heard: Heard) -> tuple[np.ndarray, np.ndarray]:
    """[scans, the most neighbours] rows and weights, from the nearest. One search serves every k."""
    rows, weights, most = [], [], min(max(NEIGHBOUR_COUNTS), len(fingerprints.xy))
    for scan in heard.each():
        distance = fingerprints.distances(*scan)
        near = np.flatnonzero(distance <= np.partition(distance, most - 1)[most - 1])
        rows.append(near[np.argsort(distance[near], kind="stable")[:most]])
        weights.append(1 / (distance[rows[-1]].astype(float) + 1e-9))
    return np.array(rows), np.array(weights)


def _voted(fingerprints: Fingerprints, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[scans, 2] the weighted mean of the neighbours on the floor that they vote for."""
    floors = fingerprints.floor_index[rows]
    votes = (weights[:, None] * (floors[:, :, None] == floors[:, None])).sum(axis=2)
    weights = weights * (floors == np.take_along_axis(floors, votes.argmax(axis=1)[:, None], axis=1))
    return np.einsum("sk,skd->sd", weights, fingerprints.xy[rows]) / weights.sum(axis=1, keepdims=True)
