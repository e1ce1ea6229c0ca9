"""Times as seconds, from numbers in any usual unit and from dates in any usual spelling."""

import re
import warnings
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from gpfp.readers.cells import NO_VALUE, Part, frame_table, to_numbers
from gpfp.readers.options import Options
from gpfp.readers.vocabulary import unit_of

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNIT_NAMES = {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds", "days": "spreadsheet days"}
_SLOWEST_PACE, _ROWS_TIMED = 100.0, 20_000
_SPREADSHEET_DAY_OF_1970 = 25569
_DAY_AND_MONTH = r"^(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d\d)(?!\d)"
_CLOCK = r"(?i)\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]m)?"
_RESPELLINGS = (
    (r"^(?=\d\d:\d\d[.,]\d+$)", "00:"),  # a spreadsheet's minutes:seconds
    (r"(?<=\d\d)[_T ](\d\d)[-_.](\d\d)[-_.](\d\d)(?=(?:\.\d+)?$)", r" \1:\2:\3"),  # as in file names
    (r"(?:GMT|UTC)(?=[+-]\d)| \(.*\)$", ""),  # pandas would turn the sign of GMT+01:00 round, as POSIX does
    (r" (?![AP]M)[A-Z]{2,5}(?= \d{4}$|$)", ""),  # zone abbreviations are ambiguous, so the time is taken as written
)


class Clock:
    """Reads a time column. The unit and the date order that the first part shows hold for the rest."""

    def __init__(self, column: int, date_column: int | None, streams: list[int], options: Options) -> None:
        """Rows that agree in the `streams` columns follow each other at the pace of scanning."""
        self.column, self.date_column, self.streams = column, date_column, streams
        self.unit, self.order = options.time_unit, options.date_order

    def seconds(self, part: Part) -> np.ndarray:
        cells = part.column(self.column)
        if cells.dtype.kind in "Mm":
            return _seconds(pd.Index(cells))
        # A spreadsheet may mix clock times with fractions of a day, so one text is enough. A sample saves time.
        if len(to_numbers(cells.iloc[:20], part.table.decimal)[1]) or len(to_numbers(cells, part.table.decimal)[1]):
            return self._from_text(part, cells)
        values = part.numbers(self.column)
        if np.isnan(values).all():
            return values
        if self.unit is None:
            self.unit = self._find_unit(part, values)
            part.table.form += [f"time in {name}" for unit, name in _UNIT_NAMES.items() if unit == self.unit]
        return _in_seconds(cells.to_numpy() if self.unit == "digits" else values, self.unit)

    def _find_unit(self, part: Part, values: np.ndarray) -> str:
        name, known = part.table.columns[self.column], values[~np.isnan(values)]
        unit = _numeric_unit(name, known)
        if unit not in _PER_SECOND or unit_of(name) in _PER_SECOND or len(known) < 3:
            return unit
        times = pd.DataFrame({column: part.labels(column)[:_ROWS_TIMED] for column in self.streams})
        times = times.assign(all=0, time=values[:_ROWS_TIMED]).sort_values("time")
        steps = times.groupby(["all", *self.streams], dropna=False)["time"].diff()
        step, largest = steps[steps > 0].median(), np.abs(known).max()
        # A clock that counts from a device's start has no telling size, but scans come seconds apart.
        paced = ("s", "ms", "us", "ns")[int(np.searchsorted(_SLOWEST_PACE * np.array([1, 1e3, 1e6]), step, "right"))]
        # A few stamps that are shared by many scans, such as one a visit, show no pace.
        step = step if (steps > 0).sum() >= min(10, len(steps) // 20) else np.nan
        is_date = 1e9 < largest / _PER_SECOND[unit] < 2.2e9
        if np.isnan(step) or paced == unit or (is_date and _PER_SECOND[paced] < 1e6 * _PER_SECOND[unit]):
            return unit
        # Seconds may well be minutes apart, if they are whole minutes, or a survey's points that each take a while.
        if unit == "s" and (not (known % 60).any() or (step < 4 * _SLOWEST_PACE and largest < 1e5)):
            part.table.notes.append("Scans are minutes apart; if the times are milliseconds, use --time-unit ms.")
            return unit
        part.table.notes.append(f"Scans are {step:,.0f} apart, so the unit is taken as {paced}; see --time-unit.")
        return paced

    def _from_text(self, part: Part, cells: pd.Series) -> np.ndarray:
        cells = cells.astype("str")
        if self.date_column is not None and cells.dropna().iloc[:1].str.strip().str.fullmatch(_CLOCK).all():
            cells = part.column(self.date_column).astype("str").str.replace(" 00:00:00", "") + " " + cells
        codes, distinct = pd.factorize(cells)
        texts = pd.Series(distinct, dtype="str").str.strip(" \t'")
        empty = texts.str.lower().isin(NO_VALUE).to_numpy()
        numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float)
        for spelling, usual in _RESPELLINGS:
            texts = texts.str.replace(spelling, usual, regex=True)
        texts = texts.mask(texts.str.fullmatch(_CLOCK), "1970-01-01 " + texts).mask(empty | np.isfinite(numbers))
        fields = texts.str.extract(_DAY_AND_MONTH).dropna()
        if len(fields):
            self.order = self.order or self._date_order(part, fields, codes)
            day, month = (r"\1", r"\3") if self.order == "dmy" else (r"\3", r"\1")
            # With the year first there is only one way to read a date, so none is swapped to make it valid.
            texts = texts.str.replace(r"^(\d{1,2}[./-]\d{1,2}[./-])(\d\d)(?!\d)", r"\g<1>20\2", regex=True)
            texts = texts.str.replace(_DAY_AND_MONTH + ",?", rf"\4-{month}-{day}", regex=True)
        with warnings.catch_warnings(action="ignore"):
            seconds = _seconds(pd.Index(pd.to_datetime(texts, format="mixed", utc=True, errors="coerce")))
        if len(known := numbers[np.isfinite(numbers)]):
            unit = self.unit or ("days" if known.max() < 55000 else _numeric_unit("", known))
            seconds = np.where(np.isfinite(numbers), _in_seconds(numbers, unit), seconds)
        if (wrong := np.isnan(seconds) & ~empty).any():
            advice = "check --date-order" if len(fields) else "mend it, or leave the column out with --ignore-columns"
            raise part.refuse(int((codes == wrong.argmax()).argmax()), self.column, f"is not a time; {advice}")
        return np.append(seconds, np.nan)[codes]

    def _date_order(self, part: Part, fields: pd.DataFrame, codes: np.ndarray) -> str:
        first, second = fields[0].astype(int), fields[2].astype(int)
        if (first > 12).any() or (second > 12).any():
            return "dmy" if (first > 12).sum() >= (second > 12).sum() else "mdy"
        if (fields[1] == ".").all() or (first == second).all():
            return "dmy"
        if len(fields.drop_duplicates()) > 1:
            row = int((codes == fields.index[(first != second).argmax()]).argmax())
            raise part.refuse(row, self.column, "may have the day or the month first; say --date-order dmy or mdy")
        # Within one day, the time between scans is the same either way.
        part.table.notes.append("The date is taken as day/month/year; if the month is first, use --date-order mdy.")
        return "dmy"


def to_seconds(time: Any, name: str = "") -> float:
    """One time, read as a cell in a column of this name would be."""
    if isinstance(time, datetime):
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() if time == time else np.nan
    if isinstance(time, int | float | np.int64) and abs(float(time)) < 1e30:
        return float(_in_seconds(np.array([time]), _numeric_unit(name, np.array([time], float)))[0])
    part = next(frame_table(pd.DataFrame({name or "time": [time]}), "the scan", np.ones(1, int)).parts(()))
    return float(Clock(0, None, [], Options()).seconds(part)[0])


def _in_seconds(values: np.ndarray, unit: str) -> np.ndarray:
    if unit == "days":
        return np.round((values - _SPREADSHEET_DAY_OF_1970 * (values > 1)) * 86400, 3)
    return from_digits(pd.Series(values)) if unit == "digits" else values / _PER_SECOND[unit]


def from_digits(cells: pd.Series) -> np.ndarray:
    """Seconds from YYYYMMDDhhmmss with any further digits as a fraction."""
    digits = cells.astype("str").str.replace(".", "").str.strip().str.ljust(15, "0")
    return _seconds(pd.Index(pd.to_datetime(digits, format="%Y%m%d%H%M%S%f", errors="coerce")))


def _seconds(times: pd.Index) -> np.ndarray:
    if isinstance(times, pd.DatetimeIndex):
        times = (times.tz_convert(None) if times.tz else times) - pd.Timestamp(0).as_unit("s")
    return np.asarray(times.total_seconds(), float)


def _numeric_unit(name: str, values: np.ndarray) -> str:
    if (unit := unit_of(name)) in _PER_SECOND:
        return str(unit)
    typical = float(np.abs(values).max())
    if re.fullmatch(r"20[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9]{7}(?:[0-9]{3})?", f"{typical:.0f}"):
        return "digits"
    for unit, least in (("ns", 1e17), ("us", 1e14), ("ms", 1e11)):
        if typical > least:
            return unit
    # Days since 1900 look like seconds since midnight, but scans are never so few milliseconds apart.
    could_be_days = (values.min() > 36526 and typical < 55000) or (values.min() > 0.01 and typical < 1)
    return "days" if could_be_days and np.ptp(values) and np.median(np.diff(np.unique(values))) < 0.005 else "s"
