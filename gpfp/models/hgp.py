"""A heteroscedastic GP: a floor's APs share one kernel, and each has variances that vary over the floor.

    reading = mean(x) + f(x) + offset of the point + noise of the scan

All variances of an AP are multiplied by its local scale; see `local_scale`.
"""

from collections.abc import Sequence
from dataclasses import replace

import gpflow
import numpy as np

from gpfp.core.geometry import diameter
from gpfp.core.parallel import in_threads
from gpfp.core.repeats import PointStatistics
from gpfp.models import local_scale
from gpfp.models.ascent import Score, maximise
from gpfp.models.base import Context, FloorReadings, Parameters, Prediction
from gpfp.models.batches import split_floor
from gpfp.models.hgp_model import FittedHeteroscedasticGP
from gpfp.models.means import Mean, fixed_constant
from gpfp.models.path_loss import PathLoss
from gpfp.models.posterior import Regression
from gpfp.models.regression import ExactModel
from gpfp.models.scoring import Problems, Scoring, WeakPriors, first_rows

REGION_SIZE = 130
"""A floor is solved in regions if its APs have more points than this."""
# A few numbers a floor need no more readings than this, in blocks no larger.
SCORED_ENTRIES, SCORED_SIZE = 6000, 100


class HeteroscedasticGP(ExactModel):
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
    removes_gains = True

    def __init__(
        self,
        kernel: gpflow.kernels.Kernel | None = None,
        mean_function: gpflow.functions.Function | None = None,
        priors: WeakPriors = WeakPriors(),
    ) -> None:
        super().__init__(gpflow.kernels.Matern12() if kernel is None else kernel, mean_function, PathLoss, priors)

    def fit(
        self, floors: Sequence[FloorReadings], context: Context, like: Sequence[Parameters] | None = None
    ) -> list[Parameters]:
        statistics, scoring = [floor.statistics for floor in floors], self.scoring
        regions, starts = [split_floor(floor, REGION_SIZE) for floor in statistics], first_rows(statistics)[1:-1]
        rows = np.concatenate([scoring.rows(fit) for fit in like]) if like else self._shared_rows(statistics, context)
        if self.has_own_mean:
            means = in_threads(lambda floor: self.mean.start(floor, context, everything=True), statistics)
            rows = np.hstack([rows[:, scoring.of_covariance], np.concatenate(list(means))])
        of_floors = np.split(self.with_fitted_means(statistics, regions, rows, context.spacing), starts)

        def fit_floor(number: int) -> Parameters:
            floor, own = statistics[number], {"region": regions[number], "weak": np.array(context.weak)}
            parameters = floor.to_arrays() | scoring.table(of_floors[number]) | own
            held_out = self._regression(parameters).posterior(np.zeros((0, 2)))
            scatter = np.exp(of_floors[number][0, scoring.noise]) * (1 - 1 / floor.count)
            misfit = (held_out.residual**2 + floor.scatter / floor.count) / (held_out.residual_variance + scatter)
            level, smoothing = (
                floor.mean - held_out.residual - context.weak,
                like[number]["smoothing"] if like else None,
            )
            return parameters | local_scale.fit(floor, misfit, level, smoothing, context.tuning)

        return list(in_threads(fit_floor, range(len(floors))))

    def _shared_rows(self, floors: Sequence[PointStatistics], context: Context) -> np.ndarray:
        """The rows of all APs, with the covariance that suits each floor's APs together."""
        scoring, regions = self.scoring, [split_floor(floor, SCORED_SIZE) for floor in floors]
        floor_of = np.repeat(np.arange(len(floors)), [floor.ap_count for floor in floors])
        if self.has_own_mean:
            # Residuals from a law that was searched for on the same readings would make the kernel too sure of it.
            scoring = Scoring(self.kernel, Mean(fixed_constant()), scoring.priors)
            means = np.full((len(floor_of), 1), context.weak)
        else:
            means = np.concatenate([self.mean.start(floor, context) for floor in floors])

        def guess(floor: PointStatistics, means: np.ndarray) -> list[float]:
            signal = np.mean((floor.mean - scoring.mean.at_entries(means, floor)) ** 2) + 1
            noise = (floor.scatter.sum() + 10) / ((floor.count - 1).sum() + 1)
            length = max(diameter(floor.points), context.spacing) / 2
            kernel = self.kernel.scaled_to(np.array([length]), np.array([signal]))[0]
            return [*kernel, np.log(noise), np.log(noise), *np.zeros(means.shape[1])]

        def guesses() -> np.ndarray:
            return np.array(list(map(guess, floors, np.split(means, first_rows(floors)[1:-1]))))

        def rows_of(shared: np.ndarray) -> np.ndarray:
            return np.hstack([shared[floor_of, scoring.of_covariance], means])

        means = self.with_fitted_means(floors, regions, rows_of(guesses()), context.spacing)[:, scoring.of_mean]
        centre, problems = guesses(), Problems.of(floors, regions)
        share = SCORED_ENTRIES / np.bincount(floor_of[problems.row], problems.sizes, len(floors))
        drawn = np.random.default_rng(context.seed).random(len(problems.sizes)) < share[floor_of[problems.row]]
        problems = replace(problems, sizes=problems.sizes * drawn)

        def objective(shared: np.ndarray, active: np.ndarray) -> Score:
            evidence = scoring.evidence(problems, rows_of(shared), active[floor_of])
            return scoring.covariance_prior(shared, centre, Score.zeros(*shared.shape).add(floor_of, evidence))

        start = scoring.better_start(objective, centre)
        return rows_of(maximise(objective, start, scoring.trainable & ~scoring.in_mean, scoring.is_log))

    def _regression(self, parameters: Parameters) -> Regression:
        """Once the local scale is known, a point where the AP is noisier than usual counts for less."""
        floor, rows, scoring = PointStatistics.from_arrays(parameters), self.scoring.rows(parameters), self.scoring
        nugget, noise = np.exp(rows[0, [scoring.nugget, scoring.noise]])
        y, y_noise = floor.mean - self.mean.at_entries(rows[:, scoring.of_mean], floor), nugget + noise / floor.count
        if "misfit" in parameters:
            at_points = local_scale.at(floor, parameters, floor.points)[floor.ap, floor.point]
            y_noise *= at_points / parameters["overall"][floor.ap]
        return Regression(self.kernel, rows[:, scoring.of_kernel], floor, parameters["region"], y, y_noise)

    def predict(self, parameters: Parameters, xy: np.ndarray) -> Prediction:
        regression, rows, scoring = self._regression(parameters), self.scoring.rows(parameters), self.scoring
        posterior = regression.posterior(xy)
        mean = posterior.mean + self.mean.at(rows[:, scoring.of_mean], xy).astype(np.float32)
        scale = local_scale.at(regression.floor, parameters, xy)
        scale *= local_scale.level_factor(mean - np.float32(parameters["weak"]), parameters["trend"].astype(np.float32))
        noise = np.float32(np.exp(rows[0, [scoring.nugget, scoring.noise]]).sum())
        return Prediction(mean, scale * noise, scale * posterior.variance)

    def as_gpflow(self, parameters: Parameters, row: int, gain_variance: float) -> FittedHeteroscedasticGP:
        values, scoring = self.scoring.values(parameters)[row], self.scoring
        modules = self.kernel.with_values(values[scoring.of_kernel]), self.mean.with_values(values[scoring.of_mean])
        noise = values[[scoring.nugget, scoring.noise]].sum()
        return FittedHeteroscedasticGP(*modules, self._regression(parameters), parameters, row, noise, gain_variance)
