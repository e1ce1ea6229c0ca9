"""Finding the row of column names among the titles, remarks and data at the top of a file."""

import re
from typing import NamedTuple

from gpfp.readers.cells import tidy, to_number
from gpfp.readers.vocabulary import COORDINATES, UNITS, roles_of, suggests_ap

HEAD_LINES = 200
_CELLS_JUDGED = 40
TELLING = 4
"""The score of a name that says "header" by itself, such as x or RSSI. Other roles score 1, and AP names 2."""
_COMMENT_MARK = re.compile(r"^\s*(?:#+|%+|//)\s*(?=[^\s,;|])")
_QUOTED = re.compile(r'"[^"]*"')


class Line(NamedTuple):
    """What a line seems to hold, judged before its separator is known."""

    width: int
    filled: int
    numbers: tuple[float, ...]
    score: int
    """How much its cells look like the names of a survey's columns."""

    @property
    def is_data(self) -> bool:
        if any(number < 0 for number in self.numbers):
            return self.score < 2 * TELLING
        return self.score < TELLING and 2 * len(self.numbers) > self.filled

    @property
    def may_be_header(self) -> bool:
        return self.filled > 0 and not self.is_data and (self.score >= TELLING or self.width > 2 * len(self.numbers))


def without_comment_mark(line: str) -> str:
    return _COMMENT_MARK.sub("", line)


def is_remark(line: str) -> bool:
    return line.lstrip().startswith(("#", "%", "//", "```"))


def is_blank(line: str) -> bool:
    return not line.strip(' \t,;|"\x1a')


def unquoted(line: str) -> str:
    """A line with the separators inside its quoted cells taken out."""
    return _QUOTED.sub(lambda cell: re.sub(r'[\t;|" ]', "", cell[0]).replace(",", "."), line).replace("'", "")


def judge(line: str, named: frozenset[str] = frozenset(), separator: str | None = None) -> Line:
    line = unquoted(without_comment_mark(line))
    cells = re.split(f"[\t;|,{re.escape((separator or '').strip())}]", line)
    cells = cells if len(cells) > 1 else line.split()
    filled = [cell.strip() for cell in cells if cell.strip()]
    del filled[_CELLS_JUDGED // 2 : -_CELLS_JUDGED // 2]
    values = [to_number(tidy(cell), ".") for cell in filled]
    texts = [cell for cell, value in zip(filled, values, strict=True) if value is None]
    roles = {min(found, key=found.__getitem__) for cell in texts if (found := roles_of(cell))}
    score = sum(TELLING if role in (*COORDINATES, "rss") else 1 for role in roles)
    score += TELLING * len(named.intersection(texts)) + 2 * min(sum(map(suggests_ap, texts)), 4)
    return Line(len(cells), len(filled), tuple(value for value in values if value is not None), score)


def find_header(lines: list[str], named: frozenset[str], separator: str | None) -> tuple[int | None, int]:
    """The index of the header, or None if there is none, and the index of the first line that is like a row."""
    judged: dict[int, Line] = {}
    data: list[int] = []
    for index, line in enumerate(lines[:HEAD_LINES]):
        if not is_blank(line):
            judged[index] = judge(line, named, separator)
            if judged[index].is_data and not is_remark(line):
                data.append(index)
                # A narrow row of numbers may still be a remark, such as "Floor,-1".
                if sum(judged[row].filled > 2 for row in data) >= 3:
                    break
    width = max((judged[row].width for row in data), default=1)
    # Decimal commas can double the apparent width of a row.
    able = [n for n, one in judged.items() if one.may_be_header and (one.score >= TELLING or 2 * one.width >= width)]
    first_row = next((row for row in data if 2 * judged[row].width > width and judged[row].filled > 2), None)
    able = [index for index in able if first_row is None or index < first_row or judged[index].score >= 2 * TELLING]
    if able:
        header = max(able, key=lambda index: (judged[index].score // TELLING, judged[index].filled, -index))
    elif data and data[0] == 0 and _are_ap_numbers(judged, data):
        header = 0
    else:
        return None, next(iter(data or judged), 0)
    below = [index for index in judged if index > header and not is_remark(lines[index])]
    return header, next((index for index in below if judged[index].numbers), below[0] if below else header)


def _are_ap_numbers(judged: dict[int, Line], data: list[int]) -> bool:
    """Whether the first row is APs called 1, 2, 3 above their negative readings."""
    names = judged[0].numbers
    counting = len(set(names)) == len(names) > 1 and all(name >= 0 and name.is_integer() for name in names)
    return counting and any(number < 0 for row in data[1:] for number in judged[row].numbers)


def units_in(cells: list[str]) -> list[str] | None:
    """The units, if these cells are a row of them."""
    bare = [cell.strip().strip("()[]").lower() for cell in cells]
    filled = [cell for cell in bare if tidy(cell)]
    has_numbers = any(re.search(r"\d\d|^\W?\d", cell) for cell in filled)
    if has_numbers or not any(cell in UNITS or cell in ("unit", "units") for cell in filled):
        return None
    return [cell if cell in UNITS else "" for cell in bare]
