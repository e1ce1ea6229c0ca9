"""The calibrated likelihood: which APs were heard and how loudly, with weights learned on held-out scans.

For a scan with readings r, and a cell with means m, variances v and detection rates p, the terms are

    relative  -1/2 sum u (r - m - g)² / v       over heard APs, with the phone's gain g integrated out;
                                                u is w, and more for strong readings
    absolute  the same, for a phone that is most likely the survey's own (g = 0)
    spread    -1/2 sum w log v
    heard     sum w log p
    count     -(sum w) log (sum of all p)       with `heard`, a multinomial: the heard set given its size
    silent    sum log (1 - p)                   over the APs that were not heard

where w shares one vote among the BSSIDs of a radio. Their weighted sum is divided by the root of the number of
votes, since APs err together, and further if even the best cell fits badly. Then `likeness` is added.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpfp.core.radio_map import RadioMap
from gpfp.positioning.heard import Block, Heard
from gpfp.positioning.likelihoods import Likelihood
from gpfp.positioning.likeness import Likeness

PRECISION, PULL, SQUARE, LOG_VARIANCE, LOG_HEARD, LOG_SILENT = range(6)

# An AP may be new here, or switched off: no detection rate is taken to be 0 or 1.
LEAST_DETECTION, MOST_DETECTION = 0.003, 0.9
GAIN_VARIANCE, OTHER_PHONE_LOG_ODDS = 16.0, -3.0
# Where the survey never heard an AP that its surroundings say is loud, the AP was probably off. From this many dB
# above a weak reading to twice as many, the map grows up to this much less sure of its level and of its silence.
ABSENT_DB, ABSENT_VARIANCE, ABSENT_DETECTION = 15.0, 300.0, 0.5
# A reading this far above a weak one has strength 1, and counts 1 + STRONG_BONUS times.
STRONG_DB, STRONG_BONUS = 30.0, 0.8
# A scan's own misfit sets its temperature, against this many votes for the usual one.
USUAL_MISFIT_VOTES = 8
# A floor is left out when the APs that it never hears cost this many nats more than on the best floor.
RULED_OUT_NATS = 6.0
ROWS_AT_ONCE = 32


class Votes(NamedTuple):
    """[E] for each reading."""

    level: np.ndarray
    """dB above a weak reading."""
    weight: np.ndarray
    strength: np.ndarray


def part(heard: Heard, votes: Votes, scans: np.ndarray) -> tuple[Heard, Votes]:
    if len(scans) == len(heard):
        return heard, votes
    entries = heard.entries(scans)
    return heard.take(scans), Votes(*(column[entries] for column in votes))


def _log_silent(detection: np.ndarray) -> np.ndarray:
    return np.log(1 - np.float32(MOST_DETECTION) * detection)


def _offset_evidence(pull: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The log Bayes factor for a common offset, from sums of u (r - m) / v and u / v, which it overwrites."""
    precision *= np.float32(GAIN_VARIANCE)
    precision += 1
    pull *= pull
    pull /= precision
    pull *= np.float32(GAIN_VARIANCE)
    pull -= np.log(precision, out=precision)
    pull /= 2
    return pull


class Calibrated(Likelihood):
    def __init__(self, radio_map: RadioMap) -> None:
        super().__init__(radio_map)
        self.weights = np.array(radio_map.calibration.weights)
        self.twins = radio_map.twins if radio_map.twins is not None and radio_map.twins.nnz else None
        self.share = np.ones(len(radio_map.aps)) if self.twins is None else 1 / (1 + self.twins.sum(axis=1))
        self.likeness = Likeness(radio_map, self.rows, self.share)
        self._totals: dict[int, np.ndarray] = {}
        self._filled: dict[int, np.ndarray] = {}

    def blocks(self, heard: Heard, floor_indices: Sequence[int]) -> list[Block]:
        blocks, factor = self.untempered(heard, self.votes(heard), floor_indices)
        for floor_index, scans, values in blocks:
            values *= factor[scans, None]
            if self.weights[-1]:
                values += np.float32(self.weights[-1]) * self.likeness.score(floor_index, heard.take(scans))
        return blocks

    def untempered(self, heard: Heard, votes: Votes, floor_indices: Sequence[int]) -> tuple[list[Block], np.ndarray]:
        """The weighted sums, and each scan's inverse temperature."""
        blocks = [
            Block(floor_index, scans, self.weighted(floor_index, *part(heard, votes, scans), self.weights[:-1]))
            for floor_index, scans in self.candidates(heard, votes, floor_indices)
        ]
        count, misfit = (
            heard.total(votes.weight),
            heard.total(votes.weight * self._squares_at_best(heard, votes, blocks)),
        )
        temperature = np.sqrt(np.maximum(count, 1) * (misfit + USUAL_MISFIT_VOTES) / (count + USUAL_MISFIT_VOTES))
        return blocks, (1 / temperature).astype(np.float32)

    def votes(self, heard: Heard) -> Votes:
        weight = np.ones(len(heard.ap))
        if self.twins is not None:
            present = np.zeros((len(self.share), len(heard)))
            present[heard.ap, heard.scan] = 1
            weight /= 1 + (self.twins @ present)[heard.ap, heard.scan]
        level = heard.rss - self.map.weak
        return Votes(level, weight, np.clip(level / STRONG_DB, 0, 1.5))

    def candidates(self, heard: Heard, votes: Votes, floor_indices: Sequence[int]) -> list[tuple[int, np.ndarray]]:
        """The floors that some scans may be on, with those scans."""
        if len(floor_indices) == 1:
            return [(floor_indices[0], np.arange(len(heard)))]
        bound = heard.sums(self._best_detection, heard.ap, [(0, votes.weight * (1 + 2 * votes.strength))])[0][
            :, floor_indices
        ]
        possible = bound >= (bound.max(axis=1) - RULED_OUT_NATS * np.sqrt(1 + heard.total(votes.weight)))[:, None]
        return [
            (floor_indices[column], np.flatnonzero(possible[:, column]))
            for column in np.flatnonzero(possible.any(axis=0))
        ]

    def weighted(self, floor_index: int, heard: Heard, votes: Votes, weights: np.ndarray) -> np.ndarray:
        """[S, C] the weighted sum of the terms before `likeness`, on one floor."""
        absolute, gain, spread, detected, count, silent = weights
        misfit = absolute + gain
        r, w, u = votes.level, votes.weight, votes.weight * (1 + STRONG_BONUS * votes.strength)
        linear = [
            (PRECISION, -misfit / 2 * u * r**2),
            (PULL, misfit * u * r),
            (SQUARE, -misfit / 2 * u),
            (LOG_VARIANCE, -spread / 2 * w),
            (LOG_HEARD, detected * w),
            (LOG_SILENT, -silent * self.share[heard.ap]),
        ]
        offset = [[(PRECISION, u * r), (PULL, -u)], [(PRECISION, u)]] if misfit else []
        rows = self.rows[floor_index, heard.ap]
        values, *of_offset = heard.sums(self._fill(floor_index, rows), rows, linear, *offset)
        if misfit:
            gained = _offset_evidence(*of_offset)
            if absolute:  # log(1 + odds * evidence)
                doubt = gained + np.float32(OTHER_PHONE_LOG_ODDS)
                values += np.float32(absolute) * np.maximum(doubt, np.log(1 + np.exp(np.minimum(doubt, 20))))
            values += np.float32(gain) * gained
        sizes = np.array([-count * heard.total(w), np.full(len(heard), silent)], np.float32)
        values += np.einsum("ks,kc->sc", sizes, self._totals[floor_index])
        return values

    def _squares_at_best(self, heard: Heard, votes: Votes, blocks: Sequence[Block]) -> np.ndarray:
        """[E] squared standard scores at each scan's best cell, less the scan's common offset."""
        top, precision, pull = np.full(len(heard), -np.inf), *np.zeros((2, len(heard.ap)))
        for floor_index, scans, values in blocks:
            cell = values.argmax(axis=1)
            peak = values[np.arange(len(cell)), cell]
            better = peak > top[scans]
            top[scans[better]] = peak[better]
            entries = heard.entries(scans[better])
            at = self.rows[floor_index, heard.ap[entries]], np.repeat(cell[better], heard.counts[scans[better]])
            precision[entries], pull[entries] = (
                self.tables(floor_index)[PRECISION][at],
                self.tables(floor_index)[PULL][at],
            )
        residual, weight = votes.level - pull / precision, votes.weight * precision
        offset = heard.total(weight * residual) / (heard.total(weight) + 1 / GAIN_VARIANCE)
        return precision * (residual - offset[heard.scan]) ** 2

    @cached_property
    def _best_detection(self) -> np.ndarray:
        """[1, APs, floors] the log of each AP's highest detection rate."""
        best = np.zeros((1, len(self.map.aps), len(self.map.floors)), np.float32)
        for floor_index, floor in enumerate(self.map.floors):
            best[0, floor.aps, floor_index] = floor.detection.max(axis=1)
        return np.log(best + np.float32(LEAST_DETECTION))

    @cached_property
    def _usual_noise(self) -> float:
        return float(np.mean([floor.noise_variance[:, ::29].mean() for floor in self.map.floors]))

    def _build(self, floor_index: int) -> np.ndarray:
        """The rows are left to `_fill`: one scan needs few of them."""
        floor, totals = self.map.floors[floor_index], np.zeros((2, len(self.map.floors[floor_index].cells)), np.float32)
        for start in range(0, len(floor.aps), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            share, detection = self.share[floor.aps[rows]].astype(np.float32), floor.detection[rows]
            totals += [np.einsum("a,ac->c", share, values) for values in (detection, _log_silent(detection))]
        self._totals[floor_index] = np.stack([np.log(totals[0] + 0.3), totals[1]])
        self._filled[floor_index] = np.zeros(len(floor.aps) + 1, bool)
        return np.empty((6, len(floor.aps) + 1, len(floor.cells)), np.float32)

    def _fill(self, floor_index: int, wanted: np.ndarray) -> np.ndarray:
        """The floor's tables, with at least these rows."""
        tables, floor, shared = (
            self.tables(floor_index),
            self.map.floors[floor_index],
            np.float32(self.map.gain_variance),
        )
        missing = np.unique(wanted[~self._filled[floor_index][wanted]])
        for start in range(0, len(missing), ROWS_AT_ONCE):
            rows = missing[start : start + ROWS_AT_ONCE]
            # The map's own uncertainty is left out: it would favour the places where an AP was never heard.
            mean, variance, detection = (
                values.take(rows, axis=0, mode="clip") for values in (floor.mean, floor.noise_variance, floor.detection)
            )
            if rows[-1] == len(floor.aps):
                mean[-1], variance[-1], detection[-1] = self.map.weak, self._usual_noise, 0
            mean -= np.float32(self.map.weak)
            variance = np.maximum(variance - shared, shared / 100 + 1e-6) * np.float32(self.map.calibration.inflation)
            absent = np.clip(mean / ABSENT_DB - 1, 0, 1) * np.square(np.square(np.square(1 - detection)))
            variance += ABSENT_VARIANCE * absent
            heard = detection + LEAST_DETECTION + ABSENT_DETECTION * absent
            made = (
                1 / variance,
                mean / variance,
                mean**2 / variance,
                np.log(variance),
                np.log(heard),
                _log_silent(detection),
            )
            for table, values in zip(tables, made, strict=True):
                table[rows] = values
            self._filled[floor_index][rows] = True  # last, for the sake of other threads
        return tables
