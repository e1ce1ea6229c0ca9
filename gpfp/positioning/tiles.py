"""The priors paper's equation 4 on a large grid, without the cells that cannot matter.

The lowest and highest mean of each AP in a tile bound the score of all its cells, so a tile that is skipped is
known to hold only cells that the estimator would drop anyway.
"""

import numpy as np

from gpfp.core.kernels import ZERO, across, kernel
from gpfp.positioning.estimators import Cloud
from gpfp.positioning.heard import Heard
from gpfp.positioning.likelihoods import Gaussian

SIDE = 8
FEWEST_CELLS = 10_000


class Tiles:
    """For a map of one floor, a likelihood with one variance, and a `prior` [C] that is the same for all scans."""

    def __init__(self, likelihood: Gaussian, variance: float, prior: np.ndarray) -> None:
        floor, self.likelihood, self.unit = likelihood.map.floors[0], likelihood, np.float32((2 * variance) ** -0.5)
        square = np.floor((floor.cells - floor.cells.min(axis=0)) / (SIDE * likelihood.map.cell) + 1e-6)
        order = np.lexsort(square.T)
        order = order[prior[order] > -np.inf]
        padding = -len(order) % SIDE**2
        self.cells = np.pad(order, (0, padding), "edge").reshape(-1, SIDE**2)
        self.cost = np.pad(-prior[order], (0, padding), constant_values=np.inf).reshape(self.cells.shape)
        self.mean = likelihood.padded(floor.mean, likelihood.map.weak).take(self.cells, axis=1) * self.unit
        """[rows, tiles, cells of a tile]"""
        self.low, self.high, self.first = self.mean.min(axis=2), self.mean.max(axis=2), self.mean[:, :, 0].copy()
        self.least_cost = self.cost.min(axis=1)

    def cloud(self, heard: Heard, depth: float) -> Cloud:
        """The scans' posteriors."""
        readings = ((heard.rss - self.likelihood.bias) * self.unit).astype(np.float32)
        scans = heard.starts, self.likelihood.rows[0, heard.ap], readings
        extremes = self.low, self.high, self.first, self.least_cost
        scan, tile = _may_matter(*scans, *extremes, self.cost, np.float32(depth)).nonzero()
        starts = scan.searchsorted(np.arange(len(heard) + 1))
        cost = _costs(*scans, self.mean, self.cost, starts, tile.copy())
        cost -= np.minimum.reduceat(cost.ravel(), starts[:-1] * SIDE**2)[scan, None]
        kept = np.flatnonzero(cost <= depth)
        return Cloud(kept.searchsorted(starts * SIDE**2), self.cells.take(tile, axis=0).take(kept), -cost.take(kept))


@kernel
def _may_matter(
    starts: np.ndarray,
    rows: np.ndarray,
    readings: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    first: np.ndarray,
    least_cost: np.ndarray,
    cost: np.ndarray,
    depth: np.float32,
) -> np.ndarray:
    """[S, tiles] whether a tile's bound is within `depth` of the best of all tiles' first cells."""
    matters, of_first = np.empty((len(starts) - 1, len(cost)), np.bool_), cost[:, 0].copy()
    for scan in range(len(matters)):
        bound, reached = least_cost.copy(), of_first.copy()
        for reading in range(starts[scan], starts[scan + 1]):
            row, r = rows[reading], readings[reading]
            for tile in across(len(cost)):
                bound[tile] += np.square(np.maximum(np.maximum(low[row, tile] - r, r - high[row, tile]), ZERO))
                reached[tile] += np.square(first[row, tile] - r)
        limit = reached.min() + depth
        for tile in across(len(cost)):
            matters[scan, tile] = bound[tile] <= limit
    return matters


@kernel
def _costs(
    starts: np.ndarray,
    rows: np.ndarray,
    readings: np.ndarray,
    mean: np.ndarray,
    cost: np.ndarray,
    tile_starts: np.ndarray,
    tiles: np.ndarray,
) -> np.ndarray:
    """[tiles, cells of a tile] the negative log posterior, in each scan's own tiles."""
    costs, size = np.empty((len(tiles), cost.shape[1]), np.float32), cost.shape[1]
    for scan in range(len(starts) - 1):
        for n in across(tile_starts[scan + 1], tile_starts[scan]):
            tile = tiles[n]
            for cell in across(size):
                costs[n, cell] = cost[tile, cell]
            for reading in range(starts[scan], starts[scan + 1]):
                row, r = rows[reading], readings[reading]
                for cell in across(size):
                    costs[n, cell] += np.square(mean[row, tile, cell] - r)
    return costs
