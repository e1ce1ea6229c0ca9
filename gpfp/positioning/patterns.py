"""Was this set of APs heard together near a place?

Detection rates treat APs one by one. A survey point keeps which of them came and went together, such as the receivers
that were in service on the day that a street was driven, and so tells apart places that suit each AP alone.
"""

from functools import cache, cached_property

import numpy as np
from scipy import sparse

from gpfp.core.radio_map import RadioMap
from gpfp.positioning.heard import Heard

SAMPLED_PLACES = 100


class Patterns:
    def __init__(self, radio_map: RadioMap, rows: np.ndarray, share: np.ndarray) -> None:
        """`rows` is `Likelihood.rows`, and `share` [APs] each AP's share of its radio's vote."""
        self.map, self.rows, self.share = radio_map, rows, share.astype(np.float32)
        self._tables = cache(self._build)

    @cached_property
    def least_distance(self) -> float:
        """Added to every distance, so that chance cannot make two sets very alike. It is how much the sets of
        neighbouring points differ, on the floor that has most."""
        floor, tuning = max(self.map.floors, key=lambda floor: len(floor.points)), self.map.tuning.scan
        pairs = floor.nearest[:: len(floor.cells) // SAMPLED_PLACES + 1, :2]
        one, other = (floor.point_detection[:, points] for points in pairs.T[[0, -1]])
        distances = 1 - 2 * (one * other).sum(axis=0) / ((one + other).sum(axis=0) + 1e-9)
        return max(tuning.pattern_floor, float(np.median(distances)))

    def _build(self, floor_index: int) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
        floor = self.map.floors[floor_index]
        rates = np.zeros((1, len(floor.aps) + 1, floor.point_detection.shape[1]), np.float32)
        np.multiply(floor.point_detection, self.share[floor.aps, None], out=rates[0, :-1])
        starts = np.arange(len(floor.cells) + 1) * floor.nearest.shape[1]
        entries = floor.nearest_weight.ravel(), floor.nearest.ravel(), starts
        return (
            rates,
            rates[0].sum(axis=0),
            sparse.csr_array(entries, shape=(len(floor.cells), floor.point_detection.shape[1])),
        )

    def log_likeness(self, floor_index: int, heard: Heard) -> np.ndarray:
        """[S, places] the log of the nearest points' mean likeness to each scan: the Sørensen-Dice distance between
        the two sets of APs, to the power -8."""
        rates, sizes, weights = self._tables(floor_index)
        common = heard.sums(rates, self.rows[floor_index, heard.ap], [(0, np.ones(len(heard.ap)))])[0]
        both = sizes + heard.total(self.share[heard.ap]).astype(np.float32)[:, None]
        distance = np.float32(1 + self.least_distance) - 2 * common / both
        return np.log(weights @ (1 / np.square(np.square(np.square(distance)))).T).T
