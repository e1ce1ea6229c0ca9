"""The DGP paper's exact GP (equations 5 to 12): each AP has its own hyperparameters and one noise variance."""

from collections.abc import Sequence

import gpflow
import numpy as np
import tensorflow as tf

from gpfp.core.repeats import PointStatistics
from gpfp.models.ascent import Score, maximise
from gpfp.models.base import Context, FloorReadings, Parameters, Prediction
from gpfp.models.batches import split_floor
from gpfp.models.means import fixed_constant
from gpfp.models.posterior import Regression
from gpfp.models.regression import ExactModel, average_readings
from gpfp.models.scoring import Problems, WeakPriors, first_rows

REGION_SIZE = 600
"""A floor is solved in regions if its APs have more points than this."""
LEAST_VARIANCE = 1e-4


class GP(ExactModel):
    """The exact GP, ``gp``: each AP has its own hyperparameters, and the same noise everywhere.

    The kernel and the mean function are copied, so yours stay as they are. Parameters that are not trainable keep
    their values, and a parameter's prior replaces our weak one.

    Args:
        kernel: Any GPflow kernel of x and y in metres. By default ``SquaredExponential()``.
        mean_function: Any GPflow mean function, in dBm. By default a constant, the AP's average reading.
        priors: The widths of the priors on parameters that have none of their own.

    >>> from gpflow import kernels, functions
    >>> model = gpfp.GP(kernels.Matern12() + kernels.SquaredExponential(lengthscales=[9, 9]), functions.Linear())
    >>> gpfp.fit(survey, model, calibrate=False).model
    'gp'
    """

    name = "gp"
    effort = 1
    merges_points = False

    def __init__(
        self,
        kernel: gpflow.kernels.Kernel | None = None,
        mean_function: gpflow.functions.Function | None = None,
        priors: WeakPriors = WeakPriors(),
    ) -> None:
        super().__init__(
            gpflow.kernels.SquaredExponential() if kernel is None else kernel, mean_function, fixed_constant, priors
        )

    def fit(
        self, floors: Sequence[FloorReadings], context: Context, like: Sequence[Parameters] | None = None
    ) -> list[Parameters]:
        statistics, scoring = [floor.statistics for floor in floors], self.scoring
        regions = [split_floor(floor, REGION_SIZE) for floor in statistics]
        if like is None:
            rows = self._best_rows(statistics, regions, context)
        else:
            rows = np.concatenate([scoring.rows(parameters) for parameters in like])
            if self.has_own_mean:
                rows[:, -1] = np.concatenate([average_readings(floor) for floor in statistics])
            rows = self.with_fitted_means(statistics, regions, rows, context.spacing)
        return [
            floor.to_arrays() | {"region": region} | scoring.table(own)
            for floor, region, own in zip(statistics, regions, np.split(rows, first_rows(statistics)[1:]), strict=False)
        ]

    def _best_rows(self, floors: list[PointStatistics], regions: list[np.ndarray], context: Context) -> np.ndarray:
        spacing = context.spacing
        scoring, problems, mean_prior = self.scoring, Problems.of(floors, regions), self.mean_prior(floors, spacing)
        start, centre = map(np.concatenate, zip(*(self._guess(floor, context) for floor in floors), strict=True))

        def objective(rows: np.ndarray, active: np.ndarray) -> Score:
            return mean_prior(rows, scoring.covariance_prior(rows, centre, scoring.evidence(problems, rows, active)))

        start = scoring.better_start(objective, self.with_fitted_means(floors, regions, start, spacing))
        free = scoring.trainable & (np.arange(len(scoring.names)) != scoring.nugget)
        rows = maximise(objective, start, free, scoring.is_log)
        least = np.repeat([least_noise(floor) for floor in floors], [floor.ap_count for floor in floors])
        rows[:, scoring.noise] = np.maximum(rows[:, scoring.noise], np.log(least))
        return rows

    def _guess(self, floor: PointStatistics, context: Context) -> tuple[np.ndarray, np.ndarray]:
        """[APs, columns] where the search starts, from each AP's moments; and the priors' centre, from the floor's."""
        sizes, freedom, average = np.diff(floor.starts), floor.total(floor.count - 1.0), average_readings(floor)
        between, within = floor.total((floor.mean - average[floor.ap]) ** 2), floor.total(floor.scatter)
        signal = np.median(between[sizes > 1] / (sizes[sizes > 1] - 1)) if (sizes > 1).any() else 25.0
        noise = within.sum() / freedom.sum() if freedom.sum() >= 10 else signal / 3
        signal, noise = max(signal, LEAST_VARIANCE), max(noise, LEAST_VARIANCE)
        own_signal = (between + signal) / sizes
        own_noise = (within + 2 * np.minimum(noise, own_signal)) / (freedom + 2)
        mean = average[:, None] if self.has_own_mean else self.mean.start(floor, context)
        # A mean that is fixed far from the readings, such as zero, leaves the kernel to make up the difference.
        bias = np.zeros(floor.ap_count)
        if not self.has_own_mean and not self.mean.trainable.any():
            bias = average - floor.total(self.mean.at_entries(mean, floor)) / sizes
        # The length scale lies between the spacing of the points and the width of the area where the AP was heard.
        length = 1.3 * context.spacing * np.cbrt(np.maximum(sizes, 4))
        # Many repeats pin the points' averages down, and it takes a shorter length scale to pass through them all.
        shorter = np.exp(-np.minimum(np.log(1 + freedom / sizes) / 2, 1.2))

        def rows(length: np.ndarray, signal: np.ndarray | float, noise: np.ndarray) -> np.ndarray:
            no_nugget = np.full(floor.ap_count, -np.inf)
            return np.column_stack([self.kernel.scaled_to(length, signal + bias**2), no_nugget, np.log(noise), mean])

        return rows(length * shorter, own_signal, own_noise), rows(length, signal, np.full(floor.ap_count, noise))

    def predict(self, parameters: Parameters, xy: np.ndarray) -> Prediction:
        floor, rows, scoring = PointStatistics.from_arrays(parameters), self.scoring.rows(parameters), self.scoring
        noise, means = np.exp(rows[:, scoring.noise]), rows[:, scoring.of_mean]
        y, y_noise = floor.mean - self.mean.at_entries(means, floor), noise[floor.ap] / floor.count
        regression = Regression(self.kernel, rows[:, scoring.of_kernel], floor, parameters["region"], y, y_noise)
        posterior = regression.posterior(xy, tf.float64)
        mean = posterior.mean + self.mean.at(means, xy)
        return Prediction(mean, np.broadcast_to(noise[:, None], mean.shape), posterior.variance)

    def log_marginal_likelihoods(self, parameters: Parameters) -> np.ndarray:
        """[APs] equation 12, of the raw readings."""
        problems, rows = (
            Problems.of([PointStatistics.from_arrays(parameters)], [parameters["region"]]),
            self.scoring.rows(parameters),
        )
        return self.scoring.evidence(problems, rows, np.ones(len(rows), bool)).value

    def as_gpflow(self, parameters: Parameters, row: int, gain_variance: float) -> gpflow.models.GPR:
        """A stock GPR, on one row for each reading.

        The map keeps only each point's count, average and scatter, so the rows are made up to have exactly those.
        That changes no prediction, nor the marginal likelihood.
        """
        floor, scoring = PointStatistics.from_arrays(parameters), self.scoring
        entries, values = np.arange(*floor.starts[row : row + 2]), scoring.values(parameters)[row]
        count, noise = floor.count[entries], values[scoring.noise]
        y, first = np.repeat(floor.mean[entries], count), (np.cumsum(count) - count)[count > 1]
        half_range = np.sqrt(floor.scatter[entries][count > 1] / 2)
        y[first] += half_range
        y[first + 1] -= half_range
        mean_function = self.mean.with_values(values[scoring.of_mean])
        if self.has_own_mean:
            gpflow.set_trainable(mean_function, True)
        return gpflow.models.GPR(
            (np.repeat(floor.points[floor.point[entries]], count, axis=0), y[:, None]),
            self.kernel.with_values(values[scoring.of_kernel]),
            mean_function,
            likelihood=gpflow.likelihoods.Gaussian(noise, variance_lower_bound=min(1e-6, noise / 2)),
        )


def least_noise(floor: PointStatistics) -> float:
    """A twentieth of the floor's variance of repeats. A weak AP can read the same whole number many times, which is
    no promise about the next reading."""
    return max(floor.scatter.sum() / max((floor.count - 1).sum(), 10) / 20, 1e-6)
