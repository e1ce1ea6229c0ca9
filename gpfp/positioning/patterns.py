"""Was this set of APs heard together near a place?

Detection rates treat APs one by one. A survey point keeps which of them came and went together, such as the receivers
that were in service on the day that a street was driven, and so tells apart places that suit each AP alone.
"""

from functools import cache, cached_property

import numpy as np

from gpfp.core.kernels import ONE, TWO, ZERO, across, kernel, log
from gpfp.core.radio_map import RadioMap
from gpfp.positioning.heard import Block, Heard

SAMPLED_PLACES = 100


class Patterns:
    def __init__(self, radio_map: RadioMap, rows: np.ndarray) -> None:
        """`rows` is `Likelihood.rows`."""
        self.map, self.rows, self.share = radio_map, rows, radio_map.vote_shares.astype(np.float32)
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

    def _build(self, floor_index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        floor = self.map.floors[floor_index]
        rates = np.zeros((len(floor.aps) + 1, floor.point_detection.shape[1]), np.float32)
        np.multiply(floor.point_detection, self.share[floor.aps, None], out=rates[:-1])
        return rates, rates.sum(axis=0), floor.nearest.astype(np.uint32), floor.nearest_weight.astype(np.float32)

    def added_to(self, block: Block, heard: Heard) -> np.ndarray:
        """The block's values, plus a weight times the log of the nearest points' mean likeness to each scan: the
        Sørensen-Dice distance between the two sets of APs, to the power -8."""
        floor_index, scans, values = block
        readings = heard.starts, heard.ap, self.rows[floor_index], self.share
        constants = np.float32(self.least_distance), np.float32(self.map.tuning.scan.pattern_weight)
        return _with_likeness(values, scans, *readings, *self._tables(floor_index), *constants)


@kernel
def _with_likeness(
    values: np.ndarray,
    scans: np.ndarray,
    starts: np.ndarray,
    ap: np.ndarray,
    rows: np.ndarray,
    share: np.ndarray,
    rates: np.ndarray,
    sizes: np.ndarray,
    nearest: np.ndarray,
    nearest_weight: np.ndarray,
    least_distance: np.float32,
    weight: np.float32,
) -> np.ndarray:
    result, likeness = np.empty(values.shape, np.float32), np.empty(len(sizes), np.float32)
    for number, scan in enumerate(scans):
        common, size, row = np.zeros(len(sizes), np.float32), ZERO, result[number]
        for reading in range(starts[scan], starts[scan + 1]):
            size, rate = size + share[ap[reading]], rates[rows[ap[reading]]]
            for point in across(len(sizes)):
                common[point] += rate[point]
        for point in across(len(sizes)):
            distance = ONE + least_distance - TWO * common[point] / (sizes[point] + size)
            likeness[point] = ONE / np.square(np.square(np.square(distance)))
        for place in across(len(row)):
            mean = ZERO
            for rank in range(nearest.shape[1]):
                mean += nearest_weight[place, rank] * likeness[nearest[place, rank]]
            row[place] = mean
        for place in across(len(row)):
            row[place] = values[number, place] + weight * log(row[place])
    return result
