"""Any GPflow model, trained AP by AP with GPflow's own optimiser."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import gpflow
import numpy as np
import tensorflow as tf

from gpfp.core.errors import InputError
from gpfp.core.parallel import in_threads
from gpfp.core.progress import with_progress
from gpfp.models.base import Context, FloorReadings, Model, Parameters, Prediction, hyperparameter_table
from gpfp.models.gp import least_noise
from gpfp.models.templates import leaves, scalar_names

HYPERPARAMETERS = ("kernel", "mean_function", "likelihood")
"""The parts of a model that the table lists, and that a fold takes from the whole survey's fit."""
LARGEST_LISTED = 8
PLACES_AT_ONCE = 2048


class CustomModel(Model):
    """Any GPflow model, built and trained for each AP on each floor.

    Its maps get detection, calibration and tracking as the built-in models' do. A saved map holds no code, so after
    loading it predicts from its grid.

    Args:
        build: ``build(X, Y)`` returns an untrained GPflow model for one AP on one floor. X [N, 2] in metres and
            Y [N, 1] in dBm are float64, with a row for each heard reading. N can be as small as 1. The model is
            copied before training, so `build` may use one kernel object for every AP.
        steps: The most steps of L-BFGS that one AP gets.

    >>> import gpflow
    >>> def build(X, Y):
    ...     kernel, mean = gpflow.kernels.Matern32(50, 10), gpflow.functions.Constant(Y.mean())
    ...     return gpflow.models.SGPR((X, Y), kernel, X[:: len(X) // 20 + 1], mean_function=mean, noise_variance=9)
    >>> gpfp.fit(survey, gpfp.CustomModel(build, steps=20), calibrate=False).model
    'custom'
    """

    name = "custom"
    effort = 3
    merges_points = False
    refits_quickly = False

    def __init__(self, build: Callable[[np.ndarray, np.ndarray], gpflow.models.GPModel], steps: int = 200) -> None:
        if not callable(build) or isinstance(build, tf.Module):
            raise InputError("CustomModel takes a function build(X, Y) that returns a GPflow model")
        if not isinstance(steps, int) or steps < 0:
            raise InputError(f"steps must be a whole number, 0 or more, not {steps!r}")
        self.build, self.steps = build, steps

    def __repr__(self) -> str:
        return f"CustomModel({getattr(self.build, '__name__', self.build)})"

    def recipe(self) -> None:
        return None

    def fit(
        self, floors: Sequence[FloorReadings], context: Context, like: Sequence[Parameters] | None = None
    ) -> list[Parameters]:
        return [self._fit_floor(floor, like and like[number]["models"]) for number, floor in enumerate(floors)]

    def _fit_floor(self, floor: FloorReadings, earlier: Any) -> Parameters:
        by_ap, models = floor.readings.tocsc(), np.full(floor.statistics.ap_count, None)
        heard = np.flatnonzero(np.diff(by_ap.indptr))
        # The user's function runs in one thread and in one order, since it may draw random numbers.
        data = {}
        for row in heard:
            entries = slice(*by_ap.indptr[row : row + 2])
            data[row] = floor.xy[by_ap.indices[entries]], by_ap.data[entries, None].copy()
            models[row] = self._built(*data[row])

        def train(row: int) -> None:
            self._train(models[row], data[row], None if earlier is None else earlier[row])

        list(with_progress(in_threads(train, heard.tolist()), "Training", len(heard)))
        found = [_hyperparameters(model) for model in models]
        names = list(dict.fromkeys(name for values in found for name in values))
        table = np.array([[values.get(name, np.nan) for name in names] for values in found])
        least = np.array(least_noise(floor.statistics))
        return (
            floor.statistics.to_arrays() | hyperparameter_table(names, table) | {"models": models, "least_noise": least}
        )

    def _built(self, x: np.ndarray, y: np.ndarray) -> gpflow.models.GPModel:
        try:
            model = self.build(x.copy(), y.copy())
        except Exception as error:
            raise InputError(f"build(X, Y) failed for an AP with {len(x):,} readings: {error!r}") from error
        if not all(hasattr(model, name) for name in ("training_loss_closure", "predict_f", "predict_y")):
            raise InputError(f"build(X, Y) must return a GPflow model, not {type(model).__name__}")
        return gpflow.utilities.deepcopy(model)

    def _train(self, model: Any, data: tuple[np.ndarray, np.ndarray], earlier: Any) -> None:
        """With an `earlier` fit, its hyperparameters are kept. The rest, such as q(u), has seen the held-out scans."""
        if earlier is not None:
            trained = leaves(earlier)
            for name, leaf in leaves(model).items():
                if name.startswith(HYPERPARAMETERS) and name in trained and leaf.shape == trained[name].shape:
                    _variable(leaf).assign(_variable(trained[name]))
                    if isinstance(leaf, gpflow.Parameter):
                        gpflow.set_trainable(leaf, False)
        if not (variables := model.trainable_variables) or not self.steps:
            return
        arguments = [data] * isinstance(model, gpflow.models.ExternalDataTrainingLossMixin)
        loss = model.training_loss_closure(*arguments, compile=False)
        best = [variable.numpy() for variable in variables]

        def keep(step: int, variables: Sequence[tf.Variable], values: Sequence[np.ndarray]) -> None:
            if all(np.isfinite(value).all() for value in values):
                best[:] = map(np.copy, values)

        # An AP with few readings can drive its noise to zero, where a factorisation fails. Its last step stands.
        with contextlib.suppress(tf.errors.InvalidArgumentError):
            gpflow.optimizers.Scipy().minimize(
                loss, variables, step_callback=keep, allow_unused_variables=True, options={"maxiter": self.steps}
            )
        for variable, value in zip(variables, best, strict=True):
            variable.assign(value)

    def predict(self, parameters: Parameters, xy: np.ndarray) -> Prediction:
        mean, noise, unsurveyed = result = np.ones((3, len(parameters["models"]), len(xy)))
        for row, model in enumerate(parameters["models"]):
            for start in range(0, len(xy) * (model is not None), PLACES_AT_ONCE):
                columns = slice(start, start + PLACES_AT_ONCE)
                (level, total), latent = model.predict_y(xy[columns]), model.predict_f(xy[columns])[1]
                # Of several latent GPs, as in a heteroscedastic likelihood, the first is the signal.
                total, latent = total.numpy()[:, 0], np.clip(latent.numpy()[:, 0], 0, total.numpy()[:, 0])
                result[:, row, columns] = level.numpy()[:, 0], total - latent, latent
        if not np.isfinite(result).all():
            readings = parameters["count"][parameters["ap"] == np.isfinite(result).all(axis=(0, 2)).argmin()].sum()
            raise InputError(f"the custom model predicts values that are not finite for an AP with {readings} readings")
        return Prediction(mean, np.maximum(noise, parameters["least_noise"]), unsurveyed)

    def as_gpflow(self, parameters: Parameters, row: int, gain_variance: float) -> gpflow.models.GPModel:
        return gpflow.utilities.deepcopy(parameters["models"][row])


def _variable(leaf: Any) -> tf.Variable:
    return getattr(leaf, "unconstrained_variable", leaf)


def _hyperparameters(model: gpflow.models.GPModel | None) -> dict[str, float]:
    return {
        scalar: float(value)
        for name, leaf in (leaves(model) if model is not None else {}).items()
        if name.startswith(HYPERPARAMETERS) and np.prod(leaf.shape) <= LARGEST_LISTED
        for scalar, value in zip(scalar_names(name, leaf.shape), np.ravel(leaf), strict=True)
    }
