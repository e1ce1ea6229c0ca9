"""A fair kNN baseline: its setting is picked on the training survey alone."""

from typing import NamedTuple

import numpy as np

from gpfp.calibration.holdout import scan_groups, split
from gpfp.core.choices import METRICS
from gpfp.core.survey import Survey
from gpfp.positioning.heard import Matcher
from gpfp.positioning.knn import Fingerprints

NEIGHBOUR_COUNTS = (1, 3, 5, 11, 21, 51)
SPLITS, SHARE, SCANS_A_SPLIT = 3, 0.1, 150


class KnnSetting(NamedTuple):
    k: int = 5
    metric: str = METRICS[0]


def tune_knn(survey: Survey, seed: int = 0) -> KnnSetting:
    """The setting with the lowest mean error on held-out points or walks."""
    errors: dict[KnnSetting, list[float]] = {}
    if scan_groups(survey, fewest_walks=2).size < 2:
        return KnnSetting()
    for number in range(SPLITS):
        rest, held = split(survey, SHARE, seed + number)
        if not rest.readings.nnz:
            continue
        rows = np.flatnonzero(held.heard_counts)
        held = held.take(np.random.default_rng(seed).permutation(rows)[:SCANS_A_SPLIT])
        heard = Matcher(rest.aps).split(held)[0]
        for metric in METRICS:
            fingerprints = Fingerprints(rest, metric, None)
            for k in NEIGHBOUR_COUNTS:
                found = fingerprints.fixes(heard, k, weighted=True).xy
                errors.setdefault(KnnSetting(k, metric), []).extend(np.hypot(*(found - held.xy).T))
    return min(errors, key=lambda setting: np.nansum(errors[setting]), default=KnnSetting())
