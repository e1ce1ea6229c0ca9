"""Follower: the state of one live track, and its step from one scan to the next."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gpfp.positioning.fixes import Fixes
from gpfp.positioning.heard import Heard
from gpfp.tracking.chain import Chain, Look, signature
from gpfp.tracking.filtering import Context, Filter, context
from gpfp.tracking.motion import Interval
from gpfp.tracking.radius import Gauge

LOOK_AROUND_EVERY = 8
"""A scan is weighed only near the walker, but at least every so many on the whole map."""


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

    @classmethod
    def start(cls, chain: Chain, kinds: np.ndarray) -> Self:
        return cls(Filter(chain.motion, chain.motion.anywhere(), kinds))

    def copy(self) -> Self:
        """Arrays are never changed in place, so they are shared."""
        return replace(self, plain=replace(self.plain), odometric=self.odometric and replace(self.odometric))

    def follow(self, chain: Chain, heard: Heard, seconds: float, moved: complex | None) -> Fixes:
        """The fix of a scan that came `seconds` after the last. `moved` is the odometry's displacement meanwhile."""
        if moved and self.odometric is None:
            self.odometric = self._with_odometry(chain)
        start, self.odometry = self.odometry, self.odometry + (moved or 0)
        self.plain.advance(Interval(seconds))
        known = context(chain.motion, self.plain.belief)
        look = self._look(chain, heard, known)
        fix = _absorbed(chain, self.plain, known, look)
        if look:
            self.gauge = self.gauge.faded(known.rest)
        if look and look.single:
            self.gauge = self.gauge.after(look.single, fix.xy[0], fix.spread[0])
        if state := self.odometric:
            state.advance(Interval(seconds, start, self.odometry))
            by_steps = _absorbed(chain, state, context(state.motion, state.belief), look)
            # No later scan can expose bad odometry, so it is used only once the scans so far speak for it.
            free = state.motion.gains == 0
            if known.rest < 0.5 and state.motion.modes(state.belief)[free].sum() < state.motion.mode_prior[free].sum():
                fix = by_steps
        if not self.gauge.weight:
            return Fixes.empty(1)
        if chain.positioner.calibrated:
            fix.radius[0] = self.gauge.radius90(fix.spread[0], chain.tuning)
        return fix

    def _look(self, chain: Chain, heard: Heard, known: Context) -> Look | None:
        last, self.signature = self.signature, signature(heard)
        if not len(heard.ap) or (last is not None and last == self.signature):
            return None
        home_floor = int(chain.positioner.likelihood.home_floor[heard.ap[heard.rss.argmax()]])
        self.near_looks += 1
        look = chain.look_near(heard, known) if self.near_looks < LOOK_AROUND_EVERY and not self.odometric else None
        if look and home_floor in (look.floors[0].floor_index, self.home_floor):
            return look
        self.near_looks, self.home_floor = 0, home_floor
        return chain.looks(heard)[0]

    def _with_odometry(self, chain: Chain) -> Filter:
        """A filter that knows what the plain one does of the place, and nothing yet of the odometry."""
        motion, known = chain.live_odometric_motion, context(chain.motion, self.plain.belief)
        ratios = known.ratios * chain.motion.node_prior[known.nodes] / motion.node_prior[known.nodes]
        belief = self.plain.belief._replace(ratios=np.tile(ratios.astype(np.float32), (len(motion.mode_prior), 1)))
        return replace(self.plain, motion=motion, belief=belief)


def _absorbed(chain: Chain, state: Filter, known: Context, look: Look | None) -> Fixes:
    """Gives the filter a scan, and returns its fix."""
    # The last of a series of correlated measurements has only one neighbour to share its error with.
    fix = chain.fix(known, look, (1 + state.worth) / 2, state.motion)
    state.absorb(look and chain.likelihood(look, state.worth, state.motion), whole=bool(look and look.single))
    return fix
