"""A survey as a file in the plain layout."""

from collections.abc import Iterator

import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike, write_csv
from gpfp.core.survey import SCAN_COLUMNS, Survey

_PART_CELLS = 2_000_000


def write_survey(survey: Survey, path: PathLike) -> None:
    """Write the plain layout, which has no `id`, as CSV. A name that ends in .gz is compressed."""
    if clash := set(survey.aps).intersection(SCAN_COLUMNS):
        raise InputError(f"an AP is called {min(clash)}, which is a column of the plain layout; rename it")
    write_csv(_parts(survey), path)


def _parts(survey: Survey) -> Iterator[pd.DataFrame]:
    step = max(1, _PART_CELLS // max(1, len(survey.aps)))
    for start in range(0, max(1, len(survey)), step):
        yield survey.take(slice(start, start + step)).to_frame().drop(columns="id", errors="ignore")
