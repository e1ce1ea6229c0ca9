"""The survey's sheet in a workbook, as CSV text whose lines are the sheet's rows."""

import csv
import io
import re
import zipfile
import zlib
from typing import Any, BinaryIO

from gpfp.core.errors import InputError
from gpfp.readers import header as head
from gpfp.readers.names import some
from gpfp.readers.options import MAX_WORKBOOK_CELLS, Options, check_limit

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BYTES_PER_CELL = 60


def sheet_as_text(file: BinaryIO, name: str, options: Options) -> tuple[str, str]:
    """The name and the content of the sheet that was asked for, or of the one that holds a survey."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        content = io.BytesIO(file.read())
        _check_size(content, name)
        book = CalamineWorkbook.from_filelike(content)
        sheet = options.sheet or (_survey_sheet(book, name, options) if book.sheet_names[1:] else book.sheet_names[0])
        if sheet not in book.sheet_names:
            raise InputError(f"{name} has no sheet {sheet!r}; --sheet can be {some(book.sheet_names)}")
        return sheet, _as_text(book, sheet, None)
    except InputError:
        raise
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, IndexError) as error:
        raise InputError(
            f"{name} cannot be read as a workbook ({error}); if it is an archive, unpack it, "
            "or use gpfp convert --format for a published data set"
        ) from None


def _check_size(content: io.BytesIO, name: str) -> None:
    """A sheet is loaded whole, out to its farthest cell, so its size is checked first."""
    if zipfile.is_zipfile(content):
        with zipfile.ZipFile(content) as archive:
            for member in (member for member in archive.infolist() if member.filename.endswith(".xml")):
                cells = member.file_size // _BYTES_PER_CELL
                with archive.open(member) as sheet:
                    corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', sheet.read(4000))
                if corner:
                    columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                    cells = max(cells, columns * int(corner[2]))
                check_limit(name, cells, MAX_WORKBOOK_CELLS, "cells in a sheet")
    content.seek(0)


def _survey_sheet(book: Any, name: str, options: Options) -> str:
    named, merits = frozenset(column for _, column in options.named), {}
    for sheet in book.sheet_names:
        lines = _as_text(book, sheet, head.HEAD_LINES).split("\n")
        header, row = head.find_header(lines, named, ",")
        score = 0 if header is None else head.judge(lines[header], named).score
        readings = any(number < -20 for line in lines[row : row + 20] for number in head.judge(line).numbers)
        merits[sheet] = (readings, min(score // head.TELLING, 2), head.judge(lines[row]).is_data)
    best = [sheet for sheet, merit in merits.items() if merit == max(merits.values())]
    if len(best) != 1:
        raise InputError(f"{name} has several sheets that may be the survey ({some(best)}); choose one with --sheet")
    return best[0]


def _as_text(book: Any, name: str, most_rows: int | None) -> str:
    """A merged cell is written in each of its rows. A title that spans columns stays in the first."""
    from python_calamine import MergedCellsNotSupported

    try:
        merged = (sheet := book.get_sheet_by_name(name, load_merged_cells=True)).merged_cell_ranges
    except MergedCellsNotSupported:  # OpenDocument
        merged, sheet = [], book.get_sheet_by_name(name, load_merged_cells=False)
    rows = sheet.to_python(skip_empty_area=False, nrows=most_rows)
    for (top, left), (bottom, right) in merged:
        for row in rows[top : bottom + 1] if rows and left < len(rows[0]) else ():
            width = len(row[left : right + 1]) if isinstance(rows[top][left], float) else 1
            row[left : left + width] = [rows[top][left]] * width
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        # An exponent marks the point as a decimal point, even among text cells with decimal commas.
        return int(value) if value.is_integer() else f"{value}e0" if re.fullmatch(r".*\.\d{3}", str(value)) else value
    return " ".join(value.splitlines()) if isinstance(value, str) else value
