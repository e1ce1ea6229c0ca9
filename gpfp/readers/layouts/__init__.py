"""Files that are not tables: JSON, rows of name:value pairs, and GetSensorData logs. Each becomes a long table."""

from collections.abc import Callable
from typing import TextIO

from gpfp.readers.cells import Table
from gpfp.readers.layouts import json_records, pairs, sensor_logs
from gpfp.readers.layouts.records import first_lines
from gpfp.readers.options import MAX_RECORD_CHARACTERS, Options, check_limit

_LAYOUTS: tuple[tuple[Callable[[list[str]], bool], Callable[[str, str, Options], Table]], ...] = (
    (json_records.is_json, json_records.read_json),
    (sensor_logs.is_sensor_log, sensor_logs.read_sensor_log),
    (pairs.has_pairs, pairs.read_pairs),
)


def other_layout(start: str, rest: TextIO, name: str, options: Options) -> Table | None:
    """The table of a text that begins with `start`, or None if it is in none of these layouts."""
    lines = first_lines(start)
    for fits, read in _LAYOUTS:
        if lines and fits(lines):
            text = start + rest.read(MAX_RECORD_CHARACTERS)
            check_limit(name, len(text), MAX_RECORD_CHARACTERS, "characters")
            return read(text.replace("\ufeff", ""), name, options)
    return None
