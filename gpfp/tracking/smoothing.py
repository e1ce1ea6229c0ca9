"""Fixes from a whole walk: a filter from each end, and for each scan the product of what the two say."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gpfp.positioning.fixes import Fixes
from gpfp.positioning.heard import Heard
from gpfp.tracking.chain import Chain, Look, signature
from gpfp.tracking.filtering import Context, Filter, context
from gpfp.tracking.motion import Belief, Interval, Motion
from gpfp.tracking.radius import Gauge

SCANS_AHEAD = 128
"""To bound its memory, a long walk is smoothed in stretches. The backward filter starts this far beyond each."""
MODES_KEPT = 2**14
"""A stretch has at least as many scans again, or this many over the number of modes."""


class Walk(NamedTuple):
    """One walker's scans, in the order of time."""

    heard: Heard
    seconds: np.ndarray
    """[scans] since the one before."""
    kinds: np.ndarray
    """The prior of `filtering.JUMP_CHANCES`."""
    odometry: np.ndarray | None = None
    """[scans] complex: the sum of all displacements so far."""


class Smoothed(NamedTuple):
    fixes: Fixes
    jumps: np.ndarray
    """[scans] the probability that each has nothing to do with the others."""
    speeds: np.ndarray
    """[scans] in m/s."""
    by_odometry: np.ndarray
    """[scans] whether the scans bear the odometry out there."""
    gauges: list[Gauge]


def smoothed(
    chain: Chain, motion: Motion, walk: Walk, count_scan: Callable[[], object], gauges: list[Gauge] | None = None
) -> Smoothed:
    """With odometry, `gauges` are those of the track without it: around this one, the map's error would scatter too."""
    count = len(walk.heard)
    fixes, (jumps, speeds), by_odometry = Fixes.empty(count), np.zeros((2, count)), np.zeros(count, bool)
    singles: list[Fixes | None] = [None] * count
    beyond = [False] * count
    for scan, known, look, worth in contexts(chain, motion, walk):
        fixes.put(np.array([scan]), chain.fix(known, look, worth, motion))
        jumps[scan], speeds[scan] = known.rest, known.modes @ motion.speeds
        by_odometry[scan] = known.modes[motion.gains != 0].sum() > 0.5
        if look:
            singles[scan], beyond[scan] = look.single, look.beyond
        count_scan()

    def gather(total: Gauge, scan: int) -> Gauge:
        if not (single := singles[scan]):
            return total
        return total.faded(jumps[scan]).after(single, beyond[scan], fixes.xy[scan], fixes.spread[scan])

    earlier, later = (list(accumulate(range(count)[::way], gather, initial=Gauge()))[1:][::way] for way in (1, -1))
    gauges = gauges or list(map(Gauge.plus, earlier, later))
    if chain.positioner.calibrated and gauges[0].weight:
        for scan, (gauge, single) in enumerate(zip(gauges, singles, strict=True)):
            gauge.judge(fixes, scan, chain.tuning)
            if single and gauge.is_no_walk:
                fixes.put(np.array([scan]), single)
                jumps[scan] = 1
    return Smoothed(fixes, jumps, speeds, by_odometry, gauges)


def contexts(chain: Chain, motion: Motion, walk: Walk) -> Iterator[tuple[int, Context, Look | None, float]]:
    """For each scan: its number, what all others say about it, its own look if it is news, and the worth of that."""
    count, length = len(walk.heard), max(MODES_KEPT // len(motion.mode_prior), SCANS_AHEAD)
    odometry = np.zeros(count, complex) if walk.odometry is None else walk.odometry
    signatures = [signature(walk.heard.take(np.array([scan]))) for scan in range(count)]
    copies = [own is not None and own == last for last, own in zip([None, *signatures], signatures, strict=False)]
    looks: dict[int, Look | None] = {}

    def step(state: Filter, last: int, scan: int) -> tuple[Belief, float]:
        """The belief before a scan, and the scan's worth."""
        if last != scan:
            state.advance(Interval((scan - last) * walk.seconds[max(last, scan)], odometry[last], odometry[scan]))
        before, worth, look = state.belief, state.worth, looks[scan]
        state.absorb(look and chain.likelihood(look, worth, motion), whole=True)
        return before, worth

    forward = Filter(motion, motion.anywhere(), walk.kinds)
    for first in range(0, count, length):
        stretch, end = range(first, min(first + length, count)), min(first + length + SCANS_AHEAD, count)
        new = np.array([scan for scan in range(first, end) if scan not in looks and not copies[scan]], int)
        looks = {scan: looks.get(scan) for scan in range(first, end)}
        looks.update(zip(new.tolist(), chain.looks(walk.heard.take(new)), strict=True))
        earlier = [step(forward, max(scan - 1, 0), scan) for scan in stretch]
        backward = Filter(motion, motion.anywhere(), forward.kinds if first else walk.kinds)
        for scan in range(end - 1, first - 1, -1):
            after, worth_after = step(backward, min(scan + 1, end - 1), scan)
            if scan in stretch:
                before, worth_before = earlier.pop()
                yield scan, context(motion, before, after), looks[scan], (worth_before + worth_after) / 2
