"""From a posterior over one floor's cells to a fix and a radius."""

from typing import NamedTuple

import numpy as np

MEDIAN_STEPS = 6
# Weiszfeld's iteration converges for any step up to twice its own (Ostresh, 1978).
OVER_RELAXATION = 1.6


class Cloud(NamedTuple):
    """S posteriors without their negligible cells, one after the other."""

    starts: np.ndarray
    """[S]"""
    sizes: np.ndarray
    cell: np.ndarray
    """[E]"""
    weight: np.ndarray
    """[E] relative to the scan's largest."""

    @classmethod
    def of(cls, values: np.ndarray, peak: np.ndarray, depth: float) -> "Cloud":
        """The cells of log weights [S, C] that are within `depth` of each row's `peak`."""
        kept = np.flatnonzero(values >= (peak - np.float32(depth))[:, None])
        bounds = np.searchsorted(kept, np.arange(len(values) + 1) * values.shape[1])
        sizes = np.diff(bounds)
        cell = kept - np.repeat(np.arange(len(values)) * values.shape[1], sizes)
        return cls(bounds[:-1], sizes, cell, np.exp(values.ravel()[kept] - np.repeat(peak, sizes)))

    def of_scans(self, chosen: np.ndarray) -> "Cloud":
        if chosen.all():
            return self
        kept, sizes = chosen.repeat(self.sizes), self.sizes[chosen]
        return Cloud(np.cumsum(sizes) - sizes, sizes, self.cell[kept], self.weight[kept])

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts)

    def each(self, values: np.ndarray) -> np.ndarray:
        """[S] -> [E], or what broadcasts to it."""
        return values if len(values) == 1 else values.repeat(self.sizes)


class Estimate(NamedTuple):
    xy: np.ndarray
    spread: np.ndarray
    """The posterior's mean distance from the fix."""
    radius: np.ndarray | None
    """The radius around the fix that holds 90% of the posterior."""


def estimate(
    cloud: Cloud,
    cells: np.ndarray,
    offsets: np.ndarray,
    mode: np.ndarray,
    cell: float,
    estimator: str,
    softening: float | None,
    steps: int = MEDIAN_STEPS,
) -> Estimate:
    """`offsets` is `cells` less the first of them, as complex64 x + iy. `mode` [S] is each posterior's best cell.

    A calibrated posterior has a `softening` (see FixTuning), and gets its radius elsewhere.
    """
    away, start = offsets[cloud.cell] - cloud.each(offsets[mode]), cells[mode]
    mass, shift = cloud.total(cloud.weight), np.zeros(len(mode), np.complex64)

    def move(weight: np.ndarray, length: float) -> None:
        step = cloud.total(weight * away) * (length / cloud.total(weight))
        np.add(shift, step, out=shift)
        np.subtract(away, cloud.each(step), out=away)

    def distance(least_square: np.ndarray | np.floating) -> np.ndarray:
        return np.sqrt(np.square(np.abs(away)) + least_square)

    # A cell is a square and not a point, so no fix is at distance 0 from it.
    least_square = half_cell = np.float32(cell**2 / 4)
    if estimator != "map":
        move(cloud.weight, 1)
    if estimator == "median":
        if softening is not None:
            near = np.float32(softening) * cloud.total(cloud.weight * distance(np.float32(0))) / mass
            least_square = cloud.each(near**2) + half_cell / 25
        for step in range(steps):
            move(cloud.weight / distance(least_square), OVER_RELAXATION if step < steps - 1 else 1)
    distances = distance(half_cell)
    spread = cloud.total(cloud.weight * distances) / mass
    radius = _quantile(cloud, distances, spread, 0.9) if softening is None else None
    return Estimate(start + shift.view(np.float32).reshape(-1, 2), spread, radius)


def _quantile(cloud: Cloud, values: np.ndarray, mean: np.ndarray, share: float) -> np.ndarray:
    """A weighted quantile of each scan's values, to within 1% of their mean. A histogram is cheaper than sorting."""
    steps = 100
    bins = int(steps / (1 - share)) + 2  # Markov's inequality bounds the quantile
    index = np.minimum(values * cloud.each(steps / mean), bins - 1).astype(np.intp)
    counts = np.bincount(index + cloud.each(np.arange(len(mean)) * bins), cloud.weight, len(mean) * bins)
    below = counts.reshape(-1, bins).cumsum(axis=1)
    return ((below < share * below[:, -1:]).sum(axis=1) + 1) * mean / steps
