"""Outputs are written whole or not at all, never over an input, and in the format that their ending names."""

import bz2
import gzip
import json
import lzma
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError

PathLike = str | os.PathLike[str]

# Text that a spreadsheet would run as a formula. Signed numbers, such as floor -1, are safe.
FORMULA = r"[=@\t\r]|[+-](?![\d.]+$)"
_STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1")


def is_standard_output(path: PathLike) -> bool:
    return os.fspath(path) in _STANDARD_OUTPUT


def _is_stream(path: PathLike) -> bool:
    """A pipe, a device or an open descriptor. The last may lead to a file, which is the shell's to replace or not."""
    file = Path(path)
    if is_standard_output(path) or file.parent in (Path("/dev/fd"), Path("/proc/self/fd")):
        return True
    return file.exists() and (file == Path("/dev/stderr") or not (file.is_file() or file.is_dir()))


def check_output(output: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or that is one of the inputs."""
    if _is_stream(output):
        return
    output = Path(output)
    if output.is_dir():
        raise InputError(f"{output} is a folder; give a file name")
    if not output.parent.is_dir():
        raise InputError(f"cannot write {output}: there is no folder {output.parent}")
    files = [Path("/dev/stdin" if path == "-" else path) for path in inputs if path]
    if output.exists() and any(file.exists() and output.samefile(file) for file in files):
        raise InputError(f"{output} is also an input; choose another output name")


def check_table_output(output: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """`check_output` for what `write_table` will write."""
    check_output(output, inputs)
    _format_of(output)


def check_map_output(output: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """`check_output` for a map."""
    check_output(output, inputs)
    if Path(output).suffix.lower() not in ("", ".nc", ".nc4", ".h5", ".hdf5", ".map", ".gpfp", ".tmp"):
        raise InputError(f"a map is a NetCDF file, which {output} would not be; end the name in .nc")


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """A scratch file of the same name, which replaces `path`, or is sent down it, only once the block has finished."""
    check_output(path)
    target = None if _is_stream(path) else Path(path).resolve()
    with _scratch_folder(target and target.parent) as folder:
        scratch = folder / Path(path).name
        yield scratch
        with scratch.open("rb+") as written:
            if target is not None:
                os.fsync(written.fileno())
            elif is_standard_output(path):
                sys.stdout.flush()
                shutil.copyfileobj(written, sys.stdout.buffer)
                sys.stdout.buffer.flush()
            else:
                with Path(path).open("ab") as stream:
                    shutil.copyfileobj(written, stream)
        if target is not None:
            if target.exists():
                with suppress(PermissionError, AttributeError):  # only root may give a file away, and Windows nobody
                    os.chown(scratch, -1, target.stat().st_gid)
                    os.chown(scratch, target.stat().st_uid, -1)
                shutil.copymode(target, scratch)
            scratch.replace(target)


_scratch_folders: set[str] = set()


@contextmanager
def _scratch_folder(parent: Path | None) -> Iterator[Path]:
    """SIGTERM would end the process without unwinding, so unless the caller handles it, it first removes the folder."""
    unhandled = threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == 0
    if unhandled:
        signal.signal(signal.SIGTERM, _clean_up_and_end)
    folder = ""
    try:
        with tempfile.TemporaryDirectory(dir=parent, prefix=".gpfp-") as folder:
            _scratch_folders.add(folder)
            yield Path(folder)
    finally:
        _scratch_folders.discard(folder)
        if unhandled:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _clean_up_and_end(number: int, _frame: object) -> None:
    for folder in list(_scratch_folders):
        shutil.rmtree(folder, ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    sys.exit(128 + number)  # a container's first process outlives a signal that it does not handle


def as_text(values: pd.Series) -> pd.Series:
    """Put an apostrophe before each text that a spreadsheet would take for a formula."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    text = values.astype("str")
    return text.mask(text.str.match(FORMULA), "'" + text)


def _write_delimited(parts: Iterable[pd.DataFrame], file: TextIO, separator: str = ",") -> None:
    for number, table in enumerate(parts):
        header = as_text(table.columns.to_series().astype("str")).tolist()
        text = {name: as_text(table[name]) for name in table.select_dtypes(exclude=["number", "bool"])}
        table.assign(**text).to_csv(file, sep=separator, index=False, header=False if number else header)


def json_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """With None for NaN and infinity, which JSON has not."""
    plain = table.astype(object).where(table.notna() & ~table.isin([np.inf, -np.inf]), None)
    return plain.to_dict("records") or [{}] * len(table)


def _json_objects(parts: Iterable[pd.DataFrame]) -> Iterator[str]:
    for table in parts:
        for row in json_rows(table):
            yield json.dumps(row, ensure_ascii=False, default=str)


def _write_json_lines(parts: Iterable[pd.DataFrame], file: TextIO) -> None:
    file.writelines(f"{row}\n" for row in _json_objects(parts))


def _write_json(parts: Iterable[pd.DataFrame], file: TextIO) -> None:
    file.write("[")
    file.writelines(f"{',' * bool(number)}\n{row}" for number, row in enumerate(_json_objects(parts)))
    file.write("\n]\n")


TableWriter = Callable[[Iterable[pd.DataFrame], TextIO], None]
TABLE_FORMATS: dict[str, TableWriter] = {
    ".csv": _write_delimited,
    ".tsv": partial(_write_delimited, separator="\t"),
    ".json": _write_json,
    ".jsonl": _write_json_lines,
}
_SAME_AS = {".ndjson": ".jsonl", ".tab": ".tsv"} | dict.fromkeys(["", ".txt", ".dat", ".out", ".tmp"], ".csv")
_COMPRESSIONS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def _format_of(path: PathLike) -> tuple[TableWriter, Any]:
    """The writer, and the function that opens the file for it."""
    name = Path(Path(path).name.lower())
    ending = Path(name.stem).suffix if name.suffix in _COMPRESSIONS else name.suffix
    if (writer := TABLE_FORMATS.get(_SAME_AS.get(ending, ending))) is None:
        raise InputError(
            f"cannot write {path}: a table's name ends in {', '.join(TABLE_FORMATS)}, "
            f"and to be compressed, then in {', '.join(_COMPRESSIONS)}"
        )
    return writer, _COMPRESSIONS.get(name.suffix, open)


def write_table(tables: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write a table, or the successive parts of one, in the format that the ending names. `-` is standard output."""
    writer, opener = _format_of(path)
    with whole_file(path) as scratch, opener(scratch, "wt", encoding="utf-8", newline="") as file:
        writer([tables] if isinstance(tables, pd.DataFrame) else tables, file)
