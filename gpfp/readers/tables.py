"""Opening a file or a DataFrame as a Table."""

import bz2
import csv
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, TextIO

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.readers.cells import Table, frame_table
from gpfp.readers.delimited import DelimitedText
from gpfp.readers.layouts import other_layout
from gpfp.readers.options import MAX_APS, Options, check_limit
from gpfp.readers.workbooks import WORKBOOK_SIGNATURES, sheet_as_text

_SAMPLE = 1_000_000
_COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


@contextmanager
def open_table(source: Any, options: Options) -> Iterator[Table]:
    if isinstance(source, pd.DataFrame):
        yield _frame_table(source, options)
        return
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"expected a file name or a DataFrame, not {type(source).__name__}")
    name = "standard input" if source == "-" else str(source)
    try:
        with open(0 if source == "-" else source, "rb", _SAMPLE, closefd=source != "-") as file, ExitStack() as stack:
            yield _file_table(file, name, options, stack)
    except IsADirectoryError:
        raise InputError(f"{name} is a folder; give a file, or use gpfp convert --format") from None
    except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
        raise InputError(f"{name} is a damaged or cut-off compressed file: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from None
    except UnicodeError as error:
        raise InputError(f"{name} is not in the expected encoding ({error}); give its --encoding") from None
    except OverflowError:
        raise InputError(f"{name} has a number with hundreds of digits; it may have lost its separators") from None
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{name} is not a well-formed table; look for a stray quotation mark ({error})") from None


def _file_table(file: Any, name: str, options: Options, stack: ExitStack) -> Table:
    for signature, opener in _COMPRESSIONS.items():
        file = io.BufferedReader(opener(file), _SAMPLE) if file.peek(8).startswith(signature) else file
    sample, form = file.peek(_SAMPLE), []
    if sample.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"<?xml", b"<!DOC", b"\x89", b"PAR1", b"(\xb5/\xfd")):
        raise InputError(f"{name} is not a table; surveys are CSV, text, JSON or Excel files")
    if is_workbook := sample.startswith(WORKBOOK_SIGNATURES):
        sheet, text = sheet_as_text(file, name, options)
        stream: TextIO = io.StringIO(text)
        form, options = [f"sheet {sheet!r}"], replace(options, separator=",")
    else:
        encoding = options.encoding or _encoding(sample)
        form = [] if encoding.lower().startswith("utf-8") else [encoding]
        try:
            # SSIDs are arbitrary bytes. Escaping those that do not decode keeps different names apart.
            stream = stack.enter_context(io.TextIOWrapper(file, encoding, errors="backslashreplace"))
        except LookupError:
            raise InputError(f"--encoding {encoding} is not a known text encoding") from None
    start = stream.read(_SAMPLE).removeprefix("\ufeff")
    table = other_layout(start, stream, name, options) or DelimitedText(stream, name, options, start).table
    table.form[:0], table.row_word = form, "row" if is_workbook else table.row_word
    return table


def _encoding(sample: bytes) -> str:
    # To any detector, one stray byte rules UTF-8 out. So text that is mostly valid UTF-8 is not shown to it.
    text = sample.decode("utf-8", "replace")
    if "\0" not in text[:100] and len(sample) - len(text) >= text.count("\ufffd"):
        return "utf-8"
    import chardet

    letters = b"\n".join(line for line in sample.splitlines() if not line.isascii())  # digits would drown them
    era, shown = chardet.EncodingEra.MODERN_WEB, sample if b"\0" in sample[:100] else letters
    return chardet.detect(shown, encoding_era=era, max_bytes=_SAMPLE, prefer_superset=True)["encoding"] or "utf-8"


def _frame_table(frame: pd.DataFrame, options: Options) -> Table:
    if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None and "time" not in frame:
        frame = frame.rename_axis("time")
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    check_limit("the table", frame.shape[1], MAX_APS, "columns")
    table = frame_table(frame, "the table", np.arange(len(frame)) + 1)
    table.row_word, table.decimal = "row", options.decimal
    return table
