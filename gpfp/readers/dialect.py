"""A text table's separator and decimal mark."""

import csv
import re

from gpfp.readers import header as head
from gpfp.readers.cells import sure_mark, tidy

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}


def find_separator(row: str, title: str) -> str:
    """The separator of a row, among those that the header above it has too."""
    row = re.sub(r"(?<=[,;])\t+", " ", head.unquoted(row))
    shared = [mark for mark in SEPARATORS if mark in row and mark in title and mark != " "]
    shared = shared or [mark for mark in "\t " if mark in row.strip(" ")]
    if not shared:
        return next((mark for mark in "\t;," if mark in title), ",")
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    return sniffer.sniff(row.replace('"', ""), "".join(shared)).delimiter


def find_decimal(rows: list[list[str]], separator: str) -> str | None:
    """The decimal mark, if the first rows settle it."""
    marked = [cell for row in rows for cell in row if "," in cell or "." in cell][:200]
    marks = {sure_mark(tidy(cell)) for cell in marked} - {None}
    if len(marks) == 1:
        return marks.pop()
    return "," if not marks and separator == ";" and not any("." in cell for cell in marked) else None
