"""A survey as a file in the plain layout."""

import os
from collections.abc import Iterator
from typing import Any

import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike, check_table_output, write_table
from gpfp.core.survey import SCAN_COLUMNS, Survey
from gpfp.readers.surveys import Source, read_scans

_PART_CELLS = 2_000_000


def write_survey(survey: Source, path: PathLike, **reading: Any) -> None:
    """Write scans in the plain layout, which has no `id`.

    Args:
        survey: A path, a DataFrame or a Survey.
        path: The file to write. Its ending picks the format: .csv, .tsv, .json or .jsonl, then perhaps .gz.
        **reading: The options of `read_survey`.

    >>> gpfp.write_survey(survey, "survey.csv")
    """
    check_table_output(path, [survey] if isinstance(survey, str | os.PathLike) else [])
    survey = read_scans(survey, **reading)
    if clash := set(survey.aps).intersection(SCAN_COLUMNS):
        raise InputError(f"an AP is called {min(clash)}, which is a column of the plain layout; rename it")
    write_table(_parts(survey), path)


def _parts(survey: Survey) -> Iterator[pd.DataFrame]:
    step = max(1, _PART_CELLS // max(1, len(survey.aps)))
    for start in range(0, max(1, len(survey)), step):
        yield survey.take(slice(start, start + step)).to_frame().drop(columns="id", errors="ignore")
