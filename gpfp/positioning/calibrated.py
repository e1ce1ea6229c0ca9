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
from functools import cached_property, partial

import numpy as np
from scipy import special

from gpfp.core.radio_map import RadioMap
from gpfp.positioning.heard import Block, Heard
from gpfp.positioning.likelihoods import Likelihood
from gpfp.positioning.patterns import Patterns

PRECISION, WEIGHTED_MEAN, WEIGHTED_SQUARE, LOG_HEARD = range(4)
"""A floor's tables: 1/v, m/v, m²/v, and the terms of a heard AP that its reading does not enter."""
LEVELS = np.arange(-15, 65, dtype=np.float32)
"""In dB above a weak reading: the thresholds for which `expected` is tabulated."""
LEVELS_A_BIN = 2
# A floor is left out when the APs that it never hears cost this many nats more than on the best floor.
RULED_OUT_NATS = 12.0
ROWS_AT_ONCE = 32


class Calibrated(Likelihood):
    def __init__(self, radio_map: RadioMap) -> None:
        super().__init__(radio_map)
        self.tuning = radio_map.tuning.scan
        self.silence_counts = radio_map.conventions.absence_is_silence
        """Whether an AP that a scan does not list was not heard. If not, `expected` and the patterns are left out."""
        self.twins = radio_map.twins if radio_map.twins is not None and radio_map.twins.nnz else None
        self.trust = np.ones(len(radio_map.aps)) if radio_map.trust is None else radio_map.trust
        self.share = self.trust if self.twins is None else self.trust / (1 + self.twins.sum(axis=1))
        self.patterns = Patterns(radio_map, self.rows, self.share)
        self._log_expected: dict[int, np.ndarray] = {}
        self._filled: dict[int, np.ndarray] = {}

    def blocks(self, heard: Heard, floor_indices: Sequence[int]) -> list[Block]:
        votes = self.votes(heard)
        return [
            Block(floor_index, scans, self._tempered(floor_index, heard.take(scans), votes[heard.entries(scans)]))
            for floor_index, scans in self._candidates(heard, votes, floor_indices)
        ]

    def near(self, heard: Heard, floor_index: int, places: np.ndarray) -> np.ndarray:
        return self._tempered(floor_index, heard, self.votes(heard), places)[0]

    def of_patterns(self, floor_index: int, heard: Heard) -> np.ndarray | float:
        if not (self.tuning.pattern_weight and self.silence_counts and len(self.map.floors[floor_index].points)):
            return 0.0
        return np.float32(self.tuning.pattern_weight) * self.patterns.log_likeness(floor_index, heard)

    def _tempered(
        self, floor_index: int, heard: Heard, votes: np.ndarray, places: np.ndarray | None = None
    ) -> np.ndarray:
        return self.log_probability(floor_index, heard, votes, places) * self._power(heard, votes)

    def _power(self, heard: Heard, votes: np.ndarray) -> np.ndarray:
        """[S, 1]"""
        return (self.tuning.sharpness / np.sqrt(heard.total(votes) + 1)).astype(np.float32)[:, None]

    def votes(self, heard: Heard) -> np.ndarray:
        """[E] each reading's share of its radio's one vote."""
        if self.twins is None:
            return self.trust[heard.ap]
        present = np.zeros((len(heard), len(self.share)), bool)
        present[heard.scan, heard.ap] = True
        # Only the heard APs' rows are read, so a campus costs no more than a floor.
        first = self.twins.indptr[heard.ap]
        counts = self.twins.indptr[heard.ap + 1] - first
        reading = np.arange(len(counts)).repeat(counts)
        entries = (first - counts.cumsum() + counts)[reading] + np.arange(len(reading))
        likeness = self.twins.data[entries] * present[heard.scan[reading], self.twins.indices[entries]]
        return self.trust[heard.ap] / (1 + np.bincount(reading, likeness, len(counts)))

    def log_probability(
        self, floor_index: int, heard: Heard, votes: np.ndarray, places: np.ndarray | None = None
    ) -> np.ndarray:
        """[S, places] the module's equation, on one floor; for one scan, at only the given `places` if need be.

        The squares are expanded, so each sum is a product.
        """
        sums: Callable[..., np.ndarray] = heard.sums
        if places is not None:
            from gpfp.positioning.gathering import sums_at  # imports Numba

            sums = partial(sums_at, places)
        tuning, rows, r = self.tuning, self.rows[floor_index, heard.ap], heard.rss - self.map.weak
        u = votes * (1 + tuning.strong_bonus * np.maximum(r, 0))
        values, squares, residuals, precision = sums(
            self._fill(floor_index, rows),
            rows,
            [(LOG_HEARD, votes)],
            [(PRECISION, u * r**2), (WEIGHTED_MEAN, -2 * u * r), (WEIGHTED_SQUARE, u)],
            [(PRECISION, u * r), (WEIGHTED_MEAN, -u)],
            [(PRECISION, u)],
        )
        n, log_expected = heard.total(votes).astype(np.float32)[:, None], self._log_expected[floor_index]
        weakest = (np.minimum.reduceat(r, heard.starts[:-1]) - LEVELS[0] + 0.5).astype(np.float32)[:, None]
        count, freedom = log_expected.shape[1], np.float32(tuning.tail_freedom)
        # From here on, a first axis has the survey's phone and another.
        gain_variance = np.array([[[(1 + self.map.gain_variance) / 2]], [[tuning.other_gain_variance]]], np.float32)
        doubt = 1 + gain_variance * precision
        gain = gain_variance * residuals / doubt
        misfit = np.maximum(squares - gain * residuals, 0)
        costs = ((n + freedom) * np.log(1 + misfit / freedom) + np.log(doubt)) / 2
        if self.silence_counts:
            threshold = np.minimum(np.maximum(weakest - gain, 0), len(LEVELS) - 1).astype(np.intp)
            expected = log_expected.take(threshold * count + (np.arange(count) if places is None else places))
            costs += (n + np.float32(tuning.count_shape)) * expected
        either = np.log(1 + np.exp(-np.minimum(np.abs(costs[0] - costs[1]), 20)))  # np.logaddexp is far slower
        return values - np.minimum(*costs) + either

    def _candidates(
        self, heard: Heard, votes: np.ndarray, floor_indices: Sequence[int]
    ) -> list[tuple[int, np.ndarray]]:
        """The floors that some scans may be on, with those scans."""
        if len(floor_indices) == 1:
            return [(floor_indices[0], np.arange(len(heard)))]
        bound = heard.sums(self._best_detection, heard.ap, [(0, votes)])[0][:, floor_indices] * self._power(
            heard, votes
        )
        possible = bound >= bound.max(axis=1, keepdims=True) - RULED_OUT_NATS
        return [(floor_indices[n], np.flatnonzero(possible[:, n])) for n in np.flatnonzero(possible.any(axis=0))]

    @cached_property
    def _best_detection(self) -> np.ndarray:
        """[1, APs, floors] the log of each AP's highest detection rate."""
        best = np.zeros((1, len(self.map.aps), len(self.map.floors)), np.float32)
        for floor_index, floor in enumerate(self.map.floors):
            best[0, floor.aps, floor_index] = floor.detection.max(axis=1)
        return np.log(best + np.float32(self.tuning.stray_rate))

    def _build(self, floor_index: int) -> np.ndarray:
        """The rows are left to `_fill`: one scan needs few of them."""
        floor, bins = self.map.floors[floor_index], LEVELS[::LEVELS_A_BIN]
        count, by_level = len(floor.cells), np.zeros(len(bins) * len(floor.cells))
        for start in range(0, len(floor.aps), 8 * ROWS_AT_ONCE):
            rows = slice(start, start + 8 * ROWS_AT_ONCE)
            level = (floor.mean[rows] - np.float32(self.map.weak + bins[0])) / LEVELS_A_BIN + np.float32(0.5)
            index = np.clip(level, 0, len(bins) - 1).astype(np.intp) * count + np.arange(count)
            rate = floor.detection[rows] * self.share[floor.aps[rows], None]
            by_level += np.bincount(index.ravel(), rate.ravel(), len(by_level))
        expected = special.expit((bins - LEVELS[:, None]) / self.tuning.threshold_softness) @ by_level.reshape(
            -1, count
        ).astype("f4")
        self._log_expected[floor_index] = np.log(expected + np.float32(self.tuning.count_shape))
        self._filled[floor_index] = np.zeros(len(floor.aps) + 1, bool)
        return np.empty((4, len(floor.aps) + 1, count), np.float32)

    def _fill(self, floor_index: int, wanted: np.ndarray) -> np.ndarray:
        """The floor's tables, with at least these rows."""
        tables, floor, tuning = self.tables(floor_index), self.map.floors[floor_index], self.tuning
        if (filled := self._filled[floor_index][wanted]).all():
            return tables
        missing = np.unique(wanted[~filled])
        for start in range(0, len(missing), ROWS_AT_ONCE):
            rows = missing[start : start + ROWS_AT_ONCE]
            maps = floor.mean, floor.variance, floor.noise_variance, floor.detection
            mean, total, noise, rate = (values.take(rows, axis=0, mode="clip") for values in maps)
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
            tables[:, rows] = 1 / variance, mean / variance, mean**2 / variance, log_heard
            self._filled[floor_index][rows] = True  # last, for the sake of other threads
        return tables
