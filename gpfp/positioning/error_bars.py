"""radius90, and whether a fix is to be trusted at all.

The fix leans on the map's own prior, which holds it to surveyed ground. Its error bar must not, so it looks at the
same likelihood under an open prior, which leaves room for gaps in the survey and for the outskirts:

    radius90 = spread * exp(weights . signs) * (1 + min(doubt, 1)²)
    doubt = (odds of the outskirts / their usual odds) * (spread / a fifth of the floor's size)²

The spread is that posterior's mean distance from the fix, and the signs are what else is known of the scan. Their
weights and the usual odds are learned on held-out scans. A fix whose doubt is above 1 is flagged.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from gpfp.core.geometry import diameter
from gpfp.core.kernels import ONE, across, added, exp, kernel
from gpfp.core.tuning import FixTuning
from gpfp.positioning.fixes import BEYOND, OK, POOR_FIT, Fixes
from gpfp.positioning.heard import Block, Heard
from gpfp.positioning.likelihoods import Likelihood

SIGNS = "one", "stray share", "log of the number of APs"
SILENCE_DB = 5.0
"""A reading's strength counts from this far below a weak one."""


def usual_weights(tuning: FixTuning) -> np.ndarray:
    return np.array([np.log(tuning.radius_factor), tuning.stray_weight, 0])


class AtFix(NamedTuple):
    """[S] how scans agree with the map at their most probable places."""

    misfit: np.ndarray
    """The mean squared standard score of the readings, less their common offset."""
    stray: np.ndarray
    """The share of the scan's strength that is in APs which are not heard there."""


class ErrorBars:
    def __init__(self, likelihood: Likelihood) -> None:
        self.map, self.likelihood, self.tuning = likelihood.map, likelihood, likelihood.map.tuning.fix
        self._open_prior = cache(self._open_prior_on)
        self.sizes = np.array(
            [diameter(floor.cells[floor.in_outskirts == 0]) + self.map.cell for floor in self.map.floors]
        )
        self._silence = float(self.map.weak - SILENCE_DB)
        cautious = usual_weights(self.tuning) + np.log([self.tuning.caution, 1, 1])
        self.weights = np.array(self.map.calibration.radius_weights or cautious)

    def _open_prior_on(self, floor_index: int) -> tuple[np.ndarray, np.ndarray]:
        """The log weights, and the places less the first as [2, places]."""
        floor, share = self.map.floors[floor_index], np.float32(self.tuning.open_prior)
        with np.errstate(divide="ignore"):
            weights = share * floor.prior + (1 - share) * np.log(floor.area)
        offsets = np.ascontiguousarray((floor.cells - floor.cells[0]).T, np.float32)
        return weights, offsets

    def look_around(self, evidence: Sequence[Block], fixes: Fixes) -> None:
        """Sets the fixes' `open_spread` and `outskirts_odds`, from log likelihoods that it overwrites."""
        peak, sums = np.full(len(fixes.xy), np.finfo(np.float32).min, np.float32), np.zeros((3, len(fixes.xy)))
        for floor_index, scans, values in evidence:
            values += self._open_prior(floor_index)[0]
            peak[scans] = np.maximum(peak[scans], values.max(axis=1))
        for floor_index, scans, values in evidence:
            floor, offsets = self.map.floors[floor_index], self._open_prior(floor_index)[1]
            ground = offsets, floor.in_outskirts, np.float32(self.map.cell**2 / 16)
            _look_around(
                values, scans, peak, fixes.xy - floor.cells[0], *ground, sums, fixes.open_spread, fixes.outskirts_odds
            )

    def signs(self, heard: Heard, at_fix: AtFix) -> np.ndarray:
        """[S, SIGNS]"""
        return np.array([np.ones(len(heard)), at_fix.stray, np.log(np.maximum(heard.counts, 1))]).T

    def radius(self, heard: Heard, fixes: Fixes, at_fix: AtFix) -> np.ndarray:
        factor = np.exp(self.signs(heard, at_fix) @ self.weights)
        return fixes.open_spread * factor * (1 + np.minimum(self._doubt(fixes), 1) ** 2)

    def _doubt(self, fixes: Fixes) -> np.ndarray:
        spread = fixes.open_spread / (self.tuning.lost_spread * self.sizes[fixes.floor_index])
        return np.exp(fixes.outskirts_odds - self.map.calibration.outskirts_odds) * spread**2

    def doubts(self, known: Heard, unknown: Heard, fixes: Fixes, at_fix: AtFix) -> np.ndarray:
        """[S] each fix's status. A posterior cannot say that a scan fits nowhere: it sums to 1 all the same."""
        ours, others = (_strengths(part.starts, part.rss, self._silence) for part in (known, unknown))
        calibration, tuning = self.map.calibration, self.tuning
        poor = (at_fix.misfit > calibration.worst_misfit) | (at_fix.stray > tuning.most_stray)
        poor |= others > tuning.most_unknown * (ours + others)
        return np.where(poor, POOR_FIT, np.where(self._doubt(fixes) > 1, BEYOND, OK))

    def at_fix(self, heard: Heard, fixes: Fixes) -> AtFix:
        expected, trust = self.at_places(heard, fixes.floor_index, fixes.cell), self.likelihood.trust.take(heard.ap)
        return AtFix(*_agreement(heard.starts, heard.rss, trust, expected, self._silence))

    def at_places(self, heard: Heard, floor_indices: np.ndarray, places: np.ndarray) -> np.ndarray:
        """[3, E] the mean, detection rate and variance of each reading's AP, at a place for each scan."""
        values = self._elsewhere.repeat(len(heard.ap), axis=1)
        for floor_index in set(floor_indices.tolist()) - {-1}:
            floor, rows = self.map.floors[floor_index], self.likelihood.rows[floor_index].take(heard.ap)
            entries = ((floor_indices[heard.scan] == floor_index) & (rows < len(floor.aps))).nonzero()[0]
            at = rows[entries].astype(np.intp), places[heard.scan[entries]]
            values[:, entries] = floor.mean[at], floor.detection[at], floor.variance[at]
        return values

    @cached_property
    def _elsewhere(self) -> np.ndarray:
        """[3, 1] `at_places` of an AP that the floor never heard."""
        return np.array([[self.map.weak], [0.0], [self.likelihood.usual_variance]])


@kernel
def _look_around(
    values: np.ndarray,
    scans: np.ndarray,
    peaks: np.ndarray,
    xy: np.ndarray,
    offsets: np.ndarray,
    in_outskirts: np.ndarray,
    least_square: np.float32,
    sums: np.ndarray,
    spread: np.ndarray,
    odds: np.ndarray,
) -> None:
    """Adds a floor to the scans' `sums` [3, S], and sets `spread` and `odds` from the floors so far."""
    for number, scan in enumerate(scans):
        inside, beyond, moment = sums[0, scan], sums[1, scan], sums[2, scan]
        x, y, peak = np.float32(xy[scan, 0]), np.float32(xy[scan, 1]), peaks[scan]
        for place in across(values.shape[1]):
            weight = exp(values[number, place] - peak)
            distance = np.sqrt(np.square(offsets[0, place] - x) + np.square(offsets[1, place] - y) + least_square)
            inside = added(inside, weight * (ONE - in_outskirts[place]))
            beyond = added(beyond, weight * in_outskirts[place])
            moment = added(moment, weight * distance)
        sums[0, scan], sums[1, scan], sums[2, scan] = inside, beyond, moment
        spread[scan] = moment / (inside + beyond)
        odds[scan] = np.log((beyond + 1e-6 * inside) / (inside + 1e-6 * beyond))


@kernel
def _strengths(starts: np.ndarray, rss: np.ndarray, silence: float) -> np.ndarray:
    """[S]"""
    totals = np.zeros(len(starts) - 1)
    for scan in range(len(totals)):
        for reading in range(starts[scan], starts[scan + 1]):
            totals[scan] += max(rss[reading] - silence, 0)
    return totals


@kernel
def _agreement(
    starts: np.ndarray, rss: np.ndarray, trust: np.ndarray, expected: np.ndarray, silence: float
) -> tuple[np.ndarray, ...]:
    """The parts of an AtFix, from `at_places`. Each reading counts as far as its AP is trusted."""
    mean, detection, variance = expected[0], expected[1], expected[2]
    misfit, stray = np.zeros(len(starts) - 1), np.zeros(len(starts) - 1)
    for scan in range(len(misfit)):
        readings, count, offset, total = range(starts[scan], starts[scan + 1]), 1.0, 0.0, 1.0
        for reading in readings:
            count += trust[reading]
            offset += trust[reading] * (rss[reading] - mean[reading])
        for reading in readings:
            misfit[scan] += trust[reading] * (rss[reading] - mean[reading] - offset / count) ** 2 / variance[reading]
            strength = trust[reading] * max(rss[reading] - silence, 0)
            stray[scan] += strength * (1 - detection[reading])
            total += strength
        misfit[scan], stray[scan] = misfit[scan] / count, stray[scan] / total
    return misfit, stray
