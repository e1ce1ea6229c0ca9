"""Which columns of a wide table are APs, going by their values where their names leave it open."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.readers import vocabulary as words
from gpfp.readers.cells import Part, tidy
from gpfp.readers.markers import ANY_MARKER
from gpfp.readers.names import some
from gpfp.readers.options import Options
from gpfp.readers.roles import Layout

_ROWS_COMPARED = 2000


def looks_like_readings(values: np.ndarray) -> np.ndarray:
    """For each column, whether it has values other than markers and most of them could be in dBm."""
    real = ~(np.isnan(values) | np.isin(values, ANY_MARKER))
    # One scan can be right under an AP, but not most of a survey's.
    negative, weak = real & (values < 0), real & (values > -200) & (values < (-10 if len(values) > 16 else -1))
    return (5 * negative.sum(axis=0) >= 4 * real.sum(axis=0)) & (2 * weak.sum(axis=0) > real.sum(axis=0))


def is_mistyped_reading(cell: object) -> bool:
    return re.match(r"-\d", tidy(cell)) is not None


def find_ap_columns(part: Part, layout: Layout, options: Options) -> tuple[list[int], np.ndarray]:
    """The AP columns and their values."""
    columns = np.array(sorted((*layout.aps, *layout.others)), int)
    values, bad = part.try_numbers(columns.tolist())
    sure, keep = np.isin(columns, layout.aps), np.ones(len(columns), bool)
    for place, rows in bad.items():
        # A column with text in it may be an AP's with a slip of the hand.
        mostly_numbers = 4 * np.count_nonzero(~np.isnan(values[:, place])) >= len(rows)
        mistyped = all(map(is_mistyped_reading, part.column(columns[place]).iloc[rows[:20]]))
        if sure[place] or mistyped or (mostly_numbers and looks_like_readings(values[:, [place]])[0]):
            raise part.not_a_number(rows[0], columns[place])
        keep[place] = False
    if (unsure := keep & ~sure).any():
        names = [layout.names[column] for column in columns[unsure]]
        keep[unsure] = _are_aps(names, values[:, unsure], values[:_ROWS_COMPARED, sure], options)
    if (keep & ~sure).any() and len(values) > 1:
        keep[keep] = sure[keep] | ~_are_derived([layout.names[c] for c in columns[keep]], values[:_ROWS_COMPARED, keep])
    if not keep.any():
        raise InputError(
            f"{part.table.name}: found no readings among the columns {some(layout.names, 12)}; name the AP columns "
            "with --ap-columns, or for a row a reading, give --bssid-column and --rss-column"
        )
    if "" in (names := [layout.names[column] for column in columns[keep]]):
        raise InputError(
            f"{part.table.name}: column {columns[keep][names.index('')] + 1} seems to hold readings but has no name; "
            "name it, or leave it out with --ignore-columns"
        )
    return columns[keep].tolist(), values if keep.all() else values[:, keep]


def _are_aps(names: list[str], values: np.ndarray, sure: np.ndarray, options: Options) -> np.ndarray:
    """Which of the columns whose names prove nothing are APs, beside the values of those that surely are."""
    blank = np.isnan(values)
    values = np.where(np.isin(values, options.missing), np.nan, values) if options.missing else values
    aps, silent = looks_like_readings(values), (np.isnan(values) | np.isin(values, ANY_MARKER)).all(axis=0)
    ordinary, suggested = (np.array([*map(test, names)]) for test in (words.is_ordinary, words.suggests_ap))
    if not aps.any() and not sure.size:
        # Readings without their sign, or on another scale. Rows counted 0, 1, 2 are not.
        counting = (np.diff(values, axis=0) == 1).all(axis=0) & (len(values) > 2)
        aps = ~silent & ordinary & ~counting & (suggested | ~suggested.any())
    elif options.rss_unit == "negated":
        aps |= looks_like_readings(-np.abs(values)) & ordinary
    elif not sure.size and len(values) > 16:
        # Uncalibrated dB can lie on both sides of zero. Angles swing wider, and most sensors less.
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        aps |= ordinary & (low < -1) & (low > -100) & (high < 40) & (high > low + 15)
    # A column without a reading is an AP's only if it is named as the others are, and is silent in their way.
    silent &= ordinary & (suggested | (not suggested[aps].all()) | (not sure.size and not aps.any()))
    readings = np.hstack([sure, values[:_ROWS_COMPARED, aps]])
    if np.isnan(readings).any():
        for marker in (0.0, 100.0):
            silent &= ~(values == marker).any(axis=0) | (readings == marker).any()
    elif len(values) > 16 and readings.size:
        silent &= suggested | ~blank.all(axis=0)
    return aps | silent


def _are_derived(names: list[str], values: np.ndarray) -> np.ndarray:
    """Which columns are figures derived from others, such as `rssi_A_p10` beside `rssi_A`, or each scan's strongest."""
    derived, stems = np.zeros(len(names), bool), [words.stem_of(name) for name in names]
    bare = {place: rank for place, name in enumerate(names) if (rank := words.roles_of(name).get("rss", 9)) < 4}
    if bare and not any(words.suggests_ap(name) and "rss" not in words.roles_of(name) for name in names):
        return np.arange(len(names)) != min(bare, key=bare.__getitem__)  # plain "rssi" needs no AP's name: there is one
    frame, bases = pd.DataFrame(values).where(~np.isin(values, ANY_MARKER)), dict[str, int]()
    for place in sorted(set(range(len(names))) - bare.keys(), key=lambda place: len(names[place])):
        derived[place] = bases.setdefault(stems[place], place) != place and bool(
            words.AVERAGES & {*words.words(names[place])}
        )
    cuts = pd.DataFrame([(p, *cut) for p, n in enumerate(names) for cut in words.cuts(n)], columns=["p", "a", "b"])
    recurs, levels, silent = Counter([*cuts["a"], *cuts["b"]]), frame.mean(), frame.isna().to_numpy()
    # Where all of an AP's columns are statistics, such as percentiles, the middle one stands for its readings.
    for stem, places in cuts[cuts["b"].map(recurs) > 1].groupby("a")["p"]:
        bases.setdefault(stem, levels[places].sort_values().index[len(places) // 2])
    for place, stem, added in [*cuts.to_numpy(), *cuts[["p", "b", "a"]].to_numpy()]:
        if (base := bases.get(stem, place)) != place and not words.BAND.fullmatch(added):
            together = (silent[:, place] == silent[:, base]).mean() > 0.95
            least = 0.7 if recurs[added] > 1 and stems[base] == stem else 0.95
            follows = together and frame[[place, base]].corr(min_periods=8).iloc[0, 1] > least
            derived[place] |= follows or (stems[base] == stem and added in words.MEASURES | words.AVERAGES)
    for figure in ("max", "min", "mean"):
        rest = frame.loc[:, ~derived]
        equal = rest.sub(getattr(rest, figure)(axis=1), axis=0).abs() <= (0.5 if figure == "mean" else 0)
        # An AP may always be the strongest, but then no other column has the same value.
        copies = (equal.mul(equal.sum(axis=1) > (figure != "mean"), axis=0).mean() > 0.95) & (rest.nunique() > 5)
        derived[copies.index[copies]] |= copies.sum() == 1 and rest.shape[1] > 2
    return derived


def check_not_ranks(part: Part, layout: Layout, columns: list[int], values: np.ndarray) -> None:
    """Refuse columns that hold each scan's first, second and third transmitter, whichever those are."""
    values = np.where(np.isin(values[:200, :8], ANY_MARKER), np.nan, values[:200, :8])
    steps = np.diff(values)
    # Fixed APs can keep their order too, but not for long where their ranges overlap.
    ordered = (steps < 0).sum() > 60 and not (steps > 0).any()
    ordered = ordered and (np.fmax.reduce(values)[1:] > pd.DataFrame(values).median().to_numpy()[:-1]).all()
    slots = {words.slot_of(layout.names[column]) for column in columns[:8]} - {""}
    others = (c for c, name in enumerate(layout.names[:200]) if c not in columns and words.slot_of(name) in slots)
    labels = [c for c in others if words.IDENTITY.search(layout.names[c]) and part.column(c).iloc[:200].nunique() > 1]
    if ordered or len(labels) > 1:
        raise InputError(
            f"{part.table.name}: the columns {some([layout.names[column] for column in columns], 3)} seem to be ranks "
            "and not transmitters; give a row a reading, or if each is always the same AP, name them with --ap-columns"
        )
