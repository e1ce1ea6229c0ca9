"""Times as seconds, from numbers in any usual unit and from dates in any usual spelling."""

import re
import warnings

import numpy as np
import pandas as pd

from gpfp.readers.cells import NO_VALUE, Part, to_numbers
from gpfp.readers.options import Options
from gpfp.readers.vocabulary import unit_of

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNIT_NAMES = {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds", "days": "spreadsheet days"}
_SPREADSHEET_DAY_OF_1970 = 25569
_DAY_AND_MONTH = r"^(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d\d)(?!\d)"
_CLOCK = r"(?i)\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]m)?"
_RESPELLINGS = (
    (r"^(?=\d\d:\d\d[.,]\d+$)", "00:"),  # a spreadsheet's minutes:seconds
    (r"[_T ](\d\d)[-_](\d\d)[-_](\d\d)$", r" \1:\2:\3"),  # as in file names
    (r" (?![AP]M)[A-Z]{2,5}(?= \d{4}$|$)", ""),  # zone abbreviations are ambiguous, so the time is taken as written
)


class Clock:
    """Reads a time column. The unit and the date order that the first part shows hold for the rest."""

    def __init__(self, column: int, date_column: int | None, options: Options) -> None:
        self.column, self.date_column = column, date_column
        self.unit, self.order = options.time_unit, options.date_order

    def seconds(self, part: Part) -> np.ndarray:
        cells = part.column(self.column)
        if cells.dtype.kind in "Mm":
            return _seconds(pd.Index(cells))
        if cells.dtype.kind not in "iuf":
            sample = cells.dropna().iloc[:20]
            if 2 * len(to_numbers(sample, part.table.decimal)[1]) > len(sample):
                return self._from_text(part, cells)
        values = part.numbers(self.column)
        if np.isnan(values).all():
            return values
        if self.unit is None:
            self.unit = _numeric_unit(part.table.columns[self.column], values[~np.isnan(values)])
            if self.unit in _UNIT_NAMES:
                part.table.form.append(f"time in {_UNIT_NAMES[self.unit]}")
        if self.unit == "digits":
            return from_digits(cells)
        if self.unit == "days":
            return np.round((values - _SPREADSHEET_DAY_OF_1970) * 86400, 3)
        return values / _PER_SECOND[self.unit]

    def _from_text(self, part: Part, cells: pd.Series) -> np.ndarray:
        cells = cells.astype("str")
        if self.date_column is not None and cells.dropna().iloc[:1].str.strip().str.fullmatch(_CLOCK).all():
            cells = part.column(self.date_column).astype("str").str.replace(" 00:00:00", "") + " " + cells
        codes, distinct = pd.factorize(cells)
        texts = pd.Series(distinct, dtype="str").str.strip(" \t'")
        empty = texts.str.lower().isin(NO_VALUE).to_numpy()
        for spelling, usual in _RESPELLINGS:
            texts = texts.str.replace(spelling, usual, regex=True)
        texts = texts.mask(texts.str.fullmatch(_CLOCK), "1970-01-01 " + texts).mask(empty)
        fields = texts.str.extract(_DAY_AND_MONTH).dropna()
        if len(fields):
            self.order = self.order or self._date_order(part, fields, codes)
            day, month = (r"\1", r"\3") if self.order == "dmy" else (r"\3", r"\1")
            # With the year first there is only one way to read a date, so none is swapped to make it valid.
            texts = texts.str.replace(r"^(\d{1,2}[./-]\d{1,2}[./-])(\d\d)(?!\d)", r"\g<1>20\2", regex=True)
            texts = texts.str.replace(_DAY_AND_MONTH + ",?", rf"\4-{month}-{day}", regex=True)
        with warnings.catch_warnings(action="ignore"):
            seconds = _seconds(pd.Index(pd.to_datetime(texts, format="mixed", utc=True, errors="coerce")))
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
    if values.min() > 36526 and typical < 55000:
        steps = np.diff(np.unique(values))
        if len(steps) and np.median(steps) < 0.005:
            return "days"
    return "s"
