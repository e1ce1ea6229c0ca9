"""Wide tables: a row a scan, a column an AP."""

from bisect import bisect
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from gpfp.core.errors import InputError
from gpfp.core.survey import Conventions
from gpfp.readers import markers
from gpfp.readers.ap_columns import check_not_ranks, find_ap_columns
from gpfp.readers.cells import Part, Table
from gpfp.readers.checks import check_not_long
from gpfp.readers.names import ap_key, some
from gpfp.readers.options import MAX_READINGS, MAX_SCANS, Options, check_limit
from gpfp.readers.roles import Layout
from gpfp.readers.scan_columns import ScanColumns, Scans, join, pick


def read_wide(
    first: Part, rest: Iterable[Part], layout: Layout, options: Options, like: Conventions | None, positioned: bool
) -> Scans:
    """The first part, of millions of cells, settles which columns are APs and what marks "not heard"."""
    table = first.table
    known = like.missing if like and options.missing is None else options.missing
    columns, values = find_ap_columns(first, layout, replace(options, missing=known))
    if not options.ap_columns and len(first) > 1:
        check_not_long(first, layout, columns[0]) if len(columns) == 1 else check_not_ranks(
            first, layout, columns, values
        )
    # An empty column counts as one empty cell, since it says little about how the others mark "not heard".
    empty = np.isnan(values[~first.blank] if first.blank.any() else values)
    blanks = int(np.count_nonzero(empty)) - int(empty.all(axis=0).sum()) * (len(empty) - 1) if empty.any() else 0
    scale = markers.find_scale(table.name, values, blanks, options, like)
    keep_blank = not positioned and first.blank.any() and _blank_rows_are_scans(first, columns, values, scale)

    reader, described, pieces = ScanColumns(layout, options), [], []
    blank_rows = impossible = 0
    for part in chain([first], rest):
        values = scale.signed(values if part is first else part.readings(columns))
        kept, piece = ~part.blank | keep_blank, _heard(values, scale)
        pieces.append(piece if kept.all() else piece[np.flatnonzero(kept)])
        described.append(pick(reader.read(part), kept))
        blank_rows, impossible = blank_rows + int(part.blank.sum()), impossible + scale.count_impossible(values)
        check_limit(table.name, sum(piece.shape[0] for piece in pieces), MAX_SCANS, "scans")
        check_limit(table.name, sum(piece.nnz for piece in pieces), MAX_READINGS, "readings")
    fate = "are kept as scans that heard nothing" if keep_blank else "are skipped"
    table.notes += scale.notes(impossible) + [f"Rows with nothing but separators ({blank_rows:,}) {fate}."] * bool(
        blank_rows
    )
    # Without a header, the columns of numbers are counted, so that they match in a file without the positions.
    counted = sorted({*columns, *(c for c in layout.others if first.column(c).dtype.kind != "O")})
    aps = tuple(layout.names[c] if table.has_header else f"ap_{bisect(counted, c):04}" for c in columns)
    matrix = pieces[0] if len(pieces) == 1 else sparse.vstack(pieces, format="csr")
    return Scans(join(described), *_merge_spellings(matrix, aps, table), scale, set(columns))


def _blank_rows_are_scans(first: Part, columns: list[int], values: np.ndarray, scale: markers.Scale) -> bool:
    """pandas writes a scan that heard nothing as bare separators.

    Where scans have any other content, or the file has a title or a marker, such a row is a spreadsheet's padding.
    """
    others = set(range(len(first.table.columns))).difference(columns)
    if not first.table.bare or np.isin(scale.signed(values), scale.markers).any():
        return False
    return not any(first.column(column).replace("", None).notna().any() for column in others)


def _heard(values: np.ndarray, scale: markers.Scale) -> sparse.csr_array:
    # pandas keeps a table column by column, so it is quickest searched that way.
    places, rows = np.divmod(np.flatnonzero(scale.heard(values).T), len(values))
    starts = np.searchsorted(places, np.arange(values.shape[1] + 1))
    by_ap = (values[rows, places], rows.astype(np.int32), starts.astype(np.int32))
    return sparse.csc_array(by_ap, shape=values.shape).tocsr()


def _merge_spellings(
    readings: sparse.csr_array, names: tuple[str, ...], table: Table
) -> tuple[sparse.csr_array, tuple[str, ...]]:
    """Make one AP of the columns that spell one name, unless they disagree."""
    if len(set(keys := [ap_key(name) for name in names])) == len(names):
        return readings, names
    target, entries = pd.factorize(np.array(keys))[0], readings.tocoo()
    aps = tuple(names[place] for place in np.unique(target, return_index=True)[1])
    cells, kept, cell_of = np.unique(entries.row * np.int64(len(aps)) + target[entries.col], True, True)
    if (differs := entries.data != entries.data[kept][cell_of]).any():
        raise InputError(
            f"{table.name}: two columns are named {some([names[entries.col[differs.argmax()]]])} and their "
            "readings differ; rename one, or leave it out by number with --ignore-columns"
        )
    table.notes.append(
        f"Merged the columns that name one AP: {some([aps[p] for p in np.flatnonzero(np.bincount(target) > 1)])}."
    )
    return sparse.csr_array((entries.data[kept], np.divmod(cells, len(aps))), shape=(entries.shape[0], len(aps))), aps
