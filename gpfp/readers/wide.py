"""Wide tables: a row a scan, a column an AP."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
from scipy import sparse

from gpfp.errors import InputError
from gpfp.readers import markers
from gpfp.readers import vocabulary as words
from gpfp.readers.cells import Part, tidy
from gpfp.readers.names import ap_key, is_bssid, some
from gpfp.readers.options import MAX_READINGS, MAX_SCANS, Options, check_limit
from gpfp.readers.roles import Layout
from gpfp.readers.scan_columns import Columns, ScanColumns, join, pick
from gpfp.survey import Conventions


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
    columns, values = _ap_columns(first, layout, options)
    empty = np.isnan(values[~first.blank] if first.blank.any() else values)
    # A column with nothing in it says little about how the others mark an AP that was not heard.
    blanks = int(empty.sum() - empty.all(axis=0).sum() * (len(empty) - 1)) if len(empty) else 0
    scale = markers.find_scale(table.name, values, blanks, options, like)
    # pandas writes a scan that heard nothing as bare separators. Where scans have any other content, or the
    # file has a title or a marker of its own, such a row is a spreadsheet's padding.
    rest_is_empty = (
        all(first.column(c).isna().all() for c in set(range(len(table.columns))).difference(columns))
        if first.blank.any()
        else len(columns) == len(table.columns)
    )
    marked = first.blank.any() and bool(np.isin(scale.signed(values), scale.markers).any())
    keep_blank = not positioned and table.bare and rest_is_empty and not marked

    reader, described, pieces = ScanColumns(layout, options), [], []
    scans = readings = blank_rows = 0
    for part in chain([first], rest):
        if part is not first:
            values = _numbers(part, columns)
            if options.missing is None:
                scale = markers.with_impossible(scale, values)
        piece, scan_columns = _heard(part, columns, values, scale), reader.read(part)
        blank_rows += int(part.blank.sum())
        if part.blank.any() and not keep_blank:
            piece, scan_columns = piece[np.flatnonzero(~part.blank)], pick(scan_columns, ~part.blank)
        pieces.append(piece)
        described.append(scan_columns)
        scans, readings = scans + piece.shape[0], readings + piece.nnz
        check_limit(table.name, scans, MAX_SCANS, "scans")
        check_limit(table.name, readings, MAX_READINGS, "readings")
    if blank_rows:
        fate = "are kept as scans that heard nothing" if keep_blank else "are skipped"
        table.notes.append(f"Rows with nothing but separators ({blank_rows:,}) {fate}.")
    matrix = pieces[0] if len(pieces) == 1 else sparse.vstack(pieces, format="csr")
    found = Scans(join(described), matrix, tuple(layout.names[column] for column in columns), scale, set(columns))
    return _merge_spellings(found, first) if _has_repeats(found.aps) else found


def looks_like_readings(values: np.ndarray) -> np.ndarray:
    """For each column, whether it has values other than markers and most of them could be in dBm."""
    real = ~(np.isnan(values) | np.isin(values, markers.ANY_MARKER))
    negative, weak = real & (values < 0) & (values > -200), real & (values <= -10)
    return (5 * negative.sum(axis=0) >= 4 * real.sum(axis=0)) & (2 * weak.sum(axis=0) > real.sum(axis=0))


def _ap_columns(part: Part, layout: Layout, options: Options) -> tuple[list[int], np.ndarray]:
    """The AP columns and their values."""
    columns = np.array(sorted((*layout.aps, *layout.others)), int)
    values, bad = part.try_numbers(columns.tolist())
    keep = np.ones(len(columns), bool)
    for place, rows in bad.items():
        column = int(columns[place])
        if is_bssid(str(part.frame.iloc[rows[0], column]).strip()) and words.is_numbered_ap(layout.names[column]):
            raise part.refuse(rows[0], column, "is a BSSID among readings; give a column an AP, or a row a reading")
        if options.ap_columns or _is_spoilt_ap(part, layout, column, values[:, place], rows):
            raise part.not_a_number(rows[0], column)
        keep[place] = False
    if layout.others:
        unsure = np.isin(columns, layout.others) & keep
        keep[unsure] = _are_aps(layout, columns[unsure], values[:, unsure], values[:, keep & ~unsure], options)
    if not keep.all():
        columns, values = columns[keep], values[:, keep]
    if not len(columns):
        raise InputError(
            f"{part.table.name}: found no readings among the columns {some(layout.names, 12)}; name the AP columns "
            "with --ap-columns, or for a row a reading, give --bssid-column and --rss-column"
        )
    if layout.others and "" in (names := [layout.names[column] for column in columns]):
        raise InputError(
            f"{part.table.name}: column {columns[names.index('')] + 1} seems to hold readings but has no name; "
            "name it, or leave it out with --ignore-columns"
        )
    return columns.tolist(), values


def _is_spoilt_ap(part: Part, layout: Layout, column: int, values: np.ndarray, bad_rows: np.ndarray) -> bool:
    """Whether a column with text in it is an AP's with a slip of the hand, and not a column of text."""
    if words.is_numbered_ap(layout.names[column]):
        return True
    if all(re.match(r"-\d", tidy(cell)) for cell in part.column(column).iloc[bad_rows[:20]]):
        return True
    numbers = int(np.count_nonzero(~np.isnan(values)))
    if column in layout.aps:
        return numbers > 0
    return 4 * numbers >= len(bad_rows) and bool(looks_like_readings(values[:, None])[0])


def _are_aps(layout: Layout, columns: np.ndarray, values: np.ndarray, sure: np.ndarray, options: Options) -> np.ndarray:
    """Which of the columns whose names tell nothing are APs, beside the values of those that surely are."""
    if options.missing:
        values = np.where(np.isin(values, options.missing), np.nan, values)
    aps = looks_like_readings(values)
    silent = (np.isnan(values) | np.isin(values, markers.ANY_MARKER)).all(axis=0)
    ordinary = _have_ordinary_names(tuple(layout.names[column] for column in columns))
    if not aps.any() and not sure.size:
        # Readings without their sign, or on another scale. Rows counted 0, 1, 2 are not.
        counting = (np.diff(values, axis=0) == 1).all(axis=0) & (len(values) > 2)
        aps = ~silent & ordinary & ~counting
    elif options.rss_unit == "negated":
        aps |= looks_like_readings(-np.abs(values)) & ordinary
    # A column of nothing but 0 or 100 is a flag, unless that is how the APs are marked.
    readings = np.hstack([sure, values[:, aps]])
    foreign = [marker for marker in (0.0, 100.0) if np.isnan(readings).any() and not (readings == marker).any()]
    return aps | (silent & ordinary & ~np.isin(values, foreign).any(axis=0))


@lru_cache(maxsize=8)
def _have_ordinary_names(names: tuple[str, ...]) -> np.ndarray:
    """For each name, that it is not blank, a remark's, or one that a role can have."""
    parts = [[word for word in words.words(name) if not word.isdigit()] for name in names]
    remarks = [
        not name or (bool(own) and words.REMARKS.issuperset(own)) for name, own in zip(names, parts, strict=True)
    ]
    roles = [bool(words.roles_of(name).keys() - {"rss", "bssid"}) for name in names]
    return ~(np.array(remarks, bool) | np.array(roles, bool))


def _numbers(part: Part, columns: list[int]) -> np.ndarray:
    values, bad = part.try_numbers(columns)
    for place, rows in bad.items():
        raise part.not_a_number(rows[0], columns[place])
    return values


def _heard(part: Part, columns: list[int], values: np.ndarray, scale: markers.Scale) -> sparse.csr_array:
    values = scale.signed(values)
    rows, places = np.divmod(np.flatnonzero(scale.heard(values)), len(columns))
    readings = values[rows, places]
    if (huge := np.abs(readings) > markers.LARGEST_READING).any():
        raise part.refuse(rows[huge.argmax()], columns[places[huge.argmax()]], markers.NOT_A_READING)
    starts = np.searchsorted(rows, np.arange(len(part) + 1))
    return sparse.csr_array((readings, places.astype(np.int32), starts.astype(np.int32)), shape=values.shape)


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
