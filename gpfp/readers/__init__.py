"""Tables and floor plans as users bring them."""

from typing import Any

import pandas as pd

from gpfp.files import PathLike
from gpfp.survey import SCAN_COLUMNS, Conventions, Survey

Source = Survey | pd.DataFrame | PathLike


def read_scans(source: Source, like: Conventions | None = None, **options: Any) -> Survey:
    """Scans, with or without positions."""
    if isinstance(source, Survey):
        return source
    table = source if isinstance(source, pd.DataFrame) else pd.read_csv(source, low_memory=False)
    known = [name for name in SCAN_COLUMNS if name in table]
    rss = table.drop(columns=known)
    return Survey.from_dense(table[known], rss.to_numpy(float), list(rss.columns))


def read_survey(source: Source, like: Conventions | None = None, **options: Any) -> Survey:
    """Scans that all have a position."""
    return read_scans(source, like, **options)
