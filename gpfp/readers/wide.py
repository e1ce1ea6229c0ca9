"""Wide tables: a row a scan, a column an AP."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

import numpy as np
from scipy import sparse

from gpfp.core.errors import InputError
from gpfp.core.survey import Conventions
from gpfp.readers import markers
from gpfp.readers.ap_columns import find_ap_columns
from gpfp.readers.cells import Part
from gpfp.readers.names import ap_key, some
from gpfp.readers.options import MAX_READINGS, MAX_SCANS, Options, check_limit
from gpfp.readers.roles import Layout
from gpfp.readers.scan_columns import Columns, ScanColumns, join, pick


@dataclass
class Scans:
    """What either layout comes to, before positions are put into metres."""

    columns: Columns
    readings: sparse.csr_array
    aps: tuple[str, ...]
    scale: markers.Scale
    used: set[int]
    """The table's columns that went into the readings."""


def read_wide(
    first: Part, rest: Iterable[Part], layout: Layout, options: Options, like: Conventions | None, positioned: bool
) -> Scans:
    """The first part, of millions of cells, settles which columns are APs and what marks "not heard"."""
    table = first.table
    known = like.missing if like and options.missing is None else options.missing
    columns, values = find_ap_columns(first, layout, replace(options, missing=known))
    blanks = _count_blanks(values[~first.blank] if first.blank.any() else values)
    scale = markers.find_scale(table.name, values, blanks, options, like)
    keep_blank = not positioned and table.is_file and _blank_rows_are_scans(first, columns, values, scale)

    reader, described, pieces = ScanColumns(layout, options), [], []
    scans = readings = blank_rows = impossible = 0
    for part in chain([first], rest):
        if part is not first:
            values = part.readings(columns)
        values = scale.signed(values)
        piece = _heard(values, scale)
        impossible += scale.count_impossible(values)
        scan_columns = reader.read(part)
        blank_rows += int(part.blank.sum())
        if part.blank.any() and not keep_blank:
            piece, scan_columns = piece[np.flatnonzero(~part.blank)], pick(scan_columns, ~part.blank)
        pieces.append(piece)
        described.append(scan_columns)
        scans, readings = scans + piece.shape[0], readings + piece.nnz
        check_limit(table.name, scans, MAX_SCANS, "scans")
        check_limit(table.name, readings, MAX_READINGS, "readings")
    table.notes += scale.notes(impossible)
    if blank_rows:
        fate = "are kept as scans that heard nothing" if keep_blank else "are skipped"
        table.notes.append(f"Rows with nothing but separators ({blank_rows:,}) {fate}.")
    matrix = pieces[0] if len(pieces) == 1 else sparse.vstack(pieces, format="csr")
    found = Scans(join(described), matrix, tuple(layout.names[column] for column in columns), scale, set(columns))
    return _merge_spellings(found, first) if _has_repeats(found.aps) else found


def _count_blanks(values: np.ndarray) -> int:
    """Empty cells. An empty column counts as one, since it says little about how the others mark "not heard"."""
    empty = np.isnan(values)
    count = int(np.count_nonzero(empty))
    return count and count - int(empty.all(axis=0).sum()) * (len(values) - 1)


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


@lru_cache(maxsize=8)
def _has_repeats(aps: tuple[str, ...]) -> bool:
    return len(set(map(ap_key, aps))) < len(aps)


def _merge_spellings(scans: Scans, part: Part) -> Scans:
    """Make one AP of the columns that spell one name, unless they disagree."""
    firsts: dict[str, str] = {}
    for name in scans.aps:
        firsts.setdefault(ap_key(name), name)
    places = {key: place for place, key in enumerate(firsts)}
    target = np.array([places[ap_key(name)] for name in scans.aps])
    entries, aps = scans.readings.tocoo(), tuple(firsts.values())
    cells, kept, cell_of = np.unique(entries.row * np.int64(len(aps)) + target[entries.col], True, True)
    if (differs := entries.data != entries.data[kept][cell_of]).any():
        raise InputError(
            f"{part.table.name}: two columns are named {some([scans.aps[entries.col[differs.argmax()]]])} and their "
            "readings differ; rename one, or leave it out by number with --ignore-columns"
        )
    repeated = [aps[place] for place in np.flatnonzero(np.bincount(target) > 1)]
    part.table.notes.append(f"Merged the columns that name one AP: {some(repeated)}.")
    readings = sparse.csr_array((entries.data[kept], np.divmod(cells, len(aps))), shape=(entries.shape[0], len(aps)))
    return Scans(scans.columns, readings, aps, scans.scale, scans.used)
