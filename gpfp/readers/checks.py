"""Holding what the names suggest against what the cells contain, and refusing what stays unclear."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.survey import FLOOR_COLUMNS
from gpfp.readers.ap_columns import looks_like_readings
from gpfp.readers.cells import Part, Table, to_numbers
from gpfp.readers.markers import ANY_MARKER
from gpfp.readers.names import counted, is_bssid, some
from gpfp.readers.options import Options
from gpfp.readers.roles import Layout, find_layout
from gpfp.readers.scan_columns import Columns
from gpfp.readers.vocabulary import COORDINATES, LABELS, is_numbered_ap, roles_of

_ROWS_JUDGED, _COLUMNS_JUDGED = 2000, 50
_LOWEST_STOREY = 2.0


def begin(table: Table, options: Options, positioned: bool) -> tuple[Layout, Part, Iterator[Part]]:
    """The table's layout, its first part and the other parts."""
    layout = find_layout(table, options)
    table.may_skip_lines = layout.is_long
    names = [column for identity in layout.identities for column in identity]
    rest = table.parts([*names, *(column for role, column in layout.roles.items() if role in LABELS)])
    if (first := next(rest, None)) is None:
        raise InputError(f"{table.name} has column names but no rows")
    layout = _by_values(first, layout, options)
    if positioned:
        _check_coordinates(first, layout)
    if options.radio and positioned and "kind" not in layout.roles:
        raise InputError(f"{table.name} has no column that tells kinds of transmitter apart; leave --radio out")
    return layout, first, rest


def _by_values(first: Part, layout: Layout, options: Options) -> Layout:
    """The layout without the roles that rest on a name and that the cells belie."""
    table, guessed = first.table, {role: layout.roles[role] for role in layout.guessed if role not in COORDINATES}
    # An AP may be called "phone", "router" or "power".
    values = {role: _sample(first, column) for role, column in guessed.items()}
    wrong = {guessed[r] for r, v in values.items() if r != "rss" and looks_like_readings(v)[0] and (v < -20).any()}
    spare = sum("rss" in roles_of(name) for name in table.columns[:_COLUMNS_JUDGED]) > 1
    if "rss" in guessed and (guessed.get("bssid") in wrong or (spare and not looks_like_readings(values["rss"])[0])):
        other = find_layout(table, replace(options, bssid_column=None), frozenset({*wrong, guessed["rss"]}))
        if not other.is_long or looks_like_readings(_sample(first, other.roles["rss"]))[0]:
            return other
    # Where receivers hear one tag, the tag's address is no AP's name.
    if "bssid" in guessed and first.column(guessed["bssid"]).nunique() == 1:
        others = [c for c, name in enumerate(layout.names) if roles_of(name).get("bssid", 9) < 7]
        wrong |= {guessed["bssid"]} if any(first.column(c).nunique() > 1 for c in others) else set()
    layout = find_layout(table, options, frozenset(wrong)) if wrong else layout
    if len(layout.aps) < 2 and any("rss" in roles_of(name) for name in table.columns[:_COLUMNS_JUDGED]):
        for column in layout.others[:_COLUMNS_JUDGED]:
            if _holds_bssids(first, column):
                return find_layout(table, replace(options, bssid_column=column + 1))
    return layout


def _sample(part: Part, column: int) -> np.ndarray:
    return to_numbers(part.column(column).iloc[: _ROWS_JUDGED // 10], part.table.decimal)[0][:, None]


def _holds_bssids(part: Part, column: int) -> bool:
    cells = part.column(column).iloc[:20].dropna()
    return cells.dtype.kind == "O" and len(cells) > 0 and all(is_bssid(str(cell).strip()) for cell in cells)


def _check_coordinates(first: Part, layout: Layout) -> None:
    table, found = first.table, [layout.names[column] for role, column in layout.roles.items() if role in COORDINATES]
    whole = {"x", "y"} <= layout.roles.keys() or {"latitude", "longitude"} <= layout.roles.keys()
    if whole and not any(map(is_numbered_ap, found)):
        return
    # Options that name columns are offered only if some columns could be coordinates.
    taken = {column for role, column in layout.roles.items() if role not in COORDINATES}
    free = [column for column, name in enumerate(layout.names) if column not in taken and not is_numbered_ap(name)]
    values = {column: _sample(first, column) for column in dict.fromkeys(free[:20] + free[-20:])}
    able = [c for c, v in values.items() if np.isfinite(np.setdiff1d(v, ANY_MARKER)).any()]
    able = [column for column in able if not looks_like_readings(values[column])]
    advice = "give the positions in a second file with --positions"
    if len(able) > 1:
        among = some([table.columns[column] or str(column + 1) for column in able])
        advice = f"say which of {among} they are with --x-column and --y-column, or {advice}"
        if not table.has_header and not layout.is_long and any(_holds_bssids(first, column) for column in values):
            advice += "; for a row a reading, also give --bssid-column and --rss-column"
    problem = f"only one coordinate column, {found[0]}," if len(found) == 1 else "no coordinate columns"
    problem = f"{problem} among {some(layout.names, 12)}" if table.has_header else "no header row to name coordinates"
    raise InputError(f"{table.name} has {problem}; {advice}")


def check_not_long(first: Part, layout: Layout, column: int) -> None:
    """Refuse to take a long table with unfamiliar names for a survey of one AP, the one in this column."""
    rows, is_rss = first.frame.iloc[:_ROWS_JUDGED], "rss" in roles_of(layout.names[column])
    changes = rows.iloc[:, :_COLUMNS_JUDGED].apply(lambda cells: np.diff(pd.factorize(cells)[0]) != 0).to_numpy()
    stays = ~changes[:, [c for role, c in layout.roles.items() if role in COORDINATES and c < _COLUMNS_JUDGED]].any(1)
    labels = {layout.roles.get(role) for role in ("id", "device", "walker") if is_rss}
    for other, name in enumerate(layout.names[:_COLUMNS_JUDGED]):
        cells = rows.iloc[:, other]
        if other == column or other in set(layout.roles.values()) - labels or cells.nunique() < 2:
            continue
        # AP names come round again and again, changing from row to row while the position stays.
        cycles = not cells.is_unique and 4 * np.sum(stays & changes[:, other]) > len(cells)
        suspect = cells.dtype.kind == "O" and (cycles or (is_rss and other not in labels))
        if suspect or "bssid" in roles_of(name) or _holds_bssids(first, other):
            raise InputError(
                f"{first.table.name} may have a row a reading, with APs in {some([name])} and readings in "
                f"{some([layout.names[column]])}; if so, give --bssid-column and --rss-column, or for a single AP, "
                "--ap-columns"
            )


def check_one_storey(z: np.ndarray, name: str, table: str) -> None:
    """Refuse to merge scans whose heights differ by a storey, or look like the numbers of floors."""
    steps = np.diff(heights := np.unique(z := z[np.isfinite(z)]))
    if len(steps) and (np.ptp(np.quantile(z, [0.02, 0.98])) >= _LOWEST_STOREY or not (heights % 1).any()):
        how = f"give --floor-column {name}" if steps.min() >= 1 else "add a floor column"
        raise InputError(
            f"{table}: column {name} runs from {heights[0]:g} to {heights[-1]:g}. If those are storeys, {how}; "
            f"if it is all one floor, give --ignore-columns {name}"
        )


def positioned_rows(columns: Columns, table: Table) -> np.ndarray:
    """Which scans have a whole position. A few without one are dropped and counted; most is a mistake."""
    absent = {role: pd.isna(columns[role]) for role in ("x", "y", *FLOOR_COLUMNS) if role in columns}
    if not len(lacking := np.any(list(absent.values()), axis=0)):
        raise InputError(f"{table.name} has column names but no rows")
    if lacking.any():
        what = " or ".join(role for role, rows in absent.items() if rows.any())
        where = f"no {what}, first on {table.row_word} {columns['line'][lacking.argmax()]}"
        if 2 * lacking.sum() >= len(lacking):
            raise InputError(
                f"{table.name}: {lacking.sum():,} of {counted(len(lacking), 'scan')} have {where}; "
                "fill these in on every row, remove the rows, or give a log of positions with --positions"
            )
        table.notes.append(f"Dropped {counted(int(lacking.sum()), 'scan')} with {where}.")
    return ~lacking
