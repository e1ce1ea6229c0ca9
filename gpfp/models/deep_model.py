"""One AP's trained deep GP as a GPflow model."""

from typing import Any

import gpflow
import numpy as np
import tensorflow as tf

from gpfp.core.repeats import PointStatistics
from gpfp.models import deep_training
from gpfp.models.base import Parameters
from gpfp.models.deep_layers import Weights, bound, hidden_layers
from gpfp.models.fitted import VaryingNoiseModel, nearest_points

FARTHEST = 30.0
"""Positions are cut off this many of the AP's extents from its centre, which keeps float32 finite."""


def with_offset(layers: Any, shared: Any, average: Any, count: Any) -> tuple:
    """The layers' prediction, given the `average` of `count` readings at a point whose offset is so far `shared`.

    Only the offset is news: the layers have learned from these readings already.
    """
    mean, variance, noise, nugget = layers
    trust = shared * nugget / (nugget + noise / count)
    return mean + trust * (average - mean), variance * (1 - trust) ** 2, noise, nugget * (1 - shared * trust)


class FittedDeepGP(VaryingNoiseModel):
    """`kernel` is the last layer's, in metres and dB². `layers` holds the other weights, in the AP's own frame."""

    def __init__(
        self,
        weights: Parameters,
        kernel: type,
        mean_function: gpflow.functions.Function | None,
        floor: PointStatistics,
        row: int,
        reach: float,
    ) -> None:
        weights = {name: values.astype(float) for name, values in weights.items()}
        frame = weights.pop("frame")
        centre, (extent, level, sd) = frame[:2], frame[2:]
        variance, lengths = (np.exp(weights.pop("signal_log_scale")[0]) * sd) ** 2, weights.pop("signal_log_length")
        super().__init__(kernel(variance, np.exp(lengths) * extent), mean_function)
        gpflow.set_trainable(self.mean_function, False)
        self.layers = {name: gpflow.Parameter(values) for name, values in weights.items()}
        self.centre, self.extent, self.level, self.sd, self.reach = centre, extent, level, sd, reach
        entries, self.points = slice(*floor.starts[row : row + 2]), floor.points
        self.count, self.average, self.scatter = at_points = np.zeros((3, len(floor.points)))
        at_points[:, floor.point[entries]] = floor.count[entries], floor.mean[entries], floor.scatter[entries]

    def _weights(self) -> Weights:
        weights = {name: tf.convert_to_tensor(values)[None] for name, values in self.layers.items()}
        weights["signal_log_length"] = tf.math.log(self.kernel.lengthscales / self.extent)[None]
        return weights | {"signal_log_scale": tf.math.log(self.kernel.variance / self.sd**2)[None, None] / 2}

    def _in_frame(self, X: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value((X - self.centre) / self.extent, -FARTHEST, FARTHEST)[None]

    def moments(self, X: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        layers = deep_training.predict(self._weights(), self._in_frame(X), type(self.kernel))[:, 0]
        squared, nearest = (values[:, 0] for values in nearest_points(self.points, X, 1))
        count, average = tf.gather(self.count, nearest), tf.gather(self.average, nearest)
        shared = tf.exp(-squared / self.reach**2 / 2) * tf.cast(
            (squared < (3 * self.reach) ** 2) & (count > 0), X.dtype
        )
        in_db = layers[0] * self.sd + self.level, *tf.unstack(layers[1:] * self.sd**2)
        mean, variance, noise, nugget = with_offset(in_db, shared, average, tf.maximum(count, 1))
        return mean + self.mean_function(X)[:, 0], variance, noise + nugget

    def maximum_log_likelihood_objective(self) -> tf.Tensor:
        """One draw of the evidence lower bound on all the AP's readings."""
        heard, weights = self.count > 0, self._weights()
        columns = {"mean": (self.average - self.level) / self.sd, "count": self.count, "weight": 1.0 * heard}
        columns["scatter"] = self.scatter / self.sd**2
        data = {name: tf.constant(values[None, heard]) for name, values in columns.items()}
        draws = tf.random.normal([len(hidden_layers(weights)), 1, heard.sum(), 2], dtype=tf.float64)
        in_frame = bound(weights, data | {"x": self._in_frame(self.points[heard])}, draws, type(self.kernel))
        return in_frame - self.count.sum() * np.log(self.sd)

    def training_loss(self) -> tf.Tensor:
        return self._training_loss()
