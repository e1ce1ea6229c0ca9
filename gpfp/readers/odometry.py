"""Odometry: a table of the metres that a walker or a robot has moved since the row before."""

import os
from typing import Any

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike
from gpfp.readers.surveys import read_points

SHARED_OPTIONS = ("time_unit", "date_order")
"""The scans' reading options that hold for their odometry too, since the two share a clock."""


def read_odometry(source: PathLike | pd.DataFrame, **reading: Any) -> pd.DataFrame:
    """`time`, `dx` and `dy`, with any `trajectory` and `device`, in the order of time and without incomplete rows."""
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise InputError(f"odometry is a DataFrame or the path of a table, not {type(source).__name__}")
    options = {name: reading[name] for name in SHARED_OPTIONS if reading.get(name) is not None}
    try:
        steps = read_points(source, x_column="dx", y_column="dy", coordinates="metres", **options)
        if "time" not in steps:
            raise InputError("it has no time")
    except InputError as error:
        raise InputError(f"odometry needs the columns time, dx and dy, and may have trajectory: {error}") from None
    steps = steps.rename(columns={"x": "dx", "y": "dy"})
    steps = steps[np.isfinite(steps[["time", "dx", "dy"]]).all(axis=1)]
    return steps.drop_duplicates().sort_values("time", kind="stable", ignore_index=True)
