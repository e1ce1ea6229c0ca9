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
NO_PEAK = np.finfo(np.float32).min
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
        self._ground = cache(self._ground_of)
        # On a floor that is smaller than a cell, every place may count as outskirts.
        inner = (floor.cells[floor.in_outskirts == floor.in_outskirts.min()] for floor in self.map.floors)
        self.sizes = np.array([diameter(cells) + self.map.cell for cells in inner])
        self._silence = float(self.map.weak - SILENCE_DB)
        self._lost_spreads = self.tuning.lost_spread * self.sizes
        self._limits = np.array([self.map.calibration.worst_misfit, self.tuning.most_stray, self.tuning.most_unknown])
        cautious = usual_weights(self.tuning) + np.log([self.tuning.caution, 1, 1])
        self.weights = np.array(self.map.calibration.radius_weights or cautious)

    def open_prior(self, floor_index: int) -> np.ndarray:
        """[C] log weights."""
        floor, share = self.map.floors[floor_index], np.float32(self.tuning.open_prior)
        with np.errstate(divide="ignore"):
            return share * floor.prior + (1 - share) * np.log(floor.area)

    def _ground_of(self, floor_index: int) -> np.ndarray:
        """[C, 3] each place's x and y from the first, and whether it is in the outskirts."""
        floor = self.map.floors[floor_index]
        return np.column_stack([floor.cells - floor.cells[0], floor.in_outskirts]).astype(np.float32, order="C")

    def look_around(self, posteriors: Sequence[tuple[Block, np.ndarray]], fixes: Fixes) -> None:
        """Sets the fixes' `open_spread` and `outskirts_odds`, from `Search.posteriors`."""
        sums, results = np.zeros((4, len(fixes.xy))), (fixes.open_spread, fixes.outskirts_odds)
        sums[3] = NO_PEAK
        for block, values in posteriors:
            ground = self.map.floors[block.floor_index].cells[0], self._ground(block.floor_index), float(self.map.cell)
            places = np.asarray(block.cells)
            _look_around(values, places, values.argmax(axis=1), block.scans, fixes.xy, *ground, sums, *results)

    def signs(self, heard: Heard, at_fix: AtFix) -> np.ndarray:
        """[S, SIGNS]"""
        return _signs(heard.starts, at_fix.stray)

    def radius(self, heard: Heard, fixes: Fixes, at_fix: AtFix) -> np.ndarray:
        return _radius(self.signs(heard, at_fix), self.weights, fixes.open_spread, self.doubt(fixes))

    def doubt(self, fixes: Fixes) -> np.ndarray:
        """[S] above 1 where a scan may be from beyond the survey."""
        usual = self._lost_spreads, float(self.map.calibration.outskirts_odds)
        return _doubt(fixes.floor_index, fixes.open_spread, fixes.outskirts_odds, *usual)

    def doubts(self, known: Heard, unknown: Heard, fixes: Fixes, at_fix: AtFix) -> np.ndarray:
        """[S] each fix's status. A posterior cannot say that a scan fits nowhere: it sums to 1 all the same."""
        ours, others = (_strengths(part.starts, part.rss, self._silence) for part in (known, unknown))
        return _statuses(*at_fix, ours, others, self.doubt(fixes), self._limits)

    def at_fix(self, heard: Heard, fixes: Fixes) -> AtFix:
        expected, trust = self.at_places(heard, fixes.floor_index, fixes.cell), self.likelihood.trust.take(heard.ap)
        return AtFix(*_agreement(heard.starts, heard.rss, trust, expected, self._silence))

    def at_places(self, heard: Heard, floor_indices: np.ndarray, places: np.ndarray) -> np.ndarray:
        """[3, E] the mean, detection rate and variance of each reading's AP, at a place for each scan."""
        values = self._elsewhere.repeat(len(heard.ap), axis=1)
        for floor_index in set(floor_indices.tolist()) - {-1}:
            floor, known = self.map.floors[floor_index], self.likelihood.rows[floor_index]
            entries, *at = _on_floor(
                heard.starts, heard.ap, floor_indices == floor_index, places, known, len(floor.aps)
            )
            for row, of_floor in zip(values, (floor.mean, floor.detection, floor.variance), strict=False):
                row[entries] = of_floor[*at]
        return values

    @cached_property
    def _elsewhere(self) -> np.ndarray:
        """[3, 1] `at_places` of an AP that the floor never heard."""
        return np.array([[self.map.weak], [0.0], [self.likelihood.usual_variance]])


@kernel
def _look_around(
    values: np.ndarray,
    places: np.ndarray,
    best: np.ndarray,
    scans: np.ndarray,
    xy: np.ndarray,
    origin: np.ndarray,
    ground: np.ndarray,
    cell: float,
    sums: np.ndarray,
    spread: np.ndarray,
    odds: np.ndarray,
) -> None:
    """Adds a floor to the scans' `sums` [4, S], and sets `spread` and `odds` from the floors so far."""
    least_square, work = np.float32(cell**2 / 16), np.empty((3, values.shape[1]), np.float32)
    dx, dy, in_outskirts = work[0], work[1], work[2]
    for number, scan in enumerate(scans):
        # The sums are relative to the highest peak so far.
        peak = np.float32(max(values[number, best[number]], sums[3, scan]))
        factor = np.exp(sums[3, scan] - peak)
        inside, beyond, moment = factor * sums[0, scan], factor * sums[1, scan], factor * sums[2, scan]
        x, y = np.float32(xy[scan, 0] - origin[0]), np.float32(xy[scan, 1] - origin[1])
        for place in across(values.shape[1]):
            at = places[number, place]
            dx[place], dy[place], in_outskirts[place] = ground[at, 0] - x, ground[at, 1] - y, ground[at, 2]
        for place in across(values.shape[1]):
            weight = exp(values[number, place] - peak)
            distance = np.sqrt(np.square(dx[place]) + np.square(dy[place]) + least_square)
            inside = added(inside, weight * (ONE - in_outskirts[place]))
            beyond = added(beyond, weight * in_outskirts[place])
            moment = added(moment, weight * distance)
        sums[0, scan], sums[1, scan], sums[2, scan], sums[3, scan] = inside, beyond, moment, peak
        spread[scan] = moment / (inside + beyond)
        odds[scan] = np.log((beyond + 1e-6 * inside) / (inside + 1e-6 * beyond))


@kernel
def _signs(starts: np.ndarray, stray: np.ndarray) -> np.ndarray:
    signs = np.ones((len(stray), len(SIGNS)))
    for scan in range(len(stray)):
        signs[scan, 1], signs[scan, 2] = stray[scan], np.log(max(starts[scan + 1] - starts[scan], 1))
    return signs


@kernel
def _radius(signs: np.ndarray, weights: np.ndarray, spread: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    radius = np.empty(len(spread))
    for scan in range(len(radius)):
        factor = 1 + np.minimum(doubt[scan], 1) ** 2
        for sign in range(len(weights)):
            factor *= np.exp(signs[scan, sign] * weights[sign])
        radius[scan] = factor * spread[scan]
    return radius


@kernel
def _doubt(
    floor_index: np.ndarray, spread: np.ndarray, odds: np.ndarray, lost_spreads: np.ndarray, usual_odds: float
) -> np.ndarray:
    doubt = np.empty(len(spread))
    for scan in range(len(doubt)):
        doubt[scan] = np.exp(odds[scan] - usual_odds) * (spread[scan] / lost_spreads[floor_index[scan]]) ** 2
    return doubt


@kernel
def _statuses(
    misfit: np.ndarray, stray: np.ndarray, ours: np.ndarray, others: np.ndarray, doubt: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    (worst_misfit, most_stray, most_unknown), statuses = limits, np.empty(len(doubt), np.intp)
    for scan in range(len(doubt)):
        unknown = others[scan] > most_unknown * (ours[scan] + others[scan])
        poor = misfit[scan] > worst_misfit or stray[scan] > most_stray or unknown
        statuses[scan] = POOR_FIT if poor else BEYOND if doubt[scan] > 1 else OK
    return statuses


@kernel
def _on_floor(
    starts: np.ndarray, ap: np.ndarray, here: np.ndarray, places: np.ndarray, rows: np.ndarray, row_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of the scans that are `here` [S], the readings whose APs the floor has; their rows; and their scans' places."""
    found, count = np.empty((3, len(ap)), np.intp), 0
    for scan in range(len(here)):
        for reading in range(starts[scan], starts[scan + 1]):
            if here[scan] and rows[ap[reading]] < row_count:
                found[0, count], found[1, count], found[2, count] = reading, rows[ap[reading]], places[scan]
                count += 1
    return found[0, :count], found[1, :count], found[2, :count]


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
