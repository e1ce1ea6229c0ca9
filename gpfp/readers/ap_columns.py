"""Which columns of a wide table are APs, going by their values where their names leave it open."""

import re
from functools import lru_cache

import numpy as np

from gpfp.core.errors import InputError
from gpfp.readers import markers
from gpfp.readers import vocabulary as words
from gpfp.readers.cells import Part, tidy
from gpfp.readers.names import is_bssid, some
from gpfp.readers.options import Options
from gpfp.readers.roles import Layout


def looks_like_readings(values: np.ndarray) -> np.ndarray:
    """For each column, whether it has values other than markers and most of them could be in dBm."""
    real = ~(np.isnan(values) | np.isin(values, markers.ANY_MARKER))
    # One scan can be right under an AP, but not most of a survey's.
    negative, weak = real & (values < 0), real & (values > -200) & (values < (-10 if len(values) > 16 else -1))
    return (5 * negative.sum(axis=0) >= 4 * real.sum(axis=0)) & (2 * weak.sum(axis=0) > real.sum(axis=0))


def find_ap_columns(part: Part, layout: Layout, options: Options) -> tuple[list[int], np.ndarray]:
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
        keep[unsure] = _are_aps(layout, columns[unsure], values[:, unsure], _picked(values, keep & ~unsure), options)
    if not keep.all():
        columns, values = columns[keep], _picked(values, keep)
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


def is_mistyped_reading(cell: object) -> bool:
    return re.match(r"-\d", tidy(cell)) is not None


def _is_spoilt_ap(part: Part, layout: Layout, column: int, values: np.ndarray, bad_rows: np.ndarray) -> bool:
    """Whether a column with text in it is an AP's with a slip of the hand, and not a column of text."""
    if words.is_numbered_ap(layout.names[column]):
        return True
    if all(map(is_mistyped_reading, part.column(column).iloc[bad_rows[:20]])):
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
    elif not sure.size and len(values) > 16:
        # Uncalibrated dB can lie on both sides of zero. Angles swing wider, and most sensors less.
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        aps |= ordinary & (low < 0) & (low > -100) & (high < 40) & (high > low + 15)
    # A column of nothing but 0 or 100 is a flag, unless that is how the APs are marked.
    silent &= ordinary
    for marker in (0.0, 100.0):
        if (flags := silent & (values == marker).any(axis=0)).any():
            readings = np.hstack([sure, values[:, aps]])
            if np.isnan(readings).any() and not (readings == marker).any():
                silent &= ~flags
    return aps | silent


def _picked(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The columns under a mask, without a copy if they lie side by side."""
    places = np.flatnonzero(columns)
    side_by_side = len(places) and places[-1] - places[0] < len(places)
    return values[:, places[0] : places[-1] + 1] if side_by_side else values[:, places]


@lru_cache(maxsize=8)
def _have_ordinary_names(names: tuple[str, ...]) -> np.ndarray:
    """For each name, that it is not blank, a remark's, or one that a role can have."""
    parts = [[word for word in words.words(name) if not word.isdigit()] for name in names]
    remarks = [
        not name or (bool(own) and words.REMARKS.issuperset(own)) for name, own in zip(names, parts, strict=True)
    ]
    roles = [bool(words.roles_of(name).keys() - {"rss", "bssid"}) for name in names]
    return ~(np.array(remarks, bool) | np.array(roles, bool))
