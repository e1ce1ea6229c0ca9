"""Opening a file or a DataFrame as a Table."""

import csv
import gzip
import io
import os
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.readers.cells import Part, Table, label
from gpfp.readers.delimited import DelimitedText
from gpfp.readers.options import MAX_APS, Options, check_limit
from gpfp.readers.workbooks import WORKBOOK_SIGNATURES, sheet_as_text

_ENCODING_SAMPLE = 1_000_000
_PART_CELLS = 8_000_000


@contextmanager
def open_table(source: Any, options: Options) -> Iterator[Table]:
    if isinstance(source, pd.DataFrame):
        yield _frame_table(source, options)
        return
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"expected a file name or a DataFrame, not {type(source).__name__}")
    path, name = Path(source), "standard input" if source == "-" else str(source)
    if path.is_dir():
        raise InputError(f"{name} is a folder; give a file, or use gpfp convert --format for a published data set")
    try:
        with open(0 if source == "-" else path, "rb", _ENCODING_SAMPLE, closefd=source != "-") as file:
            yield _file_table(file, name, options)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is a damaged or cut-off gzip file: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None
    except UnicodeError as error:
        raise InputError(f"{name} is not in the expected encoding ({error}); give its --encoding") from None
    except OverflowError:
        raise InputError(f"{name} has a number with hundreds of digits; it may have lost its separators") from None
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{name} is not a well-formed table; look for a stray quotation mark ({error})") from None


def _file_table(file: Any, name: str, options: Options) -> Table:
    if file.peek(2).startswith(b"\x1f\x8b"):
        file = io.BufferedReader(gzip.GzipFile(fileobj=file), _ENCODING_SAMPLE)
    sample = file.peek(_ENCODING_SAMPLE)
    if sample.startswith(WORKBOOK_SIGNATURES):
        sheet, text = sheet_as_text(file, name, options)
        table = DelimitedText(io.StringIO(text), name, replace(options, separator=",")).table
        table.form.insert(0, f"sheet {sheet!r}")
        table.row_word = "row"
        return table
    if sample.lstrip(b"\xef\xbb\xbf \r\n").startswith(
        (b'{"', b"{\n", b"{\r", b"[{", b"[\n", b"<?xml", b"<!DOC", b"\x89")
    ):
        raise InputError(f"{name} is not a table; surveys are CSV, TSV, text, gzip or Excel files")
    encoding = options.encoding or _encoding(sample)
    try:
        # SSIDs are arbitrary bytes. Escaping those that do not decode keeps different names apart.
        stream = io.TextIOWrapper(file, encoding, errors="backslashreplace")
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a known text encoding") from None
    table = DelimitedText(stream, name, options).table
    if not encoding.lower().startswith("utf-8"):
        table.form.insert(0, encoding)
    return table


def _encoding(sample: bytes) -> str:
    if sample.isascii() and b"\0" not in sample:  # nothing to detect, and the detector takes 60 ms to load
        return "utf-8"
    import chardet

    if b"\0" not in sample[:100]:  # rows of digits would drown the few lines that have letters
        sample = b"\n".join(line for line in sample.splitlines() if not line.isascii())
    found = chardet.detect(
        sample, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=_ENCODING_SAMPLE, prefer_superset=True
    )
    return found["encoding"] or "utf-8"


def _frame_table(frame: pd.DataFrame, options: Options) -> Table:
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None and "time" not in frame:
        frame = frame.rename_axis("time")
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    check_limit("the table", frame.shape[1], MAX_APS, "columns")

    def parts(_: Collection[int]) -> Iterator[Part]:
        step = max(1, _PART_CELLS // max(1, frame.shape[1]))
        for start in range(0, len(frame), step):
            rows = frame if len(frame) <= step else frame.iloc[start : start + step]
            yield Part(table, rows, np.arange(len(rows)) + start + 1, np.zeros(len(rows), bool))

    table = Table("the table", _column_names(tuple(frame.columns.tolist())), parts, row_word="row", is_file=False)
    table.decimal = options.decimal
    return table


@lru_cache(maxsize=8)
def _column_names(columns: tuple[Any, ...]) -> tuple[str, ...]:
    """Cached, because a live tracker passes the same thousand names with every scan."""
    return tuple(label(name[-1] or name[0] if isinstance(name, tuple) else name) for name in columns)
