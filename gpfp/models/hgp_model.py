"""One AP of a heteroscedastic GP as a GPflow model."""

import gpflow
import numpy as np
import tensorflow as tf

from gpfp.core.geometry import ADJACENT
from gpfp.models import local_scale
from gpfp.models.base import Parameters
from gpfp.models.batches import divided_aps, regions
from gpfp.models.fitted import VaryingNoiseModel, nearest_points
from gpfp.models.posterior import Regression


class FittedHeteroscedasticGP(VaryingNoiseModel, gpflow.models.InternalDataTrainingLossMixin):
    """A GP regression on `data`, the average reading at each point, with the variance `data_noise`.

    Like the map, it predicts a place on a dense floor from the points of that place's region.
    """

    def __init__(
        self,
        kernel: gpflow.kernels.Kernel,
        mean_function: gpflow.functions.Function,
        regression: Regression,
        parameters: Parameters,
        row: int,
        noise: float,
        gain_variance: float,
    ) -> None:
        super().__init__(kernel, mean_function)
        floor, first = regression.floor, regression.floor.starts[row]
        entries = slice(first, floor.starts[row + 1])
        self.data = tf.constant(floor.points[floor.point[entries]]), tf.constant(floor.mean[entries, None])
        self.data_noise, self.noise, self.gain_variance = tf.constant(regression.noise[entries]), noise, gain_variance
        self.origin = np.median(floor.points, axis=0) * regression.kernel.is_stationary
        self.points, self.spacing = floor.points, parameters["spacing"]
        self.region = regression.region * divided_aps(floor, regression.region)[row]
        own = (part.entries for part in regions(floor, regression.region, floor.points[:0]) if row in part.aps)
        self.members = [part[floor.ap[part] == row] - first for part in own]
        """For each region, its rows of `data`."""
        self.overall = parameters["overall"][row]
        self.heard, self.excess = at_points = np.zeros((2, len(floor.points)))
        at_points[0, floor.point[entries]], at_points[1, floor.point[entries]] = 1, parameters["misfit"][entries]
        self.excess -= self.overall * self.heard
        self.smoothing, self.trend, self.weak = (parameters[name] for name in ("smoothing", "trend", "weak"))

    def _covariance(self, members: np.ndarray) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """These rows' centred points, their covariance, and their readings less the mean."""
        x, y, noise = (tf.gather(values, members) for values in (*self.data, self.data_noise))
        return x - self.origin, self.kernel(x - self.origin) + tf.linalg.diag(noise), y - self.mean_function(x)

    def maximum_log_likelihood_objective(self) -> tf.Tensor:
        """The log marginal likelihood of `data`."""
        _, covariance, residual = self._covariance(np.arange(len(self.data_noise)))
        return gpflow.logdensities.multivariate_normal(residual, 0 * residual, tf.linalg.cholesky(covariance))[0]

    def moments(self, X: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        squared, nearest = nearest_points(self.points, X, min(local_scale.NEIGHBOURS, len(self.points)))
        prior, home = self.kernel(X - self.origin, full_cov=False), tf.gather(self.region, nearest[:, 0])
        mean, variance = tf.zeros_like(prior), prior
        for region, members in enumerate(self.members):
            if len(members):
                x, covariance, residual = self._covariance(members)
                cross = self.kernel(x, X - self.origin)
                own_mean, own_variance = gpflow.conditionals.base_conditional(cross, covariance, prior, residual)
                mean = tf.where(home == region, own_mean[:, 0], mean)
                variance = tf.where(home == region, own_variance[:, 0], variance)
        mean += self.mean_function(X)[:, 0]
        reach, shrinkage = self.smoothing
        width = reach * tf.reduce_mean(tf.gather(self.spacing, nearest[:, :ADJACENT]), axis=1, keepdims=True)
        weight = tf.linalg.normalize(1 / (1 + squared / width**2), ord=1, axis=1)[0]
        excess, heard = (tf.reduce_sum(weight * tf.gather(values, nearest), 1) for values in (self.excess, self.heard))
        scale = self.overall + excess / (heard + shrinkage)
        scale *= local_scale.level_factor(mean - self.weak, self.trend, tf.experimental.numpy)
        return mean, scale * variance, scale * self.noise + self.gain_variance
