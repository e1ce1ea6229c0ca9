"""Does a scan fit the map at all? A posterior cannot say: it sums to 1 wherever the scan was taken."""

import numpy as np

from gpfp.core.floor_map import strength
from gpfp.positioning.fixes import Fixes
from gpfp.positioning.heard import Heard
from gpfp.positioning.likelihoods import Likelihood


class FitCheck:
    def __init__(self, likelihood: Likelihood) -> None:
        self.map, self.rows, self.likelihood = likelihood.map, likelihood.rows, likelihood

    def poor(self, known: Heard, unknown: Heard, fixes: Fixes) -> np.ndarray:
        misfit, unlikeness = self.measures(known, unknown.total(self._strength(unknown.rss)), fixes)
        return (misfit > self.map.calibration.worst_misfit) | (unlikeness > self.map.calibration.worst_unlikeness)

    def measures(
        self, known: Heard, unknown_strength: np.ndarray | float, fixes: Fixes
    ) -> tuple[np.ndarray, np.ndarray]:
        """At each scan's best cell: its mean squared standard score, less a common offset; and the Sørensen distance
        of its strengths from the expected ones, which also sees unknown APs and silent ones."""
        mean, detection, variance = self.at_cells(known, fixes.floor_index, fixes.cell, "variance")
        residual, votes = known.rss - mean, np.maximum(known.counts, 1)
        offset = known.total(residual) / (votes + 1)
        misfit = known.total((residual - offset[known.scan]) ** 2 / variance) / (votes + 1)
        loudness, expected = self._strength(known.rss), detection * self._strength(mean)
        everything = known.total(expected)
        if not self.map.imported:  # on an imported map, a scan reports only some transmitters
            for floor_index in np.unique(fixes.floor_index[fixes.floor_index >= 0]):
                floor, (cells, cell) = (
                    self.map.floors[floor_index],
                    np.unique(fixes.cell[fixes.floor_index == floor_index], return_inverse=True),
                )
                totals = (floor.detection[:, cells] * self._strength(floor.mean[:, cells])).sum(axis=0, dtype=float)
                everything[fixes.floor_index == floor_index] = totals[cell]
        both = known.total(loudness) + unknown_strength + everything
        return misfit, 1 - (2 * known.total(np.minimum(loudness, expected)) + 1) / (both + 1)

    def at_cells(self, heard: Heard, floor_indices: np.ndarray, cells: np.ndarray, variance: str) -> np.ndarray:
        """[3, E] the mean, detection rate and the named variance of each reading's AP, at a cell for each scan."""
        values = np.tile([[self.map.weak], [0.0], [self.likelihood.usual_variance]], len(heard.ap))
        for floor_index in np.unique(floor_indices[floor_indices >= 0]):
            floor, entries = self.map.floors[floor_index], heard.entries(np.flatnonzero(floor_indices == floor_index))
            entries = entries[self.rows[floor_index, heard.ap[entries]] < len(floor.aps)]
            at = self.rows[floor_index, heard.ap[entries]], cells[heard.scan[entries]]
            values[:, entries] = floor.mean[at], floor.detection[at], getattr(floor, variance)[at]
        return values

    def _strength(self, rss: np.ndarray) -> np.ndarray:
        return strength(rss, self.map.weak)
