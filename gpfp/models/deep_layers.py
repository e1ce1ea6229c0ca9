"""A doubly stochastic deep GP (Salimbeni and Deisenroth, 2017) for a batch of APs, each with its own parameters.

Shapes: B APs, N points, M inducing points, R outputs of a layer. A model is a flat dictionary of tensors:

    {layer}_inducing    [B, M, 2]
    {layer}_log_length  [B, 2]          the ARD kernel of the DGP paper's equation 14
    {layer}_log_scale   [B, R]          of each output
    {layer}_q_mu        [B, M, R]       whitened
    {layer}_q_log_sd    [B, M, R]       the diagonal of q's Cholesky factor
    output_q_lower      [B, M, M]       below that diagonal, for the mean; the other outputs' q is diagonal
    bias                [B, 2]          the constant mean and log noise

Hidden layers add their two outputs to the position. The output layer gives the mean and, if R = 2, the log noise.
"""

import math

import gpflow
import tensorflow as tf

from gpfp.models.exact import squared_distances, unit_kernel

Model = dict[str, tf.Tensor]

JITTER = 1e-4


def hidden_layers(model: Model) -> list[str]:
    return sorted(name.removesuffix("_q_mu") for name in model if name.startswith("hidden") and name.endswith("_q_mu"))


def _lower(model: Model) -> tf.Tensor:
    """[B, M, M] the Cholesky factor of q for the mean."""
    diagonal = tf.exp(model["output_q_log_sd"][:, :, 0])
    return tf.linalg.set_diag(tf.linalg.band_part(model["output_q_lower"], -1, 0), diagonal)


def projection(model: Model, layer: str, x: tf.Tensor) -> tf.Tensor:
    """[B, M, N] L⁻¹ K(Z, x) for the unit kernel."""
    kernel, length = unit_kernel("SquaredExponential", x.dtype), tf.exp(model[f"{layer}_log_length"])[:, None]
    inducing, x = model[f"{layer}_inducing"] / length, x / length
    identity = tf.eye(tf.shape(inducing)[1], dtype=tf.float64)
    # In float64, since inducing points that drift together make the matrix nearly singular.
    precise = tf.cast(inducing, tf.float64)
    own = unit_kernel("SquaredExponential", tf.float64).K_r2(squared_distances(precise, precise))
    whiten = tf.linalg.triangular_solve(tf.linalg.cholesky(own + JITTER * identity), identity)
    # |z - x|² as one product, whose gradient is far cheaper than that of a broadcast difference.
    left = tf.concat([-2 * inducing, tf.reduce_sum(inducing**2, 2, True), tf.ones_like(inducing[:, :, :1])], 2)
    right = tf.concat([x, tf.ones_like(x[:, :, :1]), tf.reduce_sum(x**2, 2, True)], 2)
    return tf.cast(whiten, x.dtype) @ kernel.K_r2(tf.matmul(left, right, transpose_b=True))


def marginals(model: Model, layer: str, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """[B, N, 2] -> the mean and variance [B, N, R] of a layer's GPs under q."""
    projected, scale = projection(model, layer, x), tf.exp(model[f"{layer}_log_scale"])[:, None]
    q_variance = tf.exp(2 * model[f"{layer}_q_log_sd"])
    if layer == "output":  # the mean's share comes from its full factor below
        q_variance = tf.concat([tf.zeros_like(q_variance[:, :, :1]), q_variance[:, :, 1:]], 2)
    variance = 1 + tf.matmul(tf.square(projected), q_variance - 1, transpose_a=True)
    if layer == "output":
        full = tf.reduce_sum(tf.square(tf.matmul(_lower(model), projected, transpose_a=True)), 1)
        variance += tf.concat([full[:, :, None], tf.zeros_like(variance[:, :, 1:])], 2)
    mean = tf.matmul(projected, model[f"{layer}_q_mu"], transpose_a=True)
    return scale * mean, tf.square(scale) * tf.maximum(variance, 1e-7)


def propagate(model: Model, x: tf.Tensor, draws: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The mean and variance [B, N, 2] of the signal and of its log noise, given standard normal draws
    [hidden layers, B, N, 2] or what broadcasts to that."""
    for number, layer in enumerate(hidden_layers(model)):
        mean, variance = marginals(model, layer, x)
        x = x + mean + tf.sqrt(variance) * draws[number]
    mean, variance = marginals(model, "output", x)
    if mean.shape[-1] == 1:
        mean, variance = (tf.concat([values, tf.zeros_like(values)], 2) for values in (mean, variance))
    return mean + model["bias"][:, None], variance


def divergence(model: Model) -> tf.Tensor:
    """KL(q || p), summed over layers and APs."""
    total = (
        tf.reduce_sum(tf.square(tf.linalg.set_diag(_lower(model), tf.zeros_like(model["output_q_mu"][:, :, 0])))) / 2
    )
    for layer in [*hidden_layers(model), "output"]:
        mean, log_sd = (tf.reshape(model[f"{layer}_{part}"], [-1, 1]) for part in ("q_mu", "q_log_sd"))
        with gpflow.config.as_context(gpflow.config.Config(float=mean.dtype.as_numpy_dtype)):
            total += gpflow.kullback_leiblers.gauss_kl(mean, tf.exp(log_sd))
    return total


def bound(model: Model, data: dict[str, tf.Tensor], draws: tf.Tensor) -> tf.Tensor:
    """The evidence lower bound, summed over APs. `data` has `x` [B, N, 2], and each point's `mean`, `count`,
    `scatter` and `weight` [B, N]; the weight is 0 for padding and makes up for points that were not drawn.

    With f ~ N(m, v) and log noise g ~ N(a, b), a point's readings have the expected log density
    -count (log 2π + a) / 2 - exp(b / 2 - a) (scatter + count ((mean - m)² + v)) / 2.
    """
    mean, variance = propagate(model, data["x"], draws)
    (m, a), (v, b) = tf.unstack(mean, 2, axis=2), tf.unstack(variance, 2, axis=2)
    squares = data["scatter"] + data["count"] * (tf.square(data["mean"] - m) + v)
    precision = tf.exp(tf.minimum(b / 2 - a, 30.0))
    expected = -(data["count"] * (math.log(2 * math.pi) + a) + precision * squares) / 2
    return tf.reduce_sum(data["weight"] * expected) - divergence(model)
