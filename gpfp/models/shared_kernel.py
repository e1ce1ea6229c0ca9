"""What `hgp` and `dgp` share: one kernel for a floor's APs, a path-loss mean for each, and the drift.

reading = mean(x) + f(x) + offset of the point + noise of the scan + drift of the day and phone
"""

from collections.abc import Sequence
from dataclasses import replace

import gpflow
import numpy as np
from scipy import stats

from gpfp.core.geometry import diameter
from gpfp.core.parallel import in_threads
from gpfp.core.repeats import PointStatistics
from gpfp.models.ascent import Score, maximise
from gpfp.models.base import Context, FloorReadings, Parameters
from gpfp.models.batches import split_floor
from gpfp.models.means import Mean, fixed_constant
from gpfp.models.path_loss import PathLoss
from gpfp.models.posterior import Posterior, Regression
from gpfp.models.regression import ExactModel
from gpfp.models.scoring import Problems, Scoring, WeakPriors, first_rows

REGION_SIZE = 130
"""A floor is solved in regions if its APs have more points than this."""
# A few numbers a floor need no more readings than this, in blocks no larger.
SCORED_ENTRIES, SCORED_SIZE = 6000, 100
MEDIAN_SQUARE = stats.chi2(1).median()


class SharedKernelModel(ExactModel):
    removes_gains = True

    def __init__(
        self,
        kernel: gpflow.kernels.Kernel | None = None,
        mean_function: gpflow.functions.Function | None = None,
        priors: WeakPriors = WeakPriors(),
    ) -> None:
        super().__init__(gpflow.kernels.Matern12() if kernel is None else kernel, mean_function, PathLoss, priors)

    def plain_fits(
        self, floors: Sequence[FloorReadings], context: Context, like: Sequence[Parameters] | None
    ) -> list[Parameters]:
        """Each floor's points and hyperparameters, with variances that are the same everywhere."""
        statistics, scoring = [floor.statistics for floor in floors], self.scoring
        regions, starts = [split_floor(floor, REGION_SIZE) for floor in statistics], first_rows(statistics)[1:-1]
        rows = np.concatenate([scoring.rows(fit) for fit in like]) if like else self._shared_rows(statistics, context)
        if self.has_own_mean:
            means = in_threads(lambda floor: self.mean.start(floor, context, everything=True), statistics)
            rows = np.hstack([rows[:, scoring.of_covariance], np.concatenate(list(means))])
        of_floors = np.split(self.with_fitted_means(statistics, regions, rows, context.spacing), starts)
        return [
            floor.to_arrays(np.float32) | scoring.table(own) | {"region": region, "weak": np.array(context.weak)}
            for floor, own, region in zip(statistics, of_floors, regions, strict=True)
        ]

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

    def variances(self, parameters: Parameters) -> tuple[float, float]:
        """The floor's variances of a point's offset and of a scan's noise."""
        nugget, noise = self.scoring.values(parameters)[0, [self.scoring.nugget, self.scoring.noise]].tolist()
        return nugget, noise

    def plain_regression(self, parameters: Parameters) -> Regression:
        floor, rows, scoring = PointStatistics.from_arrays(parameters), self.scoring.rows(parameters), self.scoring
        (nugget, noise), y = (
            self.variances(parameters),
            floor.mean - self.mean.at_entries(rows[:, scoring.of_mean], floor),
        )
        return Regression(
            self.kernel, rows[:, scoring.of_kernel], floor, parameters["region"], y, nugget + noise / floor.count
        )

    def prior_mean(self, parameters: Parameters, xy: np.ndarray) -> np.ndarray:
        """[APs, places]"""
        return self.mean.at(self.scoring.rows(parameters)[:, self.scoring.of_mean], xy).astype(np.float32)

    def modules(self, parameters: Parameters, row: int) -> tuple[gpflow.kernels.Kernel, gpflow.functions.Function]:
        """One AP's kernel and mean function, with their fitted values."""
        values, scoring = self.scoring.values(parameters)[row], self.scoring
        return self.kernel.with_values(values[scoring.of_kernel]), self.mean.with_values(values[scoring.of_mean])

    def drift(self, fits: Sequence[Parameters], left_out: Sequence[Posterior], context: Context) -> np.ndarray:
        """The variance that another day and phone add to a reading.

        A survey is seldom long enough to show it. But what differs from one visit to the next also differs between
        neighbouring points and between scans, where it shows as leave-one-out errors beyond the noise, and as gains.
        The survey has one draw of it, and a new reading another. The median keeps sharp peaks from counting.
        """
        excess = [
            posterior.residual**2 / MEDIAN_SQUARE - self.variances(fit)[1] / fit["count"].astype(float)
            for fit, posterior in zip(fits, left_out, strict=True)
        ]
        seen = max(np.median(np.concatenate(excess)), 0) + context.gain_variance + context.left_gain_variance
        return np.array(min(2 * seen, context.tuning.model.most_drift))
