"""radius90, and whether a fix is to be trusted at all.

The fix leans on the map's own prior, which holds it to surveyed ground. Its error bar must not, so it looks at the
same likelihood under an open prior, which leaves room for gaps in the survey and for the outskirts:

    radius90 = spread * exp(weights . signs) * (1 + min(doubt, 1)²)
    doubt = (odds of the outskirts / their usual odds) * (spread / a fifth of the floor's size)²

The spread is that posterior's mean distance from the fix, and the signs are what else is known of the scan. Their
weights and the usual odds are learned on held-out scans. A fix whose doubt is above 1 is flagged.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from gpfp.core.geometry import diameter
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
        peak = np.full(len(fixes.xy), np.finfo(np.float32).min, np.float32)
        for floor_index, scans, values in evidence:
            values += self._open_prior(floor_index)[0]
            peak[scans] = np.maximum(peak[scans], values.max(axis=1))
        inside, in_outskirts, moment = np.zeros((3, len(peak)))
        for floor_index, scans, values in evidence:
            floor, offsets = self.map.floors[floor_index], self._open_prior(floor_index)[1]
            values -= peak[scans, None]
            weight = np.exp(np.maximum(values, -60, out=values), out=values)  # smaller numbers are very slow
            x, y = (fixes.xy[scans] - floor.cells[0]).T.astype(np.float32)[:, :, None]
            distance = np.sqrt(
                np.square(offsets[0] - x) + np.square(offsets[1] - y) + np.float32(self.map.cell**2 / 16)
            )
            moment[scans] += np.einsum("sc,sc->s", weight, distance)
            inside[scans] += np.einsum("sc,c->s", weight, 1 - floor.in_outskirts)
            in_outskirts[scans] += np.einsum("sc,c->s", weight, floor.in_outskirts)
        fixes.open_spread[:] = moment / (inside + in_outskirts)
        fixes.outskirts_odds[:] = np.log((in_outskirts + 1e-6 * inside) / (inside + 1e-6 * in_outskirts))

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
        ours, others = (part.total(self._strength(part.rss)) for part in (known, unknown))
        calibration, tuning = self.map.calibration, self.tuning
        poor = (at_fix.misfit > calibration.worst_misfit) | (at_fix.stray > tuning.most_stray)
        poor |= others > tuning.most_unknown * (ours + others)
        return np.where(poor, POOR_FIT, np.where(self._doubt(fixes) > 1, BEYOND, OK))

    def at_fix(self, heard: Heard, fixes: Fixes) -> AtFix:
        mean, detection, variance = self.at_places(heard, fixes.floor_index, fixes.cell)
        residual, strength = heard.rss - mean, self._strength(heard.rss)
        offset = heard.total(residual) / (heard.counts + 1)
        misfit = heard.total((residual - offset[heard.scan]) ** 2 / variance) / (heard.counts + 1)
        return AtFix(misfit, heard.total(strength * (1 - detection)) / (heard.total(strength) + 1))

    def at_places(self, heard: Heard, floor_indices: np.ndarray, places: np.ndarray) -> np.ndarray:
        """[3, E] the mean, detection rate and variance of each reading's AP, at a place for each scan."""
        values = np.array([[self.map.weak], [0.0], [self.likelihood.usual_variance]]).repeat(len(heard.ap), axis=1)
        for floor_index in set(floor_indices.tolist()) - {-1}:
            floor, rows = self.map.floors[floor_index], self.likelihood.rows[floor_index]
            entries = ((floor_indices[heard.scan] == floor_index) & (rows[heard.ap] < len(floor.aps))).nonzero()[0]
            at = rows[heard.ap[entries]], places[heard.scan[entries]]
            values[:, entries] = floor.mean[at], floor.detection[at], floor.variance[at]
        return values

    def _strength(self, rss: np.ndarray) -> np.ndarray:
        return np.maximum(rss - self.map.weak + SILENCE_DB, 0)
