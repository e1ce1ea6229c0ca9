"""What a survey shows about its hardware: the gains of phones, and which BSSIDs are one radio."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from gpfp.core.geometry import rows_by_number
from gpfp.core.repeats import distinct_rows
from gpfp.core.survey import Survey
from gpfp.core.twins import find_twins

ROUNDS, SCANS_A_PLACE = 8, 3
# A device's gain is drawn towards 0 as if by this many readings.
DEVICE_SHRINKAGE = 20
UNNAMED_PHONES = 9.0
"""Scans get gains of their own if those vary by more than this, in dB². Less is mostly the place's own."""


def scan_gains(survey: Survey, point_xy: np.ndarray) -> tuple[np.ndarray, float]:
    """[scans] in dB: reading = (AP's level at the place) + (device's gain) + (scan's own), by alternating means.

    A place is a point that has repeats, or a few neighbouring points that have none. The second result is the
    variance of the scans' own gains, if those are too small to be among the first.
    """
    readings, place = survey.readings, np.empty(len(survey), np.int64)
    for rows in rows_by_number(survey.floors()[0]):
        points, point = distinct_rows(point_xy[rows])
        order, leaf = KDTree(points, leafsize=1).indices, np.empty(len(points), int)
        scans = np.minimum(np.bincount(point)[order], SCANS_A_PLACE)
        leaf[order] = (np.cumsum(scans) - 1) // SCANS_A_PLACE
        place[rows] = rows[0] * len(survey) + leaf[point]
    scan = np.repeat(np.arange(len(survey)), survey.heard_counts)
    pair = np.unique(place, return_inverse=True)[1][scan] * len(survey.aps) + readings.indices
    _, pair, size = np.unique(pair, return_inverse=True, return_counts=True)
    shared = size[pair] > 1
    scan, pair, rss = scan[shared], pair[shared], readings.data[shared]
    if not len(rss):
        return np.zeros(len(survey)), 0.0
    device = survey.scans["device"].factorize()[0] + 1 if "device" in survey.scans else np.zeros(len(survey), int)
    counts = np.bincount(scan, minlength=len(survey))

    def residuals(gain: np.ndarray) -> np.ndarray:
        return rss - (np.bincount(pair, rss - gain[scan], len(size)) / size)[pair]

    gain = np.zeros(len(survey))
    for _ in range(ROUNDS if np.ptp(device) else 0):
        sums = np.bincount(device, np.bincount(scan, residuals(gain), len(survey)))
        gain = (sums / (np.bincount(device, counts) + DEVICE_SHRINKAGE))[device]
    rest = residuals(gain) - gain[scan]
    sums, squares = np.bincount(scan, rest, len(survey)), rest @ rest
    # The covariance of two APs' residuals in one scan is the variance of the scan's gain.
    common = (sums @ sums - squares) / max(counts @ (counts - 1), 1)
    if common > UNNAMED_PHONES:
        gain = gain + sums * common / (counts * common + max(squares / len(rest) - common, 1e-9))
        common = 0
    return gain - gain.mean(), max(float(common), 0.0)


def twin_radios(survey: Survey, variance: float) -> sparse.csr_array:
    """[APs, APs] from 0 to 1, with an empty diagonal: how far two APs are heard together and equally loud."""
    first, second, likeness, _ = find_twins(survey.readings, variance)
    return sparse.csr_array((likeness, (first, second)), shape=(len(survey.aps),) * 2)
