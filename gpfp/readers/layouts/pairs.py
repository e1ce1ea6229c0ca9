"""Rows that name each AP beside its reading: `name:-50`, `name=-50`, or an address and a reading in turn."""

import io
import re
from dataclasses import replace

import pandas as pd

from gpfp.readers.cells import Table
from gpfp.readers.delimited import DelimitedText
from gpfp.readers.header import is_remark
from gpfp.readers.layouts.records import Record, fields_of, long_table
from gpfp.readers.names import is_bssid
from gpfp.readers.options import Options
from gpfp.readers.vocabulary import kind_of

_END = r"""(?: ?dBm)?(?=[\s,;|"'\])}]|$)"""
# The Mannheim traces follow a reading with its frequency and mode.
_BY_ADDRESS = re.compile(
    r"""(?<![\w:.-])((?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}|(?=\d*[a-f])[0-9a-f]{12})(?:["']?[ ,;|\t:=]["' ]*)"""
    rf"(-?\d{{1,3}}(?:\.\d+)?){_END}(?:,\d{{9,}},\d)?",
    re.IGNORECASE,
)
_LETTER = r"""[^\s,;|"'{}\[\]()=]"""
_BY_NAME = rf"""(?<!{_LETTER})({_LETTER}{{1,80}}?%s)["']? ?[:=] ?["']?(-\d+(?:\.\d+)?|100|0){_END}"""
_BY_WORD, _BY_WORDS = (
    re.compile(_BY_NAME % ""),
    re.compile(_BY_NAME % rf"(?:(?<=[^\W\d])(?: {_LETTER}{{1,30}}?){{1,4}})??"),
)
_FIELD = re.compile(r"(\w+)=(.*?)(?=[\s,;|]+\w+=|[\s,;|]*$)")


def _pairs(line: str, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    found = pattern.finditer(line)
    if pattern is _BY_ADDRESS:
        return list(found)
    # Neither x=-3 nor 10:0 is a reading.
    return [
        p
        for p in found
        if kind_of(p[1]) in ("ap", "unsure")
        and p[1].lower() not in ("pos", "degree")
        and (p[2] != "0" or not p[1][-1].isdigit() or kind_of(p[1]) == "ap")
    ]


def _pattern(lines: list[str]) -> re.Pattern[str] | None:
    """The spelling of pairs that most of these lines have, and some of them more than once."""
    spaced = any(mark in line for line in lines for mark in ",;\t|")
    for pattern in (_BY_ADDRESS, _BY_WORDS if spaced else _BY_WORD):
        able = [line for line in lines if pattern is _BY_ADDRESS or re.search(r"""[:=] ?["']?-""", line)]
        counts = [sum(pair[2].startswith("-") for pair in _pairs(line, pattern)) for line in able]
        if max(counts, default=0) > 1 and 2 * sum(map(bool, counts)) >= len(lines):
            return pattern
    return None


def has_pairs(lines: list[str]) -> bool:
    return _pattern(lines) is not None


def read_pairs(text: str, name: str, options: Options) -> Table:
    """The pairs are cut out of each line. What is left is `key=value` fields, a table's row, or nothing."""
    lines = text.rstrip().split("\n")
    pattern = (
        _pattern([line[:4000] for line in lines[:400] if line.strip() and not is_remark(line)][:60]) or _BY_ADDRESS
    )
    records, rests = {}, []
    for number, line in enumerate(lines, 1):
        pairs = [] if is_remark(line) else _pairs(line, pattern)
        if pairs:
            line = line[: pairs[0].start()].rstrip("\"'{[(") + line[pairs[-1].end() :].lstrip("\"'}])")
        rests.append(line)
        if not is_remark(line):
            records[number] = Record(number, {}, [{"bssid": pair[1], "rssi": pair[2]} for pair in pairs])
    heard = [rests[number - 1] for number, record in records.items() if record.readings]
    has_header, scans = True, list(records.values())
    if all(_FIELD.search(rest) for rest in heard):
        scans = [scan._replace(fields=_fields(rests[scan.line - 1])) for scan in scans if rests[scan.line - 1].strip()]
        fields = fields_of(scans, name)
    elif not any(rest.strip(" \t,;|") for rest in heard):  # an empty line heard nothing
        scans = [scan for scan in scans if scan.readings or not rests[scan.line - 1].strip(" \t,;|")]
        fields = fields_of(scans, name)
    else:
        rest = "\n".join(line.rstrip(" \t,;|") for line in rests) + "\n"
        table = DelimitedText(io.StringIO(rest), name, replace(options, bssid_column=None)).table
        parts, has_header = (
            [part.take(~part.blank) for part in table.parts(range(len(table.columns)))],
            table.has_header,
        )
        scans = [records.get(line, Record(line, {}, [])) for part in parts for line in part.lines.tolist()]
        fields = pd.concat([part.frame for part in parts]).set_axis(table.columns, axis=1)
        fields = fields.loc[:, (fields != "").any().to_numpy() | (not has_header)]
    table = long_table(fields, scans, name, "names beside readings")
    table.has_header, table.named = has_header, (("bssid", "-2"), ("rss", "-1"))
    return table


def _fields(rest: str) -> dict[str, str]:
    fields = {key: value for piece in rest.split(";") for key, value in _FIELD.findall(piece)}
    if is_bssid(fields.get("id", "")):  # the address of the device that scanned
        fields["device"] = fields.pop("id")
    position = fields.pop("pos", None) or fields.pop("position", "")
    return fields | dict(zip("xyz", position.strip("()[]").split(",") if position else (), strict=False))
