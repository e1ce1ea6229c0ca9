"""Tracker: live tracking, a scan at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap
from gpfp.core.repeats import FEWEST_APS_OF_A_COPY
from gpfp.core.survey import SCAN_COLUMNS, Survey
from gpfp.positioning.fixes import Fixes
from gpfp.readers import Source
from gpfp.tracking.walks import UNTIMED_SECONDS, Chain, rounded_interval


class Tracker:
    """Follows one trajectory, a scan at a time, in constant memory.

    Args:
        radio_map: A map, or the path of its file.
        speed: As in `track`.
        **choices: The `likelihood`, `estimator` and `priors` of `Positioner`.

    >>> tracker = gpfp.Tracker(radio_map)
    >>> fix = tracker.update({"ap_1": -61, "ap_2": -74}, time=12.5)
    """

    def __init__(self, radio_map: RadioMap | PathLike, speed: float | None = None, **choices: Any) -> None:
        self._chain = Chain(radio_map, speed, live=True, **choices)
        self.reset()

    def reset(self) -> None:
        """Forget the trajectory so far."""
        self._filter, self._started, self._time = self._chain.filter(), False, np.nan
        self._since_news = np.inf
        self._last: tuple[list, list] = [], []

    def update(self, scan: Mapping[str, float] | pd.Series | Source, time: float | None = None) -> pd.Series:
        """The fix after one more scan.

        Args:
            scan: Readings in dBm by AP name, or a table of one row.
            time: In seconds. By default the scan's own, or 2 s after the last.
        """
        positioner = self._chain.positioner
        if isinstance(scan, Mapping):
            rss = {str(name): value for name, value in scan.items() if name not in SCAN_COLUMNS}
            known_of_scan = pd.DataFrame([{name: value for name, value in scan.items() if name in SCAN_COLUMNS}])
            scan = Survey.from_dense(known_of_scan, np.array([list(rss.values())], float), list(rss))
        table = scan.to_frame().T.infer_objects() if isinstance(scan, pd.Series) else scan
        survey, known, unknown = positioner.read(table, may_share_nothing=True)
        if len(survey) != 1:
            raise InputError(f"a tracker takes one scan at a time, not {len(survey)}")
        if time is None:
            time = float(survey.scans["time"].iloc[0]) if "time" in survey.scans else np.nan
        if time < self._time:
            raise InputError(f"this scan's time, {time}, is before the last one's, {self._time}")
        seconds = (time - self._time if time > self._time else UNTIMED_SECONDS) * self._started
        readings = known.ap.tolist(), known.rss.tolist()
        copy = readings == self._last and len(known.ap) >= FEWEST_APS_OF_A_COPY
        evidence = self._chain.evidence(known, np.array([self._since_news + seconds]), np.array([copy]))[0]
        posterior = self._filter.update(float(rounded_interval(seconds)), evidence)
        self._time, self._last, self._started = np.fmax(time, self._time), readings, True
        self._since_news = 0.0 if len(known.ap) and not copy else self._since_news + seconds
        fixes = self._chain.fixes(posterior[None]) if self._since_news < np.inf else Fixes.empty(1)
        return positioner.table(fixes, survey, known, unknown).iloc[0]
