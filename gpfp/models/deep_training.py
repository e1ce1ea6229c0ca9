"""Training and querying a batch of deep GPs, as graphs that are traced once for each architecture."""

import math
from functools import cache

import numpy as np
import tensorflow as tf

from gpfp.models.deep_layers import Model, bound, hidden_layers, propagate

LEARNING_RATE, MOMENTUM, SQUARED_MOMENTUM = 0.03, 0.9, 0.99
# Standard deviations of the Gaussian priors around the starting values; they matter to APs with few readings.
PRIOR_SPREADS = {"log_length": 0.3, "log_scale": 0.5, "bias": 1.0}
# Inducing points are in units of the AP's whole extent, so they move in smaller steps.
SLOWER = {"inducing": 0.1, "q_lower": 0.1}

# In units of the AP's whole variance. Far from its readings, a log variance can wander anywhere.
LOG_VARIANCE_RANGE = -9.0, 1.0

Architecture = tuple[tuple[str, tuple[int | None, ...]], ...]
DATA = {"x": (None, None, 2), **dict.fromkeys(("mean", "count", "scatter", "weight"), (None, None))}


def architecture(model: dict[str, np.ndarray]) -> Architecture:
    """The shapes, less the numbers of APs and of inducing points."""
    return tuple(
        (name, (*[None] * (array.ndim - 1), None if name.endswith("q_lower") else array.shape[-1]))
        for name, array in sorted(model.items())
    )


def _specs(shapes: Architecture) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec(shape, tf.float32) for name, shape in shapes}


def _by_suffix(table: dict[str, float], name: str) -> float | None:
    return next((value for suffix, value in table.items() if name.endswith(suffix)), None)


@cache
def trainer(shapes: Architecture) -> tf.types.experimental.PolymorphicFunction:
    number = tf.TensorSpec([], tf.int32)
    return tf.function(_train, [_specs(shapes), _specs(tuple(DATA.items())), number, number, number], autograph=False)


@cache
def predictor(shapes: Architecture) -> tf.types.experimental.PolymorphicFunction:
    return tf.function(_predict, [_specs(shapes), tf.TensorSpec([None, None, 2], tf.float32)], autograph=False)


def _train(start: Model, data: dict[str, tf.Tensor], drawn: tf.Tensor, steps: tf.Tensor, seed: tf.Tensor) -> Model:
    """Adam on `drawn` of the (shuffled) points a step. There are no variables, so nothing outlives the call."""
    points, layers = tf.shape(data["mean"])[1], len(hidden_layers(start))
    share = tf.cast(drawn / points, tf.float32)

    def step(count: tf.Tensor, model: Model, first: Model, second: Model) -> tuple:
        window = (count * drawn + tf.range(drawn)) % points
        batch = {name: tf.gather(values, window, axis=1) for name, values in data.items()}
        batch["weight"] /= share
        draws = tf.random.stateless_normal([layers, tf.shape(data["mean"])[0], drawn, 2], [seed, count])
        with tf.GradientTape() as tape:
            tape.watch(model)
            objective = bound(model, batch, draws)
        gradients = tape.gradient(objective, model)
        done = tf.cast(count + 1, tf.float32)
        rate = LEARNING_RATE * (0.02 + (1 + tf.cos(math.pi * done / tf.cast(steps, tf.float32))) / 2)
        rate *= tf.sqrt(1 - SQUARED_MOMENTUM**done) / (1 - MOMENTUM**done) * tf.minimum(done / 20, 1)
        moved: tuple[Model, Model, Model] = {}, {}, {}
        for name, gradient in gradients.items():
            if spread := _by_suffix(PRIOR_SPREADS, name):
                gradient -= (model[name] - start[name]) / spread**2
            gradient = tf.clip_by_value(gradient, -1e8, 1e8)
            mean = MOMENTUM * first[name] + (1 - MOMENTUM) * gradient
            square = SQUARED_MOMENTUM * second[name] + (1 - SQUARED_MOMENTUM) * tf.square(gradient)
            value = model[name] + (_by_suffix(SLOWER, name) or 1.0) * rate * mean * tf.math.rsqrt(square + 1e-12)
            for store, tensor in zip(moved, (value, mean, square), strict=True):
                store[name] = tf.ensure_shape(tensor, start[name].shape)
        return count + 1, *moved

    zeros = {name: tf.zeros_like(values) for name, values in start.items()}
    return tf.while_loop(lambda count, *_: count < steps, step, (0, start, zeros, zeros), parallel_iterations=1)[1]


def _predict(model: Model, x: tf.Tensor) -> tf.Tensor:
    """[4, B, N] the signal's mean, its variance with the hidden layers' spread in it, the noise and the nugget.

    The hidden layers are integrated by the spherical cubature rule: 4 points a layer, and no randomness.
    """
    size = 2 * len(hidden_layers(model))
    nodes = math.sqrt(size) * np.concatenate([np.eye(size), -np.eye(size)]) if size else np.zeros((1, 0))
    draws = nodes.reshape(len(nodes), size // 2, 2).astype(np.float32)
    m, v, a, b, c, e = map(tf.stack, zip(*(propagate(model, x, node) for node in draws), strict=True))
    noise, nugget = (
        tf.reduce_mean(tf.exp(tf.clip_by_value(log, *LOG_VARIANCE_RANGE)), 0) for log in (a + b / 2, c + e / 2)
    )
    return tf.stack([tf.reduce_mean(m, 0), tf.reduce_mean(v, 0) + tf.math.reduce_variance(m, 0), noise, nugget])
