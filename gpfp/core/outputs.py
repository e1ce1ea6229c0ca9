"""Outputs are written whole or not at all, and never over an input."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from gpfp.core.errors import InputError

PathLike = str | os.PathLike[str]

# Text that a spreadsheet would run as a formula. Signed numbers, such as floor -1, are safe.
FORMULA = r"[=@\t\r]|[+-](?![\d.]+$)"


def check_output(output: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or that is one of the inputs."""
    output = Path(output)
    if output.is_dir():
        raise InputError(f"{output} is a folder; give a file name")
    if not output.parent.is_dir():
        raise InputError(f"cannot write {output}: there is no folder {output.parent}")
    if output.exists() and any(path and Path(path).exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is also an input; choose another output name")


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """A scratch file of the same name, which replaces `path` only once the block has finished."""
    check_output(path)
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not a regular file; give a file name")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".gpfp-") as folder:
        scratch = Path(folder) / Path(path).name
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)


def as_text(values: pd.Series) -> pd.Series:
    """Put an apostrophe before each text that a spreadsheet would take for a formula."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    text = values.astype("str")
    return text.mask(text.str.match(FORMULA), "'" + text)


def write_csv(tables: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write a table, or the successive parts of one, as CSV. A name that ends in .gz is compressed."""
    with whole_file(path) as scratch:
        for part, table in enumerate([tables] if isinstance(tables, pd.DataFrame) else tables):
            header = as_text(table.columns.to_series().astype("str")).tolist()
            text = {name: as_text(table[name]) for name in table.select_dtypes(exclude=["number", "bool"])}
            table.assign(**text).to_csv(scratch, index=False, header=False if part else header, mode="a")
