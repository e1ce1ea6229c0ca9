"""Tracker: live tracking, a scan at a time."""

import cmath
import logging
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.floor_plan import ZoneSource
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.positioning.priors import Prior
from gpfp.readers import Source, read_scans
from gpfp.tracking.chain import shared_chain
from gpfp.tracking.filtering import OF_A_WALK, OF_ANY_SCANS
from gpfp.tracking.following import Follower
from gpfp.tracking.state import restored, saved
from gpfp.tracking.timing import UNTIMED_SECONDS

# Scans that are this far apart, so many times running, are more likely timed in milliseconds.
LONG_SECONDS, LONG_WAITS = 200, 3
FARTHEST_METRES = 1e9

_open_maps: WeakValueDictionary[tuple[int, ...], RadioMap] = WeakValueDictionary()


class Tracker:
    """Follows one walker, a scan at a time. The trackers of one map share its tables, so thousands are cheap.

    Different trackers may be used in different threads, and each by one thread at a time.

    Args:
        radio_map: A map, or the path of its file.
        speed: As in `track`.
        likelihood: As in `Positioner`.
        estimator: As in `Positioner`.
        priors: As in `Positioner`.
        zones: As in `Positioner`.

    >>> tracker = gpfp.Tracker(radio_map)
    >>> tracker.update({"ap_1": -61, "ap_2": -74}, time=12.5)["aps_used"]
    2
    """

    def __init__(
        self,
        radio_map: RadioMap | PathLike,
        speed: float | None = None,
        likelihood: str | None = None,
        estimator: str = "median",
        priors: Sequence[str | Prior] | str | Prior = (),
        zones: ZoneSource | None = None,
    ) -> None:
        self._map = _opened_once(radio_map)
        self._chain = shared_chain(self._map, speed, likelihood, estimator, priors, zones)
        self.reset()

    def reset(self) -> None:
        """Forget the walk so far."""
        self._follower: Follower | None = None
        self._time, self._long_waits = math.nan, 0

    def update(
        self, scan: Mapping[str, float] | pd.Series | Source, time: Any = None, odometry: Sequence[float] | None = None
    ) -> dict[str, Any]:
        """The fix after one more scan, as a row of `track`'s table. Input that is refused changes nothing.

        Args:
            scan: Readings in dBm by AP name, or a table of one row.
            time: In seconds, or a timestamp. By default the scan's own, or 2 s after the last.
            odometry: `dx` and `dy`, the metres moved since the last scan. Their scale and heading need not be right.
        """
        positioner = self._chain.positioner
        one, known, unknown = positioner.read_one(self._as_one(scan), time)
        if one.time < self._time:
            raise InputError(f"this scan's time, {one.time}, is before the last one's, {self._time}")
        if self._follower is None:
            is_walk = not math.isnan(one.time) or one.labels.keys() - {"id"}
            follower, seconds = Follower.start(self._chain, OF_A_WALK if is_walk else OF_ANY_SCANS), 0.0
        else:
            follower = self._follower.copy()
            seconds = one.time - self._time if one.time > self._time else UNTIMED_SECONDS
        fix, at_fix = follower.follow(self._chain, known, seconds, _displacement(odometry))
        record = positioner.record(fix, one, known, unknown, at_fix)
        self._follower, self._time = follower, self._time if math.isnan(one.time) else one.time
        self._long_waits = self._long_waits + 1 if seconds >= LONG_SECONDS else 0
        if self._long_waits == LONG_WAITS:
            logging.getLogger("gpfp").warning(
                "A walker's scans are %.0f s apart, so each is located on its own. Is its time in milliseconds? "
                "It has to be in seconds.",
                seconds,
            )
        return record

    def state(self) -> dict[str, Any]:
        """All that is known of the walker, as plain data that JSON can hold.

        >>> tracker = gpfp.Tracker(radio_map)
        >>> fix = tracker.update({"ap_1": -61, "ap_2": -74})
        >>> gpfp.Tracker(radio_map).restore(tracker.state())
        """
        return saved(self._chain, self._follower, self._time)

    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from where another tracker was, in this process or another.

        Args:
            state: From `state`, of a tracker with the same map and choices.
        """
        self._follower, self._time = restored(self._chain, state)

    def _as_one(self, scan: Any) -> Mapping[Any, Any] | pd.Series:
        if isinstance(scan, Mapping | pd.Series):
            return scan
        survey = read_scans(scan, self._map.conventions)
        if len(survey) != 1:
            raise InputError(f"a tracker takes one scan at a time, not {len(survey)}")
        # The readings are now in dBm, and `read_scan` expects them as the survey's file had them.
        rss = -survey.readings.data if self._map.conventions.rss_unit == "negated" else survey.readings.data
        readings = zip((survey.aps[ap] for ap in survey.readings.indices), rss.tolist(), strict=True)
        return {name: column.iloc[0] for name, column in survey.scans.items()} | dict(readings)


def _opened_once(source: RadioMap | PathLike) -> RadioMap:
    """Trackers that are given one file share its map, for as long as the file stays as it is."""
    if not (isinstance(source, str | os.PathLike) and Path(source).is_file()):
        return as_map(source)
    file = Path(source).stat()
    key = file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns
    if (radio_map := _open_maps.get(key)) is None:
        radio_map = _open_maps[key] = as_map(source)
    return radio_map


def _displacement(odometry: Any) -> complex | None:
    if odometry is None:
        return None
    try:
        dx, dy = (odometry["dx"], odometry["dy"]) if isinstance(odometry, Mapping | pd.Series) else odometry
        moved = complex(float(dx), float(dy))
        if abs(moved) > FARTHEST_METRES:
            raise ValueError
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError("odometry is two numbers, dx and dy: the metres moved since the last scan") from None
    return None if cmath.isnan(moved) else moved
