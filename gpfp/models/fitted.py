"""The base of the GPflow models that `as_gpflow` gives for maps whose noise varies over the floor."""

from abc import abstractmethod

import gpflow
import numpy as np
import tensorflow as tf

from gpfp.models.batches import divided_aps, regions
from gpfp.models.graphs import squared_distances
from gpfp.models.posterior import Regression

MeanAndVariance = tuple[tf.Tensor, tf.Tensor]


class VaryingNoiseModel(gpflow.models.GPModel, gpflow.models.InternalDataTrainingLossMixin):
    """Predictions are TensorFlow throughout, so they can be differentiated by the places. They are marginal: the
    variances come from each place's own surroundings, so there is no covariance between places."""

    def __init__(self, signal: "Signal") -> None:
        noise = gpflow.likelihoods.Gaussian(variance=_Noise(self.moments))
        super().__init__(signal.kernel, noise, signal.mean_function, num_latent_gps=1)
        self.signal, self.data, self.data_noise = signal, signal.data, signal.data_noise

    def maximum_log_likelihood_objective(self) -> tf.Tensor:
        """The log marginal likelihood of `data`, the average reading at each point."""
        return self.signal.log_marginal_likelihood()

    @abstractmethod
    def moments(self, X: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """[Q] each: the signal's mean and variance, and the noise variance."""

    def predict_f(self, Xnew: tf.Tensor, full_cov: bool = False, full_output_cov: bool = False) -> MeanAndVariance:
        gpflow.utilities.assert_params_false(self.predict_f, full_cov=full_cov, full_output_cov=full_output_cov)
        mean, variance, _ = self.moments(gpflow.utilities.to_default_float(Xnew))
        return mean[:, None], variance[:, None]


class _Noise(gpflow.functions.Function):
    def __init__(self, moments: object) -> None:
        super().__init__()
        self._moments = moments

    def __call__(self, X: tf.Tensor) -> tf.Tensor:
        return self._moments(gpflow.utilities.to_default_float(X))[2][:, None]  # type: ignore[operator]


class Signal:
    """One AP's GP regression on `data`, the average reading at each point, whose variance is `data_noise`.

    Like the map, it predicts a place on a dense floor from the points of that place's region. `points` are in metres,
    where the mean function is taken; the regression's own are what the kernel sees.
    """

    def __init__(
        self,
        kernel: gpflow.kernels.Kernel,
        mean_function: gpflow.functions.Function,
        regression: Regression,
        points: np.ndarray,
        row: int,
    ) -> None:
        floor, first = regression.floor, regression.floor.starts[row]
        self.kernel, self.mean_function, entries = kernel, mean_function, slice(first, floor.starts[row + 1])
        self.data = tf.constant(points[floor.point[entries]]), tf.constant(floor.mean[entries, None])
        self.data_noise, self.points = tf.constant(regression.noise[entries]), floor.points
        self.origin = np.median(floor.points, axis=0) * regression.kernel.is_stationary
        self.inputs = tf.constant(floor.points[floor.point[entries]] - self.origin)
        self.region = regression.region * divided_aps(floor, regression.region)[row]
        own = (part.entries for part in regions(floor, regression.region, floor.points[:0]) if row in part.aps)
        self.members = [part[floor.ap[part] == row] - first for part in own]
        """For each region, its rows of `data`."""

    def _covariance(self, members: np.ndarray) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """These rows' inputs to the kernel, their covariance, and their readings less the mean."""
        x, y, noise, inputs = (tf.gather(values, members) for values in (*self.data, self.data_noise, self.inputs))
        return inputs, self.kernel(inputs) + tf.linalg.diag(noise), y - self.mean_function(x)

    def log_marginal_likelihood(self) -> tf.Tensor:
        _, covariance, residual = self._covariance(np.arange(len(self.data_noise)))
        return gpflow.logdensities.multivariate_normal(residual, 0 * residual, tf.linalg.cholesky(covariance))[0]

    def at(self, X: tf.Tensor, inputs: tf.Tensor) -> MeanAndVariance:
        """[Q] each, at places X that the kernel sees as `inputs`."""
        home = tf.gather(self.region, nearest_points(self.points, inputs, 1)[1][:, 0])
        prior = self.kernel(inputs - self.origin, full_cov=False)
        mean, variance = tf.zeros_like(prior), prior
        for region, members in enumerate(self.members):
            if len(members):
                x, covariance, residual = self._covariance(members)
                cross = self.kernel(x, inputs - self.origin)
                own_mean, own_variance = gpflow.conditionals.base_conditional(cross, covariance, prior, residual)
                mean = tf.where(home == region, own_mean[:, 0], mean)
                variance = tf.where(home == region, own_variance[:, 0], variance)
        return mean + self.mean_function(X)[:, 0], variance


def nearest_points(points: tf.Tensor, X: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """[Q, count] each: the squared distances from each place to its nearest points, and their numbers."""
    negated, index = tf.math.top_k(-squared_distances(X, points), count)
    return -negated, index
