"""A heteroscedastic GP: a floor's APs share one Matérn 1/2 kernel, and each has a variance that varies over the floor.

    reading = weak + f(x) + offset of the point + noise of the scan

All variances of an AP are multiplied by a scale s(x): the local mean of its squared leave-one-point-out residuals,
in units of what the model expected. Where the AP was not heard, its mean fades to a weak signal.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import gpflow
import numpy as np

from gpfp.core.errors import InputError
from gpfp.core.neighbours import Neighbours, spread_over
from gpfp.core.parallel import in_threads
from gpfp.core.repeats import PointStatistics
from gpfp.models.ascent import Score, maximise
from gpfp.models.base import Context, FloorReadings, Parameters, Prediction, pack, unpack
from gpfp.models.batches import split_floor
from gpfp.models.posterior import Regression
from gpfp.models.regression import ExactModel
from gpfp.models.scoring import Problems, WeakPriors, first_rows

USUAL_SIZE = 130
# Four numbers a floor need no more readings than this, in blocks no larger.
SCORED_ENTRIES, SCORED_SIZE = 6000, 100
# The smoothing of the scale is picked among these, by how well it predicts each point from the others.
BANDWIDTHS = (1.0, 3.0)
SHRINKAGES = (0.5, 1.0, 4.0)
# An AP's overall scale is drawn towards 1 as if by this many points.
AP_SHRINKAGE = 8
LARGEST_SURPRISE = 12
LOUD_DB = 35


class HeteroscedasticGP(ExactModel):
    name = "hgp"
    effort = 0
    removes_gains = True

    def __init__(
        self,
        kernel: gpflow.kernels.Kernel | None = None,
        mean_function: gpflow.functions.Function | None = None,
        priors: WeakPriors = WeakPriors(1.5, 1.5, 2.0),
    ) -> None:
        super().__init__(gpflow.kernels.Matern12() if kernel is None else kernel, mean_function, priors)

    def fit(
        self, floors: Sequence[FloorReadings], context: Context, like: Sequence[Parameters] | None = None
    ) -> list[Parameters]:
        statistics, scoring = [floor.statistics for floor in floors], self.scoring
        regions = [split_floor(floor, USUAL_SIZE) for floor in statistics]
        rows = self._pooled_rows(statistics, context) if like is None else np.concatenate(list(map(scoring.rows, like)))
        rows = np.split(self.with_fitted_means(statistics, regions, rows, context.spacing), first_rows(statistics)[1:])

        def fit_floor(number: int) -> Parameters:
            floor = statistics[number]
            parameters = pack(floor) | scoring.table(rows[number])
            parameters |= {"region": regions[number], "weak": np.array(context.weak)}
            surprise, expected = self._surprise(parameters)
            trend = _trend(surprise, expected)
            surprise = np.minimum(surprise / _loudness_factor(expected, trend), LARGEST_SURPRISE)
            smoothing = _best_smoothing(floor, surprise, context.spacing) if like is None else like[number]["smoothing"]
            return parameters | {"surprise": surprise.astype(np.float32), "trend": trend, "smoothing": smoothing}

        return list(in_threads(fit_floor, range(len(floors))))

    def predict(self, parameters: Parameters, xy: np.ndarray, survey_variance: bool = True) -> Prediction:
        floor, surprise, smoothing = unpack(parameters), parameters["surprise"], parameters["smoothing"]
        rows, scoring = self.scoring.rows(parameters), self.scoring
        at_points = _scale(floor, surprise, Neighbours(floor.points, floor.points), *smoothing)[floor.ap, floor.point]
        overall = _overall_scale(floor, surprise)
        posterior = self._regression(parameters, at_points / overall[floor.ap]).posterior(xy, survey_variance)
        mean = posterior.mean + self.mean.at(rows[:, scoring.of_mean], xy).astype(np.float32)
        scale = _scale(floor, surprise, Neighbours(floor.points, xy), *smoothing)
        scale *= _loudness_factor(mean - np.float32(parameters["weak"]), parameters["trend"].astype(np.float32))
        noise = scale * np.float32(np.exp(rows[0, [scoring.nugget, scoring.noise]]).sum())
        return Prediction(mean, noise, None if posterior.variance is None else scale * posterior.variance)

    def as_gpflow(self, parameters: Parameters, row: int, gain_variance: float) -> gpflow.models.GPModel:
        raise InputError("an hgp map has no GPflow model")

    def _pooled_rows(self, floors: Sequence[PointStatistics], context: Context) -> np.ndarray:
        """The rows of all APs, with the covariance that suits each floor's APs together."""
        scoring, regions = self.scoring, [split_floor(floor, SCORED_SIZE) for floor in floors]
        floor_of = np.repeat(np.arange(len(floors)), [floor.ap_count for floor in floors])
        means = np.concatenate([self.mean.start(floor) + context.weak * self.has_own_mean for floor in floors])

        def guess(means: np.ndarray) -> np.ndarray:
            guesses = []
            for floor, own in zip(floors, np.split(means, first_rows(floors)[1:]), strict=False):
                signal = np.mean((floor.mean - self.mean.at_entries(own, floor)) ** 2) + 1
                noise = (floor.scatter.sum() + 10) / ((floor.count - 1).sum() + 1)
                kernel = self.kernel.scaled_to(np.array([15 * context.spacing]), np.array([signal]))[0]
                guesses.append([*kernel, np.log(noise / 3), np.log(noise), *np.zeros(means.shape[1])])
            return np.array(guesses)

        def rows_of(shared: np.ndarray) -> np.ndarray:
            return np.hstack([shared[floor_of, scoring.of_covariance], means])

        means = self.with_fitted_means(floors, regions, rows_of(guess(means)), context.spacing)[:, scoring.of_mean]
        centre, problems = guess(means), Problems.of(floors, regions)
        share = SCORED_ENTRIES / np.bincount(floor_of[problems.row], problems.sizes, len(floors))
        drawn = np.random.default_rng(context.seed).random(len(problems.sizes)) < share[floor_of[problems.row]]
        problems = replace(problems, sizes=problems.sizes * drawn)

        def objective(shared: np.ndarray, active: np.ndarray) -> Score:
            evidence = scoring.evidence(problems, rows_of(shared), active[floor_of])
            return scoring.covariance_prior(shared, centre, Score.zeros(*shared.shape).add(floor_of, evidence))

        start = scoring.better_start(objective, centre)
        return rows_of(maximise(objective, start, scoring.trainable & ~scoring.in_mean, scoring.is_log))

    def _regression(self, parameters: Parameters, noise_scale: np.ndarray | float = 1.0) -> Regression:
        floor, rows, scoring = unpack(parameters), self.scoring.rows(parameters), self.scoring
        nugget, noise = np.exp(rows[0, [scoring.nugget, scoring.noise]])
        y = floor.mean - self.mean.at_entries(rows[:, scoring.of_mean], floor)
        y_noise = noise_scale * (nugget + noise / floor.count)
        return Regression(self.kernel, rows[:, scoring.of_kernel], floor, parameters["region"], y, y_noise)

    def _surprise(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
        """[E] the mean squared error of a point's readings, predicted from the other points, over its expected value;
        and that prediction, less the prior mean."""
        floor, noise = unpack(parameters), self.scoring.values(parameters)[0, self.scoring.noise]
        held_out = self._regression(parameters).posterior(np.zeros((0, 2)), variance=False)
        squared_error = held_out.residual**2 + floor.scatter / floor.count
        surprise = squared_error / (held_out.residual_variance + noise * (1 - 1 / floor.count))
        return np.minimum(surprise, LARGEST_SURPRISE), floor.mean - parameters["weak"] - held_out.residual


def _trend(surprise: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The slope and pivot of log surprise against the level: a weak signal has less room to vary than a strong one."""
    level = np.clip(level, 0, LOUD_DB)
    centred = level - level.mean()
    slope = centred @ (surprise / (surprise.mean() + 1e-9) - 1) / (centred @ centred + 30**2)
    return np.array([np.clip(slope, -0.1, 0.1), level.mean()])


def _loudness_factor(level: np.ndarray, trend: np.ndarray) -> np.ndarray:
    return np.exp(trend[0] * (np.clip(level, 0, LOUD_DB) - trend[1]))


def _overall_scale(floor: PointStatistics, surprise: np.ndarray) -> np.ndarray:
    return (floor.total(surprise) + AP_SHRINKAGE) / (np.diff(floor.starts) + AP_SHRINKAGE)


def _scale(
    floor: PointStatistics, surprise: np.ndarray, near: Neighbours, bandwidth: float, shrinkage: float, skip: int = 0
) -> np.ndarray:
    """[APs, places] the local mean of the surprise, drawn towards the AP's own."""
    weights, overall = near.weights(bandwidth, skip), _overall_scale(floor, surprise)
    scale = spread_over(floor.table(surprise - overall[floor.ap]), weights)
    scale /= spread_over(floor.table(np.ones_like(surprise)), weights) + np.float32(shrinkage)
    scale += overall[:, None].astype(np.float32)
    return scale


def _best_smoothing(floor: PointStatistics, surprise: np.ndarray, spacing: float) -> np.ndarray:
    near = Neighbours(floor.points, floor.points)

    def loss(smoothing: tuple[float, float]) -> float:
        scale = _scale(floor, surprise, near, *smoothing, skip=1)[floor.ap, floor.point]
        return float(np.sum(np.log(scale) + surprise / scale))

    choices = list(product(spacing * np.array(BANDWIDTHS), SHRINKAGES))
    return np.array(min(choices, key=loss) if len(floor.points) > 1 else choices[-1])
