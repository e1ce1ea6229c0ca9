"""A track's radius90.

A posterior narrows with every scan, but the map's error at a place stays however long one stands there. The single
fixes show how much of their error that is: what they scatter around the track averages out, and the rest does not.
So a track's radius is a share of the single fixes' own, which falls as they scatter more. Where nothing is heard,
it grows as the posterior does.
"""

import math
from typing import NamedTuple

import numpy as np

from gpfp.core.walking import WalkTuning
from gpfp.positioning.fixes import Fixes

SCANS_REMEMBERED = 15
RADIUS_A_SPREAD = math.sqrt(4 * math.log(10) / math.pi)
"""A round normal distribution's radius90 over its mean distance."""


class Gauge(NamedTuple):
    """Sums over the scans nearby, whose weights fade along the walk."""

    weight: float = 0.0
    radius: float = 0.0
    """Of the single fixes."""
    scatter: float = 0.0
    """How far their offset from the track moves from one to the next."""
    spread: float = 0.0
    """Of the track's posterior."""
    dx: float = 0.0
    """The last single fix's offset from the track."""
    dy: float = 0.0

    def faded(self, lost: float) -> "Gauge":
        """A scan later. If the walker was `lost`, the scans so far may have been anywhere."""
        share = (1 - 1 / SCANS_REMEMBERED) * (1 - lost)
        return Gauge(share * self.weight, share * self.radius, share * self.scatter, share * self.spread, *self[-2:])

    def after(self, single: Fixes, xy: np.ndarray, spread: float) -> "Gauge":
        """With one more single fix, beside a track at `xy`."""
        dx, dy = (single.xy[0] - xy).tolist()
        scatter = math.hypot(dx - self.dx, dy - self.dy) if self.weight else 0.0
        return self.plus(Gauge(1.0, float(single.radius[0]), scatter, float(spread)))._replace(dx=dx, dy=dy)

    def plus(self, other: "Gauge") -> "Gauge":
        return Gauge(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))

    def radius90(self, spread: float, tuning: WalkTuning) -> float:
        """For a fix whose posterior has this spread."""
        share = tuning.lasting_share / (1 + (self.scatter / self.radius / tuning.halving_scatter) ** 2)
        return share * self.radius / self.weight + RADIUS_A_SPREAD * max(spread - self.spread / self.weight, 0)
