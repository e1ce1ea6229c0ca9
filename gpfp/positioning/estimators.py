"""From a posterior over one floor's cells to a fix and a radius."""

from typing import NamedTuple

import numpy as np

from gpfp.core.kernels import ZERO, across, added, exp, kernel
from gpfp.positioning.heard import Block

MEDIAN_STEPS = 6
# Weiszfeld's iteration converges for any step up to twice its own (Ostresh, 1978).
OVER_RELAXATION = 1.6
QUANTILE_STEPS = 100
"""A posterior's own radius is found to within its spread over this: a histogram is cheaper than sorting."""
X, Y, CELL, LOG_MASS, SPREAD, RADIUS = range(6)
"""The rows of `estimate`. The cell is the best one, the spread is the posterior's mean distance from the fix, and the
radius holds 90% of it."""


class Cloud(NamedTuple):
    """S posteriors without their negligible cells, one after the other."""

    starts: np.ndarray
    """[S + 1]"""
    cell: np.ndarray
    """[E]"""
    log_weight: np.ndarray
    """[E] float32"""

    @classmethod
    def of(cls, block: Block, least: np.ndarray) -> "Cloud":
        """The cells whose log weights are at least [S]."""
        values, count = block.values, block.values.shape[1]
        kept = (values >= least[:, None]).ravel().nonzero()[0]
        starts = kept.searchsorted(np.arange(0, values.size + 1, count))
        cell = kept - kept // count * count if block.cells is None else block.cells.take(kept).astype(np.intp)
        return cls(starts, cell, values.take(kept))


@kernel
def estimate(
    starts: np.ndarray,
    cell: np.ndarray,
    log_weight: np.ndarray,
    cells: np.ndarray,
    side: float,
    steps: int,
    softening: float | None,
) -> np.ndarray:
    """[6, S] from the parts of a Cloud, and the centres and side of the floor's cells.

    A fix starts at the best cell. Its first step is to the mean, and the others are towards the median.
    A calibrated posterior has a `softening` (see FixTuning), and gets its radius elsewhere.
    """
    found = np.full((6, len(starts) - 1), np.nan)
    # A cell is a square and not a point, so no fix is at distance 0 from it.
    half_cell = np.float32(side**2 / 4)
    for scan in range(len(starts) - 1):
        at, values = cell[starts[scan] : starts[scan + 1]], log_weight[starts[scan] : starts[scan + 1]]
        if not len(at):
            continue
        best, count, work = values.argmax(), len(at), np.empty((4, len(at)), np.float32)
        x, y, weight, distance = work[0], work[1], work[2], work[3]
        fix_x, fix_y, peak, mass = cells[at[best], 0], cells[at[best], 1], values[best], 0.0
        for n in across(count):
            x[n], y[n] = cells[at[n], 0] - fix_x, cells[at[n], 1] - fix_y
        for n in across(count):
            weight[n] = exp(values[n] - peak)
            mass = added(mass, weight[n])
        dx, dy, least_square = ZERO, ZERO, half_cell
        for step in range(steps):
            if softening is not None and step == 1:
                moment = 0.0
                for n in across(count):
                    moment = added(moment, weight[n] * np.sqrt(np.square(x[n] - dx) + np.square(y[n] - dy)))
                least_square = np.float32((softening * moment / mass) ** 2 + half_cell / 25)
            pull_x, pull_y, pulls = 0.0, 0.0, 0.0
            for n in across(count):
                away_x, away_y = x[n] - dx, y[n] - dy
                pull = weight[n] / np.sqrt(away_x * away_x + away_y * away_y + least_square) if step else weight[n]
                pull_x, pull_y, pulls = added(pull_x, pull * away_x), added(pull_y, pull * away_y), added(pulls, pull)
            length = (OVER_RELAXATION if 0 < step < steps - 1 else 1.0) / pulls
            dx, dy = np.float32(dx + length * pull_x), np.float32(dy + length * pull_y)
        moment = 0.0
        for n in across(count):
            distance[n] = np.sqrt(np.square(x[n] - dx) + np.square(y[n] - dy) + half_cell)
            moment = added(moment, weight[n] * distance[n])
        found[X, scan], found[Y, scan], found[CELL, scan] = fix_x + dx, fix_y + dy, at[best]
        found[LOG_MASS, scan], found[SPREAD, scan] = peak + np.log(mass), moment / mass
        if softening is None:
            width, bins = np.float32(moment / mass / QUANTILE_STEPS), np.empty(count, np.int32)
            for n in across(count):  # Markov's inequality bounds the quantile
                bins[n] = np.minimum(distance[n] / width, np.float32(10 * QUANTILE_STEPS + 1))
            found[RADIUS, scan] = ((np.bincount(bins, weight).cumsum() < 0.9 * mass).sum() + 1) * width
    return found
