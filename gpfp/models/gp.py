"""The DGP paper's exact GP (equations 5 to 12): a squared-exponential kernel and one noise level for each AP."""

from collections.abc import Sequence

import gpflow
import numpy as np
import tensorflow as tf

from gpfp.core.repeats import PointStatistics
from gpfp.models.base import Context, Parameters, Prediction, pack, unpack
from gpfp.models.batches import split_floor
from gpfp.models.exact import ExactGP
from gpfp.models.posterior import Regression
from gpfp.models.scoring import LENGTH, NOISE, SIGNAL, Problems, evidence, maximise

CORE = ExactGP("SquaredExponential", tf.float64)
USUAL_SIZE = 600
# The prior is weak: one standard deviation is a factor of 7 on a length and 12 on a variance. There is no nugget.
PRIOR_SPREAD = np.array([2.0, 2.5, 1e-3, 2.5])
NO_NUGGET = 1e-20
LEAST_VARIANCE = 1e-4
LEAST_NOISE_SHARE = 0.05
"""Of the variance of repeats on the floor."""


def fit(
    floors: Sequence[PointStatistics], context: Context, like: Sequence[Parameters] | None = None
) -> list[Parameters]:
    regions = [split_floor(floor, USUAL_SIZE) for floor in floors]
    means = [floor.total(floor.mean) / np.maximum(np.diff(floor.starts), 1) for floor in floors]
    if like is None:
        ends = np.cumsum([floor.ap_count for floor in floors])
        groups = np.split(np.arange(ends[-1]), ends[:-1])
        guesses = [_guess(floor, mean, context.spacing) for floor, mean in zip(floors, means, strict=True)]
        start, centre = map(np.concatenate, zip(*guesses, strict=True))
        problems = Problems.of(list(zip(floors, regions, means, groups, strict=True)))
        logs = np.split(maximise(CORE, problems, start, centre, PRIOR_SPREAD), ends[:-1])
        for floor, own in zip(floors, logs, strict=True):
            # A weak AP can read the same whole number many times, which is no promise about the next reading.
            usual = floor.scatter.sum() / max((floor.count - 1).sum(), 10)
            own[:, NOISE] = np.maximum(own[:, NOISE], np.log(max(usual * LEAST_NOISE_SHARE, 1e-6)))
    else:
        logs = [parameters["log_hyperparameters"] for parameters in like]
    return [
        {**pack(floor), "region": region, "prior_mean": mean, "log_hyperparameters": floor_logs}
        for floor, region, mean, floor_logs in zip(floors, regions, means, logs, strict=True)
    ]


def _guess(floor: PointStatistics, mean: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """[APs, 4] where the search starts, from each AP's moments; and the prior's centre, from the floor's."""
    sizes, freedom = np.diff(floor.starts), floor.total(floor.count - 1.0)
    between, within = floor.total((floor.mean - mean[floor.ap]) ** 2), floor.total(floor.scatter)
    signal = np.median(between[sizes > 1] / (sizes[sizes > 1] - 1)) if (sizes > 1).any() else 25.0
    noise = within.sum() / freedom.sum() if freedom.sum() >= 10 else signal / 3
    signal, noise = max(signal, LEAST_VARIANCE), max(noise, LEAST_VARIANCE)
    own_signal = (between + signal) / sizes
    own_noise = (within + 2 * np.minimum(noise, own_signal)) / (freedom + 2)
    centre = np.log([spacing, signal, NO_NUGGET, noise]) + np.zeros((floor.ap_count, 1))
    # The length scale lies between the spacing of the points and the width of the area where the AP was heard.
    centre[:, LENGTH] += np.log(1.3 * np.cbrt(np.maximum(sizes, 4)))
    start = centre.copy()
    start[:, SIGNAL], start[:, NOISE] = np.log(own_signal), np.log(own_noise)
    # Many repeats pin the points' means down, and it takes a shorter length scale to pass through them all.
    start[:, LENGTH] -= np.minimum(np.log(1 + freedom / sizes) / 2, 1.2)
    return start, centre


def predict(parameters: Parameters, xy: np.ndarray, unknown: bool = True) -> Prediction:
    floor, prior_mean = unpack(parameters), parameters["prior_mean"]
    length, signal, noise = np.exp(parameters["log_hyperparameters"][:, [LENGTH, SIGNAL, NOISE]].T)
    y, y_noise = floor.mean - prior_mean[floor.ap], noise[floor.ap] / floor.count
    posterior = Regression(CORE, floor, parameters["region"], y, y_noise, length, signal).posterior(xy, unknown)
    mean = posterior.mean + prior_mean[:, None]
    return Prediction(mean, np.broadcast_to(noise[:, None], mean.shape), posterior.variance if unknown else None)


def log_marginal_likelihoods(parameters: Parameters) -> np.ndarray:
    """[APs] equation 12, of the raw readings."""
    floor = unpack(parameters)
    problems = Problems.of([(floor, parameters["region"], parameters["prior_mean"], np.arange(floor.ap_count))])
    return evidence(CORE, problems, parameters["log_hyperparameters"], np.ones(floor.ap_count, bool))[0]


def as_gpflow(parameters: Parameters, ap: int) -> gpflow.models.GPR:
    """One AP's fit as a stock model, on one row for each reading.

    The map keeps only each point's count, mean and scatter, so the rows are made up to have exactly those.
    That changes no prediction, nor the marginal likelihood.
    """
    floor = unpack(parameters)
    entries = np.arange(*floor.starts[ap : ap + 2])
    count = floor.count[entries]
    y, first = np.repeat(floor.mean[entries], count), (np.cumsum(count) - count)[count > 1]
    half_range = np.sqrt(floor.scatter[entries][count > 1] / 2)
    y[first] += half_range
    y[first + 1] -= half_range
    length, signal, noise = np.exp(parameters["log_hyperparameters"][ap, [LENGTH, SIGNAL, NOISE]])
    return gpflow.models.GPR(
        (np.repeat(floor.points[floor.point[entries]], count, axis=0), y[:, None]),
        gpflow.kernels.SquaredExponential(signal, length),
        gpflow.mean_functions.Constant(parameters["prior_mean"][ap]),
        likelihood=gpflow.likelihoods.Gaussian(noise, variance_lower_bound=min(1e-6, noise / 2)),
    )
