"""The papers' likelihoods. Each is a product over the heard APs, with no tempering and no detection term."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gpfp.core.calibration import Mismatch
from gpfp.core.errors import InputError
from gpfp.core.radio_map import RadioMap
from gpfp.core.summaries import loudest, summary, variance_sums
from gpfp.positioning.heard import Block, Heard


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
    """The DGP paper's equations 1 and 4, or with one `variance` for all, the priors paper's equation 4.

    -(r - m)² / 2v is expanded in powers of r, so that the sum over APs is a matrix product.
    """

    def __init__(self, radio_map: RadioMap, variance: float | None = None, bias: float = 0.0) -> None:
        super().__init__(radio_map)
        self.variance, self.bias = variance, bias
        # The expansion cancels digits; fewer, if r and m are near 0.
        self.centre = np.full(len(radio_map.aps), radio_map.weak, np.float32)
        for floor in radio_map.floors:
            self.centre[floor.aps] = np.maximum(self.centre[floor.aps], loudest(radio_map, floor) - 15)

    def _build(self, floor_index: int) -> np.ndarray:
        floor = self.map.floors[floor_index]
        mean = self.padded(floor.mean - self.centre[floor.aps, None], 0)
        if self.variance is not None:
            return np.stack([mean, mean**2])
        variance = self.padded(floor.variance, self.usual_variance)
        return np.stack([mean / variance, mean**2 / variance + np.log(variance), 1 / variance])

    def _score(self, floor_index: int, heard: Heard) -> np.ndarray:
        rows = self.rows[floor_index, heard.ap]
        elsewhere = rows == len(self.map.floors[floor_index].aps)
        r, half = (
            heard.rss - self.bias - np.where(elsewhere, self.map.weak, self.centre[heard.ap]),
            np.full(len(rows), -0.5),
        )
        if self.variance is None:
            return heard.sums(self.tables(floor_index), rows, [(0, r), (1, half), (2, half * r**2)])[0]
        values = heard.sums(self.tables(floor_index), rows, [(0, r / self.variance), (1, half / self.variance)])[0]
        if len(self.map.floors) > 1:
            values += heard.total(half * r**2 / self.variance)[:, None].astype(np.float32)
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
