"""Which true position belongs to which fix."""

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.survey import floor_keys


def rows_of_truth(found: pd.DataFrame, true: pd.DataFrame, indexes: list[pd.Index | None]) -> np.ndarray:
    """For each fix, its row in the truth. `indexes` are those of the two DataFrames that the caller gave, if any."""
    if len(found) != len(true):
        raise InputError(f"there are {len(found):,} fixes and {len(true):,} true positions; they must pair one to one")
    names = [
        n for n in ("id", "trajectory", "device", "time") if all(n in t and t[n].notna().any() for t in (found, true))
    ]
    if "id" in names and found["id"].is_unique and true["id"].is_unique:
        names = ["id"]
    ours, theirs = _keys(found, true, names)
    by_index = _by_index(*indexes)
    able = [rows for rows in (np.arange(len(found)), by_index) if rows is not None and (ours == theirs[rows]).all()]
    if able:
        # An index may have been reset since. Of the two orders, the wrong one gives the errors of chance.
        xy, true_xy = (table[["x", "y"]].to_numpy(float) for table in (found, true))
        return min(able, key=lambda rows: np.nansum(np.hypot(*(xy - true_xy[rows]).T)))

    def named(table: pd.DataFrame, row: np.integer) -> str:
        return ", ".join(f"the {name} {table[name].iloc[row]}" for name in names)

    counts = [np.bincount(keys, minlength=2 * len(found)) for keys in (ours, theirs)]
    if (unmatched := (counts[0] > counts[1])[ours]).any():
        some = "fewer scans than the fixes" if counts[1][ours[unmatched.argmax()]] else "no scan"
        raise InputError(f"the truth has {some} with {named(found, unmatched.argmax())}")
    # Rows that share their keys can be told apart only by their order, which a whole walk keeps when it is moved.
    places = true.groupby(theirs)[["x", "y"]].transform("nunique").max(axis=1).to_numpy()
    in_blocks = names[0] == "trajectory" and all(
        np.count_nonzero(np.diff(keys)) < len(np.unique(keys)) for keys in (ours, theirs)
    )
    if (places > 1).any() and not in_blocks:
        raise InputError(
            f"the fixes and the truth are in different orders, and several scans have {named(true, places.argmax())}; "
            "give each scan an id of its own, or keep the order"
        )
    rows = np.empty(len(found), int)
    rows[np.argsort(ours, kind="stable")] = np.argsort(theirs, kind="stable")
    return rows


def _keys(found: pd.DataFrame, true: pd.DataFrame, names: list[str]) -> list[np.ndarray]:
    """For the rows of each table, a number for each combination of these columns."""
    tables = [floor_keys(table[names]) if names != ["id"] else table[names].astype(str) for table in (found, true)]
    if "time" in names:
        times = [table["time"].round(3) for table in (found, true)]
        # A clock with another start or precision still tells the order.
        rounded = all(time.is_monotonic_increasing for time in times) and (times[0] - times[1]).abs().max() <= 1
        if rounded or found["time"].rank().equals(true["time"].rank()):
            times[1] = times[0]
        tables = [table.assign(time=time) for table, time in zip(tables, times, strict=True)]
    both = pd.concat(tables).assign(all=0)
    return np.split(both.groupby(["all", *names], dropna=False, sort=False).ngroup().to_numpy(), 2)


def _by_index(ours: pd.Index | None, theirs: pd.Index | None) -> np.ndarray | None:
    if ours is None or theirs is None or not (ours.is_unique and theirs.is_unique) or ours.nlevels != theirs.nlevels:
        return None
    rows = theirs.get_indexer(ours)
    return rows if (rows >= 0).all() else None
