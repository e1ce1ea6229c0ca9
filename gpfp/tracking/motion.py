"""How a walker or a robot moves over a lattice: a Markov chain on (mode, node).

A mode is a usual speed and one of eight headings, or standing. With odometry, a mode may instead be a scale and a
heading offset by which the steps are right. A hop towards less likely ground is made with the ratio of the two
priors as its chance, and otherwise the walker glances off, as it always does at a wall. So the prior is the chain's
stationary distribution, and counts once however long a walk is. It also makes the chain reversible: the smoother's
backward pass is the filter, run on the walk in reverse.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from gpfp.core.walking import OdometryCalibration, WalkTuning
from gpfp.tracking import hops, weighing
from gpfp.tracking.lattice import EAST, NORTH, UP, Lattice

HEADINGS = np.append(np.exp(0.25j * np.pi * np.arange(8)).round(12), 0)
"""As complex numbers, x + iy, like all displacements here. The last is standing."""
MIRRORS = np.array([[4, 3, 2, 1, 0, 7, 6, 5, 8], [0, 7, 6, 5, 4, 3, 2, 1, 8]])
"""Each heading with x reversed, and with y reversed."""
INDOOR_PITCH = 10.0
"""A lattice coarser than this, in metres, is outdoors or not in metres at all, and gets faster speeds."""
LOG_SCALES, OFFSETS = np.linspace(-0.4, 0.4, 7), np.linspace(-np.pi, np.pi, 30, endpoint=False)
"""The odometry's modes, around its calibration."""
SCALE_SD = LOG_SCALES[1] - LOG_SCALES[0]
# Budgets: an interval is cut into legs of about these seconds, up to so many, with so many hops in all.
LEG_SECONDS, MOST_LEGS, MOST_HOPS = 2.5, 16, 64
NOTABLE_SHARE = 1e-3
"""The nodes that a move takes in are those that modes with this much probability can reach."""


class Belief(NamedTuple):
    """A state's probability is its prior times the sum of `rest` and its ratio, which is 0 at all but a few nodes."""

    nodes: np.ndarray
    """[n] int32"""
    ratios: np.ndarray
    """[modes, n] float32"""
    rest: float
    """The probability of being anywhere."""


class Interval(NamedTuple):
    """From one scan to the next. Backwards in time, `seconds` is negative."""

    seconds: float
    start: complex = 0
    """The sum of all odometry, as the interval begins."""
    end: complex = 0


def speeds_to_try(lattice: Lattice, tuning: WalkTuning, surveyed: float | None) -> tuple[np.ndarray, np.ndarray]:
    """In m/s, with their prior odds."""
    powers = np.arange(6) if lattice.pitch.min() > INDOOR_PITCH else np.arange(-2, 2)
    speeds, odds = tuning.walking_speed * 3.0**powers, np.where(powers < powers[-1], 1, 1 / tuning.speed_odds)
    if surveyed:
        nearest = np.abs(np.log(speeds / surveyed)).argmin()
        speeds[nearest], odds[nearest] = surveyed, tuning.speed_odds
    return speeds, odds


class Motion:
    def __init__(
        self,
        lattice: Lattice,
        tuning: WalkTuning,
        speeds: np.ndarray,
        odds: np.ndarray,
        odometry: OdometryCalibration | None = None,
        blur: float = 0.0,
    ) -> None:
        """`odds` are those of the `speeds`. With `odometry`, likelihoods are to be blurred by `blur` metres."""
        self.blur = blur
        self.lattice, self.tuning, count = lattice, tuning, len(HEADINGS)
        self.velocities = np.outer(speeds, HEADINGS).ravel()
        self.gains = np.zeros(len(self.velocities), complex)
        """[modes] the factor from the odometry's displacements to the walker's."""
        self.mirrors = np.hstack([MIRRORS + count * number for number in range(len(speeds))])
        prior = np.repeat(odds / odds.sum() / count, count)
        # On a wide map, such as outdoors, paths are straight for longer.
        metres_to_turn = max(tuning.metres_to_turn, 3 * lattice.pitch.min())
        flows = np.kron(np.diag(prior[::count] * speeds / metres_to_turn), np.full((count, count), 1 / count))
        self.node_prior = lattice.prior
        if odometry is not None:
            gains, gain_prior, drift = _odometry_modes(odometry)
            doubt = 1 - math.sqrt(max(odometry.agreement, 0.1))  # that the odometry is of any use
            flows = block_diag(doubt * flows, (1 - doubt) * drift / tuning.seconds_to_change)
            prior = np.append(doubt * prior, (1 - doubt) * gain_prior)
            self.velocities, self.gains = np.append(self.velocities, 0 * gains), np.append(self.gains, gains)
            self.mirrors = np.hstack([self.mirrors, np.full((2, len(gains)), -1)])
            # Steps that were made were not turned back by a prior, but only by walls.
            self.node_prior = (lattice.prior > 0) / np.count_nonzero(lattice.prior)
        self.acceptance, self.mode_prior = lattice.acceptance(self.node_prior), prior.astype(np.float32)
        self.speeds = np.abs(self.velocities)
        self._hops_a_second = self._in_hops(self.velocities)
        # Flows between modes are symmetric, so the rates have real eigenvalues.
        flows += np.outer(prior, prior) / tuning.seconds_to_change
        self._roots = np.sqrt(prior)
        self._rates = np.linalg.eigh((flows - np.diag(flows.sum(axis=1))) / np.outer(self._roots, self._roots))
        self._turned = np.matmul if odometry is not None else lambda turn, ratios: hops.turned(turn, ratios, count)
        self.turn = lru_cache(maxsize=64)(self._turn)

    def _turn(self, seconds: float) -> np.ndarray:
        """[to, from] the change of modes, on ratios."""
        rates, vectors = self._rates
        matrix = (vectors * np.exp(np.minimum(rates, 0) * seconds)) @ vectors.T * self._roots / self._roots[:, None]
        return np.maximum(matrix, 1e-12).astype(np.float32)

    def _in_hops(self, displacements: np.ndarray) -> np.ndarray:
        """[2, modes]"""
        return np.array([displacements.real, displacements.imag]) / self.lattice.pitch[:, None]

    def anywhere(self) -> Belief:
        return Belief(np.zeros(0, np.int32), np.zeros((len(self.mode_prior), 0), np.float32), 1.0)

    def modes(self, belief: Belief) -> np.ndarray:
        """[modes] probabilities."""
        return weighing.modes(*belief, self.mode_prior, self.node_prior)

    def move(self, belief: Belief, interval: Interval, jump: float) -> tuple[Belief, float]:
        """The belief after an interval and a `jump` to anywhere with this chance; and the metres expected."""
        seconds, odometry = abs(interval.seconds), abs(interval.end - interval.start)
        modes, lengths = self.modes(belief), self._hops_a_second * interval.seconds
        metres, variances = float(modes @ self.speeds) * seconds, None
        if odometry:
            # Rounding the sums and not the steps keeps the lattice's grain from piling up.
            start, end = (np.round(self._in_hops(self.gains * total)) for total in interval[1:])
            lengths += end - start
            metres += float(modes @ np.abs(self.gains)) * odometry
            variances = (self.gains != 0) * self.tuning.odometry_noise * odometry / self.lattice.pitch[:, None] ** 2
        # What is left of a way that is too long to follow is a chance of being anywhere.
        stay = (1 - jump) * math.exp(-max(metres / self.lattice.pitch.min() / MOST_HOPS - 1, 0))
        if not len(belief.nodes) or stay < 1e-6:
            return self.anywhere(), metres
        legs = min(max(1, round(seconds / LEG_SECONDS)), MOST_LEGS)
        lengths = np.minimum(np.maximum(lengths, -MOST_HOPS), MOST_HOPS) / legs
        depth = legs * int(np.ceil(np.abs(lengths)).sum(axis=0)[modes >= NOTABLE_SHARE].max()) + bool(odometry)
        nodes, near, accepted = hops.surroundings(belief.nodes, depth, self.lattice.neighbours, self.acceptance)
        ratios = np.zeros((len(modes), len(nodes) + 1), np.float32)
        np.multiply(belief.ratios, np.float32(stay), out=ratios[:, : len(belief.nodes)])
        # To two digits, so that the turns of nearly equal intervals are worked out once.
        turn, forwards = self.turn(float(f"{seconds / legs:.2g}")), interval.seconds >= 0
        stairs = np.full(len(modes), -math.expm1(-seconds / legs / self.tuning.seconds_to_change) / 2)
        for _ in range(legs):
            ratios = self._turned(turn, ratios) if forwards else ratios
            for way in (EAST, NORTH, UP)[:: 1 if forwards else -1]:
                if way != UP:
                    hops.shift(ratios, lengths[way // 2], self.mirrors[way // 2], near, accepted, way)
                    if variances is not None:
                        hops.diffuse(ratios, np.minimum(variances[way // 2], MOST_HOPS) / legs, near, accepted, way)
                elif len(self.lattice.starts) > 2:
                    hops.diffuse(ratios, stairs, near, accepted, UP)
            ratios = ratios if forwards else self._turned(turn, ratios)
        return Belief(nodes, ratios[:, :-1].copy(), 1 - stay * (1 - belief.rest)), metres

    def blurred(self, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Values at these nodes, spread with the standard deviation `blur`, but not through walls."""
        around, near, accepted = hops.surroundings(nodes, 0, self.lattice.neighbours, self.acceptance)
        image = np.zeros((1, len(around) + 1), np.float32)
        image[0, : len(nodes)] = values
        for way, pitch in zip((EAST, NORTH), self.lattice.pitch, strict=True):
            hops.diffuse(image, np.array([(self.blur / pitch) ** 2]), near, accepted, way)
        return image[0, : len(nodes)]


def _odometry_modes(calibration: OdometryCalibration) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Their gains and prior, and the flows by which a gain drifts to the next."""
    log_scale, offset = (axis.ravel() for axis in np.meshgrid(LOG_SCALES, OFFSETS))
    gains = calibration.scale * np.exp(log_scale + 1j * (calibration.heading + offset))
    # Student's t with two degrees of freedom, since another walk may have another phone or another frame.
    heading_variance = (1 / max(calibration.agreement, 0.01) ** 2 - 1) / 4
    prior = (1 + log_scale**2 / SCALE_SD**2 / 2 + offset**2 / heading_variance / 2) ** -2
    prior /= prior.sum()
    beside = np.abs(np.log(gains[:, None] / gains)) < 1.01 * (OFFSETS[1] - OFFSETS[0])
    return gains, prior, beside * np.minimum.outer(prior, prior)
