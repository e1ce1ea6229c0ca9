"""The priors paper's equation 4 on a large grid, without the cells that cannot matter.

The lowest and highest mean of each AP in a tile bound the score of all its cells, so a tile that is skipped is
known to hold only cells that the estimator would drop anyway.
"""

import numpy as np

from gpfp.positioning.estimators import Cloud
from gpfp.positioning.heard import Heard
from gpfp.positioning.likelihoods import Gaussian

SIDE = 8
FEWEST_CELLS, SCANS_AT_ONCE = 10_000, 16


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
        slots = np.arange(heard.counts.max())[:, None]
        entries, real = np.minimum(heard.starts[:-1] + slots, heard.starts[1:] - 1), slots < heard.counts
        rows = self.likelihood.rows[0, heard.ap[entries]]  # [K, S]
        readings = ((heard.rss[entries] - self.likelihood.bias) * self.unit).astype(np.float32)[:, :, None]

        def squares(gaps: np.ndarray, real: np.ndarray) -> np.ndarray:
            gaps[~real] = 0
            return np.einsum("knc,knc->nc", gaps, gaps)

        bound = squares(np.maximum(np.maximum(self.low[rows] - readings, readings - self.high[rows]), 0), real)
        reached = (squares(self.first[rows] - readings, real) + self.cost[:, 0]).min(axis=1, keepdims=True)
        scan, tile = np.nonzero(bound + self.least_cost <= reached + np.float32(depth))
        gaps = self.mean.reshape(-1, SIDE**2).take(rows[:, scan] * len(self.cells) + tile, axis=0)
        gaps -= readings[:, scan]
        cost = squares(gaps, real[:, scan])
        cost += self.cost[tile]
        starts = np.searchsorted(scan, np.arange(len(heard) + 1)) * SIDE**2
        cost -= np.minimum.reduceat(cost.ravel(), starts[:-1])[scan, None]
        kept = np.flatnonzero(cost <= depth)
        return Cloud(np.searchsorted(kept, starts), self.cells[tile].ravel()[kept], -cost.ravel()[kept])
