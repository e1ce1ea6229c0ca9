"""Which BSSIDs are one radio."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

MOST_SCANS, LEAST_LIKENESS = 20_000, 0.05


class Twins(NamedTuple):
    """Pairs of different APs, in both orders."""

    first: np.ndarray
    second: np.ndarray
    likeness: np.ndarray
    """From 0 to 1: how far the two are heard together and equally loud."""
    offset: np.ndarray
    """How much louder the first reads, in dB."""


def find_twins(readings: sparse.csr_array, variance: float) -> Twins:
    """From readings [scans, APs]. Two APs whose mean squared difference is `variance` have a likeness of 1/e."""
    readings = readings[:: max(1, readings.shape[0] // MOST_SCANS)]

    def table(values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values, readings.indices, readings.indptr), shape=readings.shape)

    # Positive, so that no product is a zero that the sparse result would leave out.
    level = readings.data - readings.data.min() + 1
    heard, rss = table(np.ones_like(level)), table(level)
    together, squares, sums = heard.T @ heard, table(level**2).T @ heard, rss.T @ heard
    # All these have the same entries, so once they are sorted their values line up.
    together, squares, products, of_first, of_second = (
        sparse.csr_array(matrix).sorted_indices()
        for matrix in (together, squares + squares.T, rss.T @ rss, sums, sums.T)
    )
    (first, second), count, times_heard = together.nonzero(), together.data, together.diagonal()
    likeness = np.exp(-(squares.data - 2 * products.data + variance) / (count + 1) / variance)
    likeness *= count / np.sqrt(times_heard[first] * times_heard[second])
    kept = (likeness > LEAST_LIKENESS) & (first != second)
    return Twins(first[kept], second[kept], likeness[kept], ((of_first.data - of_second.data) / count)[kept])
