"""Holding what the names suggest against what the cells contain, and refusing what stays unclear."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.survey import FLOOR_COLUMNS
from gpfp.readers.ap_columns import looks_like_readings
from gpfp.readers.cells import Part, Table
from gpfp.readers.long import holds_bssids
from gpfp.readers.names import counted, some
from gpfp.readers.options import Options, without_columns
from gpfp.readers.roles import Layout, find_column, find_layout
from gpfp.readers.scan_columns import Columns
from gpfp.readers.vocabulary import COORDINATES, LABELS, roles_of
from gpfp.readers.wide import Scans


def begin(table: Table, options: Options, positioned: bool, with_readings: bool) -> tuple[Layout, Part, Iterator[Part]]:
    """The table's layout, its first part and the other parts."""
    if options.positions is not None:  # these name columns of the log
        options = without_columns(options, [*COORDINATES, *FLOOR_COLUMNS])
    elif not positioned and table.has_header:
        # A command gives its options to both the survey and the scans, which need not have positions.
        named = [(role, name) for role, name in options.named if role in (*COORDINATES, *FLOOR_COLUMNS)]
        absent = [role for role, name in named if find_column(table.columns, name) is None]
        options = without_columns(options, absent)
    if not table.has_header and not (options.named or options.ap_columns or (options.no_header and not positioned)):
        raise InputError(
            f"{table.name} has no header row, so its {counted(len(table.columns), 'column')} cannot be told apart; "
            "say where x and y are with --x-column and --y-column, counting from 1"
            + ("" if positioned else ", or use --no-header if every column is an AP")
        )
    layout = find_layout(table, options)
    if positioned:
        _check_coordinates(table, layout)
    rest = table.parts([column for role, column in layout.roles.items() if role in (*LABELS, "bssid")])
    first = next(rest, None)
    if first is None:
        raise InputError(f"{table.name} has column names but no rows")
    if layout.is_long:
        return _checked_long(first, layout, options), first, rest
    if not with_readings:
        return layout, first, rest
    # An AP may be called "phone" or "path".
    guessed = [layout.roles[role] for role in layout.guessed if role not in COORDINATES]
    if guessed:
        values = np.column_stack([_sample(first, column) for column in guessed])
        if (readings := looks_like_readings(values) & (np.nan_to_num(values, nan=-99) < -20).any(axis=0)).any():
            layout = find_layout(table, options, frozenset(np.array(guessed)[readings].tolist()))
    unsure = layout.others if len(layout.aps) < 2 and len(layout.others) < 50 else ()
    if any("rss" in roles_of(name) for name in table.columns[:50] if unsure):
        for column in unsure:
            if holds_bssids(first, column):
                return find_layout(table, replace(options, bssid_column=column + 1)), first, rest
    return layout, first, rest


def _sample(part: Part, column: int) -> np.ndarray:
    return pd.to_numeric(part.column(column).iloc[:2000].to_numpy(object), errors="coerce").astype(float)


def _checked_long(first: Part, layout: Layout, options: Options) -> Layout:
    """APs that happen to be called "router" and "power" do not make a table long."""
    guessed = options.bssid_column is None and options.rss_column is None
    if guessed and looks_like_readings(_sample(first, layout.roles["bssid"])[:, None])[0]:
        return find_layout(first.table, options, frozenset([layout.roles["bssid"], layout.roles["rss"]]))
    return layout


def _check_coordinates(table: Table, layout: Layout) -> None:
    if not ({"x", "y"} <= layout.roles.keys() or {"latitude", "longitude"} <= layout.roles.keys()):
        lone = [layout.names[column] for role, column in layout.roles.items() if role in COORDINATES]
        problem = f"only one coordinate column, {lone[0]}," if lone else "no coordinate columns"
        raise InputError(
            f"{table.name} has {problem} among {some(layout.names, 12)}; name them with --x-column and --y-column, "
            "or --latitude-column and --longitude-column, or give a log of positions with --positions"
        )


def check_not_long(first: Part, layout: Layout, scans: Scans, options: Options) -> None:
    """Refuse to take a long table with unfamiliar names for a survey of one AP."""
    if len(scans.aps) != 1 or options.ap_columns or len(first) < 2:
        return
    is_rss = "rss" in roles_of(scans.aps[0])
    labels = {layout.roles.get(role) for role in ("id", "device") if is_rss}
    stays = np.ones(min(len(first), 2000) - 1, bool)
    for role in layout.roles.keys() & set(COORDINATES):
        stays &= _repeats_the_row_above(first, layout.roles[role])
    for column, name in enumerate(layout.names[:50]):
        cells = first.column(column).iloc[:2000]
        if column in scans.used or column in set(layout.roles.values()) - labels or cells.nunique() < 2:
            continue
        # AP names come round again and again, changing from row to row while the position stays.
        cycles = not cells.is_unique and 4 * np.sum(stays & ~_repeats_the_row_above(first, column)) > len(cells)
        is_text = cells.dtype.kind == "O"
        if (
            holds_bssids(first, column)
            or "bssid" in roles_of(name)
            or (is_text and (cycles or (is_rss and column not in labels)))
        ):
            raise InputError(
                f"{first.table.name} may have a row a reading, with APs in {some([name])} and readings in "
                f"{some(scans.aps)}; if so, give --bssid-column and --rss-column, or for a single AP, --ap-columns"
            )


def _repeats_the_row_above(part: Part, column: int) -> np.ndarray:
    return np.diff(pd.factorize(part.column(column).iloc[:2000])[0]) == 0


def ignored_columns(first: Part, layout: Layout, scans: Scans) -> list[str]:
    """The names of the columns that were not used, but for those with neither name nor content."""
    unused = sorted(set(range(len(layout.names))) - scans.used - set(layout.roles.values()))
    return [
        layout.names[column] or f"column {column + 1}"
        for column in unused
        if layout.names[column] or first.column(column).notna().any()
    ]


def positioned_rows(columns: Columns, table: Table) -> np.ndarray:
    """Which scans have a whole position. A few without one are dropped and counted; most is a mistake."""
    roles = [role for role in ("x", "y", *FLOOR_COLUMNS) if role in columns]
    absent = np.array([pd.isna(columns[role]) for role in roles])
    lacking = absent.any(axis=0)
    if not len(lacking):
        raise InputError(f"{table.name} has column names but no rows")
    if lacking.any():
        what = " or ".join(role for role, rows in zip(roles, absent, strict=True) if rows.any())
        where = f"first on {table.row_word} {columns['line'][lacking.argmax()]}"
        if 2 * lacking.sum() >= len(lacking):
            raise InputError(
                f"{table.name}: {lacking.sum():,} of {counted(len(lacking), 'scan')} have no {what}, {where}; "
                "fill these in on every row, remove the rows, or give a log of positions with --positions"
            )
        table.notes.append(f"Dropped {counted(int(lacking.sum()), 'scan')} with no {what}, {where}.")
    return ~lacking
