"""Tracking: the position prior of each scan comes from the scans before it, and after."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpfp.errors import InputError
from gpfp.parallel import in_threads
from gpfp.positioning.filtering import Filter, smooth
from gpfp.positioning.fixes import Fixes
from gpfp.positioning.heard import Block, Heard
from gpfp.positioning.motion import Motion
from gpfp.positioning.positioner import Positioner
from gpfp.positioning.priors import Prior
from gpfp.progress import progress
from gpfp.radio_map import RadioMap
from gpfp.readers import Source
from gpfp.repeats import FEWEST_APS_OF_A_COPY, cached_copies
from gpfp.settings import check_positive
from gpfp.survey import Survey

# From a slow robot to a brisk walk; on a map of large cells, to a car.
SPEEDS = (0.12, 0.4, 1.2, 4.0, 12.0)
UNTIMED_SECONDS = 2.0
# Scans this close in time err alike, and share one scan's worth of evidence.
ERROR_SECONDS = 4.0
# The least that a scan gives any allowed cell, relative to its best: one wild scan cannot move a track.
WILD_SCAN = 1e-3
SCANS_TO_LEARN_SPEED, SCANS_AT_ONCE = 300, 128


class Chain:
    """What live tracking and smoothing share: the likelihood of `locate`, the motion, and the way to fixes."""

    def __init__(self, positioner: Positioner, speed: float | None, live: bool) -> None:
        check_positive("the speed", speed)
        radio_map = positioner.map
        self.positioner, self.motion = positioner, Motion(radio_map)
        self.allowed = np.concatenate(positioner.cell_priors) > -np.inf
        self.speeds = [speed] if speed else [s for s in SPEEDS if s <= max(SPEEDS[2], radio_map.cell)]
        self.usual_error = radio_map.calibration.held_out.get("median_error", 2 * radio_map.spacing)
        # The factor is learned on smoothed tracks, and a live one lags at every turn.
        self.radius_factor = max(radio_map.calibration.track_radius_factor, 1.0 * live)
        self.speed_prior = np.ones(len(self.speeds))
        if (surveyed := radio_map.calibration.speed) and not speed:
            nearest = int(np.abs(np.log(np.array(self.speeds) / surveyed)).argmin())
            self.speeds[nearest], self.speed_prior[nearest] = surveyed, 20

    def filter(self) -> Filter:
        return Filter(self.motion, self.speeds, self.speed_prior)

    def evidence(self, heard: Heard, seconds: np.ndarray, copies: np.ndarray) -> np.ndarray:
        """[scans, cells] likelihoods. `seconds` is the time since the last scan that brought news."""
        likelihoods = np.ones((len(heard), len(self.allowed)), np.float32)
        worth = (-np.expm1(-np.maximum(seconds, 0.01) / ERROR_SECONDS)).astype(np.float32)

        def fill(rows: np.ndarray) -> None:
            if len(rows := rows[~copies[rows]]):
                values = self.positioner.joined(self.positioner.log_posterior(heard.take(rows)), len(rows))
                values -= np.nan_to_num(values.max(axis=1, keepdims=True), neginf=0)
                likelihoods[rows] = np.exp(np.maximum(values * worth[rows, None], -30)) + np.float32(WILD_SCAN)

        list(in_threads(fill, self.positioner.chunks(heard)))
        return likelihoods * self.allowed

    def fixes(self, posteriors: np.ndarray) -> Fixes:
        with np.errstate(divide="ignore"):
            floors = np.split(np.log(posteriors * self.allowed), self.motion.starts[1:-1], axis=1)
        scans = np.arange(len(posteriors))
        fixes = self.positioner.summarise([Block(n, scans, v.copy()) for n, v in enumerate(floors)], len(scans))
        if not self.positioner.calibrated:
            return fixes
        # A posterior narrows with every scan, but the map's own error stays: so the radius narrows only as its root.
        return replace(fixes, radius=self.radius_factor * fixes.radius * np.sqrt(self.usual_error / fixes.spread))


def _interval(seconds: np.ndarray | float) -> Any:
    """To 2%, so that the moves over nearly equal intervals are computed once."""
    return np.where(seconds > 0, np.exp(np.round(np.log(np.maximum(seconds, 1e-6)) * 25) / 25), 0.0)


class Walk:
    """One trajectory's scans, in the order of time."""

    def __init__(self, chain: Chain, heard: Heard, times: np.ndarray, copies: np.ndarray) -> None:
        self.chain, self.heard, self.copies = chain, heard, copies
        self.seconds = _interval(np.diff(times, prepend=times[0]))
        news = (heard.counts > 0) & ~copies
        self.since_news = np.zeros(len(times))
        self.since_news[news] = np.diff(times[news], prepend=-np.inf)

    def evidence(self, stretch: slice) -> np.ndarray:
        rows = np.arange(*stretch.indices(len(self.heard)))
        return self.chain.evidence(self.heard.take(rows), self.since_news[rows], self.copies[rows])

    def filtered(self, state: Filter, count: int) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, min(count, len(self.heard)), SCANS_AT_ONCE):
            stretch = slice(start, min(start + SCANS_AT_ONCE, count))
            scans = zip(self.seconds[stretch].tolist(), self.evidence(stretch), strict=True)
            yield stretch, np.array([state.update(*scan) for scan in scans])

    def speed_evidence(self) -> np.ndarray:
        state = self.chain.filter()
        for _ in self.filtered(state, SCANS_TO_LEARN_SPEED if len(state.speeds) > 1 else 0):
            pass
        return state.log_evidence


def _walks(chain: Chain, survey: Survey, heard: Heard) -> list[Walk]:
    """One for each trajectory and device that heard anything."""
    scans, copies = survey.scans, cached_copies(survey)
    keys = [scans[name] for name in ("trajectory", "device") if name in scans] or [np.zeros(len(scans))]
    walks = []
    for rows in scans.groupby(keys, dropna=False, sort=False).indices.values():
        times = scans["time"].iloc[rows] if "time" in scans else pd.Series(np.nan, rows)
        if times.nunique() > 1:
            times = times.astype(float).interpolate(limit_direction="both").to_numpy()
        else:
            times = np.arange(len(rows)) * UNTIMED_SECONDS
        rows, times = rows[np.argsort(times, kind="stable")], np.sort(times)
        if heard.counts[rows].any():
            walks.append(Walk(chain, heard.take(rows), times, copies[rows]))
    return walks


def track(
    radio_map: RadioMap,
    scans: Source,
    live: bool = False,
    speed: float | None = None,
    likelihood: str | None = None,
    estimator: str = "median",
    priors: Sequence[str | Prior] | str | Prior = (),
    **reading: Any,
) -> pd.DataFrame:
    """The table of `locate`, with each fix informed by its whole trajectory; with `live`, by no later scan.

    `speed` is the usual one in m/s. By default it is learned from the survey's walks and from these scans.
    """
    positioner = Positioner(radio_map, likelihood, estimator, priors)
    survey, known, unknown = positioner.read(scans, **reading)
    chain, fixes = Chain(positioner, speed, live), Fixes.empty(len(survey))
    walks = _walks(chain, survey, known)
    scores = np.zeros((len(walks), len(chain.speeds)))
    if not live and walks:
        scores = np.array([walk.speed_evidence() for walk in walks])
        # A short walk says little of its speed, so the other walks lend it a prior.
        pooled = scores.sum(axis=0)
        scores += np.maximum(pooled - pooled.max(), -4) + np.log(chain.speed_prior)
    with progress("Tracking", len(survey)) as bar:
        for walk, score in zip(walks, scores, strict=True):
            if live:
                stretches = walk.filtered(chain.filter(), len(walk.heard))
            else:
                stretches = smooth(chain.motion, chain.speeds[score.argmax()], walk.seconds, walk.evidence)
            for stretch, posteriors in stretches:
                for start in range(0, len(posteriors), SCANS_AT_ONCE):
                    part = slice(start, start + SCANS_AT_ONCE)
                    fixes.put(walk.heard.numbers[stretch][part], chain.fixes(posteriors[part]))
                bar.update(len(posteriors))
            if live:
                unseen = walk.heard.numbers[: (walk.heard.counts > 0).argmax()]
                fixes.put(unseen, Fixes.empty(len(unseen)))
    return positioner.table(fixes, survey, known, unknown)


class Tracker:
    """Follows one trajectory, a scan at a time, in constant memory. The arguments are those of `track`."""

    def __init__(self, radio_map: RadioMap, speed: float | None = None, **choices: Any) -> None:
        self._chain = Chain(Positioner(radio_map, **choices), speed, live=True)
        self.reset()

    def reset(self) -> None:
        """Forget the trajectory so far."""
        self._filter, self._news_time = self._chain.filter(), -np.inf
        self._time: float | None = None
        self._last: tuple[list, list] = [], []

    def update(self, scan: Mapping[str, float] | pd.Series | Source, time: float | None = None) -> pd.Series:
        """The fix after one more scan: readings in dBm by AP name, or a table of one row. `time` is in seconds."""
        positioner = self._chain.positioner
        if isinstance(scan, Mapping):
            rss = np.array([list(scan.values())], float)
            scan = Survey.from_dense(pd.DataFrame(index=range(1)), rss, [str(name) for name in scan])
        table = scan.to_frame().T.infer_objects() if isinstance(scan, pd.Series) else scan
        survey, known, unknown = positioner.read(table, may_share_nothing=True)
        if len(survey) != 1:
            raise InputError(f"a tracker takes one scan at a time, not {len(survey)}")
        if time is None and "time" in survey.scans:
            time = float(survey.scans["time"].iloc[0])
        if time is None or np.isnan(time):
            time = (self._time or 0.0) + UNTIMED_SECONDS
        if self._time is not None and time < self._time:
            raise InputError(f"this scan's time, {time}, is before the last one's, {self._time}")
        readings = known.ap.tolist(), known.rss.tolist()
        copy = readings == self._last and len(known.ap) >= FEWEST_APS_OF_A_COPY
        evidence = self._chain.evidence(known, np.array([time - self._news_time]), np.array([copy]))[0]
        posterior = self._filter.update(float(_interval(0.0 if self._time is None else time - self._time)), evidence)
        self._time, self._last = time, readings
        self._news_time = time if len(known.ap) and not copy else self._news_time
        fixes = self._chain.fixes(posterior[None]) if self._news_time > -np.inf else Fixes.empty(1)
        return positioner.table(fixes, survey, known, unknown).iloc[0]
