"""The deep GP's hidden layers, which bend a floor for all its APs: h = x + g(x), with g a sparse variational GP.

They are trained by the doubly stochastic bound (Salimbeni and Deisenroth, 2017). Each step draws some blocks of one
AP's neighbouring points, and draws g for each block. The last layer's inducing points are those points themselves, so
its best q is known, and leaves the block's exact marginal likelihood:

    bound = sum over blocks of E_q[log N(y | 0, K(h, h) + noise)] - KL(q(g) || p(g))

Shapes: L layers, M inducing points, B blocks, N points of a block.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import gpflow
import numpy as np
import tensorflow as tf
from scipy.spatial import KDTree

from gpfp.core.repeats import PointStatistics
from gpfp.models.exact import JITTER
from gpfp.models.graphs import spec, traced
from gpfp.models.inducing import Inducing
from gpfp.models.posterior import Regression

BLOCK_POINTS, BLOCKS_A_STEP = 24, 16
LEARNING_RATE, MOMENTUM, SQUARED_MOMENTUM = 0.05, 0.9, 0.99
USUAL_SHIFT, LOG_SHIFT_SD = 0.2, 1.0
"""The LogNormal prior on g's standard deviation, in units of its length scale."""


class Blocks(NamedTuple):
    """[B, N] each, and x [B, N, 2]."""

    x: Any
    y: Any
    noise: Any
    real: Any


def bent(inducing: Inducing, weights: Any, x: Any) -> tf.Tensor:
    """x [..., N, 2] through layers whose whitened weights are [L, ..., M, 2], in metres."""
    for layer in range(weights.shape[0]):
        x = x + inducing.features(x) @ weights[layer]
    return tf.convert_to_tensor(x)


def train(regression: Regression, inducing: Inducing, layers: int, steps: int, seed: int) -> np.ndarray:
    """[L, M, 2] the mean of the weights under q."""
    floor, (entries, real) = regression.floor, _blocks(regression.floor)
    if not layers or not len(entries):
        return np.zeros((layers, len(inducing.points), 2))
    origin = np.median(floor.points, axis=0) * regression.kernel.is_stationary
    x = floor.points[floor.point[entries]] - origin
    # The APs of a scan share its errors, so together they weigh less than they would apart.
    weight = len(entries) / BLOCKS_A_STEP / np.sqrt(len(floor.ap) / len(floor.points))
    state = [tf.Variable(tf.zeros([layers, 2 * len(inducing.points) + 1, 2], tf.float64)) for _ in range(3)]
    return _trainer(regression.kernel.graphs().padded, layers)(
        *(x, regression.y[entries] * real, regression.noise[entries], real),
        *(inducing.points - origin, inducing.length, regression.coordinates[:1], np.float64(weight)),
        *(steps, seed % 2**31, *(variable.handle for variable in state)),
    ).numpy()


def _blocks(floor: PointStatistics) -> tuple[np.ndarray, np.ndarray]:
    """[B, N] runs of each AP's entries that lie together, and 0 where they are padded. Very short ones are left out."""
    order = np.lexsort([np.argsort(KDTree(floor.points, leafsize=1).indices)[floor.point], floor.ap])
    sizes = np.diff(floor.starts)
    counts = -(-sizes // BLOCK_POINTS)
    ap = np.repeat(np.arange(floor.ap_count), counts)
    number = np.arange(len(ap)) - np.repeat(np.cumsum(counts) - counts, counts)
    first, last = (floor.starts[ap, None] + (n * sizes[ap] // counts[ap])[:, None] for n in (number, number + 1))
    slots = (first + np.arange(BLOCK_POINTS))[(long := (last - first)[:, 0] >= BLOCK_POINTS / 3)]
    return order[np.minimum(slots, last[long] - 1)], (slots < last[long]).astype(float)


def parts(variational: tf.Tensor, inducing: Inducing) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """[L, 2M + 1, 2] -> q's whitened mean and standard deviation [L, M, 2], and g's scale [L, 1, 2] in metres."""
    mean, log_sd = tf.split(variational[:, 1:], 2, axis=1)
    return mean, tf.exp(log_sd), USUAL_SHIFT * inducing.length * tf.exp(variational[:, :1])


def bound(
    variational: tf.Tensor, inducing: Inducing, covariance: Callable, blocks: Blocks, weight: Any, draws: tf.Tensor
) -> tf.Tensor:
    """With the prior on g's scale, and without constants. `draws` [L, B, M, 2] are standard Normal."""
    mean, sd, scale = parts(variational, inducing)
    hidden = bent(inducing, scale[:, None] * (mean[:, None] + sd[:, None] * draws), blocks.x)
    evidence = tf.reduce_sum(_log_density(covariance(hidden), blocks.y, blocks.noise, blocks.real))
    divergence = gpflow.kullback_leiblers.gauss_kl(tf.reshape(mean, [-1, 1]), tf.reshape(sd, [-1, 1]))
    return weight * evidence - divergence - tf.reduce_sum(tf.square(variational[:, 0] / LOG_SHIFT_SD)) / 2


@lru_cache(maxsize=16)
def _trainer(covariance: Callable, layers: int) -> Callable:
    """A Keras optimiser would be traced again for each floor, so TensorFlow's Adam operation is called itself."""

    def run(*arguments: tf.Tensor) -> tf.Tensor:
        *data, points, length, coordinates, weight, steps, seed, variable, momentum, squares = arguments
        inducing, kernels = Inducing(points, length), tf.repeat(coordinates, BLOCKS_A_STEP, axis=0)

        def current() -> tf.Tensor:
            return tf.ensure_shape(tf.raw_ops.ReadVariableOp(resource=variable, dtype=tf.float64), [layers, None, 2])

        def step(count: tf.Tensor) -> list[tf.Tensor]:
            drawn = tf.random.stateless_uniform([BLOCKS_A_STEP], [seed, count], 0, tf.shape(data[0])[0], tf.int32)
            shape = [layers, BLOCKS_A_STEP, tf.shape(points)[0], 2]
            draws = tf.random.stateless_normal(shape, [seed, -1 - count], dtype=tf.float64)
            blocks, variational = Blocks(*(tf.gather(values, drawn) for values in data)), current()
            with tf.GradientTape() as tape:
                tape.watch(variational)
                loss = -bound(variational, inducing, lambda h: covariance(kernels, h), blocks, weight, draws)
            done = tf.cast(count + 1, tf.float64)
            tf.raw_ops.ResourceApplyAdam(
                var=variable,
                m=momentum,
                v=squares,
                beta1_power=MOMENTUM**done,
                beta2_power=SQUARED_MOMENTUM**done,
                lr=LEARNING_RATE * (1 + tf.cos(math.pi * (done - 1) / tf.cast(steps, tf.float64))) / 2,
                beta1=np.float64(MOMENTUM),
                beta2=np.float64(SQUARED_MOMENTUM),
                epsilon=np.float64(1e-6),
                grad=tf.convert_to_tensor(tape.gradient(loss, variational)),
            )
            return [count + 1]

        tf.while_loop(lambda count: count < steps, step, [0], parallel_iterations=1)
        mean, _, scale = parts(current(), inducing)
        return scale * mean

    x, numbers = tf.TensorSpec([None, BLOCK_POINTS, 2], tf.float64), [spec(0, tf.int32)] * 2
    return traced(run, x, *[spec(2)] * 4, spec(0), spec(2), spec(0), *numbers, *[spec(0, tf.resource)] * 3)


def _log_density(covariance: tf.Tensor, y: tf.Tensor, noise: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
    """[B] the first result of `exact.score`, for TensorFlow to differentiate. Padding gets the identity matrix."""
    diagonal = (tf.linalg.diag_part(covariance) * (1 + JITTER) + noise) * real + (1 - real)
    factor = tf.linalg.cholesky(tf.linalg.set_diag(covariance * real[:, :, None] * real[:, None, :], diagonal))
    whitened = tf.linalg.triangular_solve(factor, y[:, :, None])[:, :, 0]
    return -tf.reduce_sum(tf.math.log(tf.linalg.diag_part(factor)) + tf.square(whitened) / 2, axis=1)
