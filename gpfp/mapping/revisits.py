"""What a later visit shows of each AP: whether it is gone, new, moved, or has taken an old one's place.

Both visits are reduced to the same places, so that many scans at one spot count as little more than one.
Shapes: A the APs of the whole survey, and on one floor its own APs and its places.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

FEWEST_PLACES = 4
"""Levels are compared only if an AP was heard at this many."""
BURSTINESS = 5.0
"""The shape of a negative binomial count: an AP is missed for whole stretches, and not scan by scan."""
MOVED_DB = 4.0
"""A smaller change than this is not worth acting on."""
MOST_UNEXPLAINED, RIVAL_MARGIN = 0.15, 150.0
"""Of a new AP's squared strengths, a gone one must explain all but this share, and so many dB² more than any other."""
SURE = 0.95


class Observed(NamedTuple):
    """[APs, places] each."""

    rate: np.ndarray
    level: np.ndarray
    """The average reading above a weak one, and NaN where there is none."""

    @classmethod
    def of(cls, readings: sparse.csr_array, place: np.ndarray, listened: np.ndarray, weak: float) -> Self:
        """From readings [scans, APs], each scan's place, and how many scans [APs, places] listened."""
        at = sparse.csr_array((np.ones(len(place)), (np.arange(len(place)), place)), (len(place), listened.shape[1]))
        heard = sparse.csr_array((np.ones(readings.nnz), readings.indices, readings.indptr), readings.shape)
        count = (heard.T @ at).toarray()
        level = np.where(count > 0, (readings.T @ at).toarray() / np.maximum(count, 1) - weak, np.nan)
        return cls(count / np.maximum(np.maximum(listened, count), 1e-9), level)


class Revisit(NamedTuple):
    """One floor, at the places that both visits saw."""

    aps: np.ndarray
    before: Observed
    after: Observed
    scans: np.ndarray
    """[2, places] how many each visit took."""

    def differences(self) -> np.ndarray:
        """[APs, places] after less before, without what a place's APs share, such as the phone's gain."""
        change = self.after.level - self.before.level
        return change - self.gains(change)

    @staticmethod
    def gains(change: np.ndarray) -> np.ndarray:
        masked = np.ma.masked_invalid(change)
        return np.where(masked.count(axis=0) >= 3, np.ma.median(masked, axis=0), np.ma.median(masked)).astype(float)


class Verdicts(NamedTuple):
    """[A] each."""

    gone: np.ndarray
    """The probability that an AP which is no longer heard is out of service."""
    new: np.ndarray
    """The probability that one which is first heard now was not in service before."""
    moved: np.ndarray
    """Whether it reads surely otherwise."""
    shift: np.ndarray
    """If a moved AP is only louder or weaker, by so many dB; else NaN."""
    expected: np.ndarray
    """At about this many places it should have been heard."""
    usual_square: float
    """Of the difference at a place, for an AP that has not changed."""


def judge(revisits: Sequence[Revisit], heard_before: np.ndarray, heard_after: np.ndarray) -> Verdicts:
    """`heard_before` and `heard_after` [A] are for the whole of each visit."""
    totals = np.zeros((6, len(heard_before)))
    for revisit in revisits:
        # Repeats at a place make a rare AP likelier to turn up, but far less than independent ones would.
        before, after = np.minimum(
            np.array([revisit.before.rate, revisit.after.rate]) * revisit.scans[::-1, None] ** 0.5, 1
        )
        change = revisit.differences()
        columns = before, after, np.minimum(before, after), np.isfinite(change), change, change**2
        totals[:, revisit.aps] += np.nansum(columns, axis=2)
    expected, found, overlap, count, total, squares = totals
    mean, square, enough = total / np.maximum(count, 1), squares / np.maximum(count, 1), count >= FEWEST_PLACES
    usual = max(float(np.median(square[enough])), 1.0) if enough.any() else np.inf
    displaced = overlap < np.minimum(expected, found) / 5 - 2
    moved = displaced | enough & _surely_moved(square, count, usual)
    only_shifted = moved & ~displaced & (square - mean**2 < 2 * usual)
    gone = _out_of_service(expected, heard_before & ~heard_after) * (expected >= 1)
    new = _out_of_service(found, heard_after & ~heard_before) * (found > 0)
    return Verdicts(
        gone, new, moved & heard_before & heard_after, np.where(only_shifted, mean, np.nan), expected, usual
    )


def _out_of_service(expected: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """By Bayes' rule, with the share of APs that are out of service at its most likely value, up to a half."""
    by_chance, shares = (1 + expected / BURSTINESS) ** -BURSTINESS, np.linspace(0.01, 0.5, 50)[:, None]
    judged = expected >= 1
    likelihood = np.where(missing, shares + (1 - shares) * by_chance, 1 - shares)[:, judged]
    share = shares[np.log(likelihood).sum(axis=1).argmax()]
    return share / (share + (1 - share) * by_chance) * missing


def _surely_moved(square: np.ndarray, count: np.ndarray, usual: float) -> np.ndarray:
    """A likelihood ratio test of the variance. Unchanged APs differ among themselves, so they are allowed half as much
    again as is usual; and near places err together, so three count as one."""
    ratio = np.maximum(square / (1.5 * usual), 1)
    return (count / 3 * (ratio - 1 - np.log(ratio)) > 2 * np.log(SURE / (1 - SURE))) & (square > usual + MOVED_DB**2)


def successors(revisits: Sequence[Revisit], new: np.ndarray, gone: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a new and a gone AP that read alike, as when one was replaced on its mount. Both are AP numbers.

    Weak APs all read alike, so a pair counts only if no other gone AP comes near.
    """
    misfit, energy, places = np.zeros((len(new), len(gone)), np.float32), np.zeros(len(new)), np.zeros(len(new))
    met = np.zeros(misfit.shape, bool)
    for revisit in revisits:
        gains = revisit.gains(revisit.after.level - revisit.before.level)
        rows, columns = np.isin(revisit.aps, new), np.isin(revisit.aps, gone)
        old, old_weight = _strengths(revisit.before, 0, revisit.scans[0])[:, columns]
        now, weight = _strengths(revisit.after, gains, revisit.scans[1])[:, rows]
        pairs = np.ix_(at := np.searchsorted(new, revisit.aps[rows]), np.searchsorted(gone, revisit.aps[columns]))
        misfit[pairs] += (weight * now**2) @ old_weight.T + weight @ (old_weight * old**2).T
        misfit[pairs] -= 2 * (weight * now) @ (old_weight * old).T
        met[pairs] = True
        energy[at] += (now**2).sum(axis=1)
        places[at] += (now > 0).sum(axis=1)
    if not met.any():
        return new[:0], gone[:0]
    least = misfit.min(axis=1, where=met, initial=np.inf)
    near = met & (misfit < least[:, None] + RIVAL_MARGIN)
    found = (places >= FEWEST_PLACES) & (least < MOST_UNEXPLAINED * energy) & (near.sum(axis=1) == 1)
    return new[found], gone[near.argmax(axis=1)[found]]


def _strengths(seen: Observed, gains: np.ndarray | float, scans: np.ndarray) -> np.ndarray:
    """[2, APs, places] the level, less for an AP that is seldom heard; and its weight. A few scans may miss even a
    loud AP, so their silence weighs little."""
    strength = np.nan_to_num(np.maximum(seen.level - gains, 0)) * np.sqrt(seen.rate)
    return np.array([strength, np.where(seen.rate > 0, 1, scans / (scans + FEWEST_PLACES))])
