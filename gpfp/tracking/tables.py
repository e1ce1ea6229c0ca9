"""Tracking all the walks of a table."""

import logging

import numpy as np
import pandas as pd

from gpfp.core.progress import progress
from gpfp.positioning.fixes import Fixes
from gpfp.positioning.heard import Heard
from gpfp.tracking.chain import Chain, part_of
from gpfp.tracking.filtering import OF_A_WALK, OF_ANY_SCANS
from gpfp.tracking.following import Follower
from gpfp.tracking.odometry import WALK_COLUMNS, calibrate_odometry, walk_rows
from gpfp.tracking.smoothing import Walk, smoothed
from gpfp.tracking.timing import in_time

FASTEST_VEHICLE = 40.0
"""In m/s."""
log = logging.getLogger("gpfp")


def walks_in(scans: pd.DataFrame, heard: Heard, odometry: np.ndarray | None, live: bool) -> list[Walk]:
    """One for each trajectory and device that heard anything. `odometry` is from `odometry_at`."""
    times = scans["time"].to_numpy(float) if "time" in scans else np.full(len(scans), np.nan)
    named, walks = any(name in scans for name in WALK_COLUMNS), []
    for rows in walk_rows(scans):
        order, seconds = in_time(times[rows], live)
        kinds = OF_A_WALK if named or not np.isnan(times[rows]).all() else OF_ANY_SCANS
        own = None if odometry is None or np.isnan(odometry[rows[0]]) else odometry[rows[order]]
        if heard.counts[rows].any():
            walks.append(Walk(heard.take(rows[order]), seconds, kinds, own))
    return walks


def follow(chain: Chain, walks: list[Walk], count: int) -> Fixes:
    """Live fixes for a table of `count` scans."""
    fixes, jumps, speeds = Fixes.empty(count), [], []
    with progress("Tracking", count) as bar:
        for walk in walks:
            follower = Follower.start(chain, walk.kinds)
            moves = (
                [None] * len(walk.heard) if walk.odometry is None else np.diff(walk.odometry, prepend=walk.odometry[0])
            )
            for scan, (seconds, moved) in enumerate(zip(walk.seconds.tolist(), moves, strict=True)):
                heard = walk.heard.take(np.array([scan]))
                fixes.put(heard.numbers, follower.follow(chain, heard, seconds, moved)[0])
                jumps.append(1.0 if follower.gauge.is_no_walk else follower.plain.jump)
                speeds.append(chain.motion.modes(follower.plain.belief) @ chain.motion.speeds)
                bar.update()
    _check(np.array(jumps), np.array(speeds))
    return fixes


def smooth(chain: Chain, walks: list[Walk], count: int) -> Fixes:
    """Fixes for a table of `count` scans, each from its whole walk."""
    fixes, stepped = Fixes.empty(count), {n: walk for n, walk in enumerate(walks) if walk.odometry is not None}
    with progress("Tracking", count + sum(len(walk.heard) for walk in stepped.values())) as bar:
        plain = [smoothed(chain, chain.motion, walk._replace(odometry=None), bar.update) for walk in walks]
        for walk, result in zip(walks, plain, strict=True):
            fixes.put(walk.heard.numbers, result.fixes)
        if walks:
            _check(np.concatenate([r.jumps[1:] for r in plain]), np.concatenate([r.speeds for r in plain]))
        # A short walk says little of its odometry's scale and heading, so all of them together give the prior.
        tracks = [(fixes.xy[walk.heard.numbers], walk.odometry) for walk in walks if walk.odometry is not None]
        calibration = calibrate_odometry(tracks, chain.lattice.usual_error, chain.calibration.odometry)
        if calibration:
            motion, used = chain.odometric_motion(calibration), 0
            for number, walk in stepped.items():
                result = smoothed(chain, motion, walk, bar.update, plain[number].gauges)
                fixes.put(walk.heard.numbers[result.by_odometry], part_of(result.fixes, result.by_odometry))
                used += result.by_odometry.sum()
            log.info("%s", f"The scans bear the odometry out, and it is used, at {used:,} of {count:,} fixes.")
    return fixes


def _check(jumps: np.ndarray, speeds: np.ndarray) -> None:
    """Say so if the scans do not seem to be walks, from each one's chance of a jump and its speed."""
    if len(jumps) >= 10 and jumps.mean() > 0.15:
        log.warning(
            "The scans do not follow one another as a walk's do, so many are located one by one. If they are of "
            "several walkers, name the column with --trajectory-column; if of one, check that times are in seconds "
            "(--time-unit) and the map in metres (--scale when fitting)."
        )
    elif len(speeds) and (speed := np.median(speeds)) > FASTEST_VEHICLE:
        log.warning(
            "The walks seem to move at %.0f m/s. If the survey's coordinates are in centimetres, so are these fixes; "
            "fit with --scale 0.01 for metres.",
            speed,
        )
