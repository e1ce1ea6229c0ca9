"""The base of the GPflow models that `as_gpflow` gives for maps whose noise varies over the floor."""

from abc import abstractmethod

import gpflow
import tensorflow as tf

from gpfp.models.exact import squared_distances

MeanAndVariance = tuple[tf.Tensor, tf.Tensor]


class VaryingNoiseModel(gpflow.models.GPModel):
    """Predictions are TensorFlow throughout, so they can be differentiated by the places. They are marginal: the
    variances come from each place's own surroundings, so there is no covariance between places."""

    def __init__(self, kernel: gpflow.kernels.Kernel, mean_function: gpflow.functions.Function | None) -> None:
        noise = gpflow.likelihoods.Gaussian(variance=_Noise(self.moments))
        super().__init__(kernel, noise, mean_function, num_latent_gps=1)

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


def nearest_points(points: tf.Tensor, X: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """[Q, count] each: the squared distances from each place to its nearest points, and their numbers."""
    negated, index = tf.math.top_k(-squared_distances(X, points), count)
    return -negated, index
