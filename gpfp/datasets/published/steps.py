"""Steps from a phone's accelerometer and rotation vector, for a phone that is held in front and points ahead."""

import numpy as np
import pandas as pd
from scipy import signal
from scipy.spatial.transform import Rotation

FASTEST_STEPS = 3.0
"""A second."""
LEAST_BOUNCE = 1.0
"""In m/s², from a step's trough to its peak."""
STEP_FACTOR = 0.4
"""A step's length in metres is about this times the fourth root of its bounce. `track` learns the true scale."""


def steps(accelerations: np.ndarray, rotations: np.ndarray) -> pd.DataFrame:
    """`time`, `dx` to the east and `dy` to the north. Both arrays are rows of seconds, x, y and z, as Android's."""
    accelerations, rotations = (
        rows[np.unique(rows[:, 0], return_index=True)[1]] for rows in (accelerations, rotations)
    )
    times = accelerations[:, 0]
    rate = 1 / np.median(np.diff(times)) if len(times) > 1 else 0
    if rate <= 2 * FASTEST_STEPS or len(times) < 2 * rate or not len(rotations):
        return pd.DataFrame(columns=["time", "dx", "dy"], dtype=float)
    low_pass = signal.butter(2, FASTEST_STEPS, fs=rate, output="sos")
    size = signal.sosfiltfilt(low_pass, np.linalg.norm(accelerations[:, 1:], axis=1))
    peaks, found = signal.find_peaks(size, distance=rate / FASTEST_STEPS, prominence=LEAST_BOUNCE, wlen=int(2 * rate))
    # Android's rotation vector is the vector part of the unit quaternion from the phone's axes to east, north and up.
    vector = rotations[rotations[:, 0].searchsorted(times[peaks]).clip(max=len(rotations) - 1), 1:]
    scalar = np.sqrt(np.maximum(1 - np.square(vector).sum(axis=1), 0))
    east, north, _ = Rotation.from_quat(np.column_stack([vector, scalar])).apply([0, 1, 0]).T
    moved = STEP_FACTOR * found["prominences"] ** 0.25 * np.exp(1j * np.arctan2(north, east))
    return pd.DataFrame({"time": times[peaks], "dx": moved.real.round(3), "dy": moved.imag.round(3)})
