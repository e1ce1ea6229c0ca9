"""The options that say how to read a table. Every command that reads one has them."""

import argparse
from typing import Any

_ROLES = {
    "x": "x",
    "y": "y",
    "latitude": "latitude",
    "longitude": "longitude",
    "floor": "the floor",
    "building": "the building",
    "device": "the device",
    "trajectory": "the walk that a scan belongs to",
    "time": "the time",
    "id": "the scan's id",
    "bssid": "AP names, in a table with a row a reading",
    "rss": "readings, in a table with a row a reading",
}

_OPTIONS: dict[str, dict[str, Any]] = {
    **{f"{role}_column": {"metavar": "COLUMN", "help": f"the column of {what}"} for role, what in _ROLES.items()},
    "ap_columns": {"metavar": "COLUMNS", "action": "append", "help": "the only AP columns, such as 'rssi_*' or 3-20"},
    "ignore_columns": {
        "metavar": "COLUMNS",
        "action": "append",
        "help": "columns to leave out, such as a,b or 'mag_*'",
    },
    "radio": {
        "metavar": "KIND",
        "action": "append",
        "help": "keep only wifi, ble, cell or another kind of transmitter (repeatable)",
    },
    "missing": {"metavar": "NUMBER", "action": "append", "help": "what stands for 'not heard', or none (repeatable)"},
    "rss_unit": {
        "choices": ("dbm", "negated", "db", "as-is"),
        "help": "negated: 60 means -60 dBm; db: also positive; as-is: another scale, where larger is stronger",
    },
    "scale": {"metavar": "METRES", "type": float, "help": "metres per unit of x and y, such as a floor plan's pixel"},
    "coordinates": {"choices": ("metres", "degrees"), "help": "what the coordinates are, whatever their names"},
    "positions": {"metavar": "FILE", "help": "a table of positions, to join by time, by id or row by row"},
    "time_unit": {"choices": ("s", "ms", "us", "ns", "days"), "help": "the unit of times that are numbers"},
    "date_order": {"choices": ("dmy", "mdy"), "help": "whether 01/02/2024 has the day or the month first"},
    "scan_seconds": {"metavar": "SECONDS", "type": float, "help": "join a long table's readings into scans this long"},
    "no_header": {"action": "store_const", "const": True, "help": "the first row is data"},
    "separator": {"metavar": "CHARACTER", "help": "what separates cells; also the words tab and space"},
    "decimal": {"choices": (".", ","), "metavar": "MARK", "help": "the decimal mark, a point or a comma"},
    "encoding": {"metavar": "NAME", "help": "the text encoding, such as cp1252"},
    "sheet": {"metavar": "NAME", "help": "the sheet of a workbook"},
}


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "reading tables", "Needed only where the summary or an error says so. A COLUMN is a name, or a number from 1."
    )
    for name, settings in _OPTIONS.items():
        group.add_argument("--" + name.replace("_", "-"), **settings)


def reading_options(namespace: argparse.Namespace) -> dict[str, Any]:
    """The options that were given, as keywords for the functions of gpfp.readers."""
    return {name: value for name in _OPTIONS if (value := getattr(namespace, name, None)) is not None}
