"""Training and querying a batch of deep GPs, as graphs that are traced once for each architecture."""

import math
from functools import cache, partial

import numpy as np
import tensorflow as tf

from gpfp.models.deep_layers import SMOOTH, Moments, Weights, bound, hidden_layers, propagate

LEARNING_RATE, MOMENTUM, SQUARED_MOMENTUM, WARM_UP_STEPS = 0.03, 0.9, 0.99, 20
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
def _trainer(shapes: Architecture, kernel: type) -> tf.types.experimental.PolymorphicFunction:
    number, variable = tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.resource)
    specs = [_specs(shapes), _specs(tuple(DATA.items())), [variable] * 3, number, number, number]
    return tf.function(partial(_train, kernel=kernel), specs, autograph=False)


@cache
def predictor(shapes: Architecture, kernel: type = SMOOTH) -> tf.types.experimental.PolymorphicFunction:
    specs = [_specs(shapes), tf.TensorSpec([None, None, 2], tf.float32)]
    return tf.function(partial(predict, kernel=kernel), specs, autograph=False)


def train(
    start: dict[str, np.ndarray], data: dict[str, np.ndarray], kernel: type, drawn: int, steps: int, seed: int
) -> dict[str, np.ndarray]:
    """Adam on `drawn` of the (shuffled) points a step.

    A Keras optimiser would be traced again for each size of batch. So TensorFlow's Adam operation is called itself,
    on one flat variable that holds how far all the weights have moved.
    """
    state = [tf.Variable(tf.zeros(sum(values.size for values in start.values()))) for _ in range(3)]
    trained = _trainer(architecture(start), kernel)(start, data, [v.handle for v in state], drawn, steps, seed % 2**31)
    return {name: values.numpy() for name, values in trained.items()}


def _train(
    start: Weights,
    data: dict[str, tf.Tensor],
    state: list[tf.Tensor],
    drawn: tf.Tensor,
    steps: tf.Tensor,
    seed: tf.Tensor,
    kernel: type,
) -> Weights:
    points, layers = tf.shape(data["mean"])[1], len(hidden_layers(start))
    share, sizes = tf.cast(drawn / points, tf.float32), [tf.size(values) for values in start.values()]

    def flat(table: dict[str, float], default: float) -> tf.Tensor:
        return tf.repeat([_by_suffix(table, name) or default for name in start], sizes)

    pace, prior_precision = flat(SLOWER, 1.0), flat(PRIOR_SPREADS, math.inf) ** -2

    def moved() -> tf.Tensor:
        return tf.ensure_shape(tf.raw_ops.ReadVariableOp(resource=state[0], dtype=tf.float32), [None]) * pace

    def weights(change: tf.Tensor) -> Weights:
        parts = zip(start.items(), tf.split(change, sizes), strict=True)
        return {name: values + tf.reshape(part, tf.shape(values)) for (name, values), part in parts}

    def step(count: tf.Tensor) -> list[tf.Tensor]:
        window = (count * drawn + tf.range(drawn)) % points
        batch = {name: tf.gather(values, window, axis=1) for name, values in data.items()}
        batch["weight"] /= share
        draws = tf.random.stateless_normal([layers, tf.shape(data["mean"])[0], drawn, 2], [seed, count])
        model = weights(change := moved())
        with tf.GradientTape() as tape:
            tape.watch(model)
            objective = bound(model, batch, draws, kernel)
        gradients = tape.gradient(objective, list(model.values()))
        gradient = tf.concat([tf.reshape(part, [-1]) for part in gradients], 0) - prior_precision * change
        done = tf.cast(count + 1, tf.float32)
        cosine_decay = 0.02 + (1 + tf.cos(math.pi * done / tf.cast(steps, tf.float32))) / 2
        tf.raw_ops.ResourceApplyAdam(
            **dict(zip(("var", "m", "v"), state, strict=True)),
            beta1_power=MOMENTUM**done,
            beta2_power=SQUARED_MOMENTUM**done,
            lr=LEARNING_RATE * cosine_decay * tf.minimum(done / WARM_UP_STEPS, 1),
            beta1=MOMENTUM,
            beta2=SQUARED_MOMENTUM,
            epsilon=1e-6,
            grad=-tf.clip_by_value(gradient, -1e8, 1e8),
        )
        return [count + 1]

    tf.while_loop(lambda count: count < steps, step, [0], parallel_iterations=1)
    return weights(moved())


def predict(model: Weights, x: tf.Tensor, kernel: type = SMOOTH) -> tf.Tensor:
    """[4, B, N] the signal's mean, its variance with the hidden layers' spread in it, the noise and the nugget.

    The hidden layers are integrated by the spherical cubature rule: 4 points a layer, and no randomness.
    """
    size = 2 * len(hidden_layers(model))
    nodes = math.sqrt(size) * np.concatenate([np.eye(size), -np.eye(size)]) if size else np.zeros((1, 0))
    draws = nodes.reshape(len(nodes), size // 2, 2).astype(x.dtype.as_numpy_dtype)
    q = Moments(*map(tf.stack, zip(*(propagate(model, x, node, kernel) for node in draws), strict=True)))

    def expected(log_mean: tf.Tensor, log_variance: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(tf.exp(tf.clip_by_value(log_mean + log_variance / 2, *LOG_VARIANCE_RANGE)), 0)

    variance = tf.reduce_mean(q.signal_variance, 0) + tf.math.reduce_variance(q.signal, 0)
    noise, nugget = expected(q.log_noise, q.log_noise_variance), expected(q.log_nugget, q.log_nugget_variance)
    return tf.stack([tf.reduce_mean(q.signal, 0), variance, noise, nugget])
