"""The deep GP: hidden layers bend a floor, and the last layer gives each AP's signal and variances there.

    h = x + g(x)
    reading = mean(x) + f(h) + offset of the point + noise of the scan + drift

`hidden_layers` trains g, and `variance_fields` the factors on the variances. The rest is `shared_kernel`'s model.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gpflow
import numpy as np

from gpfp.core.choices import NOISES, check_choice, check_count
from gpfp.core.errors import InputError
from gpfp.core.parallel import in_threads
from gpfp.core.progress import with_progress
from gpfp.core.twins import find_twins
from gpfp.models import dgp_format_1, hidden_layers
from gpfp.models.base import Context, FloorReadings, Parameters, Prediction
from gpfp.models.deep_model import FittedDeepGP
from gpfp.models.deep_parts import DeepParts, with_twins
from gpfp.models.fitted import Signal
from gpfp.models.inducing import Inducing
from gpfp.models.posterior import Posterior, Regression
from gpfp.models.shared_kernel import SharedKernelModel
from gpfp.models.variance_fields import Design, Field, fit_fields

STEPS, MOST_INDUCING = 150, 200
LAW_POINTS = 30
"""An AP that was heard at this many points gets half of its path-loss law."""


class DeepGP(SharedKernelModel):
    """The deep GP, ``dgp``: hidden layers bend the floor, and the last layer gives the signal and its variances.

    ``layers=1`` and ``noise="constant"`` each take away that alone, so they are matched controls.

    Args:
        kernel: The signal's, as for `HeteroscedasticGP`.
        mean_function: As for `HeteroscedasticGP`.
        layers: 1, 2 or 3, the last layer included.
        inducing: The most inducing points of a hidden layer and of the variances, on a floor. At most 200.
        noise: ``"varying"`` over the floor, or ``"constant"`` for each AP as in the DGP paper.
        steps: How many steps of Adam train the hidden layers. By default 150.

    >>> gpfp.fit(survey, gpfp.DeepGP(layers=3, inducing=16, steps=30), calibrate=False).model
    'dgp'
    """

    name = "dgp"
    effort = 2

    def __init__(
        self,
        kernel: gpflow.kernels.Kernel | None = None,
        mean_function: gpflow.functions.Function | None = None,
        layers: int = 2,
        inducing: int = 40,
        noise: str = "varying",
        steps: int | None = None,
    ) -> None:
        check_choice("the number of layers", layers, (1, 2, 3))
        check_choice("the noise", noise, NOISES)
        check_count("the number of inducing points", inducing, 2)
        check_count("the number of steps", steps := STEPS if steps is None else steps, 1)
        if inducing > MOST_INDUCING:
            raise InputError(f"the deep GP takes at most {MOST_INDUCING} inducing points, not {inducing}")
        super().__init__(kernel, mean_function)
        self.layers, self.inducing, self.noise, self.steps = int(layers), int(inducing), noise, int(steps)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, layers={self.layers}, noise={self.noise})"

    def recipe(self) -> dict[str, Any] | None:
        modules = super().recipe()
        return modules and modules | {name: getattr(self, name) for name in ("layers", "inducing", "noise", "steps")}

    def fit(
        self, floors: Sequence[FloorReadings], context: Context, like: Sequence[Parameters] | None = None
    ) -> list[Parameters]:
        """`like` lends all but the means and the signal: its hidden layers, fields and twins."""
        fits = self.plain_fits(floors, context, like)
        for fit in fits if self.has_own_mean else []:
            self._temper_laws(fit)
        if like:
            return [earlier | fit for earlier, fit in zip(like, fits, strict=True)]
        trained = in_threads(lambda pair: self._train(*pair, context), list(zip(floors, fits, strict=True)))
        parts, left_out = zip(*with_progress(trained, "Training", len(fits)), strict=True)
        drift = {"drift": self.drift(fits, left_out, context)}
        return [fit | own.to_arrays() | drift for fit, own in zip(fits, parts, strict=True)]

    def _temper_laws(self, fit: Parameters) -> None:
        """A law that was searched for on a few points has fitted their noise, so it is drawn towards a weak reading."""
        points, table, names = (
            np.bincount(fit["ap"], minlength=fit["ap_count"]),
            fit["hyperparameters"],
            self.scoring.names,
        )
        for name, flat in (("mean_function.power", fit["weak"]), ("mean_function.exponent", 1e-3)):
            column = table[:, names.index(name)]
            column += (flat - column) * LAW_POINTS / (LAW_POINTS + points)

    def _train(self, readings: FloorReadings, fit: Parameters, context: Context) -> tuple[DeepParts, Posterior]:
        """With the leave-one-out residuals under the floor's own variances."""
        floor, plain = readings.statistics, self.plain_regression(fit)
        inducing = Inducing.over(floor.points, self.inducing)
        # The layers learn from what the kernel was fitted to.
        fitted_to = plain._replace(y=floor.mean - context.weak) if self.has_own_mean else plain
        hidden = hidden_layers.train(fitted_to, inducing, self.layers - 1, self.steps, context.seed)
        flat = Field.flat(floor.ap_count, 1 + len(inducing.points) * (self.noise == "varying"))
        twins = find_twins(readings.readings, context.tuning.survey.twin_variance)
        parts = DeepParts(inducing, hidden, flat, flat, twins)
        points = parts.bent(floor.points).numpy()
        left_out = plain._replace(floor=replace(floor, points=points)).left_out()
        design = Design(floor, parts.features(points).numpy(), floor.mean - left_out.residual - context.weak)
        noise, signal = fit_fields(design, flat, left_out, self.variances(fit)[1], context.tuning.model.largest_misfit)
        return parts._replace(noise=noise, signal=signal), left_out

    def _regression(self, parameters: Parameters, parts: DeepParts) -> Regression:
        """Over the bent points. Its variances are in units of the signal's factor."""
        plain, (nugget, noise) = self.plain_regression(parameters), self.variances(parameters)
        floor = replace(plain.floor, points=parts.bent(plain.floor.points).numpy())
        design = Design(floor, parts.features(floor.points).numpy(), floor.mean - parameters["weak"])
        of_average = design.factor(parts.noise) * noise / floor.count + parameters["drift"]
        return plain._replace(floor=floor, noise=nugget + of_average / design.factor(parts.signal))

    def predict(self, parameters: Parameters, xy: np.ndarray) -> Prediction:
        if dgp_format_1.holds(parameters):
            return dgp_format_1.predict(parameters, xy)
        parts, (nugget, noise) = DeepParts.from_arrays(parameters), self.variances(parameters)
        posterior = self._regression(parameters, parts).posterior(hidden := parts.bent(xy).numpy())
        mean = with_twins(posterior.mean + self.prior_mean(parameters, xy), posterior.variance, *parts.twin_tables())
        features, level = parts.features(hidden).numpy().astype(np.float32), mean - np.float32(parameters["weak"])
        of_noise, of_signal = parts.noise.at(features, level), parts.signal.at(features, level)
        noise_variance = (
            of_signal * nugget + of_noise * noise + np.float32(parameters["drift"]) * parts.room_to_drift(level)
        )
        return Prediction(mean, noise_variance, of_signal * posterior.variance)

    def as_gpflow(self, parameters: Parameters, row: int, gain_variance: float) -> FittedDeepGP:
        if dgp_format_1.holds(parameters):
            raise InputError("a deep GP that gpfp 0.1.0 saved has no GPflow model; fit the survey again")
        parts = DeepParts.from_arrays(parameters)
        regression, kernel = self._regression(parameters, parts), self.modules(parameters, row)[0]
        rows = np.append(row, parts.twins.second[parts.twins.first == row])
        signals = [Signal(kernel, self.modules(parameters, n)[1], regression, parameters["points"], n) for n in rows]
        variances = *self.variances(parameters), float(parameters["drift"]), gain_variance
        return FittedDeepGP(signals, rows, parts, variances, float(parameters["weak"]))
