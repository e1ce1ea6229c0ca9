"""A scan's calibrated posterior, from coarse to fine.

The scan is first weighed at the centre of every patch. The patches that hold most of the posterior are then weighed
place by place, and each other one counts as a whole, at its centre. So a sharp posterior is exact where it matters, a
broad one is smooth enough for the centres, and the far tail, which radius90 depends on, is not cut off.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from gpfp.core.kernels import LANES
from gpfp.positioning.calibrated import RULED_OUT_NATS, Calibrated, OnFloor
from gpfp.positioning.heard import Block, Heard
from gpfp.positioning.priors import Prior

FINE_PATCHES = 48
"""So many patches are weighed place by place, on each floor that a scan may be on."""
NEAR_PATCHES, NEAR_NATS = 4, 4.0
"""A posterior that is narrower than a patch can peak between centres, so the best centre may owe its lead to luck. A
floor therefore also stays if it is within NEAR_NATS of the last of the NEAR_PATCHES best on any floor."""


class PooledPriors(NamedTuple):
    of_fix: np.ndarray
    """[rows, LANES] as from `Patches.pooled`."""
    open: np.ndarray
    """The same for the open prior, which radius90 uses; see `error_bars`."""
    either: np.ndarray
    """[patches] an even mixture of the two, by which patches are picked."""


class Search:
    def __init__(
        self,
        likelihood: Calibrated,
        priors: Callable[[int], tuple[np.ndarray, np.ndarray]],
        scan_priors: Sequence[Prior],
        exact: bool,
    ) -> None:
        """`priors` gives a floor's prior of the fix and its open prior.

        If `exact`, or with priors that depend on the scan, all patches are weighed place by place.
        """
        self.likelihood, self.scan_priors, self.exact = likelihood, scan_priors, exact or bool(scan_priors)
        self._pooled = cache(lambda floor_index: self._pool(floor_index, *priors(floor_index)))

    def _pool(self, floor_index: int, *priors: np.ndarray) -> PooledPriors:
        patches = self.likelihood.patches(floor_index)
        of_fix, open_ = map(patches.pooled, priors)
        first, second = (prior[patches.count :].ravel()[: patches.count] for prior in (of_fix, open_))
        with np.errstate(invalid="ignore"):  # the priors may allow nothing but survey points, which have no area
            second = np.nan_to_num(second + np.logaddexp.reduce(first) - np.logaddexp.reduce(second), nan=-np.inf)
            return PooledPriors(of_fix, open_, np.logaddexp(first, second))

    def posteriors(self, heard: Heard, floor_indices: Sequence[int]) -> list[tuple[Block, np.ndarray]]:
        """For each floor that some scans may be on, their log posteriors; and the same under the open prior."""
        floors = self.likelihood.on_floors(heard, floor_indices, with_patterns=True)
        coarse = [floor.at(floor.patches.centre_rows) for floor in floors]
        masses = [
            values[:, : floor.patches.count] + self._pooled(floor.floor_index).either
            for floor, values in zip(floors, coarse, strict=True)
        ]
        if len(floors) == 1 or self.exact:
            return [self._refined(heard, *parts) for parts in zip(floors, coarse, masses, strict=True)]
        # A floor is dropped if its best patch, judged at the centre, is far below another floor's.
        peaks = np.full((len(floors), len(heard)), -np.inf, np.float32)
        unlucky = peaks[0].copy()
        for peak, floor, mass in zip(peaks, floors, masses, strict=True):
            peak[floor.scans] = mass.max(axis=1)
            rank = -min(NEAR_PATCHES, floor.patches.count)
            unlucky[floor.scans] = np.maximum(unlucky[floor.scans], np.partition(mass, rank, axis=1)[:, rank])
        likely = peaks >= np.minimum(peaks.max(axis=0) - RULED_OUT_NATS, unlucky - NEAR_NATS)
        return [
            self._refined(heard, floor.take(kept), values[kept], mass[kept])
            for floor, values, mass, here in zip(floors, coarse, masses, likely, strict=True)
            if len(kept := here[floor.scans].nonzero()[0])
        ]

    def _refined(self, heard: Heard, floor: OnFloor, coarse: np.ndarray, mass: np.ndarray) -> tuple[Block, np.ndarray]:
        patches, priors = floor.patches, self._pooled(floor.floor_index)
        count = patches.count if self.exact else min(FINE_PATCHES, patches.count)
        rows = np.empty((len(mass), count + len(patches.centre_rows)), np.uint32)
        rows[:, :count], rows[:, count:] = mass.argpartition(-count, axis=1)[:, -count:], patches.centre_rows
        fine = rows[:, :count]
        # A patch that is weighed place by place must not count at its centre too.
        coarse[np.arange(len(fine))[:, None], fine] = -np.inf
        values = np.concatenate([floor.at(fine), coarse], axis=1)
        places = patches.places.take(rows, axis=0).reshape(values.shape)
        for prior in self.scan_priors:
            of_places = prior.of_scans(self.likelihood.map, floor.floor_index, heard.take(floor.scans))
            values += np.take_along_axis(np.asarray(of_places), places, axis=1)
        of_fix, open_ = (values + prior.take(rows, axis=0).reshape(values.shape) for prior in priors[:2])
        return Block(floor.floor_index, floor.scans, of_fix, places, count * LANES), open_
