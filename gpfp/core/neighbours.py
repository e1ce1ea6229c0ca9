"""Local averages over survey points."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree


class Neighbours:
    """The survey points nearest to each of some places."""

    COUNT = 40

    def __init__(self, points: np.ndarray, places: np.ndarray) -> None:
        self.point_count = len(points)
        self.distance, self.index = KDTree(points).query(places, range(1, min(self.COUNT, len(points)) + 1))

    def weights(self, bandwidth: float, skip: int = 0) -> sparse.csr_array:
        """[places, points]. Rows sum to 1, and fall off with the squared distance beyond the bandwidth."""
        weight = 1 / (1 + (self.distance[:, skip:] / bandwidth) ** 2)
        weight /= weight.sum(axis=1, keepdims=True)
        starts = np.arange(len(weight) + 1) * weight.shape[1]
        entries = weight.astype(np.float32).ravel(), self.index[:, skip:].ravel(), starts
        return sparse.csr_array(entries, shape=(len(weight), self.point_count))


def spread_over(table: sparse.csr_array, weights: sparse.csr_array) -> np.ndarray:
    """[APs, points] and [places, points] -> [APs, places], the weighted sums."""
    return (table.astype(np.float32) @ weights.T.tocsr()).toarray()
