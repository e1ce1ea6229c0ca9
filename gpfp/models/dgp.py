"""The deep GP of each AP: starting values from the exact GP, then batches of APs trained together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gpflow
import numpy as np
from scipy.spatial import KDTree

from gpfp.core.choices import NOISES, check_choice, check_count
from gpfp.core.errors import InputError
from gpfp.core.parallel import in_threads
from gpfp.core.progress import with_progress
from gpfp.core.repeats import PointStatistics
from gpfp.models import deep_training
from gpfp.models.base import (
    Context,
    FloorReadings,
    Model,
    Parameters,
    Prediction,
    hyperparameter_columns,
    hyperparameter_table,
)
from gpfp.models.deep_layers import SMOOTH
from gpfp.models.deep_model import FARTHEST, FittedDeepGP, with_offset
from gpfp.models.deep_start import starting_weights
from gpfp.models.gp import GP
from gpfp.models.kernels import ISOTROPIC, Kernel
from gpfp.models.recipes import recipe_of
from gpfp.models.scoring import first_rows

FEWER_INDUCING = (4, 12)
"""An AP with no more points than one of these gets that many inducing points."""
POINTS_A_STEP, VALUES_A_BATCH = 96, 2**18
# By default, steps are as many as keep a survey near this many kernel evaluations, within these bounds.
WORK, FEWEST_STEPS, MOST_STEPS = 3e8, 200, 1000
MOST_POINTS = 3000
# A point's repeats count as at most this many, with the same variance. More would bend the hidden layers to fit
# the luck of one visit.
MOST_REPEATS = 10
# A surveyed point's offset fades over this share of the spacing of the points.
OFFSET_REACH = 0.2
STARTING_VALUES = ("kernel.lengthscales", "kernel.variance", "likelihood.variance")


class DeepGP(Model):
    """The deep GP, ``dgp``: hidden layers bend the floor, and the last layer gives the signal and its noise.

    Args:
        kernel: Gives the signal's layer its shape: GPflow's ``SquaredExponential`` (the default), ``Matern12``,
            ``Matern32``, ``Matern52`` or ``Exponential``. Its variance and two length scales are always learned.
        mean_function: Any GPflow mean function. It is fitted with the exact GP, and the deep GP models what is left.
            By default a constant.
        layers: 1, 2 or 3, the last layer included.
        inducing: The most inducing points that a layer has.
        noise: ``"varying"`` over the floor, or ``"constant"`` as in the DGP paper.
        steps: How many steps of Adam. By default 200 to 1,000, fewer on larger surveys.

    >>> gpfp.fit(survey, gpfp.DeepGP(layers=1, inducing=16, steps=30), calibrate=False).model
    'dgp'
    """

    name = "dgp"
    effort = 2
    refits_quickly = False

    def __init__(
        self,
        kernel: gpflow.kernels.Kernel | None = None,
        mean_function: gpflow.functions.Function | None = None,
        layers: int = 2,
        inducing: int = 32,
        noise: str = "varying",
        steps: int | None = None,
    ) -> None:
        check_choice("the number of layers", layers, (1, 2, 3))
        check_choice("the noise", noise, NOISES)
        check_count("the number of inducing points", inducing, 2)
        if steps is not None:
            check_count("the number of steps", steps, 1)
        self.kernel = Kernel(SMOOTH() if kernel is None else kernel)
        self.kernel_class: Any = type(self.kernel.module)
        if self.kernel_class not in ISOTROPIC or self.kernel.has_prior.any() or not self.kernel.trainable.all():
            raise InputError(
                f"the deep GP's kernel must be one of {', '.join(kind.__name__ for kind in ISOTROPIC)}, with no priors "
                "or fixed parameters; GP and HeteroscedasticGP take any kernel"
            )
        self.exact = GP(mean_function=mean_function)
        self.layers, self.inducing, self.noise, self.steps = int(layers), int(inducing), noise, steps and int(steps)

    def __repr__(self) -> str:
        return f"DeepGP(kernel={self.kernel_class.__name__}, layers={self.layers}, noise={self.noise})"

    def recipe(self) -> dict[str, Any] | None:
        modules = recipe_of(kernel=self.kernel, mean_function=None if self.exact.has_own_mean else self.exact.mean)
        return modules and modules | {name: getattr(self, name) for name in ("layers", "inducing", "noise", "steps")}

    def fit(
        self, floors: Sequence[FloorReadings], context: Context, like: Sequence[Parameters] | None = None
    ) -> list[Parameters]:
        """`like` lends only the starting values, the mean and the number of steps: the layers are trained afresh."""
        exact = list(like) if like else self.exact.fit(floors, context)
        starts = [fit["start"] if like else hyperparameter_columns(fit, STARTING_VALUES) for fit in exact]
        statistics = [self._less_mean(floor.statistics, fit) for floor, fit in zip(floors, exact, strict=True)]
        sizes = np.concatenate([np.diff(floor.starts) for floor in statistics])
        counts = np.array([*(count for count in FEWER_INDUCING if count < self.inducing), self.inducing])
        inducing = counts[np.minimum(np.searchsorted(counts, sizes), len(counts) - 1)] * (sizes > 0)
        work = (inducing * np.minimum(sizes, POINTS_A_STEP)).sum()
        steps = int(like[0]["steps"] if like else self.steps or np.clip(WORK / work, FEWEST_STEPS, MOST_STEPS))
        aps = [(floor, ap) for floor in statistics for ap in range(floor.ap_count)]
        batches, start = _batches(inducing, sizes), np.concatenate(starts)

        def train(members: np.ndarray) -> Parameters:
            return self._train([aps[n] for n in members], start[members], inducing[members[0]], steps, context)

        trained: list[Parameters] = [{} for _ in aps]
        for members, batch in zip(
            batches, with_progress(in_threads(train, batches), "Training", len(batches)), strict=True
        ):
            for row, member in enumerate(members):
                trained[member] = {name: values[row] for name, values in batch.items()}
        shared, bounds = (
            {"steps": np.array(steps), "reach": np.array(OFFSET_REACH * context.spacing)},
            first_rows(statistics),
        )
        return [
            _stacked(trained[first:last], inducing[first:last])
            | floor.to_arrays()
            | self._table(trained[first:last], fit)
            | shared
            | {"start": own}
            for floor, fit, own, first, last in zip(statistics, exact, starts, bounds, bounds[1:], strict=False)
        ]

    def _means(self, parameters: Parameters) -> np.ndarray:
        return self.exact.mean.to_coordinates(hyperparameter_columns(parameters, self.exact.mean.names))

    def _less_mean(self, floor: PointStatistics, exact: Parameters) -> PointStatistics:
        if self.exact.has_own_mean:
            return floor
        return replace(floor, mean=floor.mean - self.exact.mean.at_entries(self._means(exact), floor))

    def _table(self, models: list[Parameters], exact: Parameters) -> Parameters:
        """In metres and dB. The noise and offset are those around which the noise GP varies."""
        names = ["kernel.lengthscales[0]", "kernel.lengthscales[1]", "kernel.variance", "likelihood.variance"]
        names += ["offset_variance"] * (self.noise == "varying")
        values = np.full((len(models), len(names)), np.nan)
        for row, model in enumerate(models):
            if model:
                extent, _, sd = model["frame"][2:]
                variances = np.exp([2 * model["signal_log_scale"][0], *model["bias"][1:]]) * sd**2
                values[row] = *np.exp(model["signal_log_length"]) * extent, *variances
        of_mean = [] if self.exact.has_own_mean else self.exact.mean.names
        return hyperparameter_table(names + of_mean, np.hstack([values, hyperparameter_columns(exact, of_mean)]))

    def _train(
        self, aps: list[tuple[PointStatistics, int]], start: np.ndarray, inducing: int, steps: int, context: Context
    ) -> Parameters:
        """Each AP is trained in its own `frame`: centre x, centre y, extent, mean and standard deviation."""
        x, mean, count, scatter, weight = _padded_points(aps, context.seed)
        if self.noise == "varying":
            counted = np.minimum(count, MOST_REPEATS)
            # Equal readings in whole dB only show that the noise is below a step.
            step = np.allclose(np.round(scatter * count), scatter * count, rtol=0, atol=1e-6)
            count, scatter = counted, (counted - 1) * np.maximum(scatter / np.maximum(count - 1, 1), step / 2)
        length, signal, noise = start.T
        centre, level, sd = np.median(x, axis=1), np.average(mean, 1, weight), np.sqrt(signal + noise)
        extent = np.maximum(np.quantile(np.linalg.norm(x - centre[:, None], axis=2), 0.8, axis=1), context.spacing)
        data = {
            "x": np.clip((x - centre[:, None]) / extent[:, None, None], -FARTHEST, FARTHEST),
            "mean": (mean - level[:, None]) / sd[:, None],
            "count": count,
            "scatter": scatter / sd[:, None] ** 2,
            "weight": weight,
        }
        data = {name: values.astype(np.float32) for name, values in data.items()}
        scaled = length / extent, signal / sd**2, noise / sd**2
        weights = starting_weights(data, inducing, *scaled, self.layers, self.noise == "varying", self.kernel_class)
        drawn = min(POINTS_A_STEP, x.shape[1])
        weights = deep_training.train(weights, data, self.kernel_class, drawn, steps, context.seed)
        return weights | {"frame": np.column_stack([centre, extent, level, sd])}

    def predict(self, parameters: Parameters, xy: np.ndarray) -> Prediction:
        floor, layers = PointStatistics.from_arrays(parameters), self._through_layers(parameters, xy)
        distance, nearest = KDTree(floor.points).query(xy)
        near = np.flatnonzero(distance < 3 * parameters["reach"])
        found = floor.table(np.arange(len(floor.ap)))[:, nearest[near]].tocoo()
        entry, rows, columns = found.data, found.row, near[found.col]
        shared = np.exp(-((distance[columns] / parameters["reach"]) ** 2) / 2)
        layers[:, rows, columns] = with_offset(layers[:, rows, columns], shared, floor.mean[entry], floor.count[entry])
        mean, variance, noise, nugget = layers
        if not self.exact.has_own_mean:
            mean = mean + self.exact.mean.at(self._means(parameters), xy)
        return Prediction(mean, noise + nugget, variance)

    def _through_layers(self, parameters: Parameters, xy: np.ndarray) -> np.ndarray:
        """[4, APs, places] in dBm and dB²; see `deep_training.predict`."""
        counts = parameters["inducing_count"]
        result = np.ones((4, len(counts), len(xy)), np.float32)
        for count in np.unique(counts[counts > 0]):
            aps, weights = np.flatnonzero(counts == count), _unstacked(parameters, count)
            frame = weights.pop("frame")
            query = deep_training.predictor(deep_training.architecture(weights), self.kernel_class)
            for first in range(0, len(xy), 4096):
                places = xy[first : first + 4096]
                pieces = min(len(aps), -(-len(aps) * count * len(places) // 2**20))
                for rows in np.array_split(np.arange(len(aps)), pieces):
                    centre, (extent, level, sd) = frame[rows, None, :2], frame[rows, 2:].T[:, :, None]
                    x = np.clip((places - centre) / extent[:, :, None], -FARTHEST, FARTHEST).astype(np.float32)
                    mean, *variances = query({name: values[rows] for name, values in weights.items()}, x).numpy()
                    result[:, aps[rows], first : first + 4096] = [mean * sd + level, *(variances * sd**2)]
        return result

    def as_gpflow(self, parameters: Parameters, row: int, gain_variance: float) -> FittedDeepGP:
        counts, mean = parameters["inducing_count"], self.exact.mean
        place = np.count_nonzero(counts[:row] == counts[row])
        weights = {name: values[place] for name, values in _unstacked(parameters, counts[row]).items()}
        own = None if self.exact.has_own_mean else mean.with_values(hyperparameter_columns(parameters, mean.names)[row])
        return FittedDeepGP(
            weights, self.kernel_class, own, PointStatistics.from_arrays(parameters), row, float(parameters["reach"])
        )


def _batches(inducing: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    """APs that have equally many inducing points, and about equally many points."""
    batches = []
    for count in np.unique(inducing[sizes > 0]):
        members = np.flatnonzero(inducing == count)
        members = members[np.argsort(sizes[members], kind="stable")]
        values = len(members) * count * min(sizes[members[-1]], POINTS_A_STEP)
        batches += np.array_split(members, min(len(members), -(-values // VALUES_A_BATCH)))
    return batches


def _padded_points(aps: list[tuple[PointStatistics, int]], seed: int) -> list[np.ndarray]:
    """The shuffled points' x, mean, count, scatter and weight. Points are repeated as padding, with their weight
    shared out, so that every step sees a fair sample."""
    random, columns = np.random.default_rng(seed), []
    entries = [random.permutation(np.arange(*floor.starts[ap : ap + 2]))[:MOST_POINTS] for floor, ap in aps]
    slot = np.arange(max(map(len, entries)))
    for (floor, _), own in zip(aps, entries, strict=True):
        at, weight = own[slot % len(own)], 1 / np.bincount(slot % len(own))[slot % len(own)]
        columns.append((floor.points[floor.point[at]], floor.mean[at], floor.count[at], floor.scatter[at], weight))
    return list(map(np.stack, zip(*columns, strict=True)))


def _stacked(models: list[Parameters], inducing: np.ndarray) -> Parameters:
    """One floor's models, stacked by their number of inducing points under names like `m32_bias`."""
    parameters = {"inducing_count": inducing}
    for count in np.unique(inducing[inducing > 0]):
        alike = [models[ap] for ap in np.flatnonzero(inducing == count)]
        parameters |= {f"m{count}_{name}": np.stack([model[name] for model in alike]) for name in alike[0]}
    return parameters


def _unstacked(parameters: Parameters, count: int) -> Parameters:
    prefix = f"m{count}_"
    return {name.removeprefix(prefix): values for name, values in parameters.items() if name.startswith(prefix)}
