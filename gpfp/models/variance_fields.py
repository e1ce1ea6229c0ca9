"""The deep GP's other outputs: the factors by which each AP's variances differ from its floor's, place by place.

    factor = softplus(1 + curve(level) + the AP's constant + the AP's sparse GP of h)

The curve, and the prior variances of the constants and of the GPs, are learned from all the floor's APs together.
Fitting is Fisher scoring: each round is a weighted Bayesian regression, which is a natural-gradient step on q.

Shapes: A APs, E entries, P points, Q places, F features, of which the first is the constant.
"""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from gpfp.core.repeats import PointStatistics
from gpfp.models.posterior import Posterior

KNEE, LEAST_FACTOR = 0.15, 1e-3
"""Above about the first, the factor is linear in the field. A log would make too much of a quiet spot."""
PIECES, PIECE_DB = 5, 8.0
"""The curve is straight over each of these pieces of the level, from the edge of hearing up."""
ROUNDS = 6
USUAL_SD = 0.3
"""The prior on each prior variance is as one observation of this size."""


class Field(NamedTuple):
    curve: np.ndarray
    """[PIECES + 1] its value at the edge of hearing, and its rise over each piece. [1] if it is flat."""
    weights: np.ndarray
    """[A, F] whitened."""
    prior_sd: np.ndarray
    """[2] of the constant's weight, and of the others."""

    @classmethod
    def flat(cls, ap_count: int, feature_count: int) -> Self:
        curve = np.zeros(1 + PIECES * (feature_count > 1))
        return cls(curve, np.zeros((ap_count, feature_count)), np.full(2, USUAL_SD))

    def at(self, features: Any, level: Any, maths: Any = np) -> Any:
        """[A, Q] the factor, from features [Q, F] and the level [A, Q] above a weak reading."""
        value = maths.matmul(self.weights.astype(features.dtype.name), maths.transpose(features)) + float(self.curve[0])
        for piece, rise in enumerate(self.curve[1:].tolist()):
            value += rise * maths.clip(level / PIECE_DB - piece, 0, 1)
        return _factor(value, maths)


def _factor(value: Any, maths: Any = np) -> Any:
    scaled = (1 + value) / KNEE
    return KNEE * (maths.maximum(scaled, 0) + maths.log1p(maths.exp(-maths.abs(scaled)))) + LEAST_FACTOR


class Design:
    """A floor's entries, with the features [P, F] of its points and each entry's `level` above a weak reading."""

    def __init__(self, floor: PointStatistics, features: np.ndarray, level: np.ndarray) -> None:
        self.floor, self.features, self.pairs = floor, features, np.triu_indices(features.shape[1])
        pieces = np.clip(level[:, None] / PIECE_DB - np.arange(PIECES * (features.shape[1] > 1)), 0, 1)
        self.pieces = np.column_stack([np.ones(len(level)), pieces])

    @cached_property
    def products(self) -> np.ndarray:
        """[P, pairs of features]"""
        return np.multiply(*(self.features.astype(np.float32).take(part, axis=1) for part in self.pairs))

    def _own(self, field: Field) -> np.ndarray:
        return (field.weights @ self.features.T)[self.floor.ap, self.floor.point]

    def factor(self, field: Field) -> np.ndarray:
        """[E]"""
        return _factor(self.pieces @ field.curve + self._own(field))

    def step(self, field: Field, score: np.ndarray, information: np.ndarray) -> Field:
        """One round, given the slope and the Fisher information [E] of the log likelihood by the log of the factor."""
        own, floor, count = self._own(field), self.floor, self.features.shape[1]
        value = self.pieces @ field.curve + own
        slope = special.expit((1 + value) / KNEE) / _factor(value)
        # Real readings have heavy tails and repeat in bursts, so they say less than Gaussian ones would.
        dispersion = max(np.mean(score**2 / (information + 1e-12)), 1)
        weight = information * slope**2 / dispersion
        target = weight * value + score * slope / dispersion
        normal = self.pieces.T @ (self.pieces * weight[:, None]) + np.eye(len(field.curve)) / USUAL_SD**2
        curve = np.linalg.solve(normal, self.pieces.T @ (target - weight * own))
        precision, kind = np.empty((floor.ap_count, count, count)), np.minimum(np.arange(count), 1)
        upper = floor.table(weight.astype(np.float32)) @ self.products
        precision[:, *self.pairs] = precision[:, *self.pairs[::-1]] = upper
        covariance = np.linalg.inv(precision + np.diag(field.prior_sd[kind] ** -2))
        weights = np.einsum(
            "afg,ag->af", covariance, floor.table(target - weight * (self.pieces @ curve)) @ self.features
        )
        # MacKay's update: the weights' sum of squares over the number of them that the readings determine.
        determined = (1 - np.einsum("aff->af", covariance) / field.prior_sd[kind] ** 2).sum(axis=0)
        squares = np.bincount(kind, (weights**2).sum(axis=0), 2) + USUAL_SD**2
        return Field(curve, weights, np.sqrt(squares / (np.bincount(kind, determined, 2) + 1)))


def fit_fields(design: Design, flat: Field, left_out: Posterior, noise: float, largest: float) -> tuple[Field, Field]:
    """The factors on a scan's `noise` and on the rest, from the repeats' scatter and the leave-one-out residuals.

    No squared error counts as more than `largest` times what was expected.
    """
    floor, of_noise, of_signal = design.floor, flat, flat
    freedom, unexplained = floor.count - 1, np.maximum(left_out.residual_variance - noise / floor.count, 1e-6)
    # Equal readings in whole dB only show that the noise is below a step.
    whole = np.allclose(np.round(floor.scatter * floor.count), floor.scatter * floor.count, rtol=0, atol=1e-6)
    scatter = np.maximum(floor.scatter / np.maximum(freedom, 1), whole / 2)

    def misfits() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """[E] each: the residual's and the scatter's excess over the expected, and the signal's share in the first."""
        of_scan, signal = design.factor(of_noise) * noise, design.factor(of_signal) * unexplained
        variance = signal + of_scan / floor.count
        residual, repeats = np.minimum([left_out.residual**2 / variance, scatter / of_scan], largest) - 1
        return residual, repeats, signal / variance

    for _round in range(ROUNDS):  # in turn, since without repeats either field can explain the same error
        residual, repeats, share = misfits()
        score = (1 - share) * residual + freedom * repeats
        of_noise = design.step(of_noise, score / 2, ((1 - share) ** 2 + freedom) / 2)
        residual, _, share = misfits()
        of_signal = design.step(of_signal, share * residual / 2, share**2 / 2)
    return of_noise, of_signal
