"""The lengths of a set of survey points."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree


def point_spacing(floors: Sequence[np.ndarray]) -> float:
    """The usual distance from a survey point to the four nearest, given each floor's distinct points."""
    gaps = [KDTree(points).query(points, min(5, len(points)))[0][:, 1:].mean(1) for points in floors if len(points) > 1]
    return float(np.median(np.concatenate(gaps))) if gaps else 1.0


def diameter(points: np.ndarray) -> float:
    """The size of a floor, not counting stray points."""
    usual = np.quantile(np.hypot(*(points - np.median(points, axis=0)).T), 0.8, method="lower")
    return float(min(np.hypot(*np.ptp(points, axis=0)), 4 * usual))
