"""What a survey shows about its hardware: the gains of phones, and which BSSIDs are one radio."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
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


class _Repeats(NamedTuple):
    """A floor's readings that have another of the same AP at the same place. Floor by floor, a campus needs far less
    memory."""

    rows: np.ndarray
    """The floor's scans."""
    counts: np.ndarray
    """[scans] how many such readings each has."""
    pair: np.ndarray
    """[readings] a number for each place and AP."""
    rss: np.ndarray

    @classmethod
    def of(cls, survey: Survey, rows: np.ndarray, point_xy: np.ndarray) -> Self:
        (points, point), readings = distinct_rows(point_xy), survey.readings[rows]
        order, place = KDTree(points, leafsize=1).indices, np.empty(len(points), int)
        place[order] = (np.cumsum(np.minimum(np.bincount(point)[order], SCANS_A_PLACE)) - 1) // SCANS_A_PLACE
        scan = np.repeat(np.arange(len(rows)), np.diff(readings.indptr))
        pair = pd.factorize(place[point[scan]] * len(survey.aps) + readings.indices)[0].astype(np.int32)
        shared = np.bincount(pair)[pair] > 1
        return cls(rows, np.bincount(scan[shared], minlength=len(rows)), pair[shared], readings.data[shared])

    def totals(self, gain: np.ndarray) -> list[np.ndarray]:
        """[scans] each: without the gains, the sum of the differences from the places' means, and of their squares."""
        scan = np.repeat(np.arange(len(self.rows)), self.counts)
        level = self.rss - gain[scan]
        rest = level - np.bincount(self.pair, level)[self.pair] / np.bincount(self.pair)[self.pair]
        return [np.bincount(scan, values, len(self.rows)) for values in (rest, rest**2)]


def scan_gains(survey: Survey, point_xy: np.ndarray) -> tuple[np.ndarray, float]:
    """[scans] in dB: reading = (AP's level at the place) + (device's gain) + (scan's own), by alternating means.

    A place is a point that has repeats, or a few neighbouring points that have none. The second result is the
    variance of the scans' own gains, if those are too small to be among the first.
    """
    floors = [_Repeats.of(survey, rows, point_xy[rows]) for rows in rows_by_number(survey.floors()[0])]
    counts = np.zeros(len(survey), int)
    for floor in floors:
        counts[floor.rows] = floor.counts
    if not counts.any():
        return np.zeros(len(survey)), 0.0
    device = survey.scans["device"].factorize()[0] + 1 if "device" in survey.scans else np.zeros(len(survey), int)

    def totals(gain: np.ndarray) -> np.ndarray:
        """[2, scans] with these gains taken off, the sums of the residuals and of their squares."""
        sums = np.zeros((2, len(survey)))
        for floor in floors:
            sums[:, floor.rows] = floor.totals(gain[floor.rows])
        return sums

    gain = np.zeros(len(survey))
    for _ in range(ROUNDS if np.ptp(device) else 0):
        sums = np.bincount(device, totals(gain)[0] + counts * gain)
        gain = (sums / (np.bincount(device, counts) + DEVICE_SHRINKAGE))[device]
    sums, of_scans = totals(gain)
    squares = of_scans.sum()
    # The covariance of two APs' residuals in one scan is the variance of the scan's gain.
    common = (sums @ sums - squares) / max(counts @ (counts - 1), 1)
    if common > UNNAMED_PHONES:
        gain = gain + sums * common / (counts * common + max(squares / counts.sum() - common, 1e-9))
        common = 0
    return gain - gain.mean(), max(float(common), 0.0)


def twin_radios(survey: Survey, variance: float) -> sparse.csr_array:
    """[APs, APs] from 0 to 1, with an empty diagonal: how far two APs are heard together and equally loud."""
    first, second, likeness, _ = find_twins(survey.readings, variance)
    return sparse.csr_array((likeness, (first, second)), shape=(len(survey.aps),) * 2)
