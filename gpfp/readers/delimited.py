"""Delimited text as a Table: header, rows, and the lines that are neither."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator
from itertools import chain, compress, pairwise
from typing import TextIO

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.readers import header as head
from gpfp.readers.cells import Part, Table, label, sure_mark, tidy
from gpfp.readers.names import counted, shorten
from gpfp.readers.options import MAX_APS, MAX_LINE_CHARACTERS, Options, check_limit
from gpfp.readers.vocabulary import COORDINATES, roles_of, unit_of

PART_CHARACTERS = 16_000_000
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SUMMARY_ROW = re.compile(
    r"\W*(?:grand )?(?:totals?|sum|summe|gesamt|average|mean)(?:\W*$|\s*[\"\t,;:|]| +[-\d])", re.IGNORECASE
)
# pandas' own list has words that start with 1 and with -, which costs a look-up for nearly every cell.
_USUALLY_EMPTY = ("", "NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL", "None")
_IN_APOSTROPHES = re.compile(r"^\s*'(\w[^']*)'\s*$")
_WORD = re.compile(r'"[^"]*"|\S+')


class DelimitedText:
    """Reads a stream once, a part at a time, so that memory does not grow with the width of an empty table."""

    def __init__(self, stream: TextIO, name: str, options: Options, start: str = "") -> None:
        """`start` is what has been read of the stream already."""
        self.stream, self.name = stream, name
        lines = self._next_lines(start)
        if all(map(head.is_blank, lines)):
            raise InputError(f"{name} is empty")
        if "\0" in lines[0]:
            raise InputError(f"{name} is not a text table or a workbook; if it is text, give its --encoding")
        named = frozenset(column for _, column in options.named)
        header, row = head.find_header(lines, named, options.separator)
        header = None if options.no_header else header
        title = lines[row] if header is None else head.without_comment_mark(lines[header])
        self.separator = options.separator or _separator(lines[row], title)
        # Spaces that line columns up are one separator. Single spaces can have empty cells between them.
        self.aligned = False
        if self.separator == " ":
            self.aligned = "," in title or len(self._cells(lines[row])) != len(self._cells(title)) or "  " in title
        self.header_line = None if header is None else lines[header]
        self.start = row if header is None else header + 1
        columns = [""] * len(self._cells(title)) if header is None else self._names(title, lines)
        check_limit(name, len(columns), MAX_APS, "columns")
        self.pending = lines[self.start :]
        self.skipped: dict[str, list[int]] = {}
        # The first rows may settle the decimal mark. Where semicolons separate whole numbers, it is a comma.
        marked = [c for line in lines[row:][:50] for c in self._cells(line[:2000]) if "," in c or "." in c]
        marks = {sure_mark(tidy(cell)) for cell in marked[:200]} - {None}
        marks = marks or ({","} if self.separator == ";" and "." not in "".join(marked) else marks)
        decimal = options.decimal or (marks.pop() if len(marks) == 1 else None)
        self.table = Table(name, tuple(columns), self.parts, decimal=decimal, has_header=header is not None)
        self.table.bare = header == 0 or (header is None and row == 0)
        self.table.form += [SEPARATORS.get(self.separator, f"separator {self.separator}")] * (self.separator != ",")
        self.table.form += ["decimal commas"] * (decimal == ",")
        self.table.form += [f"table from line {(row if header is None else header) + 1}"] * (not self.table.bare)

    def _next_lines(self, start: str = "") -> list[str]:
        text = start + self.stream.read(PART_CHARACTERS) + self.stream.readline(MAX_LINE_CHARACTERS + 1)
        lines = text.replace("\ufeff", "").split("\n")
        check_limit(self.name, max(map(len, lines)), MAX_LINE_CHARACTERS, "characters in one line")
        self.ends_in_mid_line = bool(lines[-1])
        return lines if lines[-1] else lines[:-1]

    def _cells(self, line: str) -> list[str]:
        if self.aligned:
            return [word.strip('"') for word in _WORD.findall(line)]
        return next(csv.reader([line], delimiter=self.separator, skipinitialspace=self.separator != " "), [])

    def _names(self, title: str, lines: list[str]) -> list[str]:
        # A header in a comment is often written with commas whatever the rows have.
        has_commas = self.separator in " \t" and "," in title and "\t" not in title
        names = title.split(",") if has_commas else self._cells(title)
        names = [label(_IN_APOSTROPHES.sub(r"\1", name)) for name in names]
        if self.start < len(lines) and (units := head.units_in(self._cells(lines[self.start]))):
            self.start += 1
            for column, (name, unit) in enumerate(zip(names, units, strict=False)):
                if unit and not unit_of(name) and roles_of(name).keys() & {*COORDINATES, "time"}:
                    names[column] = f"{name} ({unit})"
        return names

    def parts(self, text_columns: Collection[int]) -> Iterator[Part]:
        lines, before, self.pending = self.pending or self._next_lines(), self.start, []
        while lines:
            rows, numbers, blank = self._rows(lines, before)
            before += len(lines)
            if rows:
                yield Part(self.table, self._parse(rows, text_columns), numbers, blank)
            lines = self._next_lines()
        for what, where in self.skipped.items():
            self.table.notes.append(f"{what}: {counted(len(where), 'line')}, first line {where[0]}.")

    def _parse(self, rows: list[str], text_columns: Collection[int]) -> pd.DataFrame:
        text = "\n".join([*rows, ""]).replace("\0", "")
        # Columns of both numbers and text are expected, and are sorted out cell by cell.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                io.BytesIO(text.encode(errors="backslashreplace")),
                sep=self.separator,
                header=None,
                index_col=False,
                names=range(len(self.table.columns)),
                converters=dict.fromkeys(text_columns, str),
                decimal="," if self.table.decimal == "," and self.separator != "," else ".",
                skipinitialspace=self.separator != " ",
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=_USUALLY_EMPTY,
                # Small batches are faster, unless a batch is only a few rows of very many columns.
                low_memory=len(self.table.columns) < 1000,
            )

    def _records(self, lines: list[str], before: int) -> tuple[list[str], np.ndarray, np.ndarray]:
        """Each record's text, line number and count of cells. A quoted cell may run past `lines`, which then grows."""
        if self.aligned:
            lines = [" ".join(_WORD.findall(line)) for line in lines]
        if not any('"' in line for line in lines):
            widths = np.array([line.count(self.separator) for line in lines]) + 1
            return lines, np.arange(len(lines)) + before + 1, widths

        def overflow() -> Iterator[str]:
            while line := self.stream.readline(MAX_LINE_CHARACTERS):
                lines.append(line.removesuffix("\n"))
                yield lines[-1]
            raise InputError(f"{self.name}, line {before + starts[-1] + 1}: a quotation mark is never closed")

        given = (line.replace('"', "") if head.is_remark(line) else line for line in lines[:])
        reader = csv.reader(chain(given, overflow()), delimiter=self.separator, skipinitialspace=self.separator != " ")
        starts, counts = [0], []
        while starts[-1] < len(lines):
            counts.append(len(next(reader)))
            starts.append(reader.line_num)
        records = ["\n".join(lines[start:end]) for start, end in pairwise(starts)]
        return records, np.array(starts[:-1]) + before + 1, np.array(counts)

    def _rows(self, lines: list[str], before: int) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The records that are rows of the table, their line numbers, and which of them are bare separators."""
        records, numbers, widths = self._records(lines, before)
        width, padding = len(self.table.columns), f' \t"\x1a{self.separator}'
        openings = ("#", "%", "//", "```", (self.header_line or "#")[:30])
        blank = np.array([not record.strip(padding) for record in records])
        odd = (widths != width) | np.array([record.startswith(openings) for record in records])
        odd[-3:] = True
        # A line of separators may be a scan that heard nothing. An empty line never is.
        keep = ~blank | ((widths == width) & (width > 1 or np.array([bool(record.strip()) for record in records])))
        # An unquoted comma in an SSID spoils one reading, and a short header every row.
        too_long = np.mean(widths[~blank] > width) if not blank.all() else 0
        for index in np.flatnonzero(odd & ~blank):
            record, line = records[index], int(numbers[index])
            # The last scan of a walk called "average" is no summary.
            last = index >= len(records) - 3 and record[:5] not in [r[:5] for r in records[max(0, index - 3) : index]]
            if reason := self._why_not_a_row(record, widths[index], last):
                self.skipped.setdefault(f"Skipped {reason}", []).append(line)
                keep[index] = False
            elif widths[index] != width:
                cut_off = index == len(records) - 1 and self.ends_in_mid_line and (widths[:-1] >= width).all()
                records[index] = self._fitted(record, widths[index], line, bool(cut_off), too_long)
                keep[index] = bool(records[index])
        return list(compress(records, keep.tolist())), numbers[keep], blank[keep]

    def _why_not_a_row(self, record: str, cells: int, last: bool) -> str | None:
        if self.header_line is not None and record.split() == self.header_line.split():
            return "repeated headers"
        full = cells >= len(self.table.columns)
        # A row may well begin with an id such as #12, or a spreadsheet's #N/A.
        if head.is_remark(record) and (not full or re.match(r"\W+ ", record) or not head.judge(record).numbers):
            return None if record.startswith("#N/A") else "comments"
        if last and _SUMMARY_ROW.match(record):
            return "totals"
        if last and cells == 1 and not full and record[:1].isalpha():
            return "text below the table"
        return None

    def _fitted(self, record: str, cells: int, line: int, cut_off: bool, too_long: float) -> str:
        """A record with as many cells as the header, if that takes only empty cells at its end; "" to skip it."""
        extra = cells - len(self.table.columns)
        trimmed = record if self.separator == " " else record.rstrip(" ")
        if extra > 0 and trimmed.endswith(self.separator * extra):
            return trimmed[:-extra]
        if extra < 0 and not cut_off and not self.aligned:
            if any(self.table.columns[cells:]) or self.header_line is None:
                self.skipped.setdefault("Took cells missing at the end of a row as empty", []).append(line)
            return record + self.separator * -extra
        if extra > 0 and self.table.may_skip_lines and too_long <= 0.2:
            self.skipped.setdefault("Skipped rows with too many cells", []).append(line)
            return ""
        cause = "the file seems cut off" if cut_off and extra < 0 else "mend the line"
        cause = "the header has fewer names than the rows have cells" if extra > 0 and too_long > 0.9 else cause
        raise InputError(
            f"{self.name}, line {line}: {counted(cells, 'cell')} where the table has {len(self.table.columns):,} "
            f"columns ({shorten(record)!r}); {cause}"
        )


def _separator(row: str, title: str) -> str:
    """The separator of a row, among those that the header above it has too."""
    row = re.sub(r"(?<=[,;])\t+", " ", head.unquoted(row)).replace('"', "").strip(" ")
    marks = "".join(mark for mark in SEPARATORS if mark in row and mark in title and mark != " ")
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    return sniffer.sniff(row + title + ",", marks or ("\t " if re.search("[\t ]", row) else "\t;,")).delimiter
