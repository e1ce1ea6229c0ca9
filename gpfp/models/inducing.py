"""Sparse GPs over a floor, as weighted sums of squared-exponential bumps at inducing points."""

from typing import NamedTuple, Self

import gpflow
import numpy as np
import tensorflow as tf
from scipy.spatial import KDTree

from gpfp.core.geometry import without_strays
from gpfp.models.graphs import squared_distances
from gpfp.models.kernels import of_squared_distance

JITTER = 1e-4
LENGTH_IN_GAPS = 1.3
"""The length scale, over the distance between neighbouring inducing points. They cannot carry a shorter one."""


class Inducing(NamedTuple):
    points: np.ndarray
    """[M, 2]"""
    length: np.ndarray

    @classmethod
    def over(cls, points: np.ndarray, most: int) -> Self:
        """Some of the points, each the farthest from those before it."""
        points = without_strays(points)
        distance, chosen = np.full(len(points), np.inf), []
        for _ in range(min(most, len(points))):
            chosen.append(points[distance.argmax()])
            distance = np.minimum(distance, np.hypot(*(points - chosen[-1]).T))
        gap = np.median(KDTree(chosen).query(chosen, 2)[0][:, 1]) if len(chosen) > 1 else 1.0
        return cls(np.array(chosen), np.array(LENGTH_IN_GAPS * gap))

    def features(self, x: np.ndarray | tf.Tensor) -> tf.Tensor:
        """[..., N, 2] -> [..., N, M] K(x, Z) L⁻ᵀ. With standard Normal weights they make a GP of variance 1."""

        def covariance(x: np.ndarray | tf.Tensor) -> tf.Tensor:
            squares = squared_distances(x / self.length, self.points / self.length)
            return of_squared_distance(gpflow.kernels.SquaredExponential, squares)

        identity = tf.eye(tf.shape(self.points)[0], dtype=tf.float64)
        whiten = tf.linalg.triangular_solve(tf.linalg.cholesky(covariance(self.points) + JITTER * identity), identity)
        return tf.matmul(covariance(x), whiten, transpose_b=True)
