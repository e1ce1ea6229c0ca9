"""What a map holds for tracking: the constants of motion, and what the survey's walks showed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WalkTuning:
    """How walkers and robots move, and what a scan along a walk is worth. See `gpfp.tracking`.

    An *error* is the map's median error on held-out scans. The last three constants are used only with odometry.
    """

    walking_speed: float = 1.2
    """In m/s. The speeds that are tried are this times powers of three."""
    speed_odds: float = 20.0
    """In favour of the survey's own speed, and against the fastest."""
    metres_to_turn: float = 8.0
    """The mean distance after which a walker picks its heading anew, or stops."""
    seconds_to_change: float = 300.0
    """The mean time between changes of floor, of speed, and of the odometry's heading or soundness."""
    errors_to_forget: float = 0.6
    """The map's error belongs to a place. This many errors away, it is mostly another."""
    seconds_to_forget: float = 10.0
    """And after this long, a scan at the same place has mostly other noise."""
    context_weight: float = 0.7
    """The power on what a walk's other scans say about a fix, since they share the map's error with its own."""
    lasting_share: float = 1 / 3
    """This share of a single fix's variance stays, however narrow a track's posterior becomes."""
    halving_scatter: float = 0.55
    """A track's radius is halved if the single fixes jump about by this much of theirs."""
    odometry_noise: float = 0.1
    """The variance that a metre of odometry adds along each axis, in m²."""
    odometry_blur: float = 1.5
    """Steps show how a walker really moved, and scans do so only to within this many errors."""
    live_odometry_blur: float = 0.6
    """The same for a live track, whose scans must expose bad odometry on their own."""


@dataclass(frozen=True)
class OdometryCalibration:
    """True displacements are the odometry's times `scale`, turned anticlockwise by `heading`."""

    scale: float = 1.0
    heading: float = 0.0
    """In radians."""
    agreement: float = 0.7
    """From 0 to 1, how far walks agree on that heading: the length of the mean of their unit vectors."""


@dataclass(frozen=True)
class WalkCalibration:
    speed: float | None = None
    """Of the survey's walks, in m/s."""
    odometry: OdometryCalibration | None = None
    """If the survey's walks came with odometry."""
