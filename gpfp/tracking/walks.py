"""Tracking: the position prior of each scan comes from the scans before it, and after."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpfp.core.choices import check_positive
from gpfp.core.outputs import PathLike
from gpfp.core.parallel import in_threads
from gpfp.core.progress import progress
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.core.repeats import cached_copies
from gpfp.core.survey import Survey
from gpfp.positioning.fixes import Fixes
from gpfp.positioning.heard import Block, Heard
from gpfp.positioning.positioner import Positioner
from gpfp.positioning.priors import Prior
from gpfp.readers import Source
from gpfp.tracking.filtering import Filter, smooth
from gpfp.tracking.motion import Motion

UNTIMED_SECONDS = 2.0
"""Between scans that have no time, or the same one."""
WALKING_SPEED = 1.5
"""In m/s. Anything faster is rare."""
LEAST_LIVE_FACTOR = 2.2
SCANS_TO_LEARN_SPEED, SCANS_AT_ONCE = 300, 128


class Chain:
    """What live tracking and smoothing share: the likelihood of `locate`, the motion, and the way to fixes."""

    def __init__(self, radio_map: RadioMap | PathLike, speed: float | None, live: bool, **choices: Any) -> None:
        """`choices` are those of Positioner."""
        check_positive("the speed", speed)
        radio_map = as_map(radio_map)
        # A walk hears one set of APs scan after scan, and counting it each time would pin the track to a survey point.
        without_patterns = replace(radio_map.tuning, scan=replace(radio_map.tuning.scan, pattern_weight=0))
        self.positioner = positioner = Positioner(replace(radio_map, tuning=without_patterns), **choices)
        self.tuning, self.motion, calibration = radio_map.tuning.walk, Motion(radio_map), radio_map.calibration
        tuning, counts = self.tuning, np.diff(radio_map.cell_starts)
        given, own = (
            np.concatenate([prior[:count] for prior, count in zip(priors, counts, strict=True)])
            for priors in (positioner.given_priors, positioner.own_priors)
        )
        self.allowed, self.own_prior = given > -np.inf, own * np.float32(tuning.prior_share / (2 if live else 1))
        width = max(np.ptp(floor.cells, axis=0).max() for floor in radio_map.floors)
        self.speeds = [speed] if speed else list(tuning.speeds[: None if width > tuning.wide_metres else -1])
        self.usual_error = calibration.held_out.get("median_error", 2 * radio_map.spacing)
        # The factor is learned on smoothed tracks, and a live one lags at every turn.
        self.radius_factor = max(calibration.walks.radius_factor, LEAST_LIVE_FACTOR * live)
        self.speed_prior = np.where(np.array(self.speeds) > WALKING_SPEED, tuning.fast_odds, 1.0)
        if (surveyed := calibration.walks.speed) and not speed:
            nearest = int(np.abs(np.log(np.array(self.speeds) / surveyed)).argmin())
            self.speeds[nearest], self.speed_prior[nearest] = surveyed, 20
        self.error_seconds = tuning.live_error_seconds if live else tuning.error_seconds
        self.speeds = [usual * (tuning.live_haste if live else 1) for usual in self.speeds]

    def filter(self) -> Filter:
        return Filter(self.motion, self.speeds, self.speed_prior)

    def evidence(self, heard: Heard, seconds: np.ndarray, copies: np.ndarray) -> np.ndarray:
        """[scans, cells] likelihoods. `seconds` is the time since the last scan that brought news."""
        likelihoods = np.ones((len(heard), len(self.allowed)), np.float32)
        worth = (-np.expm1(-np.maximum(seconds, 0.01) / self.error_seconds)).astype(np.float32)

        def fill(rows: np.ndarray) -> None:
            if len(rows := rows[~copies[rows]]):
                values, starts = np.full((len(rows), len(self.allowed)), -np.inf, np.float32), self.motion.starts
                for floor_index, scans, block in self.positioner.log_evidence(heard.take(rows)):
                    first, last = starts[floor_index : floor_index + 2]
                    values[scans, first:last] = block[:, : last - first]
                values += self.own_prior
                values -= np.nan_to_num(values.max(axis=1, keepdims=True), neginf=0)
                likelihoods[rows] = np.exp(np.maximum(values * worth[rows, None], -30)) + np.float32(
                    self.tuning.wild_scan
                )

        list(in_threads(fill, self.positioner.chunks(heard)))
        return likelihoods * self.allowed

    def fixes(self, posteriors: np.ndarray) -> Fixes:
        with np.errstate(divide="ignore"):
            floors = np.split(np.log(posteriors * self.allowed), self.motion.starts[1:-1], axis=1)
        scans = np.arange(len(posteriors))
        fixes = self.positioner.fix_maker.from_blocks(
            [Block(n, scans, v.copy()) for n, v in enumerate(floors)], len(scans)
        )
        if not self.positioner.calibrated:
            return fixes
        # A posterior narrows with every scan, but the map's own error stays: so the radius narrows only as its root.
        return replace(fixes, radius=self.radius_factor * np.sqrt(self.usual_error * fixes.spread))


def rounded_interval(seconds: np.ndarray | float) -> Any:
    """To 2%, so that the moves over nearly equal intervals are computed once."""
    return np.where(seconds > 0, np.exp(np.round(np.log(np.maximum(seconds, 1e-6)) * 25) / 25), 0.0)


class Walk:
    """One trajectory's scans, in the order of time."""

    def __init__(self, chain: Chain, heard: Heard, seconds: np.ndarray, copies: np.ndarray) -> None:
        """`seconds` is each scan's time since the one before."""
        self.chain, self.heard, self.copies = chain, heard, copies
        self.seconds, times = rounded_interval(seconds), np.cumsum(seconds)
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


def _in_time(times: pd.Series, live: bool) -> tuple[np.ndarray, np.ndarray]:
    """The order of a walk's scans, and the seconds before each. A scan without a time follows the row before it."""
    times = times.ffill().bfill().fillna(0).sort_values(kind="stable")
    if not live:  # scans with one stamp, as from a clock of whole minutes, are spread out up to the next
        times[:] = times.mask(times.duplicated()).reset_index(drop=True).interpolate().to_numpy()
    return times.index.to_numpy(), times.diff().replace(0, UNTIMED_SECONDS).fillna(0).to_numpy()


def _walks(chain: Chain, survey: Survey, heard: Heard, live: bool) -> list[Walk]:
    """One for each trajectory and device that heard anything."""
    scans, copies = survey.scans, cached_copies(survey)
    keys = [scans[name] for name in ("trajectory", "device") if name in scans] or [np.zeros(len(scans))]
    walks = []
    for rows in scans.groupby(keys, dropna=False, sort=False).indices.values():
        times = pd.Series(scans["time"].to_numpy(float)[rows] if "time" in scans else np.zeros(len(rows)))
        order, seconds = _in_time(times, live)
        if heard.counts[rows].any():
            walks.append(Walk(chain, heard.take(rows[order]), seconds, copies[rows[order]]))
    return walks


def track(
    radio_map: RadioMap | PathLike,
    scans: Source,
    live: bool = False,
    speed: float | None = None,
    likelihood: str | None = None,
    estimator: str = "median",
    priors: Sequence[str | Prior] | str | Prior = (),
    **reading: Any,
) -> pd.DataFrame:
    """The table of `locate`, with each fix informed by its whole trajectory; with `live`, by no later scan.

    Args:
        radio_map: A map, or the path of its file.
        scans: A path, a DataFrame or a Survey. A walk is the scans of one `trajectory` and `device`.
        live: Use no later scan, as on a phone.
        speed: The usual speed in m/s. By default it is learned from the survey's walks and from these scans.
        likelihood: As in `Positioner`.
        estimator: As in `Positioner`.
        priors: As in `Positioner`.
        **reading: The options of `read_survey`.

    >>> len(gpfp.track(radio_map, test)) == len(test)
    True
    """
    chain = Chain(radio_map, speed, live, likelihood=likelihood, estimator=estimator, priors=priors)
    survey, known, unknown = chain.positioner.read(scans, **reading)
    fixes = Fixes.empty(len(survey))
    walks = _walks(chain, survey, known, live)
    if "time" not in survey.scans:
        logging.getLogger("gpfp").info("The scans have no time, so rows are taken to be %g s apart.", UNTIMED_SECONDS)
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
    return chain.positioner.table(fixes, survey, known, unknown)
