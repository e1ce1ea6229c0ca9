"""A heteroscedastic GP: a floor's APs share one kernel, and each has variances that vary over the floor.

The variances of `shared_kernel`'s model, but for the drift, are multiplied by the AP's scale; see `local_scale`.
"""

from collections.abc import Sequence

import numpy as np

from gpfp.core.parallel import in_threads
from gpfp.core.repeats import PointStatistics
from gpfp.models import local_scale
from gpfp.models.base import Context, FloorReadings, Parameters, Prediction
from gpfp.models.hgp_model import FittedHeteroscedasticGP
from gpfp.models.posterior import Regression
from gpfp.models.shared_kernel import SharedKernelModel


class HeteroscedasticGP(SharedKernelModel):
    """The default model, ``hgp``: a floor's APs share a kernel, and each AP's variance varies over the floor.

    The kernel and the mean function are copied, so yours stay as they are. Parameters that are not trainable keep
    their values, and a parameter's prior replaces our weak one.

    Args:
        kernel: Any GPflow kernel of x and y in metres, fitted once for each floor. By default ``Matern12()``.
        mean_function: Any GPflow mean function in dBm, fitted for each AP. By default a `PathLoss` that is found by
            a search, and fades to the edge of hearing.
        priors: The widths of the priors on parameters that have none of their own.

    >>> import gpflow
    >>> model = gpfp.HeteroscedasticGP(gpflow.kernels.Matern32(lengthscales=[10, 10]))
    >>> "kernel.lengthscales[1]" in gpfp.hyperparameters(gpfp.fit(survey, model, calibrate=False))
    True
    """

    name = "hgp"
    effort = 0

    def fit(
        self, floors: Sequence[FloorReadings], context: Context, like: Sequence[Parameters] | None = None
    ) -> list[Parameters]:
        fits = self.plain_fits(floors, context, like)
        left_out = list(in_threads(lambda fit: self.plain_regression(fit).left_out(), fits))
        drift = like[0]["drift"] if like else self.drift(fits, left_out, context)
        for fit, posterior in zip(fits, left_out, strict=True):
            floor = PointStatistics.from_arrays(fit)
            scatter = self.variances(fit)[1] * (1 - 1 / floor.count)
            misfit = (posterior.residual**2 + floor.scatter / floor.count) / (posterior.residual_variance + scatter)
            level = floor.mean - posterior.residual - context.weak
            fit.update(local_scale.fit(floor, misfit, level, context.tuning.model), drift=drift)
        return fits

    def _regression(self, parameters: Parameters) -> Regression:
        """A point where the AP is noisier than usual counts for less, and none is trusted beyond its own drift."""
        plain = self.plain_regression(parameters)
        floor = plain.floor
        scale = local_scale.at(floor, parameters, floor.points)[floor.ap, floor.point]
        return plain._replace(noise=(plain.noise * scale + parameters["drift"] / 2) / parameters["overall"][floor.ap])

    def predict(self, parameters: Parameters, xy: np.ndarray) -> Prediction:
        regression = self._regression(parameters)
        posterior = regression.posterior(xy)
        mean = posterior.mean + self.prior_mean(parameters, xy)
        scale = local_scale.at(regression.floor, parameters, xy)
        scale *= local_scale.level_factor(mean - np.float32(parameters["weak"]), parameters["trend"].astype(np.float32))
        noise = scale * sum(self.variances(parameters)) + np.float32(parameters["drift"])
        return Prediction(mean, noise, scale * posterior.variance)

    def as_gpflow(self, parameters: Parameters, row: int, gain_variance: float) -> FittedHeteroscedasticGP:
        noise, unscaled = sum(self.variances(parameters)), gain_variance + float(parameters["drift"])
        return FittedHeteroscedasticGP(
            *self.modules(parameters, row), self._regression(parameters), parameters, row, noise, unscaled
        )
