"""Intervals for figures from scans that err together: whole points or walks count as one observation each."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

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


class Share(NamedTuple):
    """How often something held, and the 95% interval of that. The interval is NaN if there were too few groups."""

    share: float
    low: float
    high: float


def paired_difference(first: np.ndarray, second: np.ndarray, groups: np.ndarray, seed: int = 0) -> Difference:
    """Over the rows that both have. Rows of one group err together, so groups are resampled whole."""
    difference = np.asarray(first, float) - np.asarray(second, float)
    both = np.isfinite(difference)
    if not both.any():
        return Difference(np.nan, np.nan, np.nan)
    group = _without_gaps(np.asarray(groups)[both])
    totals, sizes, mean = np.bincount(group, difference[both]), np.bincount(group), float(difference[both].mean())
    if len(sizes) < FEWEST_GROUPS:
        return Difference(mean, np.nan, np.nan)
    drawn, count = _times_drawn(len(sizes), seed), _even_groups(sizes)
    # Plain percentiles are too narrow for few groups, so they are widened to Student's (Hesterberg 2015).
    tail = special.ndtr(special.stdtrit(count - 1, 0.025) * np.sqrt(count / (count - 1)))
    low, high = np.quantile((drawn @ totals) / (drawn @ sizes), [tail, 1 - tail])
    return Difference(mean, float(low), float(high))


def _even_groups(sizes: np.ndarray) -> float:
    """How many groups of equal size these are worth (Kish): few, if a parked robot's is a third of the scans."""
    return max(float(sizes.sum() ** 2 / np.square(sizes).sum()), FEWEST_GROUPS)


def _without_gaps(groups: np.ndarray) -> np.ndarray:
    """Groups' numbers from 0, in the same order."""
    return (np.cumsum(np.bincount(groups) > 0) - 1)[groups]


@lru_cache(maxsize=2)
def _times_drawn(groups: int, seed: int) -> np.ndarray:
    """[RESAMPLES, groups]"""
    draws = np.random.default_rng(seed).integers(groups, size=(RESAMPLES, groups), dtype=np.int32)
    return np.array([np.bincount(resample, minlength=groups) for resample in draws], float)


def share_of(held: np.ndarray, groups: np.ndarray) -> Share:
    """Clopper and Pearson's interval for as many independent rows as these are worth (Korn and Graubard 1998).

    A bootstrap would be sure of a share that happens to be 100%.
    """
    if not len(held):
        return Share(np.nan, np.nan, np.nan)
    group, share = _without_gaps(groups), float(np.mean(held))
    if len(sizes := np.bincount(group)) < FEWEST_GROUPS:
        return Share(share, np.nan, np.nan)
    # The jackknife's variance, since a large group draws the share towards its own and so hides how far off it is.
    variance = np.square(np.bincount(group, held - share) / (len(held) - sizes)).sum() * (1 - 1 / len(sizes))
    count = _even_groups(sizes)
    worth = min(share * (1 - share) / variance, len(held)) if variance > 1e-12 else count
    worth *= (special.ndtri(0.975) / special.stdtrit(count - 1, 0.975)) ** 2
    hits, misses = worth * share, worth * (1 - share)
    low = special.betaincinv(hits, misses + 1, 0.025) if hits else 0
    return Share(share, float(low), float(special.betaincinv(hits + 1, misses, 0.975) if misses else 1))
