"""One scan, as a dict or a Series, by the rules of a table's row but without a table's overhead."""

import math
from collections.abc import Container, Mapping
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.survey import Conventions
from gpfp.readers.ap_columns import is_mistyped_reading
from gpfp.readers.cells import label, tidy, to_number
from gpfp.readers.markers import Scale, find_scale
from gpfp.readers.names import ap_key, shorten
from gpfp.readers.options import Options
from gpfp.readers.times import to_seconds
from gpfp.readers.vocabulary import kind_of

ONE_SCAN = dict | Mapping | pd.Series
"""A dict comes first, since it is the quickest to recognise."""


class OneScan(NamedTuple):
    aps: tuple[str, ...]
    """The APs that were heard, spelled as `ap_key` does."""
    rss: np.ndarray
    time: float
    """In seconds, or NaN."""
    labels: dict[str, Any]
    """The scan's `id`, `device` and `trajectory`, where it has them."""


def read_scan(
    scan: Mapping[Any, Any] | pd.Series, like: Conventions, time: Any = None, known: Container[str] = ()
) -> OneScan:
    """`known` are the `ap_key`s of a map, which are APs whatever they are called. `time` overrides the scan's own."""
    if not isinstance(scan, ONE_SCAN):
        raise InputError(f"a scan is a dict of readings by AP name, not {type(scan).__name__}")
    aps, values, labels, time_name = [], [], dict[str, Any](), ""
    for given, cell in zip(scan.index, scan.tolist(), strict=True) if isinstance(scan, pd.Series) else scan.items():
        name, key, kind = _meaning(given)
        if key in known or kind in ("ap", "unsure"):
            value = cell if type(cell) is float or type(cell) is int else to_number(tidy(cell), None)
            if value is None and (key in known or kind == "ap" or is_mistyped_reading(cell)):
                raise InputError(f"the reading of {shorten(name)}, {shorten(str(cell))!r}, is not a number")
            if value is not None and -1e30 < value < 1e30:
                aps.append(key)
                values.append(value)
        elif kind == "time" and time is None:
            time, time_name = cell, name
        elif kind in ("id", "device", "trajectory", "walker"):
            labels.setdefault("device" if kind == "walker" else kind, cell)
    scale, rss = Scale.of_map(like), np.array(values, float)
    heard = scale.heard(signed := scale.signed(rss))
    readings = signed[heard].tolist()
    # What is left can still show a dropped sign, or a marker that the map's survey had as a reading.
    as_given = readings if signed is rss else rss[heard].tolist()
    if (values and not readings) or like.weakest is None or as_given.count(min(as_given, default=0)) > 3:
        scale = find_scale("the scan", rss, 0, Options(), like)
        heard = scale.heard(signed := scale.signed(rss))
        readings = signed[heard].tolist()
    if len(readings) < len(aps):
        aps = list(compress(aps, heard.tolist()))
    merged = dict(zip(aps, readings, strict=True))
    if len(merged) < len(aps) and len(merged) < len(set(zip(aps, readings, strict=True))):
        raise InputError("two keys of the scan name one AP, and their readings differ")
    seconds = math.nan if time is None else to_seconds(time, time_name)
    return OneScan(tuple(merged), np.array(list(merged.values()), float), seconds, labels)


@lru_cache(maxsize=2**16, typed=True)
def _meaning(given: Any) -> tuple[str, str, str]:
    """A key's name, its `ap_key` and its `kind_of`, in one look-up, since a live tracker makes many."""
    name = label(given)
    return name, ap_key(name), kind_of(name)
