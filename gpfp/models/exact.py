"""Exact GP algebra for a batch of APs, each with its own points and hyperparameters.

Shapes: B problems, N points with padding, Q places. `real` [B, N] is 1 for a point and 0 for padding.
Equation numbers are from Rasmussen and Williams, Gaussian Processes for Machine Learning.
"""

from collections.abc import Sequence

import tensorflow as tf

# Relative to the signal variance; part of the noise, so that no Cholesky factorisation can fail.
JITTER = 1e-9


def squared_distances(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """[..., N, 2], [..., Q, 2] -> [..., N, Q]. From differences, which keep their digits far from the origin."""
    return sum(tf.math.squared_difference(a[..., :, None, axis], b[..., None, :, axis]) for axis in range(2))


def _factor(covariance: tf.Tensor, noise: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
    """L for K + diag(noise) = L Lᵀ, with the identity for the padding."""
    diagonal = (tf.linalg.diag_part(covariance) * (1 + JITTER) + noise) * real + (1 - real)
    return tf.linalg.cholesky(tf.linalg.set_diag(covariance * real[:, :, None] * real[:, None, :], diagonal))


def _inverse_factor(covariance: tf.Tensor, noise: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
    """L⁻¹, with zeros for the padding."""
    return tf.linalg.triangular_solve(_factor(covariance, noise, real), tf.linalg.diag(real))


def log_density(covariance: tf.Tensor, y: tf.Tensor, noise: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
    """[B] the first result of `score` alone, for TensorFlow to differentiate."""
    factor = _factor(covariance, noise, real)
    whitened = tf.linalg.triangular_solve(factor, y[:, :, None])[:, :, 0]
    return -tf.reduce_sum(tf.math.log(tf.linalg.diag_part(factor)) + tf.square(whitened) / 2, axis=1)


def score(
    covariance: tf.Tensor,
    derivatives: Sequence[tf.Tensor],
    y: tf.Tensor,
    mean_derivatives: tf.Tensor,
    nugget: tf.Tensor,
    noise: tf.Tensor,
    real: tf.Tensor,
) -> tuple[tf.Tensor, ...]:
    """The log marginal likelihood [B] (2.30, without its 2π); then its gradient (5.9) and information, first by the
    kernel's parameters, the log nugget and the log noise, and then by the mean function's parameters.

    `derivatives` are the kernel matrix's, [B, N, N] each, and `mean_derivatives` is [B, N, M]. The information is the
    average of the observed and Fisher's (Gilmour et al., 1995), which needs no more matrix products.
    """
    whiten = _inverse_factor(covariance, nugget + noise, real)
    inverse = tf.matmul(whiten, whiten, transpose_a=True)
    alpha, precision = tf.linalg.matvec(inverse, y), tf.linalg.diag_part(inverse)
    value = tf.reduce_sum(tf.math.log(tf.linalg.diag_part(whiten) + (1 - real)) - alpha * y / 2, axis=1)

    def trace(derivative: tf.Tensor) -> tf.Tensor:
        flat = [tf.shape(y)[0], 1, -1]
        return tf.matmul(tf.reshape(inverse, flat), tf.reshape(derivative, flat), transpose_b=True)[:, 0, 0]

    dk_alpha = tf.stack([*(tf.linalg.matvec(d, alpha) for d in derivatives), nugget * alpha, noise * alpha], axis=2)
    traces = tf.stack([*map(trace, derivatives), *(tf.reduce_sum(d * precision, 1) for d in (nugget, noise))], axis=1)
    gradient = (tf.linalg.matvec(dk_alpha, alpha, transpose_a=True) - traces) / 2
    information = tf.matmul(dk_alpha, inverse @ dk_alpha, transpose_a=True) / 2
    mean_gradient = tf.linalg.matvec(mean_derivatives, alpha, transpose_a=True)
    mean_information = tf.matmul(mean_derivatives, inverse @ mean_derivatives, transpose_a=True)
    return value, gradient, information, mean_gradient, mean_information


def condition(covariance: tf.Tensor, y: tf.Tensor, noise: tf.Tensor, real: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """K⁻¹y [B, N], the diagonal of K⁻¹ [B, N] and L⁻¹ [B, N, N], with zeros for the padding."""
    whiten = _inverse_factor(covariance, noise, real)
    alpha = tf.linalg.matvec(whiten, tf.linalg.matvec(whiten, y), transpose_a=True)
    return alpha, tf.reduce_sum(tf.square(whiten), axis=1), whiten


def explained_variance(whiten: tf.Tensor, cross: tf.Tensor) -> tf.Tensor:
    """[B, Q] what the survey takes off the prior variance (2.26), from L⁻¹ and the covariance [B, N, Q] with places."""
    squares = tf.square(tf.cast(whiten, cross.dtype) @ cross)
    return (tf.ones_like(squares[:, None, :, 0]) @ squares)[:, 0]  # several times faster than reduce_sum
