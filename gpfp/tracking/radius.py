"""A track's radius90, and whether it may be beyond the survey.

A posterior narrows with every scan, but the map's error at a place stays however long one stands there. So a track's
radius starts from that of the single fixes nearby, and only part of their variance narrows with the posterior:

    radius90 = theirs * sqrt(lasting + (1 - lasting) * (spread / their spread)²) / (1 + (scatter / halving)²)

The scatter is how far they jump about from scan to scan, over their radius: what jumps about is not the map's error.
Where nothing is heard, the radius grows by as much as the posterior's own does.

The track itself cannot leave the map's grid. It may be beyond the survey where most of the single fixes nearby may be.
Each has one vote, since their doubts span orders of magnitude and one wild scan would rule a mean.
"""

import math
from typing import NamedTuple

import numpy as np

from gpfp.core.walking import WalkTuning
from gpfp.positioning.fixes import Fixes

SCANS_REMEMBERED = 15
RADIUS_A_SPREAD = math.sqrt(4 * math.log(10) / math.pi)
"""A round normal distribution's radius90 over its mean distance."""
MOST_SCATTER = math.sqrt(2) / RADIUS_A_SPREAD
"""The mean distance between two independent errors, over their radius90."""


class Gauge(NamedTuple):
    """Sums over the scans nearby, whose weights fade along the walk."""

    weight: float = 0.0
    radius: float = 0.0
    """Of the single fixes."""
    scatter: float = 0.0
    """How far their offset from the track moves from one to the next."""
    spread: float = 0.0
    """Of the track's posterior."""
    single_spread: float = 0.0
    beyond: float = 0.0
    """The weight of the single fixes that may be beyond the survey."""
    dx: float = 0.0
    """The last single fix's offset from the track."""
    dy: float = 0.0

    def faded(self, lost: float) -> "Gauge":
        """A scan later. If the walker was `lost`, the scans so far may have been anywhere."""
        share = (1 - 1 / SCANS_REMEMBERED) * (1 - lost)
        return Gauge._make([*(share * total for total in self[:-2]), self.dx, self.dy])

    def after(self, single: Fixes, beyond: bool, xy: np.ndarray, spread: float, picked: bool = False) -> "Gauge":
        """With one more single fix, beside a track at `xy`. One `picked` for being odd says nothing of the scatter."""
        dx, dy = (self.dx, self.dy) if picked else (single.xy[0] - xy).tolist()
        scatter = math.hypot(dx - self.dx, dy - self.dy) + picked * self.scatter / self.weight if self.weight else 0.0
        own = Gauge(1.0, float(single.radius[0]), scatter, float(spread), float(single.spread[0]), float(beyond))
        return self.plus(own)._replace(dx=dx, dy=dy)

    def plus(self, other: "Gauge") -> "Gauge":
        return Gauge(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))

    @property
    def is_no_walk(self) -> bool:
        """Whether the single fixes jump about by more than their own errors could make them."""
        return self.weight > SCANS_REMEMBERED / 5 and self.scatter > MOST_SCATTER * self.radius

    @property
    def is_beyond(self) -> bool:
        return self.beyond > self.weight / 2

    def judge(self, fixes: Fixes, row: int, tuning: WalkTuning) -> None:
        """Gives a track's fix its radius and, if it is to be flagged, odds of the outskirts that leave no choice."""
        fixes.radius[row] = self.radius90(fixes.spread[row], tuning)
        if self.is_beyond:
            fixes.open_spread[row], fixes.outskirts_odds[row] = fixes.spread[row], math.inf

    def radius90(self, spread: float, tuning: WalkTuning) -> float:
        """For a fix whose posterior has this spread."""
        narrowed = tuning.lasting_share + (1 - tuning.lasting_share) * min(self.spread / self.single_spread, 1) ** 2
        share = math.sqrt(narrowed) / (
            1 + (min(self.scatter / self.radius, MOST_SCATTER) / tuning.halving_scatter) ** 2
        )
        return share * self.radius / self.weight + RADIUS_A_SPREAD * max(spread - self.spread / self.weight, 0)
