"""Was this set of APs heard together near a place?

Detection rates treat APs one by one. A survey point keeps which of them came and went together, such as the receivers
that were in service on the day that a street was driven, and so tells apart places that suit each AP alone.
"""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from gpfp.core.floor_map import ALL_SCANS
from gpfp.core.kernels import LANES, ONE, TWO, ZERO, across, kernel, log
from gpfp.core.radio_map import RadioMap
from gpfp.positioning.heard import Heard
from gpfp.positioning.patches import Patches

SAMPLED_PLACES = 100


class Patterns:
    def __init__(self, radio_map: RadioMap, patches: Callable[[int], Patches]) -> None:
        self.map, self.patches, self.share = radio_map, patches, radio_map.vote_shares.astype(np.float32)
        self._tables = cache(self._build)

    @cached_property
    def least_distance(self) -> float:
        """Added to every distance, so that chance cannot make two sets very alike. It is how much the sets of
        neighbouring points differ, on the floor that has most."""
        floor, tuning = max(self.map.floors, key=lambda floor: len(floor.points)), self.map.tuning.scan
        pairs = floor.nearest[:: len(floor.cells) // SAMPLED_PLACES + 1, :2]
        one, other = (floor.point_detection[:, points] / ALL_SCANS for points in pairs.T[[0, -1]])
        distances = 1 - 2 * (one * other).sum(axis=0) / ((one + other).sum(axis=0) + 1e-9)
        return max(tuning.pattern_floor, float(np.median(distances)))

    def _build(self, floor_index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        floor = self.map.floors[floor_index]
        rates = np.ascontiguousarray(floor.point_detection)
        sizes = np.einsum("a,ap->p", self.share[floor.aps] / ALL_SCANS, rates)
        places = self.patches(floor_index).places
        nearest, weight = (values[places].swapaxes(1, 2) for values in (floor.nearest, floor.nearest_weight))
        return rates, sizes, nearest.astype(np.uint32, order="C"), weight.astype(np.float32, order="C")

    def likeness(self, heard: Heard, floor_index: int, scans: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
        """[scans, points] the Sørensen-Dice distance between the two sets of APs, to the power -8; None for a floor
        without points. `rows` has each reading's row on the floor."""
        if not len(self.map.floors[floor_index].points):
            return None
        readings = heard.starts, heard.ap, rows, self.share
        return _likeness(scans, *readings, *self._tables(floor_index)[:2], np.float32(self.least_distance))

    def add_to(self, values: np.ndarray, floor_index: int, likeness: np.ndarray, patch_rows: np.ndarray) -> None:
        """To the values of `OnFloor.at`, a weight times the log of the nearest points' mean likeness."""
        weight = np.float32(self.map.tuning.scan.pattern_weight)
        _add_likeness(values, likeness, patch_rows, *self._tables(floor_index)[2:], weight)


@kernel
def _likeness(
    scans: np.ndarray,
    starts: np.ndarray,
    ap: np.ndarray,
    rows: np.ndarray,
    share: np.ndarray,
    rates: np.ndarray,
    sizes: np.ndarray,
    least_distance: np.float32,
) -> np.ndarray:
    likeness = np.empty((len(scans), len(sizes)), np.float32)
    for number, scan in enumerate(scans):
        common, size = np.zeros(len(sizes), np.float32), ZERO
        for reading in range(starts[scan], starts[scan + 1]):
            size += share[ap[reading]]
            if rows[reading] < len(rates):
                rate, unit = rates[rows[reading]], share[ap[reading]] / np.float32(ALL_SCANS)
                for point in across(len(sizes)):
                    common[point] += unit * np.float32(rate[point])
        for point in across(len(sizes)):
            distance = ONE + least_distance - TWO * common[point] / (sizes[point] + size)
            likeness[number, point] = ONE / np.square(np.square(np.square(distance)))
    return likeness


@kernel
def _add_likeness(
    values: np.ndarray,
    likeness: np.ndarray,
    patch_rows: np.ndarray,
    nearest: np.ndarray,
    nearest_weight: np.ndarray,
    weight: np.float32,
) -> None:
    means = np.empty(values.shape[1], np.float32)
    by_patch = means.reshape(-1, LANES)
    for scan in range(len(values)):
        at, of_points = patch_rows[scan % len(patch_rows)], likeness[scan]
        means[:] = 0
        for n in across(len(at)):
            row = at[n]
            for rank in range(nearest.shape[1]):
                for lane in across(LANES):
                    by_patch[n, lane] += nearest_weight[row, rank, lane] * of_points[nearest[row, rank, lane]]
        for place in across(len(means)):
            values[scan, place] += weight * log(means[place])
