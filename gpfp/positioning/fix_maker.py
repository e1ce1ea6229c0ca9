"""From posteriors over several floors to Fixes: the floor, a place in its free space, and the radius."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from gpfp.core.radio_map import RadioMap
from gpfp.positioning.estimators import MEDIAN_STEPS, Cloud, estimate
from gpfp.positioning.fixes import Fixes
from gpfp.positioning.heard import Block

# Cells this many nats below the best are left out of a fix. The mean feels far cells; the median hardly does.
DEPTH = {"mean": 16.0, "median": 9.0, "map": 9.0}


class FixMaker:
    def __init__(self, radio_map: RadioMap, estimator: str, calibrated: bool) -> None:
        """The radius is the posterior's own, unless that is `calibrated`; then it is left to `error_bars`."""
        self.map, self.estimator, self.calibrated, self.depth = radio_map, estimator, calibrated, DEPTH[estimator]
        self._offsets = cache(self._offsets_on)

    def _offsets_on(self, floor_index: int) -> np.ndarray:
        cells = self.map.floors[floor_index].cells
        return ((cells - cells[0]) @ [1, 1j]).astype(np.complex64)

    def from_blocks(self, blocks: Sequence[Block], count: int) -> Fixes:
        """Each scan's fix, on its most probable floor; for `map`, on the floor of its most probable cell."""
        fixes, modes = Fixes.empty(count), [block.values.argmax(axis=1) for block in blocks]
        peaks = np.full((2, len(blocks), count), -np.inf, np.float32)
        peak, log_mass = peaks
        for row, (_, scans, values) in enumerate(blocks):
            peak[row, scans] = values[np.arange(len(scans)), modes[row]]
        best, clouds = peak.max(axis=0), {}
        for row, (_, scans, values) in enumerate(blocks):
            near = np.flatnonzero(peak[row, scans] > best[scans] - self.depth)
            if len(near):
                values = values if len(near) == len(scans) else values[near]
                cloud = Cloud.of(values, peak[row, scans[near]], self.depth)
                log_mass[row, scans[near]] = peak[row, scans[near]] + np.log(cloud.total(cloud.weight))
                clouds[row] = cloud, scans[near], modes[row][near]
        winner, evidence = (peak if self.estimator == "map" else log_mass).argmax(axis=0), np.logaddexp.reduce(log_mass)
        for row, (cloud, scans, mode) in clouds.items():
            if (won := winner[scans] == row).any():
                floor_index, scans = blocks[row].floor_index, scans[won]
                fixes.floor_index[scans], fixes.cell[scans] = floor_index, mode[won]
                fixes.floor_probability[scans] = np.exp(log_mass[row, scans] - evidence[scans])
                self._place(fixes, scans, floor_index, cloud.of_scans(won))
        return fixes

    def from_places(self, floor_index: int, places: np.ndarray, values: np.ndarray) -> Fixes:
        """For one scan that is known to be at one of these places, from their log weights."""
        best = values.argmax()
        kept = (values >= values[best] - self.depth).nonzero()[0]
        cloud = Cloud(np.zeros(1, np.intp), np.array([len(kept)]), places[kept], np.exp(values[kept] - values[best]))
        # Along a track a posterior is compact, and its median is near its mean.
        return self.from_cloud(cloud, places[best : best + 1], floor_index, MEDIAN_STEPS // 3)

    def from_cloud(self, cloud: Cloud, mode: np.ndarray, floor_index: int = 0, steps: int = MEDIAN_STEPS) -> Fixes:
        """For scans that are all on one floor. `mode` is each one's best cell."""
        fixes = Fixes.empty(len(mode))
        fixes.cell[:], fixes.floor_index[:], fixes.floor_probability[:] = mode, floor_index, 1
        self._place(fixes, slice(None), floor_index, cloud, steps)
        return fixes

    def _place(
        self, fixes: Fixes, scans: np.ndarray | slice, floor_index: int, cloud: Cloud, steps: int = MEDIAN_STEPS
    ) -> None:
        floor = self.map.floors[floor_index]
        xy, spread, radius = estimate(
            cloud,
            floor.cells,
            self._offsets(floor_index),
            fixes.cell[scans],
            self.map.cell,
            self.estimator,
            self.map.tuning.fix.softening if self.calibrated else None,
            steps,
        )
        if floor.plan is not None:
            for row in np.flatnonzero(~floor.plan.is_free(xy)):  # between two corridors, say
                cells = floor.cells[floor.area > 0]
                xy[row] = cells[np.square(cells - xy[row]).sum(axis=1).argmin()]
        fixes.xy[scans], fixes.spread[scans] = xy, spread
        if radius is not None:
            fixes.radius[scans] = radius
