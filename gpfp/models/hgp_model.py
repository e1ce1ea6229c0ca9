"""One AP of a heteroscedastic GP as a GPflow model."""

import gpflow
import numpy as np
import tensorflow as tf

from gpfp.core.geometry import ADJACENT
from gpfp.models import local_scale
from gpfp.models.base import Parameters
from gpfp.models.fitted import Signal, VaryingNoiseModel, nearest_points
from gpfp.models.posterior import Regression


class FittedHeteroscedasticGP(VaryingNoiseModel):
    """The local scale multiplies the signal's variance and `noise`, and `unscaled_noise` is added."""

    def __init__(
        self,
        kernel: gpflow.kernels.Kernel,
        mean_function: gpflow.functions.Function,
        regression: Regression,
        parameters: Parameters,
        row: int,
        noise: float,
        unscaled_noise: float,
    ) -> None:
        floor = regression.floor
        super().__init__(Signal(kernel, mean_function, regression, floor.points, row))
        entries, self.noise, self.unscaled_noise = slice(*floor.starts[row : row + 2]), noise, unscaled_noise
        self.points, self.spacing = floor.points, parameters["spacing"]
        self.overall = parameters["overall"][row]
        self.heard, self.excess = at_points = np.zeros((2, len(floor.points)))
        at_points[0, floor.point[entries]], at_points[1, floor.point[entries]] = 1, parameters["misfit"][entries]
        self.excess -= self.overall * self.heard
        self.smoothing, self.trend, self.weak = (parameters[name] for name in ("smoothing", "trend", "weak"))

    def moments(self, X: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        squared, nearest = nearest_points(self.points, X, min(local_scale.NEIGHBOURS, len(self.points)))
        mean, variance = self.signal.at(X, X)
        reach, shrinkage = self.smoothing
        width = reach * tf.reduce_mean(tf.gather(self.spacing, nearest[:, :ADJACENT]), axis=1, keepdims=True)
        weight = tf.linalg.normalize(1 / (1 + squared / width**2), ord=1, axis=1)[0]
        excess, heard = (tf.reduce_sum(weight * tf.gather(values, nearest), 1) for values in (self.excess, self.heard))
        scale = self.overall + excess / (heard + shrinkage)
        scale *= local_scale.level_factor(mean - self.weak, self.trend, tf.experimental.numpy)
        return mean, scale * variance, scale * self.noise + self.unscaled_noise
