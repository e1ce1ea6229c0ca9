"""The seconds between a walk's scans."""

import numpy as np
import pandas as pd

UNTIMED_SECONDS = 2.0
"""Between scans that have no time, or the same one."""


def in_time(times: np.ndarray, live: bool) -> tuple[np.ndarray, np.ndarray]:
    """The order of a walk's scans, and the seconds before each. A scan without a time follows the row before it."""
    stamps = pd.Series(times).ffill().bfill().fillna(0).sort_values(kind="stable")
    if not live:  # scans with one stamp, as from a clock of whole minutes, are spread out up to the next
        stamps[:] = stamps.mask(stamps.duplicated()).reset_index(drop=True).interpolate().to_numpy()
    return stamps.index.to_numpy(), stamps.diff().replace(0, UNTIMED_SECONDS).fillna(0).to_numpy()
