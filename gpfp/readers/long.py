"""Long tables: a row a reading."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from gpfp.core.survey import Conventions
from gpfp.readers import markers
from gpfp.readers.cells import Part
from gpfp.readers.grouping import group_rows
from gpfp.readers.names import ap_key, counted, is_bssid, natural_order
from gpfp.readers.options import MAX_APS, MAX_READINGS, MAX_SCANS, Options, check_limit
from gpfp.readers.roles import Layout
from gpfp.readers.scan_columns import Columns, ScanColumns, join, pick
from gpfp.readers.vocabulary import words
from gpfp.readers.wide import Scans


def read_long(first: Part, rest: Iterable[Part], layout: Layout, options: Options, like: Conventions | None) -> Scans:
    table, reader = first.table, ScanColumns(layout, options)
    name_columns = _name_columns(layout)
    numbers: dict[str, int] = {}
    heads, rows = [], []
    count = 0
    for part in chain([first], rest):
        if part.blank.any():
            part = Part(table, part.frame[~part.blank], part.lines[~part.blank], part.blank[~part.blank])
        rss = part.readings([layout.roles["rss"]])[:, 0]
        ap = _ap_numbers(part, name_columns, numbers)
        # What describes a scan is kept once for each run of rows that share it.
        columns = reader.read(part)
        changes = _changes(columns)
        heads.append(pick(columns, changes))
        rows.append({"ap": ap, "rss": rss, "opens": changes})
        count += len(part)
        check_limit(table.name, count, MAX_READINGS, "readings")
        check_limit(table.name, len(numbers), MAX_APS, "APs")
    runs = join(heads)
    ap, rss, opens = join(rows).values()

    aps = sorted(numbers, key=natural_order)
    renumbered = np.full(len(aps) + 1, -1, np.int32)
    renumbered[[numbers[name] for name in aps]] = np.arange(len(aps))
    ap = renumbered[ap]
    run = np.cumsum(opens, dtype=np.int32) - 1
    scan, first_rows = group_rows(runs, run, ap, layout, options, table.notes)
    check_limit(table.name, len(first_rows), MAX_SCANS, "scans")
    columns = pick(runs, run[first_rows])
    del runs, run

    if nameless := int(np.count_nonzero((ap < 0) & ~np.isnan(rss))):
        table.notes.append(f"Left out {counted(nameless, 'reading')} with no AP name.")
    rss[ap < 0] = np.nan
    # Leaving a row out is the usual way for a long table to say "not heard".
    blanks = max(0, len(first_rows) * len(aps) - int(np.count_nonzero(~np.isnan(rss))))
    scale = markers.find_scale(table.name, rss, blanks, options, like)
    rss = scale.signed(rss)
    heard = scale.heard(rss)
    table.notes += scale.notes(scale.count_impossible(rss))
    readings = _averaged(scan[heard], ap[heard], rss[heard], (len(first_rows), len(aps)))
    if repeats := int(heard.sum()) - readings.nnz:
        table.notes.append(f"Averaged {counted(repeats, 'reading')} with another of the same AP in the same scan.")
    return Scans(columns, readings, tuple(aps), scale, set(name_columns))


def _name_columns(layout: Layout) -> list[int]:
    """The columns that together name an AP. iBeacons share a UUID and differ in major and minor."""
    plain = ["".join(words(name)) for name in layout.names]
    extra = [column for column, name in enumerate(plain) if name in ("major", "minor")]
    return [layout.roles["bssid"], *(extra if plain[layout.roles["bssid"]] == "uuid" else [])]


def _ap_numbers(part: Part, columns: list[int], numbers: dict[str, int]) -> np.ndarray:
    """Each row's AP as a number in `numbers`, which grows, or -1 where it has none."""
    names = part.labels(columns[0])
    for column in columns[1:]:
        names = np.array([f"{name}/{more}" for name, more in zip(names, part.labels(column), strict=True)], object)
    codes, distinct = pd.factorize(names)
    known = [numbers.setdefault(ap_key(name), len(numbers)) for name in distinct]
    return np.array([*known, -1], np.int32)[codes]


def holds_bssids(part: Part, column: int) -> bool:
    cells = part.column(column).iloc[:20].dropna()
    return cells.dtype.kind == "O" and len(cells) > 0 and all(is_bssid(str(cell).strip()) for cell in cells)


def _changes(columns: Columns) -> np.ndarray:
    changes = np.zeros(len(columns["line"]), bool)
    changes[:1] = True
    for role, values in columns.items():
        if role != "line":
            differs = values[1:] != values[:-1]
            changes[1:] |= (
                differs if values.dtype == object else differs & ~(np.isnan(values[1:]) & np.isnan(values[:-1]))
            )
    return changes


def _averaged(scan: np.ndarray, ap: np.ndarray, rss: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    readings = sparse.csr_array((rss, (scan, ap)), shape=shape)
    if readings.nnz < len(rss):
        readings.data /= sparse.csr_array((np.ones(len(rss), np.float32), (scan, ap)), shape=shape).data
    return readings
