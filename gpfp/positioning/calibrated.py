"""The calibrated likelihood: a model of which APs a scan hears, and how loudly.

At a place, AP a has a mean m, a variance v and a detection rate p. For a scan with n readings r:

    level      r = m + g + e, where the errors e share one Student t, so a scan that fits badly is vague, not wrong
    gain       g is the phone's: near 0, or as likely that of another phone, with a wide Normal prior
    detection  APs turn up at the rates p, times a factor of the scan's own with a Gamma prior,
               and only those whose level m + g is above the scan's weakest reading are reported
    outliers   any AP may also turn up anywhere, at a small stray rate

With the factor integrated out and g at its best value,

    log p(scan | place) = sum log(p + stray) - (n + k) log(expected + k)
                          - 1/2 sum log v - (n + ν)/2 log(1 + Q/ν) - 1/2 log(1 + var(g) sum 1/v)

where Q is the sum of (r - m - g)²/v and g²/var(g), and `expected` is the sum of p over the APs that are loud enough.
The BSSIDs of one radio share one vote in every sum. APs err together, so the whole is multiplied by sharpness/√(n + 1).
APs also come and go together, which `patterns` adds. `ScanTuning` has the constants.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gpfp.core.kernels import HALF, LANES, ONE, ZERO, across, added, aligned_empty, exp, gather, kernel, log
from gpfp.core.radio_map import RadioMap
from gpfp.core.summaries import BIN_DB, BINS, LOWEST_LEVEL, best_detection, rates_by_level, summary
from gpfp.positioning.heard import Block, Heard
from gpfp.positioning.likelihoods import Likelihood
from gpfp.positioning.patches import Patches
from gpfp.positioning.patterns import Patterns

LEVELS = LOWEST_LEVEL + np.arange(BINS * BIN_DB, dtype=np.float32)
"""In dB above a weak reading: the thresholds for which `expected` is tabulated."""
# A floor is left out when it is this many nats below the best one: here by the APs that it never hears, and in
# `search` by its best patch.
RULED_OUT_NATS = 12.0
ROWS_AT_ONCE = 32


class OnFloor(NamedTuple):
    """The scans that may be on a floor, ready to be weighed in any of its patches."""

    floor_index: int
    patches: Patches
    scans: np.ndarray
    log_probability: Callable[[np.ndarray, np.ndarray], np.ndarray]
    patterns: Patterns
    likeness: np.ndarray | None
    """[scans, points] from `patterns`, if they count."""

    def at(self, rows: np.ndarray) -> np.ndarray:
        """[scans, K * LANES] the log likelihood in rows of the patches: [K] for all scans, or [scans, K]."""
        rows = np.ascontiguousarray(rows).reshape(-1, rows.shape[-1])
        values = self.log_probability(self.scans, rows)
        if self.likeness is not None:
            self.patterns.add_to(values, self.floor_index, self.likeness, rows)
        return values

    def at_all_places(self) -> Block:
        return Block(self.floor_index, self.scans, self.at(self.patches.rows).take(self.patches.column, axis=1))

    def take(self, kept: np.ndarray) -> "OnFloor":
        return self._replace(scans=self.scans[kept], likeness=None if self.likeness is None else self.likeness[kept])


class Calibrated(Likelihood):
    def __init__(self, radio_map: RadioMap, prior: Callable[[int], np.ndarray]) -> None:
        """A floor's log `prior` serves only to keep the places that it rules out in patches of their own."""
        super().__init__(radio_map)
        floors = radio_map.floors
        self.patches = cache(lambda n: Patches(floors[n].cells, floors[n].in_outskirts + 2 * (prior(n) == -np.inf)))
        self.tuning = radio_map.tuning.scan
        self.silence_counts = radio_map.conventions.absence_is_silence
        """Whether an AP that a scan does not list was not heard. If not, `expected` and the patterns are left out."""
        self.twins = sparse.csr_array((len(radio_map.aps),) * 2) if radio_map.twins is None else radio_map.twins
        if radio_map.trust is not None:
            self.trust = radio_map.trust.astype(float)
        self.patterns = Patterns(radio_map, self.patches)
        self._log_expected: dict[int, np.ndarray] = {}
        self._filled: dict[int, np.ndarray] = {}
        tuning = self.tuning
        self._constants = np.array([radio_map.weak, tuning.strong_bonus, tuning.tail_freedom, tuning.count_shape], "f4")
        self._gain_variances = np.array([(1 + radio_map.gain_variance) / 2, tuning.other_gain_variance], np.float32)
        """Of the survey's phone, and of another."""

    def blocks(self, heard: Heard, floor_indices: Sequence[int], with_patterns: bool = False) -> list[Block]:
        return [floor.at_all_places() for floor in self.on_floors(heard, floor_indices, with_patterns)]

    def near(self, heard: Heard, floor_index: int, places: np.ndarray) -> np.ndarray:
        (floor,) = self.on_floors(heard, [floor_index], with_patterns=False)
        row, lane = np.divmod(floor.patches.column.take(places), LANES)
        wanted = np.bincount(row) > 0
        return floor.at(wanted.nonzero()[0].astype(np.uint32)).reshape(-1, LANES)[wanted.cumsum().take(row) - 1, lane]

    def on_floors(self, heard: Heard, floor_indices: Sequence[int], with_patterns: bool) -> list[OnFloor]:
        votes, powers = self.votes(heard)
        with_patterns, floors = with_patterns and self.silence_counts and self.tuning.pattern_weight != 0, []
        for floor_index, scans in self._candidates(heard, votes, powers, floor_indices):
            rows = self.rows[floor_index].take(heard.ap)
            tables = self._fill(floor_index, rows if len(scans) == len(heard) else rows[heard.entries(scans)])
            of_floor, readings = (tables, self._log_expected[floor_index]), (heard.starts, rows, heard.rss, votes)
            equation = partial(_log_probability, *of_floor, *readings, powers, self._gain_variances, self._constants)
            likeness = self.patterns.likeness(heard, floor_index, scans, rows) if with_patterns else None
            floors.append(OnFloor(floor_index, self.patches(floor_index), scans, equation, self.patterns, likeness))
        return floors

    def votes(self, heard: Heard) -> tuple[np.ndarray, np.ndarray]:
        """[E] each reading's share of its radio's one vote, and [S] the power on each scan's likelihood."""
        twins = self.twins.indptr, self.twins.indices, self.twins.data
        return _votes(heard.starts, heard.ap, self.trust, *twins, float(self.tuning.sharpness))

    def _candidates(
        self, heard: Heard, votes: np.ndarray, powers: np.ndarray, floor_indices: Sequence[int]
    ) -> list[tuple[int, np.ndarray]]:
        """The floors that some scans may be on, with those scans."""
        if len(floor_indices) == 1:
            return [(floor_indices[0], np.arange(len(heard)))]
        bound = np.add.reduceat(self._best_detection[heard.ap] * votes[:, None], heard.starts[:-1])
        bound = bound.take(floor_indices, axis=1).T * powers
        possible = bound >= bound.max(axis=0) - RULED_OUT_NATS
        return [(floor_indices[n], possible[n].nonzero()[0]) for n in possible.any(axis=1).nonzero()[0]]

    @cached_property
    def _best_detection(self) -> np.ndarray:
        """[APs, floors] the log of each AP's highest detection rate."""
        best = np.zeros((len(self.map.aps), len(self.map.floors)), np.float32)
        for floor_index, floor in enumerate(self.map.floors):
            best[floor.aps, floor_index] = summary(best_detection, self.map, floor_index)
        return np.log(best + np.float32(self.tuning.stray_rate))

    def _build(self, floor_index: int) -> np.ndarray:
        """[rows, patches' rows, 3, LANES] 1/v, m, and the terms of a heard AP that its reading does not enter.

        The rows are left to `_fill`: one scan needs few of them.
        """
        floor, places = self.map.floors[floor_index], self.patches(floor_index).places
        if self.silence_counts:
            passing = (1 + np.tanh((LEVELS[::BIN_DB] - LEVELS[:, None]) / (2 * self.tuning.threshold_softness))) / 2
            # Not by BLAS, whose threads would spin on after it, and whose digits depend on their number.
            expected = np.einsum("lb,bc->lc", passing, summary(rates_by_level, self.map, floor_index))
            self._log_expected[floor_index] = np.log(expected + np.float32(self.tuning.count_shape)).take(
                places.ravel(), axis=1
            )
        else:
            self._log_expected[floor_index] = np.zeros((len(LEVELS), places.size), np.float32)
        self._filled[floor_index] = np.zeros(len(floor.aps) + 1, bool)
        return aligned_empty((len(floor.aps) + 1, len(places), 3, LANES))

    def _fill(self, floor_index: int, wanted: np.ndarray) -> np.ndarray:
        """The floor's tables, with at least these rows."""
        tables, floor, tuning = self.tables(floor_index), self.map.floors[floor_index], self.tuning
        if (filled := self._filled[floor_index].take(wanted)).all():
            return tables
        missing = np.unique(wanted[~filled])
        for start in range(0, len(missing), ROWS_AT_ONCE):
            rows = missing[start : start + ROWS_AT_ONCE]
            maps = floor.mean, floor.variance, floor.noise_variance, floor.detection
            mean, total, noise, rate = (values[np.minimum(rows, len(floor.aps) - 1)] for values in maps)
            if rows[-1] == len(floor.aps):  # an AP that this floor never heard
                mean[-1], rate[-1], noise[-1], total[-1] = (
                    self.map.weak,
                    0,
                    self.usual_variance,
                    2 * self.usual_variance,
                )
            mean -= np.float32(self.map.weak)
            own = np.maximum(noise - np.float32(self.map.gain_variance + self.map.drift_variance), 0)
            variance = own + tuning.survey_weight * (total - noise) + tuning.least_variance
            log_heard = np.log(rate + tuning.stray_rate) - np.log(variance) / 2
            for part, values in enumerate((1 / variance, mean, log_heard)):
                tables[rows, :, part] = values.take(self.patches(floor_index).places, axis=1)
            self._filled[floor_index][rows] = True  # last, for the sake of other threads
        return tables


@kernel
def _votes(
    starts: np.ndarray,
    ap: np.ndarray,
    trust: np.ndarray,
    twin_starts: np.ndarray,
    twin: np.ndarray,
    likeness: np.ndarray,
    sharpness: float,
) -> tuple[np.ndarray, np.ndarray]:
    votes, powers = np.empty(len(ap), np.float32), np.empty(len(starts) - 1, np.float32)
    present = np.zeros(len(trust), np.float32)
    for scan in range(len(powers)):
        readings, count = range(starts[scan], starts[scan + 1]), 0.0
        for reading in readings:
            present[ap[reading]] = 1
        for reading in readings:
            first, last, copies = twin_starts[ap[reading]], twin_starts[ap[reading] + 1], 1.0
            for other in across(last - first):
                copies = added(copies, likeness[first:last][other] * present[twin[first:last][other]])
            votes[reading] = trust[ap[reading]] / copies
            count += votes[reading]
        for reading in readings:
            present[ap[reading]] = 0
        powers[scan] = sharpness / np.sqrt(count + 1)
    return votes, powers


@kernel
def _log_probability(
    tables: np.ndarray,
    log_expected: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    rss: np.ndarray,
    votes: np.ndarray,
    powers: np.ndarray,
    gain_variances: np.ndarray,
    constants: np.ndarray,
    scans: np.ndarray,
    patch_rows: np.ndarray,
) -> np.ndarray:
    """[scans, K * LANES] the module's equation times `powers`, in the patches' rows [scans or 1, K]."""
    weak, strong_bonus, freedom, count_shape = constants
    count = patch_rows.shape[1] * LANES
    values, work = np.empty((len(scans), count), np.float32), aligned_empty((9, count))
    precision, residuals, squares, precisions, means, log_heard = work[0], work[1], work[2], work[3], work[4], work[5]
    costs, threshold, column = work[6:8], np.empty(count, np.uint32), np.empty(count, np.uint32)
    for number, scan in enumerate(scans):
        total, n, weakest, at = work[8], ZERO, np.float32(np.inf), patch_rows[number % len(patch_rows)]
        for place in across(count):
            total[place] = precision[place] = residuals[place] = squares[place] = 0
        for lane in range(LANES if number < len(patch_rows) else 0):
            for patch in across(len(at)):
                column[lane::LANES][patch] = at[patch] * LANES + lane
        for reading in range(starts[scan], starts[scan + 1]):
            row, r, vote = rows[reading], np.float32(rss[reading]) - weak, votes[reading]
            weight, n, weakest = vote * (ONE + strong_bonus * max(r, ZERO)), n + vote, min(weakest, r)
            gather(tables[row], at, work[3:6])
            for place in across(count):
                u, residual = weight * precisions[place], r - means[place]
                total[place] += vote * log_heard[place]
                precision[place] += u
                residuals[place] += u * residual
                squares[place] += u * residual * residual
        level, top = weakest - LEVELS[0] + HALF, np.float32(len(LEVELS) - 1)
        for phone, gain_variance in enumerate(gain_variances):
            cost = costs[phone]
            for place in across(count):
                doubt = ONE + gain_variance * precision[place]
                gain = gain_variance * residuals[place] / doubt
                misfit = np.maximum(squares[place] - gain * residuals[place], ZERO)
                cost[place] = HALF * ((n + freedom) * log(ONE + misfit * (ONE / freedom)) + log(doubt))
                threshold[place] = np.int32(np.minimum(np.maximum(level - gain, ZERO), top))
            # Apart, since a look-up would keep the loop above to one place at a time.
            for place in across(count):
                cost[place] += (n + count_shape) * log_expected[threshold[place], column[place]]
        power = powers[scan]
        for place in across(count):
            own, other = costs[0, place], costs[1, place]
            either = log(ONE + exp(-np.abs(own - other))) - np.minimum(own, other)
            values[number, place] = power * (total[place] + either)
    return values
