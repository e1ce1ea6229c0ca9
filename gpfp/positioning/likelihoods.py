"""The papers' likelihoods. Each is a product over the heard APs, with no tempering and no detection term."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gpfp.core.calibration import Mismatch
from gpfp.core.errors import InputError
from gpfp.core.kernels import across, kernel
from gpfp.core.radio_map import RadioMap
from gpfp.core.summaries import loudest, summary, variance_sums
from gpfp.positioning.heard import Block, Heard

CELLS_AT_ONCE = 1024
"""Scans that hear alike then find their rows in the cache."""


class Likelihood(ABC):
    def __init__(self, radio_map: RadioMap) -> None:
        self.map = radio_map
        self.rows = np.empty((len(radio_map.floors), len(radio_map.aps)), np.int32)
        """[floors, APs] each AP's row in a floor's tables. One more row serves all that were never heard there."""
        for rows, floor in zip(self.rows, radio_map.floors, strict=True):
            rows[:] = len(floor.aps)
            rows[floor.aps] = np.arange(len(floor.aps))
        self.trust = np.ones(len(radio_map.aps))
        """[APs] how much each AP's reading counts."""
        self._tables: dict[int, np.ndarray] = {}
        self._lock = threading.Lock()

    def tables(self, floor_index: int) -> np.ndarray:
        """Built when a floor is first needed."""
        with self._lock:
            if floor_index not in self._tables:
                self._tables[floor_index] = self._build(floor_index)
        return self._tables[floor_index]

    def padded(self, values: np.ndarray, elsewhere: float) -> np.ndarray:
        """A floor's [A, C] with the row for APs that it never heard."""
        return np.concatenate([values, np.full((1, values.shape[1]), elsewhere, np.float32)], dtype=np.float32)

    @cached_property
    def usual_variance(self) -> float:
        """Of a reading where its AP can be heard."""
        sums = np.sum([summary(variance_sums, self.map, n) for n in range(len(self.map.floors))], axis=0)
        return float(sums[0] / sums[1]) if sums[1] else float(self.map.floors[0].variance.mean())

    @cached_property
    def home_floor(self) -> np.ndarray:
        """[APs] the floor on which each AP is loudest."""
        levels = np.full(self.rows.shape, -np.inf)
        for floor_index, floor in enumerate(self.map.floors):
            levels[floor_index, floor.aps] = summary(loudest, self.map, floor_index)
        return levels.argmax(axis=0)

    @abstractmethod
    def blocks(self, heard: Heard, floor_indices: Sequence[int], with_patterns: bool = False) -> list[Block]:
        """Log likelihoods of the cells on these floors, up to a constant for each scan.

        The calibrated one can add what the scans' sets of APs say. A walk repeats its set, so tracks leave that out.
        """

    def near(self, heard: Heard, floor_index: int, places: np.ndarray) -> np.ndarray:
        """[places] one scan's values of `blocks`, at only some cells of one floor."""
        return self.blocks(heard, [floor_index])[0].values[0, places]

    @abstractmethod
    def _build(self, floor_index: int) -> np.ndarray: ...


class FloorByFloor(Likelihood):
    """Scores every scan on every floor."""

    def blocks(self, heard: Heard, floor_indices: Sequence[int], with_patterns: bool = False) -> list[Block]:
        return [
            Block(floor_index, np.arange(len(heard)), self._score(floor_index, heard)) for floor_index in floor_indices
        ]

    @abstractmethod
    def _score(self, floor_index: int, heard: Heard) -> np.ndarray: ...


class Gaussian(FloorByFloor):
    """The DGP paper's equations 1 and 4, or with one `variance` for all, the priors paper's equation 4."""

    def __init__(self, radio_map: RadioMap, variance: float | None = None, bias: float = 0.0) -> None:
        super().__init__(radio_map)
        self.variance, self.bias = variance, bias

    def _build(self, floor_index: int) -> np.ndarray:
        """[3 or 1, rows, C] m; and unless v is the same everywhere, 1/v and log v."""
        floor = self.map.floors[floor_index]
        mean = self.padded(floor.mean, self.map.weak)
        if self.variance is not None:
            return mean[None]
        variance = self.padded(floor.variance, self.usual_variance)
        return np.stack([mean, 1 / variance, np.log(variance)])

    def _score(self, floor_index: int, heard: Heard) -> np.ndarray:
        readings = heard.starts, self.rows[floor_index].take(heard.ap), (heard.rss - self.bias).astype(np.float32)
        return _sum_of_squares(self.tables(floor_index), *readings, np.float32(-0.5 / (self.variance or 1)))


@kernel
def _sum_of_squares(
    tables: np.ndarray, starts: np.ndarray, rows: np.ndarray, readings: np.ndarray, factor: np.float32
) -> np.ndarray:
    """[S, C] `factor` times the sum of (r - m)² / v + log v; of (r - m)² alone, if the tables have no v."""
    values = np.zeros((len(starts) - 1, tables.shape[2]), np.float32)
    for first in range(0, tables.shape[2], CELLS_AT_ONCE):
        last = min(first + CELLS_AT_ONCE, tables.shape[2])
        for scan in range(len(values)):
            for reading in range(starts[scan], starts[scan + 1]):
                row, r = rows[reading], readings[reading]
                if len(tables) == 1:
                    for cell in across(last, first):
                        values[scan, cell] += factor * np.square(r - tables[0, row, cell])
                else:
                    for cell in across(last, first):
                        square = np.square(r - tables[0, row, cell]) * tables[1, row, cell]
                        values[scan, cell] += factor * (square + tables[2, row, cell])
    return values


class Histogram(FloorByFloor):
    """PME_H: the mismatch between a reading and the map is looked up in its histogram."""

    MARGIN_DB = 200

    def __init__(self, radio_map: RadioMap, mismatch: Mismatch) -> None:
        super().__init__(radio_map)
        self.mismatch, self.margin = mismatch, int(self.MARGIN_DB / mismatch.bin_width)
        self.log_probability = mismatch.log_histogram(self.margin).astype(np.float32)

    def _build(self, floor_index: int) -> np.ndarray:
        return self.padded(self.map.floors[floor_index].mean, self.map.weak) / np.float32(self.mismatch.bin_width)

    def _score(self, floor_index: int, heard: Heard) -> np.ndarray:
        means, rows = self.tables(floor_index), self.rows[floor_index, heard.ap]
        bins = (heard.rss - self.mismatch.first_bin) / self.mismatch.bin_width + self.margin + 0.5
        values = np.zeros((len(heard), means.shape[1]), np.float32)
        for scan, row, reading in zip(heard.scan, rows, bins.astype(np.float32), strict=True):
            values[scan] += self.log_probability.take((reading - means[row]).astype(np.intp), mode="clip")
        return values


def papers_likelihood(radio_map: RadioMap, name: str) -> Likelihood:
    if name in ("gaussian", "flat"):
        likelihood = Gaussian(radio_map)
        constant = radio_map.imported and not np.ptp([(f.variance.min(), f.variance.max()) for f in radio_map.floors])
        if name == "flat" or constant:
            likelihood.variance = float(radio_map.floors[0].variance[0, 0]) if constant else likelihood.usual_variance
        return likelihood
    if (mismatch := radio_map.mismatch) is None:
        raise InputError(
            f"the {name} likelihood needs a map that has learned its mismatch: gpfp import GRID --labelled SCANS"
        )
    if name == "histogram":
        return Histogram(radio_map, mismatch)
    return Gaussian(radio_map, mismatch.variance, mismatch.mean)
