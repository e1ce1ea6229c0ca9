"""Rows that name each AP beside its reading: `name:-50`, `name=-50`, or an address and a reading in turn."""

import io
import re

import pandas as pd

from gpfp.readers.cells import Table
from gpfp.readers.delimited import DelimitedText
from gpfp.readers.header import is_remark
from gpfp.readers.layouts.records import Record, fields_of, first_lines, long_table
from gpfp.readers.names import is_bssid
from gpfp.readers.options import Options
from gpfp.readers.vocabulary import kind_of

_END = r"""(?: ?dBm)?(?=[\s,;|"'\])}]|$)"""
_ADDRESS = r"(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}|(?=\d*[a-f])[0-9a-f]{12}"
_FREQUENCY_AND_MODE = r"(?:,\d{9,},\d)?"  # as in the Mannheim traces
_BY_ADDRESS = (
    rf"""(?i)(?<![\w:.-])({_ADDRESS})["']*[ ,;|\t:=]["' ]*(-?\d{{1,3}}(?:\.\d+)?){_END}{_FREQUENCY_AND_MODE}"""
)
_LETTER = r"""[^\s,;|"'{}\[\]()=]"""
_READING = rf"""["']* ?[:=] ?["']?(-\d+(?:\.\d+)?|100|0){_END}"""
_BY_WORD = rf"(?<!{_LETTER})({_LETTER}{{1,80}}?){_READING}"
_BY_WORDS = rf"(?<!{_LETTER})({_LETTER}{{1,80}}?(?:(?<=[^\W\d])(?: {_LETTER}{{1,30}}?){{1,4}})??){_READING}"
_FIELD = r"(\w+)=(.*?)(?=[\s,;|]+\w+=|[\s,;|]*$)"
_CLOCK = r"\d\d?:\d\d?:0"
_POSITION_KEYS = ("pos", "position")
_SEPARATORS = " \t,;|"


def _pairs(line: str, pattern: str) -> list[re.Match[str]]:
    """Neither x=-3 nor the time 9:5:0 is a reading."""
    found = (pair for pair in re.finditer(pattern, line) if pair[1] not in (*_POSITION_KEYS, "degree"))
    return [pair for pair in found if kind_of(pair[1]) in ("ap", "unsure") and not re.fullmatch(_CLOCK, pair[0])]


def _pattern(lines: list[str]) -> str | None:
    """The spelling of pairs that most of these lines have, and some of them more than once."""
    spaces_separate = not any(mark in line for line in lines for mark in _SEPARATORS.strip(" "))
    by_name = _BY_WORD if spaces_separate else _BY_WORDS
    # The hints are far quicker to look for than the patterns, and ordinary tables have neither.
    for pattern, hint in ((_BY_ADDRESS, r"[:a-fA-F]|-\w\w-"), (by_name, r"""[:=] ?["']?-""")):
        counts = [sum(p[2][0] == "-" for p in _pairs(line, pattern)) for line in lines if re.search(hint, line)]
        if max(counts, default=0) > 1 and 2 * sum(map(bool, counts)) >= len(lines):
            return pattern
    return None


def has_pairs(lines: list[str]) -> bool:
    return _pattern(lines) is not None


def read_pairs(text: str, name: str, options: Options) -> Table:
    """The pairs are cut out of each line. What is left is `key=value` fields, a table's row, or nothing."""
    pattern, records, rests = _pattern(first_lines(text)) or _BY_ADDRESS, {}, {}
    for number, line in enumerate(text.rstrip().split("\n"), 1):
        if not is_remark(line):
            if pairs := _pairs(line, pattern):
                line = line[: pairs[0].start()].rstrip("\"'{[(") + line[pairs[-1].end() :].lstrip("\"'}])")
            records[number] = Record(number, {}, [{"bssid": pair[1], "rssi": pair[2]} for pair in pairs])
        rests[number] = line.rstrip(_SEPARATORS)
    beside_readings, has_header = [rests[line] for line, record in records.items() if record.readings], True
    if all(re.search(_FIELD, rest) for rest in beside_readings):
        scans = [scan._replace(fields=_fields(rests[line])) for line, scan in records.items() if "=" in rests[line]]
        fields = fields_of(scans, name)
    elif not any(beside_readings):  # then an empty line is a scan that heard nothing
        scans = [scan for line, scan in records.items() if not rests[line]]
        fields = fields_of(scans, name)
    else:
        table = DelimitedText(io.StringIO("\n".join([*rests.values(), ""])), name, options).table
        parts = [part.take(~part.blank) for part in table.parts(range(len(table.columns)))]
        scans = [records.get(line, Record(line, {}, [])) for part in parts for line in part.lines.tolist()]
        fields = pd.concat([part.frame for part in parts] or [pd.DataFrame(columns=table.columns)])
        has_header, fields = table.has_header, fields.set_axis(table.columns, axis=1)
        fields = fields.loc[:, (fields != "").any().to_numpy() | (not has_header)]
    table = long_table(fields, scans, name, "names beside readings")
    table.has_header, table.named, table.decimal = has_header, (("bssid", "-2"), ("rss", "-1")), options.decimal
    return table


def _fields(rest: str) -> dict[str, str]:
    fields = {key: value for piece in rest.split(";") for key, value in re.findall(_FIELD, piece)}
    if is_bssid(fields.get("id", "")):  # the address of the device that scanned
        fields["device"] = fields.pop("id")
    for key in fields.keys() & set(_POSITION_KEYS):
        fields |= dict(zip("xyz", fields.pop(key).strip("()[]").split(","), strict=False))
    return fields
