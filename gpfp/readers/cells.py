"""A table as named columns that arrive in parts, and its cells as numbers."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.outputs import FORMULA
from gpfp.readers.names import is_bssid, shorten, some
from gpfp.readers.options import Named

NO_VALUE = {"", "na", "n/a", "#n/a", "#nv", "<na>", "nan", "-nan", "null", "none", "nil", "-", "--", "–", "—", "?"}

_PART_CELLS = 8_000_000
_UNIT_AFTER = re.compile(r"(?<=\d)\s*(?:dbm?|m|°)$")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SURE_MARK = {
    ".": re.compile(r"[-+]?(?:\d*\.\d+(?:e[-+]?\d+)?|\d{1,3}(?:,\d{3})+\.\d*|\d{1,3}(?:,\d{3}){2,})"),
    ",": re.compile(r"[-+]?(?:\d*,\d+(?:e[-+]?\d+)?|\d{1,3}(?:\.\d{3})+,\d*|\d{1,3}(?:\.\d{3}){2,})"),
}
_ESCAPED = re.compile(f"'(?:{FORMULA})")


@dataclass
class Table:
    name: str
    columns: tuple[str, ...]
    parts: Callable[[Collection[int]], Iterator["Part"]]
    """The rows, once through. The columns that are passed stay text."""
    notes: list[str] = field(default_factory=list)
    form: list[str] = field(default_factory=list)
    """What was unusual about the file, for the summary."""
    decimal: str | None = None
    has_header: bool = True
    bare: bool = True
    """Nothing stands above the header."""
    row_word: str = "line"
    named: Named = ()
    """The roles that the file's layout fixes, each before its column."""
    scan_of_row: np.ndarray | None = None
    """Each row's scan, if the layout tells."""
    may_skip_lines: bool = False
    """A line is one reading among many, so a few broken ones are left out."""


@dataclass
class Part:
    """Successive rows of a table. Columns go by position."""

    table: Table
    frame: pd.DataFrame
    lines: np.ndarray
    """Where each row is in the file."""
    blank: np.ndarray
    """Which rows are nothing but separators."""

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, column: int) -> pd.Series:
        return self.frame.iloc[:, column]

    def take(self, rows: np.ndarray) -> "Part":
        return self if rows.all() else Part(self.table, self.frame[rows], self.lines[rows], self.blank[rows])

    def refuse(self, row: int, column: int, problem: str) -> InputError:
        table, value = self.table, shorten(str(self.frame.iloc[row, column]).strip())
        name = some([table.columns[column] or str(column + 1)])
        return InputError(f"{table.name}, {table.row_word} {self.lines[row]}, column {name}: {value!r} {problem}")

    @np.errstate(over="ignore")
    def try_numbers(self, columns: Sequence[int]) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Values [rows, columns], NaN where there is none, and by place in `columns` the rows that are not numbers."""
        try:
            if len(self) <= 16:  # picking columns costs pandas far more than copying a few rows
                return self.frame.to_numpy()[:, columns].astype(float), {}
            return self.frame.iloc[:, columns].to_numpy(float), {}
        except (ValueError, TypeError, OverflowError):
            values, bad = np.empty((len(self), len(columns)), order="F"), {}
        for place, column in enumerate(columns):
            values[:, place], bad[place] = to_numbers(self.column(column), self.table.decimal)
        return values, {place: rows for place, rows in bad.items() if len(rows)}

    def readings(self, columns: Sequence[int]) -> np.ndarray:
        """Values [rows, columns] of columns that must hold numbers."""
        values, bad = self.try_numbers(columns)
        for place, rows in bad.items():
            raise self.not_a_number(rows[0], columns[place])
        return values

    def numbers(self, column: int) -> np.ndarray:
        """One column's values, each finite or NaN."""
        values, wrong = to_numbers(self.column(column), self.table.decimal)
        if len(wrong):
            raise self.not_a_number(wrong[0], column)
        if (huge := np.abs(values) > 1e30).any():
            raise self.refuse(int(huge.argmax()), column, "is out of range")
        return values

    def not_a_number(self, row: int, column: int) -> InputError:
        if _EITHER_MARK.fullmatch(tidy(self.frame.iloc[row, column])):
            return self.refuse(row, column, "may have a decimal or a thousands mark; say which with --decimal")
        is_name = is_bssid(str(self.frame.iloc[row, column]).strip())
        return self.refuse(row, column, "is a BSSID among readings; use a long table" if is_name else "is not a number")

    def labels(self, column: int, empty: Collection[str] = ("",)) -> np.ndarray:
        """One column as an array of text, None where a cell is one of `empty`."""
        codes, distinct = _distinct(self.column(column))
        return np.array([*(None if text.lower() in empty else text for text in map(label, distinct)), None], object)[
            codes
        ]


def frame_table(frame: pd.DataFrame, name: str, lines: np.ndarray) -> Table:
    def parts(_: Collection[int]) -> Iterator[Part]:
        step = max(1, _PART_CELLS // max(1, frame.shape[1]))
        for start in range(0, len(frame), step):
            rows = frame if len(frame) <= step else frame.iloc[start : start + step]
            yield Part(table, rows, lines[start : start + step], np.zeros(len(rows), bool))

    names = [key[-1] or key[0] for key in frame.columns] if frame.columns.nlevels > 1 else frame.columns.tolist()
    table = Table(name, tuple(map(label, names)), parts)
    return table


def _distinct(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's place among the distinct cells, -1 where it is empty, and those cells."""
    try:
        return pd.factorize(cells.to_numpy(object))
    except TypeError:  # a DataFrame's cells can hold lists
        return pd.factorize(cells.astype("str").to_numpy(object))


@lru_cache(maxsize=2**16, typed=True)
def label(value: Any) -> str:
    """A name as it was meant, without the apostrophe that guards spreadsheets from formulas."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = unicodedata.normalize("NFC", str(value)).strip()
    return text[1:].strip() if _ESCAPED.match(text) else text


def tidy(cell: Any) -> str:
    """A cell with the usual ways of typing a number undone, but for its decimal and thousands marks."""
    text = unicodedata.normalize("NFKC", str(cell)).strip().lower().removeprefix("'")
    if text in NO_VALUE:
        return ""
    text = _SPACED_THOUSANDS.sub("", _UNIT_AFTER.sub("", re.sub("[−–] ?", "-", text)))
    if text.startswith("(") and text.endswith(")"):
        return "-" + text[1:-1]
    return "-" + text[:-1] if text.endswith("-") else text


def sure_mark(text: str) -> str | None:
    """The decimal mark that a number proves. 1,234 proves none."""
    marks = (mark for mark, pattern in _SURE_MARK.items() if pattern.fullmatch(text))
    return None if _EITHER_MARK.fullmatch(text) else next(marks, None)


def to_number(text: str, decimal: str | None) -> float | None:
    """The value of a tidied cell: NaN if it is empty, None if it is no number."""
    if mark := decimal if _EITHER_MARK.fullmatch(text) else sure_mark(text):
        text = text.replace("," if mark == "." else ".", "").replace(",", ".")
    try:
        return None if "_" in text else float(text or "nan")
    except ValueError:
        return None


def to_numbers(cells: pd.Series, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """A column's values, NaN where there is none, and the rows that hold something else."""
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(float, na_value=np.nan), np.empty(0, int)
    codes, distinct = _distinct(cells)
    texts = ["" if isinstance(cell, float) else tidy(cell) for cell in distinct]
    marks = {mark for mark in map(sure_mark, texts) if mark}
    decimal = marks.pop() if len(marks) == 1 else decimal
    pairs = zip(distinct, texts, strict=True)
    values = [*(cell if isinstance(cell, float) else to_number(text, decimal) for cell, text in pairs), np.nan]
    wrong = np.array([value is None for value in values])
    return np.array(values, float)[codes], np.flatnonzero(wrong[codes])
