"""Is a difference between two methods more than chance? A paired bootstrap over whole points or walks."""

from typing import NamedTuple

import numpy as np

RESAMPLES = 2000
FEWEST_GROUPS = 5


class Difference(NamedTuple):
    """The mean of first - second, and its 95% interval. The interval is NaN if there were too few groups."""

    mean: float
    low: float
    high: float

    @property
    def beyond_chance(self) -> bool:
        return self.low > 0 or self.high < 0


def paired_difference(first: np.ndarray, second: np.ndarray, groups: np.ndarray, seed: int = 0) -> Difference:
    """Over the rows that both have. Rows of one group err together, so groups are resampled whole."""
    difference = np.asarray(first, float) - np.asarray(second, float)
    both = np.isfinite(difference)
    if not both.any():
        return Difference(np.nan, np.nan, np.nan)
    group = np.unique(np.asarray(groups)[both], return_inverse=True)[1]
    totals, sizes, mean = np.bincount(group, difference[both]), np.bincount(group), float(difference[both].mean())
    if len(sizes) < FEWEST_GROUPS:
        return Difference(mean, np.nan, np.nan)
    random = np.random.default_rng(seed)
    draws = (random.integers(len(sizes), size=len(sizes)) for _ in range(RESAMPLES))
    low, high = np.quantile([totals[drawn].sum() / sizes[drawn].sum() for drawn in draws], [0.025, 0.975])
    return Difference(mean, float(low), float(high))
