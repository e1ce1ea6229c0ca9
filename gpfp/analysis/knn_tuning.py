"""A fair kNN baseline: its setting is picked on the training survey alone."""

from typing import NamedTuple

import numpy as np

from gpfp.calibration.holdout import fold_numbers, scan_groups
from gpfp.core.choices import METRICS
from gpfp.core.survey import Survey
from gpfp.positioning.heard import Matcher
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
            rows, distances = fingerprints.nearest(heard, max(NEIGHBOUR_COUNTS))  # one search serves every k
            for k in NEIGHBOUR_COUNTS:
                found = fingerprints.voted(rows[:, :k], distances[:, :k]).xy
                errors.setdefault(KnnSetting(k, metric), []).extend(np.hypot(*(found - held.xy).T)[heard.counts > 0])
    return min(errors, key=lambda setting: np.nansum(errors[setting]), default=KnnSetting())
