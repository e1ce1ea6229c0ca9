"""The one error that gpfp raises for bad input, and how messages spell the options that they name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_KEYWORDS = (
    r"\w+-columns?|missing|rss-unit|scale|coordinates|positions|time-unit|date-order|scan-seconds|no-header|separator"
    r"|decimal|encoding|sheet|cell|model|layers|noise|noise-variance|variance|labelled|scheduler|format|split|select"
    r"|overwrite|radio"
)
_VALUES = "metres|degrees|negated|as-is|dmy or mdy|dmy|mdy|dgp"
_FLAG = re.compile(rf"(?<![\w/.-])--({_KEYWORDS})(?![\w-])(?: ({_VALUES})\b|=)?")
_COMMANDS = {
    "gpfp convert --format": "gpfp.datasets.read_published",
    "gpfp import GRID --labelled SCANS": "gpfp.import_map(grid, labelled=scans)",
    "gpfp fit or gpfp import": "gpfp.fit or gpfp.import_map",
    "Use gpfp fit": "Use gpfp.fit",
}
_on_command_line = False


@contextmanager
def command_line() -> Iterator[None]:
    """Meanwhile, messages keep their flags."""
    global _on_command_line
    _on_command_line = True
    try:
        yield
    finally:
        _on_command_line = False


def spelled(message: str) -> str:
    """Messages are written with the command line's flags. For a caller in Python, `--x-column` becomes `x_column=`."""
    if _on_command_line:
        return message
    for command, function in _COMMANDS.items():
        message = message.replace(command, function)
    return _FLAG.sub(_keyword, message)


def _keyword(flag: re.Match[str]) -> str:
    values = [f'"{value}"' for value in flag[2].split(" or ")] if flag[2] else []
    return f"{flag[1].replace('-', '_')}={' or '.join(values)}"


class InputError(ValueError):
    """Something is wrong with a file, table or option. The message says what, and how to mend it."""

    def __str__(self) -> str:
        return spelled(super().__str__())
