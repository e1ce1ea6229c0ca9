"""Long tables: a row a reading."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

from gpfp.core.errors import InputError
from gpfp.core.survey import Conventions
from gpfp.readers import markers
from gpfp.readers.cells import Part
from gpfp.readers.grouping import group_rows
from gpfp.readers.names import ANDROID_PLACEHOLDER, PLACEHOLDER, ap_key, counted, natural_order, some
from gpfp.readers.options import MAX_APS, MAX_READINGS, MAX_SCANS, Options, check_limit
from gpfp.readers.roles import Layout
from gpfp.readers.scan_columns import Columns, ScanColumns, Scans, join, pick
from gpfp.readers.vocabulary import KINDS


def read_long(parts: Iterable[Part], layout: Layout, options: Options, like: Conventions | None) -> Scans:
    reader, heads, rows, count = ScanColumns(layout, options), [], [], 0
    numbers: dict[str, int] = {}
    kinds: dict[int, str] = {}
    wanted = {kind for name in options.radio for kind in KINDS.get(name.lower(), name.lower()).split()}
    for part in parts:
        table, part = part.table, part.take(~part.blank)
        ap = _ap_numbers(part, layout, numbers)
        if "kind" in layout.roles:
            kind = pd.Series(part.labels(layout.roles["kind"]), ap, "str")
            kinds |= kind[~kind.index.duplicated() & (ap >= 0)].dropna().to_dict()
            picked = kind.str.lower().str.startswith(tuple(wanted)).to_numpy() | (ap < 0) | (not wanted)
            part, ap = part.take(picked), ap[picked]
        # What describes a scan is kept once for each run of rows that share it.
        columns = reader.read(part)
        if table.scan_of_row is not None:
            columns["scan"] = table.scan_of_row[part.frame.index]
        heads.append(pick(columns, changes := _changes(columns)))
        rows.append({"ap": ap, "rss": part.readings([layout.roles["rss"]])[:, 0], "opens": changes})
        check_limit(table.name, count := count + len(part), MAX_READINGS, "readings")
        check_limit(table.name, len(numbers), MAX_APS, "APs")
    runs, (ap, rss, opens) = join(heads), join(rows).values()
    by_kind = ", ".join(f"{number:,} {some([kind])}" for kind, number in Counter(kinds.values()).most_common(8))
    if wanted and kinds and (ap < 0).all():
        raise InputError(f"{table.name} has no transmitter of that --radio; it has {by_kind}")
    if len(set(kinds.values())) > 1:
        table.notes.append(
            f"Transmitters by kind: {by_kind}; --radio {'has picked' if wanted else 'picks'} among them."
        )

    used = set(np.flatnonzero(np.bincount(ap + 1)[1:]).tolist())
    aps = sorted((name for name, number in numbers.items() if number in used), key=natural_order)
    renumbered = np.full(len(numbers) + 1, -1, np.int32)
    renumbered[[numbers[name] for name in aps]] = np.arange(len(aps))
    ap, run = renumbered[ap], np.cumsum(opens, dtype=np.int32) - 1
    scan, first_rows = group_rows(runs, run, ap, layout, options, table)
    check_limit(table.name, len(first_rows), MAX_SCANS, "scans")
    columns, shape = pick(runs, run[first_rows]), (len(first_rows), len(aps))
    del runs, run

    if nameless := int(np.count_nonzero((ap < 0) & ~np.isnan(rss))):
        table.notes.append(f"Left out {counted(nameless, 'reading')} with no AP name, or with a placeholder for one.")
    rss[ap < 0] = np.nan
    # Leaving a row out is the usual way for a long table to say "not heard".
    blanks = max(0, shape[0] * shape[1] - int(np.count_nonzero(~np.isnan(rss))))
    scale = markers.find_scale(table.name, rss, blanks, options, like)
    heard = scale.heard(rss := scale.signed(rss))
    table.notes += scale.notes(scale.count_impossible(rss))
    readings = sparse.csr_array((rss[heard], cells := (scan[heard], ap[heard])), shape=shape)
    if repeats := len(cells[0]) - readings.nnz:
        counts = sparse.csr_array((np.ones(len(cells[0]), np.float32), cells), shape=shape)
        readings.data /= counts.data
        shared = some([aps[number] for number in np.unique(counts.indices[counts.data > 1])], 3)
        doubt = "" if options.scan_seconds else f"; one name may stand for two or more radios: {shared}"
        table.notes.append(f"Averaged {counted(repeats, 'reading')} with another of the same AP in its scan{doubt}.")
    return Scans(columns, readings, tuple(aps), scale, {column for name in layout.identities for column in name})


def _ap_numbers(part: Part, layout: Layout, numbers: dict[str, int]) -> np.ndarray:
    """Each row's AP as a number in `numbers`, which grows, or -1. Where a name is a placeholder, the next is used."""
    ap = np.full(len(part), -1, np.int32)
    for place, columns in enumerate(layout.identities):
        rows = part.take(lacking := ap < 0)
        codes, distinct = pd.factorize(names := rows.labels(columns[0]))
        unreal = [bool(PLACEHOLDER.fullmatch(name)) for name in distinct]
        if not place and (android := names == ANDROID_PLACEHOLDER).sum() > 1:
            others = [rows.column(name[0])[android].nunique() for name in layout.identities[1:]]
            unreal[codes[android.argmax()]] = len(distinct) == 1 or max(others, default=0) > 1
        if columns[1:]:
            parts = zip(np.array([*unreal, True])[codes], names, *map(rows.labels, columns[1:]), strict=True)
            joined = [None if skip else "/".join(filter(None, name)) for skip, *name in parts]
            codes, distinct = pd.factorize(np.array(joined, object))
            unreal = [False] * len(distinct)
        known = [-1 if unreal[n] else numbers.setdefault(ap_key(name), len(numbers)) for n, name in enumerate(distinct)]
        ap[lacking] = np.array([*known, -1], np.int32)[codes]
    return ap


def _changes(columns: Columns) -> np.ndarray:
    changes = np.arange(len(columns["line"])) == 0
    for values in (columns[role] for role in columns.keys() - {"line"}):
        known = values.dtype == object or ~np.isnan(np.fmax(values[1:], values[:-1]))
        changes[1:] |= (values[1:] != values[:-1]) & known
    return changes
