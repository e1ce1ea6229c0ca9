"""What a map holds for tracking: the constants of motion, and what the survey's walks showed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WalkTuning:
    """How walkers and robots move, and what a scan along a walk is worth."""

    speeds: tuple[float, ...] = (0.12, 0.4, 1.2, 4.0, 12.0)
    """In m/s, from a slow robot to a car. The last is tried only on wide maps."""
    wide_metres: float = 400.0
    """A map wider than this may be driven."""
    fast_odds: float = 0.02
    """The prior odds of a speed above a walk's."""
    metres_to_veer: float = 25.0
    """The mean distance between turns of 45 degrees."""
    metres_to_turn: float = 10.0
    """And between turns in any direction."""
    metres_to_stop: float = 8.0
    """And between stops."""
    metres_to_start: float = 1.0
    """The distance that would have been covered during a usual stop."""
    seconds_to_change_floor: float = 300.0
    """The mean time between changes of floor."""
    seconds_to_jump: float = 1e5
    """And between jumps to anywhere, which let a track recover."""
    error_seconds: float = 4.0
    """Scans this close in time err alike, and share one scan's worth of evidence."""
    live_error_seconds: float = 1.0
    """The same for a live track. It has no later scans to mend its lag, so it trusts each scan more."""
    live_haste: float = 1.5
    """And it may move this much faster, to catch up."""
    prior_share: float = 0.5
    """The power on the map's own prior, which a track meets anew at every scan. A live track takes half of that."""
    wild_scan: float = 1e-6
    """The least that a scan gives any cell, relative to its best, so that one wild scan cannot move a track."""


@dataclass(frozen=True)
class WalkCalibration:
    speed: float | None = None
    """Of the survey's walks, in m/s."""
    radius_factor: float = 2.9
    """Along a track, radius90 over the geometric mean of the posterior's spread and the usual error."""
