"""Exact GP algebra for a batch of APs, each with its own points and hyperparameters.

Shapes: B problems, N points with padding, Q places. Equation numbers are from Rasmussen and Williams,
Gaussian Processes for Machine Learning. A GPflow kernel holds one set of hyperparameters, so a unit kernel's
`K_r2` is given distances that are already scaled.
"""

from functools import cache

import gpflow
import tensorflow as tf

# Relative to the signal variance; part of the noise, so that no Cholesky factorisation can fail.
JITTER = 1e-9


def _spec(rank: int, dtype: tf.DType = tf.float64) -> tf.TensorSpec:
    return tf.TensorSpec([None] * rank, dtype)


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
        self.score = tf.function(self._score, [_spec(3), *[_spec(2)] * 4], autograph=False)
        self.condition = tf.function(self._condition, [_spec(3), *[_spec(2)] * 3], autograph=False)
        self.correlate = tf.function(self._correlate, [_spec(3), _spec(3)], autograph=False)
        self.explain = tf.function(self._explain, [_spec(3), _spec(3, precision)], autograph=False)

    def _score(
        self, xy: tf.Tensor, y: tf.Tensor, nugget: tf.Tensor, noise: tf.Tensor, real: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The log marginal likelihood [B] (2.30), its gradient [B, 4] (5.9) and the Fisher information [B, 4, 4].

        xy [B, N, 2] is in length scales; y, nugget and noise [B, N] are in units of the signal variance and 0 where
        `real` is. The derivatives are by the logs of: the length scale, a factor on all variances, nugget, noise.
        """
        r2 = squared_distances(xy, xy)
        with tf.GradientTape() as tape:
            tape.watch(r2)
            unit = unit_kernel(self.kernel, tf.float64).K_r2(r2)
        whiten, pairs = _factor(unit, nugget + noise, real)
        slope = -2 * r2 * tape.gradient(unit, r2) * pairs  # dK / d log length scale
        inverse = tf.matmul(whiten, whiten, transpose_a=True)
        alpha = tf.linalg.matvec(inverse, y)
        turned = inverse @ slope
        diagonals = tf.stack([nugget, noise], axis=2)  # [B, N, 2]

        def weighted(values: tf.Tensor) -> tf.Tensor:
            return tf.linalg.matvec(diagonals, values, transpose_a=True)

        def dot(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(a * b, axis=1, keepdims=True)

        misfit = dot(alpha, y)
        traces = tf.concat(
            [tf.linalg.trace(turned)[:, None], dot(real, real), weighted(tf.linalg.diag_part(inverse))], axis=1
        )
        quadratics = tf.concat([dot(alpha, tf.linalg.matvec(slope, alpha)), misfit, weighted(alpha**2)], axis=1)
        # tr(K⁻¹ dK_i K⁻¹ dK_j); for the common factor dK = K, which leaves the traces.
        length = tf.reduce_sum(turned * tf.linalg.matrix_transpose(turned), axis=[1, 2])[:, None]
        mixed = weighted(tf.reduce_sum(turned * inverse, axis=2))
        noises = tf.matmul(diagonals, tf.square(inverse) @ diagonals, transpose_a=True)
        top = tf.stack([tf.concat([length, traces[:, :1], mixed], axis=1), traces], axis=1)
        bottom = tf.concat([tf.linalg.matrix_transpose(top[:, :, 2:]), noises], axis=2)
        value = dot(tf.math.log(tf.linalg.diag_part(whiten)), real) - misfit / 2
        return value[:, 0], (quadratics - traces) / 2, tf.concat([top, bottom], axis=1) / 2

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
