"""Follower: the state of one live track, and its step from one scan to the next."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gpfp.positioning.error_bars import AtFix
from gpfp.positioning.fixes import Fixes
from gpfp.positioning.heard import Heard
from gpfp.tracking.chain import Chain, Look, signature
from gpfp.tracking.filtering import Context, Filter, context
from gpfp.tracking.motion import Interval
from gpfp.tracking.radius import Gauge

LOOK_AROUND_EVERY = 16
"""A scan is weighed only near the walker, but at least every so many on the whole map."""
MORE_STRAY = 0.3
"""And so it is if this much more of its strength is in APs that are not heard at its fix."""


@dataclass
class Follower:
    plain: Filter
    odometric: Filter | None = None
    """A second filter, from the first displacement on. The plain one goes on, in case the odometry is bad."""
    odometry: complex = 0
    """The sum of all displacements."""
    gauge: Gauge = Gauge()  # noqa: RUF009
    signature: int | None = None
    """Of the last scan."""
    near_looks: int = 0
    """The number of scans since one was weighed on the whole map."""
    home_floor: int = -1
    """Of that scan's loudest AP. A loudest AP from yet another floor may mean that the walker has gone there."""
    stray: float = 0.0
    """Of that scan; see `AtFix`."""

    @classmethod
    def start(cls, chain: Chain, kinds: np.ndarray) -> Self:
        return cls(Filter(chain.motion, chain.motion.anywhere(), kinds))

    def copy(self) -> Self:
        """Arrays are never changed in place, so they are shared."""
        return replace(self, plain=replace(self.plain), odometric=self.odometric and replace(self.odometric))

    def follow(self, chain: Chain, heard: Heard, seconds: float, moved: complex | None) -> tuple[Fixes, AtFix]:
        """The fix of a scan that came `seconds` after the last, and how the scan agrees with the map there.

        `moved` is the odometry's displacement meanwhile.
        """
        if moved and self.odometric is None:
            self.odometric = self._with_odometry(chain)
        start, self.odometry = self.odometry, self.odometry + (moved or 0)
        self.plain.advance(Interval(seconds))
        known = context(chain.motion, self.plain.belief)
        look, fix, at_fix = self._weigh(chain, heard, known)
        _absorb(chain, self.plain, look)
        if look:
            self.gauge = self.gauge.faded(known.rest)
        if look and look.single:
            self.gauge = self.gauge.after(look.single, look.beyond, fix.xy[0], fix.spread[0], picked=look.odd)
        if state := self.odometric:
            state.advance(Interval(seconds, start, self.odometry))
            by_steps = _fix(chain, state, context(state.motion, state.belief), look)
            _absorb(chain, state, look)
            # No later scan can expose bad odometry, so it is used only once the scans so far speak for it.
            free = state.motion.gains == 0
            if known.rest < 0.5 and state.motion.modes(state.belief)[free].sum() < state.motion.mode_prior[free].sum():
                fix, at_fix = by_steps, chain.positioner.error_bars.at_fix(heard, by_steps)
        if not self.gauge.weight:
            return Fixes.empty(1), at_fix
        if chain.positioner.calibrated:
            if look and look.single and self.gauge.is_no_walk:
                return look.single, chain.positioner.error_bars.at_fix(heard, look.single)
            self.gauge.judge(fix, 0, chain.tuning)
        return fix, at_fix

    def _weigh(self, chain: Chain, heard: Heard, known: Context) -> tuple[Look | None, Fixes, AtFix]:
        """A scan is weighed near the walker, unless something suggests that the walker is elsewhere."""

        def with_fix(look: Look | None) -> tuple[Look | None, Fixes, AtFix]:
            return look, (fix := _fix(chain, self.plain, known, look)), chain.positioner.error_bars.at_fix(heard, fix)

        last, self.signature = self.signature, signature(heard)
        if not len(heard.ap) or (last is not None and last == self.signature):
            return with_fix(None)
        home_floor = int(chain.positioner.likelihood.home_floor[heard.ap[heard.rss.argmax()]])
        self.near_looks += 1
        settled = self.near_looks < LOOK_AROUND_EVERY and not (self.odometric or self.gauge.is_no_walk)
        look = chain.look_near(heard, known) if settled else None
        # Only a single fix can tell whether the walker is leaving the survey.
        leaving = look and look.beyond and not self.gauge.is_beyond
        if look and not (look.odd or leaving) and home_floor in (look.floors[0].floor_index, self.home_floor):
            found = with_fix(look)
            if found[2].stray[0] < self.stray + MORE_STRAY:
                return found
        whole = chain.looks(heard)[0]
        found = with_fix(whole and whole._replace(odd=look is not None))
        self.near_looks, self.home_floor, self.stray = 0, home_floor, float(found[2].stray[0])
        return found

    def _with_odometry(self, chain: Chain) -> Filter:
        """A filter that knows what the plain one does of the place, and nothing yet of the odometry."""
        motion, known = chain.live_odometric_motion, context(chain.motion, self.plain.belief)
        ratios = known.ratios * chain.motion.node_prior[known.nodes] / motion.node_prior[known.nodes]
        belief = self.plain.belief._replace(ratios=np.tile(ratios.astype(np.float32), (len(motion.mode_prior), 1)))
        return replace(self.plain, motion=motion, belief=belief)


def _fix(chain: Chain, state: Filter, known: Context, look: Look | None) -> Fixes:
    # The last of a series of correlated measurements has only one neighbour to share its error with.
    return chain.fix(known, look, (1 + state.worth) / 2, state.motion)


def _absorb(chain: Chain, state: Filter, look: Look | None) -> None:
    state.absorb(look and chain.likelihood(look, state.worth, state.motion), whole=bool(look and look.single))
