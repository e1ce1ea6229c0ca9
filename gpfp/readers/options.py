"""What a caller can say about a file, and how large a file may be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from gpfp.core.errors import InputError

MAX_SCANS = 20_000_000
MAX_APS = 100_000
MAX_READINGS = 200_000_000
MAX_LINE_CHARACTERS = 4_000_000
MAX_WORKBOOK_CELLS = 30_000_000
MAX_RECORD_CHARACTERS = 400_000_000

Column = str | int | None
"""A column's name, or its number: 1 is the first and -1 the last."""

Named = tuple[tuple[str, str], ...]

CHOICES = {
    "rss_unit": ("dbm", "negated", "db", "as-is"),
    "coordinates": ("metres", "degrees"),
    "time_unit": ("s", "ms", "us", "ns", "days"),
    "date_order": ("dmy", "mdy"),
    "decimal": (".", ","),
}


@dataclass(frozen=True)
class Options:
    """The keyword options of the readers. Each is also a command-line option, described in gpfp.cli.reading."""

    x_column: Column = None
    y_column: Column = None
    latitude_column: Column = None
    longitude_column: Column = None
    floor_column: Column = None
    building_column: Column = None
    device_column: Column = None
    trajectory_column: Column = None
    time_column: Column = None
    id_column: Column = None
    bssid_column: Column = None
    rss_column: Column = None
    ap_columns: Sequence[str] = ()
    ignore_columns: Sequence[str] = ()
    radio: Sequence[str] = ()
    missing: Sequence[float] | None = None
    rss_unit: str | None = None
    scale: float | None = None
    coordinates: str | None = None
    time_unit: str | None = None
    date_order: str | None = None
    scan_seconds: float | None = None
    positions: Any = None
    no_header: bool = False
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        if unknown := given.keys() - cls.__dataclass_fields__.keys():
            raise InputError(
                f"this function has no keyword {min(unknown)!r}, and there is no reading option of that name; "
                f"there are {', '.join(cls.__dataclass_fields__)}"
            )
        given = {name: value for name, value in given.items() if value is not None}
        for name, value in given.items():
            if name in CHOICES and value not in CHOICES[name]:
                raise InputError(f"--{name.replace('_', '-')} must be one of {' '.join(CHOICES[name])}, not {value!r}")
            if name in ("scale", "scan_seconds") and not (isinstance(value, int | float) and 0 < value < math.inf):
                raise InputError(f"--{name.replace('_', '-')} must be a positive number, not {value!r}")
        for name in {"ap_columns", "ignore_columns", "radio"} & given.keys():
            given[name] = tuple(str(item) for item in _several(given[name]))
        if "missing" in given:
            given["missing"] = _markers(given["missing"])
        if "separator" in given:
            given["separator"] = {"tab": "\t", "\\t": "\t", "space": " "}.get(given["separator"], given["separator"])
            if len(given["separator"]) != 1 or given["separator"] in '"\r\n' or not given["separator"].isascii():
                raise InputError("--separator must be one ASCII character, or the word tab or space")
        return cls(**given)

    @property
    def named(self) -> Named:
        """The columns that were named outright, each after its role."""
        given = ((name, column) for name, column in vars(self).items() if name.endswith("_column"))
        return tuple((name.removesuffix("_column"), str(column)) for name, column in given if column is not None)


def check_limit(name: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{name} has more than {limit:,} {what}, which is the limit; split it into smaller files")


def _several(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(value)


def _markers(value: Any) -> tuple[float, ...]:
    words = [word.strip() for item in _several(value) for word in str(item).split(",")]
    try:
        return tuple(float(word) for word in words if word.lower() not in ("none", "", "na", "nan"))
    except ValueError:
        raise InputError(f"--missing takes numbers or the word none, not {', '.join(words)}") from None
