"""What a survey shows about its hardware: the gains of phones, which BSSIDs are one radio, how fast it moved."""

import numpy as np
from scipy import sparse

from gpfp.core.repeats import distinct_rows
from gpfp.core.survey import Survey

ROUNDS = 8
# A device's gain is drawn towards 0 as if by this many readings.
DEVICE_SHRINKAGE = 20
# Two BSSIDs whose readings differ by this mean square are 1/e one radio.
TWIN_DB2 = 25.0
TWIN_SCANS, LEAST_LIKENESS = 20_000, 0.05


def scan_gains(survey: Survey, spacing: float) -> np.ndarray:
    """[scans] in dB: reading = (AP's level at the place) + (device's gain) + (scan's own), by alternating means.

    A place is a point if points have repeats, and else a square of a few points.
    """
    floor_index, readings = survey.floors()[0], survey.readings
    place = distinct_rows(survey.xy)[1]
    if (
        np.median(
            np.bincount(place * (floor_index.max() + 1) + floor_index)[place * (floor_index.max() + 1) + floor_index]
        )
        < 3
    ):
        place = distinct_rows(np.floor(survey.xy / (2 * spacing)))[1]
    scan = np.repeat(np.arange(len(survey)), survey.heard_counts)
    pair = (place * (floor_index.max() + 1) + floor_index)[scan] * len(survey.aps) + readings.indices
    _, pair, size = np.unique(pair, return_inverse=True, return_counts=True)
    shared = size[pair] > 1
    scan, pair, rss = scan[shared], pair[shared], readings.data[shared]
    if not len(rss):
        return np.zeros(len(survey))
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
    if common > 0:
        gain = gain + sums * common / (counts * common + max(squares / len(rest) - common, 1e-9))
    return gain - gain.mean()


def twin_radios(survey: Survey) -> sparse.csr_array:
    """[APs, APs] from 0 to 1, with an empty diagonal: how far two APs are heard together and equally loud."""
    readings = survey.readings[:: max(1, len(survey) // TWIN_SCANS)]

    def table(values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values, readings.indices, readings.indptr), shape=readings.shape)

    # Positive, so that no product is a zero that the sparse result would leave out.
    level = readings.data - readings.data.min() + 1
    heard, rss, squares = table(np.ones_like(level)), table(level), table(level**2)
    together, sums = heard.T @ heard, squares.T @ heard
    first, second = together.nonzero()
    count, times_heard = together[first, second], together.diagonal()
    difference = (sums + sums.T)[first, second] - 2 * (rss.T @ rss)[first, second]
    likeness = np.exp(-(difference + TWIN_DB2) / (count + 1) / TWIN_DB2)
    likeness *= count / np.sqrt(times_heard[first] * times_heard[second])
    kept = (likeness > LEAST_LIKENESS) & (first != second)
    return sparse.csr_array((likeness[kept], (first[kept], second[kept])), shape=together.shape)


def walking_speed(survey: Survey) -> float | None:
    """The usual speed of the survey's walks while they moved, in m/s, if it has timed walks."""
    if "trajectory" not in survey.scans or "time" not in survey.scans:
        return None
    steps = survey.scans.sort_values("time", kind="stable").groupby("trajectory")[["x", "y", "time"]].diff()
    speeds = (np.hypot(steps["x"], steps["y"]) / steps["time"])[steps["time"] > 0]
    moving = speeds[speeds > speeds.quantile(0.9) / 5]
    return float(moving.median()) if len(moving) >= 10 and len(moving) > len(speeds) / 4 else None
