"""From posteriors over several floors to Fixes: the floor, a place in its free space, and the radius."""

from collections.abc import Sequence

import numpy as np

from gpfp.core.kernels import kernel
from gpfp.core.radio_map import RadioMap
from gpfp.positioning.estimators import CELL, LOG_MASS, MEDIAN_STEPS, RADIUS, SPREAD, Cloud, X, Y, estimate
from gpfp.positioning.fixes import Fixes
from gpfp.positioning.heard import Block

# Cells this many nats below the best are left out of a fix. The mean feels far cells; the median hardly does.
DEPTH = {"mean": 16.0, "median": 9.0, "map": 9.0}


class FixMaker:
    def __init__(self, radio_map: RadioMap, estimator: str, calibrated: bool) -> None:
        """The radius is the posterior's own, unless that is `calibrated`; then it is left to `error_bars`."""
        self.map, self.estimator, self.calibrated, self.depth = radio_map, estimator, calibrated, DEPTH[estimator]
        self._softening = float(radio_map.tuning.fix.softening) if calibrated else None
        self._cells = [np.ascontiguousarray(floor.cells, float) for floor in radio_map.floors]
        self._has_plans = any(floor.plan is not None for floor in radio_map.floors)

    def from_blocks(self, blocks: Sequence[Block], count: int) -> Fixes:
        """Each scan's fix, on its most probable floor; for `map`, on the floor of its most probable cell."""
        fixes, standing, best = Fixes.empty(count), np.full((3, count), -np.inf), np.full(count, -np.inf)
        peaks = [_peaks(block.values, block.values.argmax(axis=1), block.scans, best) for block in blocks]
        for block, peak in zip(blocks, peaks, strict=True):
            least, any_near = _least_kept(peak, block.scans, best, self.depth)
            if any_near:
                found = self._estimate(block.floor_index, Cloud.of(block, least))
                if block.cells is not None:  # a whole patch may outweigh the most probable place
                    found[CELL] = block.cells[np.arange(len(peak)), block.values[:, : block.single].argmax(axis=1)]
                score = peak if self.estimator == "map" else found[LOG_MASS]
                _keep_better(found, score, block.floor_index, block.scans, standing, *_columns(fixes))
        return self._in_free_space(fixes)

    def from_places(self, floor_index: int, places: np.ndarray, values: np.ndarray) -> Fixes:
        """For one scan that is known to be at one of these places, from their log weights."""
        kept = (values >= values[values.argmax()] - self.depth).nonzero()[0]
        # Along a track a posterior is compact, and its median is near its mean.
        return self.from_cloud(
            Cloud(np.array([0, len(kept)]), places[kept], values[kept]), floor_index, MEDIAN_STEPS // 3
        )

    def from_cloud(self, cloud: Cloud, floor_index: int = 0, median_steps: int = MEDIAN_STEPS) -> Fixes:
        """For scans that are all on one floor."""
        found, count = self._estimate(floor_index, cloud, median_steps), len(cloud.starts) - 1
        fixes, standing = Fixes.empty(count), np.full((3, count), -np.inf)
        _keep_better(found, found[LOG_MASS], floor_index, np.arange(count), standing, *_columns(fixes))
        return self._in_free_space(fixes)

    def _estimate(self, floor_index: int, cloud: Cloud, median_steps: int = MEDIAN_STEPS) -> np.ndarray:
        steps = {"map": 0, "mean": 1, "median": 1 + median_steps}[self.estimator]
        return estimate(*cloud, self._cells[floor_index], float(self.map.cell), steps, self._softening)

    def _in_free_space(self, fixes: Fixes) -> Fixes:
        for floor_index in set(fixes.floor_index.tolist()) - {-1} if self._has_plans else ():
            floor, scans = self.map.floors[floor_index], np.flatnonzero(fixes.floor_index == floor_index)
            if floor.plan is not None:
                for scan in scans[~floor.plan.is_free(fixes.xy[scans])]:  # between two corridors, say
                    cells = floor.cells[floor.area > 0]
                    fixes.xy[scan] = cells[np.square(cells - fixes.xy[scan]).sum(axis=1).argmin()]
        return fixes


def _columns(fixes: Fixes) -> tuple[np.ndarray, ...]:
    return fixes.xy, fixes.floor_index, fixes.cell, fixes.floor_probability, fixes.spread, fixes.radius


@kernel
def _peaks(values: np.ndarray, mode: np.ndarray, scans: np.ndarray, best: np.ndarray) -> np.ndarray:
    """The scans' highest values on one floor. They also raise `best`, which is over all floors."""
    peak = np.empty(len(scans))
    for n, scan in enumerate(scans):
        peak[n] = values[n, mode[n]]
        best[scan] = max(best[scan], peak[n])
    return peak


@kernel
def _least_kept(peak: np.ndarray, scans: np.ndarray, best: np.ndarray, depth: float) -> tuple[np.ndarray, bool]:
    """For `Cloud.of`, and whether any cell is kept. None is of a scan that suits another floor far better."""
    least, any_near = np.empty(len(scans), np.float32), False
    for n, scan in enumerate(scans):
        near = peak[n] > best[scan] - depth
        least[n], any_near = peak[n] - depth if near else np.inf, any_near or near
    return least, any_near


@kernel
def _keep_better(
    found: np.ndarray,
    score: np.ndarray,
    floor_index: int,
    scans: np.ndarray,
    standing: np.ndarray,
    xy: np.ndarray,
    floor_indices: np.ndarray,
    cell: np.ndarray,
    floor_probability: np.ndarray,
    spread: np.ndarray,
    radius: np.ndarray,
) -> None:
    """Takes one more floor's estimates. `standing` [3, S] carries the floors so far from call to call."""
    best_score, best_log_mass, evidence = standing[0], standing[1], standing[2]
    for n, scan in enumerate(scans):
        if np.isnan(found[LOG_MASS, n]):
            continue
        if score[n] > best_score[scan]:
            best_score[scan], best_log_mass[scan], floor_indices[scan] = score[n], found[LOG_MASS, n], floor_index
            xy[scan, 0], xy[scan, 1], cell[scan] = found[X, n], found[Y, n], found[CELL, n]
            spread[scan], radius[scan] = found[SPREAD, n], found[RADIUS, n]
        evidence[scan] = np.logaddexp(evidence[scan], found[LOG_MASS, n])
        floor_probability[scan] = np.exp(best_log_mass[scan] - evidence[scan])
