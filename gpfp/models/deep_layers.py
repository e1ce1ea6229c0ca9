"""A doubly stochastic deep GP (Salimbeni and Deisenroth, 2017) for a batch of APs, each with its own parameters.

Shapes: B APs, N points, M inducing points, R outputs of a GP. A model is a flat dictionary of tensors. It has the GPs
`hidden0`, `hidden1`... (R = 2, added to the position), `signal` (R = 1) and, if the noise varies, `noise` (R = 2):

    {gp}_inducing    [B, M, 2]
    {gp}_log_length  [B, 2]       the ARD kernel of the DGP paper's equation 14
    {gp}_log_scale   [B, R]
    {gp}_q_mu        [B, M, R]    whitened
    {gp}_q_log_sd    [B, M, R]    the diagonal of q's Cholesky factor
    signal_q_lower   [B, M, M]    below that diagonal; the other GPs' q is diagonal
    bias             [B, 2 or 3]  constants added to the signal and to the noise GP's outputs; or to the signal,
                                  and the log of a constant noise

A reading is signal + offset + noise. The offset, such as multipath, is shared by the repeats at a point. The noise
GP gives the log variances of the noise and of the offset; with constant noise there is no offset.
"""

import math
from typing import NamedTuple

import gpflow
import tensorflow as tf
from gpflow.utilities import to_default_float

from gpfp.models.exact import squared_distances
from gpfp.models.kernels import of_squared_distance

Weights = dict[str, tf.Tensor]
SMOOTH = gpflow.kernels.SquaredExponential
"""The kernel of the hidden layers and of the noise GP. The signal's is an argument."""

JITTER = 1e-4


def hidden_layers(model: Weights) -> list[str]:
    return sorted(name.removesuffix("_q_mu") for name in model if name.startswith("hidden") and name.endswith("_q_mu"))


def projection(model: Weights, layer: str, x: tf.Tensor, kernel: type = SMOOTH) -> tf.Tensor:
    """[B, M, N] L⁻¹ K(Z, x) for the unit kernel."""
    length = tf.exp(model[f"{layer}_log_length"])[:, None]
    inducing, x = model[f"{layer}_inducing"] / length, x / length
    identity = tf.eye(tf.shape(inducing)[1], dtype=tf.float64)
    # In float64, since inducing points that drift together make the matrix nearly singular.
    precise = tf.cast(inducing, tf.float64)
    own = of_squared_distance(kernel, squared_distances(precise, precise))
    whiten = tf.linalg.triangular_solve(tf.linalg.cholesky(own + JITTER * identity), identity)
    # |z - x|² as one product, whose gradient is far cheaper than that of a broadcast difference.
    left = tf.concat([-2 * inducing, tf.reduce_sum(inducing**2, 2, True), tf.ones_like(inducing[:, :, :1])], 2)
    right = tf.concat([x, tf.ones_like(x[:, :, :1]), tf.reduce_sum(x**2, 2, True)], 2)
    return tf.cast(whiten, x.dtype) @ of_squared_distance(kernel, tf.matmul(left, right, transpose_b=True))


def marginals(model: Weights, layer: str, x: tf.Tensor, kernel: type = SMOOTH) -> tuple[tf.Tensor, tf.Tensor]:
    """[B, N, 2] -> the mean and variance [B, N, R] of a GP under q."""
    projected, scale = projection(model, layer, x, kernel), tf.exp(model[f"{layer}_log_scale"])[:, None]
    sd = tf.exp(model[f"{layer}_q_log_sd"])
    if (lower := model.get(f"{layer}_q_lower")) is None:
        change = tf.matmul(tf.square(projected), tf.square(sd) - 1, transpose_a=True)
    else:
        factor = tf.linalg.set_diag(tf.linalg.band_part(lower, -1, 0), sd[:, :, 0])
        change = tf.reduce_sum(tf.square(tf.matmul(factor, projected, transpose_a=True)) - tf.square(projected), 1)
        change = change[:, :, None]
    mean = tf.matmul(projected, model[f"{layer}_q_mu"], transpose_a=True)
    return scale * mean, tf.square(scale) * tf.maximum(1 + change, 1e-7)


class Moments(NamedTuple):
    """[B, N] means and variances under q."""

    signal: tf.Tensor
    signal_variance: tf.Tensor
    log_noise: tf.Tensor
    log_noise_variance: tf.Tensor
    log_nugget: tf.Tensor
    log_nugget_variance: tf.Tensor


def propagate(model: Weights, x: tf.Tensor, draws: tf.Tensor, kernel: type = SMOOTH) -> Moments:
    """`draws` are standard normal, [hidden layers, B, N, 2] or what broadcasts to that."""
    for number, layer in enumerate(hidden_layers(model)):
        mean, variance = marginals(model, layer, x)
        x = x + mean + tf.sqrt(variance) * draws[number]
    (mean, variance), bias = marginals(model, "signal", x, kernel), model["bias"][:, None]
    signal, zero = (mean[:, :, 0] + bias[:, :, 0], variance[:, :, 0]), tf.zeros_like(x[:, :, 0])
    if "noise_q_mu" not in model:
        return Moments(*signal, zero + bias[:, :, 1], zero, zero - math.inf, zero)
    mean, variance = marginals(model, "noise", x)
    (noise, nugget), (noise_variance, nugget_variance) = (
        tf.unstack(mean + bias[:, :, 1:], 2, 2),
        tf.unstack(variance, 2, 2),
    )
    return Moments(*signal, noise, noise_variance, nugget, nugget_variance)


def divergence(model: Weights) -> tf.Tensor:
    """KL(q || p), summed over GPs and APs."""
    mean, log_sd = (
        tf.concat([tf.reshape(model[name], [-1, 1]) for name in sorted(model) if name.endswith(part)], 0)
        for part in ("q_mu", "q_log_sd")
    )
    diagonal = gpflow.kullback_leiblers.gauss_kl(to_default_float(mean), to_default_float(tf.exp(log_sd)))
    lower = model["signal_q_lower"]
    return tf.cast(diagonal, mean.dtype) + tf.reduce_sum(tf.square(lower - tf.linalg.band_part(lower, 0, -1))) / 2


def bound(model: Weights, data: dict[str, tf.Tensor], draws: tf.Tensor, kernel: type = SMOOTH) -> tf.Tensor:
    """The evidence lower bound, summed over APs. `data` has `x` [B, N, 2], and each point's `mean`, `count`,
    `scatter` and `weight` [B, N]; the weight is 0 for padding and makes up for points that were not drawn."""
    expected = variational_expectations(propagate(model, data["x"], draws, kernel), data)
    return tf.reduce_sum(data["weight"] * expected) - divergence(model)


def variational_expectations(q: Moments, data: dict[str, tf.Tensor]) -> tf.Tensor:
    """[B, N] the expected log density of each point's readings, with their shared offset at its best Gaussian q."""
    count = data["count"]
    noise_precision = tf.exp(tf.minimum(q.log_noise_variance / 2 - q.log_noise, 20.0))
    nugget = tf.exp(tf.minimum(q.log_nugget - q.log_nugget_variance / 2, 10.0))
    # The variance of the point's average, over what the noise alone would give it.
    widening = 1 + count * noise_precision * nugget
    squares = data["scatter"] + count * (tf.square(data["mean"] - q.signal) + q.signal_variance) / widening
    normaliser = count * (math.log(2 * math.pi) + q.log_noise) + tf.math.log(widening) + q.log_nugget_variance / 2
    return -(normaliser + noise_precision * squares) / 2
