"""JSON lines, or one JSON document, with a record for each scan or for each reading."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from gpfp.core.errors import InputError
from gpfp.readers.cells import Table, frame_table
from gpfp.readers.layouts.records import Record, fields_of, long_table
from gpfp.readers.options import Options
from gpfp.readers.vocabulary import is_numbered_ap, roles_of, words

_BETWEEN = re.compile(r"(?:[\s,\x1e]+|(?:#|//|```).*)*")
_READINGS = re.compile(
    r"rssi?s?|readings|aps|accesspoints|wifi|wlan|ble|bluetooth|beacons|signals?|fingerprint|networks"
)
_POSITION = re.compile(r"(?:.*\.)?(?:pos|position|pose|loc|location|xyz?|point|coords?|coordinates)", re.IGNORECASE)


def is_json(lines: list[str]) -> bool:
    return re.match(r'\s*(?:\[\s*)?\{\s*["}]', "".join(lines[:3]).lstrip("\ufeff\x1e")) is not None


def read_json(text: str, name: str, options: Options) -> Table:
    try:
        values = list(_values(text))
        whole = len(values) == 1
        records = [record for line, value in values for record in _records(value, line, {})]
    except json.JSONDecodeError as error:
        cause = "mend it" if text.rstrip().endswith(("}", "]")) else "the file seems cut off"
        raise InputError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}); {cause}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name} has JSON that is nested too deeply, or a number that is too long") from None
    if whole:
        records = [record._replace(line=number) for number, record in enumerate(records, 1)]
    # A log may also have records of other things, such as its version or another sensor's values.
    usual = next((record.fields.keys() for record in records if record.readings), set[str]())
    records = [record for record in records if record.readings or 2 * len(record.fields.keys() & usual) >= len(usual)]
    fields, form = fields_of(records, name), "JSON" if whole else "JSON lines"
    if any(record.readings for record in records):
        table = long_table(fields, records, name, form)
    else:
        table = frame_table(fields, name, np.array([record.line for record in records]))
        table.form = [form]
    table.row_word, table.decimal = "record" if whole else "line", options.decimal
    return table


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value, after the number of its line."""
    decoder, line, last, end = json.JSONDecoder(strict=False), 1, 0, 0
    while (start := _BETWEEN.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, last = line + text.count("\n", last, start), start
        value, end = decoder.raw_decode(text, start)
        yield line, value


def _records(value: Any, line: int, inherited: dict[str, Any]) -> Iterator[Record]:
    """The records in a value. One that lists further records, as a point lists its scans, lends them its fields."""
    if isinstance(value, list):
        for item in value:
            yield from _records(item, line, inherited)
    elif isinstance(value, dict) and value:
        record, lists = Record(line, dict(inherited), []), list[list[Any]]()
        _flatten(value, "", record, lists)
        inner = [list(_records(items, line, record.fields)) for items in lists if not record.readings]
        yield from max(inner, key=lambda found: (any(one.readings for one in found), len(found)), default=[record])


def _flatten(value: dict[str, Any], prefix: str, record: Record, lists: list[list[Any]]) -> None:
    """Nested keys become names such as `pose.x`, and readings are set apart."""
    # Readings may come as a list of names beside a list of numbers.
    side_by_side = {_role(key.removesuffix("s")) or _role(key): v for key, v in value.items() if isinstance(v, list)}
    if {"bssid", "rss"} <= side_by_side.keys() and len(side_by_side["bssid"]) == len(side_by_side["rss"]):
        record.readings.extend(map(_reading, side_by_side["bssid"], side_by_side["rss"]))
    for key, item in value.items():
        if readings := _readings(key, item):
            record.readings.extend(
                reading if "kind" in map(_role, reading) else {"kind": key} | reading for reading in readings
            )
        elif isinstance(item, dict):
            _flatten(item, "" if key == "properties" else f"{prefix}{key}.", record, lists)
        elif not isinstance(item, list):
            record.fields[prefix + key] = item
        elif item and isinstance(item[0], dict):
            lists.append(item)
        elif len(item) in (2, 3) and _POSITION.fullmatch(key):
            axes = ("longitude", "latitude") if value.get("type") == "Point" else ("pos.x", "pos.y", "pos.z")
            record.fields.update(zip(axes, item, strict=False))


def _readings(key: str, item: Any) -> list[dict[str, Any]]:
    """The readings, if this is a collection of them: by name, as [name, dBm] pairs, or as objects."""
    if isinstance(item, dict):
        plain = not any(isinstance(one, dict | list) for one in item.values())
        by_name = plain and _READINGS.fullmatch("".join(words(key))) and "rss" not in map(_role, item)
        named = by_name or all(map(is_numbered_ap, item))
        return [_reading(name, one) for name, one in item.items()] if named else []
    if not isinstance(item, list):
        return []
    if all(isinstance(one, list) and len(one) == 2 and isinstance(one[0], str) for one in item):
        return [_reading(*one) for one in item]
    roles = {_role(name) for one in item[:20] if isinstance(one, dict) for name in one}
    # Objects with positions of their own are rows of a table, not one scan's readings.
    if "rss" not in roles or roles & {"x", "latitude"} or not all(isinstance(one, dict) for one in item):
        return []
    renamed = {} if "bssid" in roles else {"id": "bssid", "name": "ssid"}
    return [{renamed.get(name, name): cell for name, cell in one.items()} for one in item]


def _reading(name: str, value: Any) -> dict[str, Any]:
    return value | {"bssid": name} if isinstance(value, dict) else {"bssid": name, "rssi": value}


@lru_cache(maxsize=2**12)
def _role(key: str) -> str:
    """A key's role, but for names as vague as "value" and "power", which need an AP's name beside them."""
    roles = roles_of(key)
    return "rss" if roles.get("rss", 9) < 6 or key.lower() == "level" else next(iter(roles.keys() - {"rss"}), "")
