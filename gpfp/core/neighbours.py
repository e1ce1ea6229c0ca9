"""Local averages over survey points."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from gpfp.core.geometry import ADJACENT


class Neighbours:
    """The `count` survey points nearest to each of some places. `spacing` [P] is the points' local spacing."""

    def __init__(self, points: np.ndarray, spacing: np.ndarray, places: np.ndarray, count: int) -> None:
        self.point_count = len(points)
        self.distance, self.index = KDTree(points).query(places, range(1, min(count, len(points)) + 1))
        self.spacing = spacing[self.index[:, :ADJACENT]].mean(axis=1)
        """[places] the local spacing there."""

    def weights(self, reach: float) -> sparse.csr_array:
        """[places, points]. Rows sum to 1, and fall off with the squared distance beyond `reach` local spacings."""
        weight = 1 / (1 + (self.distance / (reach * self.spacing[:, None])) ** 2)
        weight /= weight.sum(axis=1, keepdims=True)
        starts = np.arange(len(weight) + 1) * weight.shape[1]
        entries = weight.astype(np.float32).ravel(), self.index.ravel(), starts
        return sparse.csr_array(entries, shape=(len(weight), self.point_count))


def spread_over(table: sparse.csr_array, weights: sparse.csr_array) -> np.ndarray:
    """[APs, points] and [places, points] -> [APs, places], the weighted sums."""
    return (table.astype(np.float32) @ weights.T.tocsr()).toarray()
