"""Survey points and their lengths, in forms that a centimetre of jitter or one dense room does not change."""

from collections.abc import Sequence

import numpy as np
import scipy  # its parts load when first used, which keeps this module quick to import

from gpfp.core.repeats import distinct_rows

WAVELENGTH = 0.125
"""In metres, at 2.4 GHz. Scans nearer than this share their multipath."""
ADJACENT = 4
"""A point's neighbours on a square lattice."""


def diameter(points: np.ndarray) -> float:
    """The size of a floor: the diagonal of its points' bounding box, not counting stray points."""
    return float(np.hypot(*np.ptp(without_strays(points), axis=0)))


def without_strays(points: np.ndarray) -> np.ndarray:
    """Without those that are ten times as far from the middle as most, such as a mistyped position."""
    distance = np.hypot(*(points - np.median(points, axis=0)).T)
    usual = np.quantile(distance, 0.9, method="lower")
    return points[distance <= 10 * usual] if usual else points


def merged_positions(xy: np.ndarray, floor_index: np.ndarray, share: float) -> np.ndarray:
    """[scans, 2] each scan's point: the centre of the scans within a wavelength, or this `share` of the floor's size.

    Clusters grow around scans and not on a lattice, whose lines would cut a point's jittered repeats in two.
    """
    merged = np.empty_like(xy)
    for rows in rows_by_number(floor_index):
        size = diameter(xy[rows])
        radius = max(share * size, min(WAVELENGTH, size / 50)) or 1.0
        # Small squares first, so that a parked robot's thousands of scans cost no more than one.
        square = distinct_rows(np.round(xy[rows] / (radius / 3)))[1]
        centres = centres_of(xy[rows], square)
        leader = np.full(len(centres), -1)
        for number, near in enumerate(scipy.spatial.KDTree(centres).query_ball_point(centres, radius)):
            if leader[number] < 0:
                leader[[other for other in near if leader[other] < 0]] = number
        point = np.unique(leader, return_inverse=True)[1][square]
        merged[rows] = centres_of(xy[rows], point)[point]
    return merged


def rows_by_number(number: np.ndarray) -> list[np.ndarray]:
    """The rows that have each number, from 0."""
    return np.split(np.argsort(number, kind="stable"), np.cumsum(np.bincount(number))[:-1])


def centres_of(xy: np.ndarray, group: np.ndarray) -> np.ndarray:
    """[groups, 2] given each position's group, numbered from 0."""
    first = xy[np.unique(group, return_index=True)[1]]  # so that equal positions come back exactly
    return (
        first
        + np.column_stack([np.bincount(group, axis) for axis in (xy - first[group]).T]) / np.bincount(group)[:, None]
    )


def local_spacing(points: np.ndarray) -> np.ndarray:
    """[P] each point's mean distance to the adjacent ones, in metres. A stray point's is held to the floor's size."""
    if len(points) < 2:
        return np.ones(len(points))
    distance = scipy.spatial.KDTree(points).query(points, min(ADJACENT + 1, len(points)))[0]
    return np.minimum(distance[:, 1:].mean(axis=1), diameter(points))


def point_spacing(floors: Sequence[np.ndarray]) -> float:
    """The median local spacing, given each floor's points."""
    return float(np.median(np.concatenate([local_spacing(points) for points in floors])))
