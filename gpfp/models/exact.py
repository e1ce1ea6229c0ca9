"""Exact GP algebra for a batch of APs, each with its own points and hyperparameters.

Shapes: B problems, N points with padding, Q places. Equation numbers are from Rasmussen and Williams,
Gaussian Processes for Machine Learning. A GPflow kernel holds one set of hyperparameters, so a unit kernel's
`K_r2` is given distances that are already scaled.
"""

from collections.abc import Callable
from functools import cache

import gpflow
import tensorflow as tf

# Relative to the signal variance; part of the noise, so that no Cholesky factorisation can fail.
JITTER = 1e-9


def _spec(rank: int, dtype: tf.DType = tf.float64) -> tf.TensorSpec:
    return tf.TensorSpec([None] * rank, dtype)


def _traced(function: Callable, *specs: tf.TensorSpec) -> Callable:
    """Traced once, at its first call. Calling the graph itself saves a millisecond of dispatch each time."""
    traced = tf.function(function, specs, autograph=False)
    graph = cache(traced.get_concrete_function)
    return lambda *arrays: graph()(*map(tf.convert_to_tensor, arrays))


def squared_distances(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """[..., N, 2], [..., Q, 2] -> [..., N, Q]. From differences, which keep their digits far from the origin."""
    return sum(tf.math.squared_difference(a[..., :, None, axis], b[..., None, :, axis]) for axis in range(2))


@cache
def unit_kernel(name: str, dtype: tf.DType) -> gpflow.kernels.IsotropicStationary:
    with tf.init_scope():
        kernel = getattr(gpflow.kernels, name)()
        kernel.variance = tf.ones([], dtype)  # GPflow's own setting of the precision is global
    return kernel


def _factor(unit: tf.Tensor, noise: tf.Tensor, real: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The inverse Cholesky factor of K + diag(noise), and the mask [B, N, N] that cuts the padding loose."""
    pairs = real[:, :, None] * real[:, None, :]
    factor = tf.linalg.cholesky(tf.linalg.set_diag(unit * pairs, 1 + (noise + JITTER) * real))
    identity = tf.eye(tf.shape(real)[1], dtype=real.dtype)
    return tf.linalg.triangular_solve(factor, identity), pairs


class ExactGP:
    """The tensor functions for one kernel. Each is traced once, for all shapes."""

    def __init__(self, kernel: str, precision: tf.DType) -> None:
        """`precision` is for covariances with places, the bulk of the work. Factors are always float64."""
        self.kernel, self.precision = kernel, precision
        self.score = _traced(self._score, _spec(3), *[_spec(2)] * 4)
        self.condition = _traced(self._condition, _spec(3), *[_spec(2)] * 3)
        self.correlate = _traced(self._correlate, _spec(3), _spec(3))
        self.explain = _traced(self._explain, _spec(3), _spec(3, precision))

    def _score(
        self, xy: tf.Tensor, y: tf.Tensor, nugget: tf.Tensor, noise: tf.Tensor, real: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The log marginal likelihood [B] (2.30), its gradient [B, 4] (5.9) and the average information [B, 4, 4].

        xy [B, N, 2] is in length scales; y, nugget and noise [B, N] are in units of the signal variance and 0 where
        `real` is. The derivatives are by the logs of: the length scale, a factor on all variances, nugget, noise.
        The average of the observed and the Fisher information (Gilmour et al., 1995) needs no more matrix products.
        """
        r2 = squared_distances(xy, xy)
        with tf.GradientTape() as tape:
            tape.watch(r2)
            unit = unit_kernel(self.kernel, tf.float64).K_r2(r2)
        whiten, pairs = _factor(unit, nugget + noise, real)
        slope = r2 * tape.gradient(unit, r2, pairs)  # -1/2 of dK / d log length scale
        inverse = tf.matmul(whiten, whiten, transpose_a=True)
        alpha, precision = tf.linalg.matvec(inverse, y), tf.linalg.diag_part(inverse)
        # Each dK K⁻¹y, and each diagonal of K⁻¹ dK. For the common factor dK = K.
        pushes = tf.stack([-2 * tf.linalg.matvec(slope, alpha), y, nugget * alpha, noise * alpha], axis=2)
        traces = tf.stack([-2 * tf.reduce_sum(inverse * slope, 2), real, nugget * precision, noise * precision], axis=2)
        value = tf.reduce_sum(tf.math.log(tf.linalg.diag_part(whiten)) * real - alpha * y / 2, axis=1)
        gradient = tf.reduce_sum(alpha[:, :, None] * pushes - traces, axis=1) / 2
        return value, gradient, tf.matmul(pushes, inverse @ pushes, transpose_a=True) / 2

    def _condition(
        self, xy: tf.Tensor, y: tf.Tensor, noise: tf.Tensor, real: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """K⁻¹y [B, N], the diagonal of K⁻¹ [B, N], and L⁻¹ [B, N, N] with zeros for the padding."""
        whiten, pairs = _factor(unit_kernel(self.kernel, tf.float64).K_r2(squared_distances(xy, xy)), noise, real)
        alpha = tf.linalg.matvec(whiten, tf.linalg.matvec(whiten, y), transpose_a=True)
        return alpha, tf.reduce_sum(tf.square(whiten), axis=1), whiten * pairs

    def _correlate(self, xy: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        """[B, N, 2], [B, Q, 2] in length scales -> [B, N, Q]."""
        r2 = squared_distances(tf.cast(xy, self.precision), tf.cast(places, self.precision))
        return unit_kernel(self.kernel, self.precision).K_r2(r2)

    def _explain(self, whiten: tf.Tensor, cross: tf.Tensor) -> tf.Tensor:
        """[B, Q] the share of the signal variance that the survey explains (2.26)."""
        return tf.reduce_sum(tf.square(tf.cast(whiten, self.precision) @ cross), axis=1)
