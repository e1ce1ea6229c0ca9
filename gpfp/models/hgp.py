"""A heteroscedastic GP: a floor's APs share one Matérn 1/2 kernel, and each has a variance that varies over the floor.

    reading = weak + f(x) + offset of the point + noise of the scan

All variances of an AP are multiplied by a scale s(x): the local mean of its squared leave-one-point-out residuals,
in units of what the model expected. Where the AP was not heard, its mean fades to a weak signal.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import tensorflow as tf

from gpfp.core.neighbours import Neighbours, spread_over
from gpfp.core.parallel import in_threads
from gpfp.core.repeats import PointStatistics
from gpfp.models.base import Context, Parameters, Prediction, pack, unpack
from gpfp.models.batches import split_floor
from gpfp.models.exact import ExactGP
from gpfp.models.posterior import Regression
from gpfp.models.scoring import Problems, maximise

CORE = ExactGP("Matern12", tf.float32)
USUAL_SIZE = 130
# Four numbers a floor need no more readings than this, in blocks no larger.
SCORED_ENTRIES, SCORED_SIZE = 6000, 100
PRIOR_SPREAD = np.array([1.5, 1.5, 1.5, 2.0])
# The smoothing of the scale is picked among these, by how well it predicts each point from the others.
BANDWIDTHS = (1.0, 3.0)
SHRINKAGES = (0.5, 1.0, 4.0)
# An AP's overall scale is drawn towards 1 as if by this many points.
AP_SHRINKAGE = 8
LARGEST_SURPRISE = 12
LOUD_DB = 35


def fit(
    floors: Sequence[PointStatistics], context: Context, like: Sequence[Parameters] | None = None
) -> list[Parameters]:
    logs = _pooled_hyperparameters(floors, context) if like is None else [p["log_hyperparameters"] for p in like]

    def fit_floor(number: int) -> Parameters:
        floor = floors[number]
        parameters = pack(floor) | {
            "region": split_floor(floor, USUAL_SIZE),
            "prior_mean": np.array(context.weak),
            "log_hyperparameters": logs[number],
        }
        surprise, expected = _surprise(parameters)
        trend = _trend(surprise, expected)
        surprise = np.minimum(surprise / _loudness_factor(expected, trend), LARGEST_SURPRISE)
        smoothing = _best_smoothing(floor, surprise, context.spacing) if like is None else like[number]["smoothing"]
        return parameters | {"surprise": surprise.astype(np.float32), "trend": trend, "smoothing": smoothing}

    return list(in_threads(fit_floor, range(len(floors))))


def predict(parameters: Parameters, xy: np.ndarray, unknown: bool = True) -> Prediction:
    floor, surprise, smoothing = unpack(parameters), parameters["surprise"], parameters["smoothing"]
    at_points = _scale(floor, surprise, Neighbours(floor.points, floor.points), *smoothing)[floor.ap, floor.point]
    overall = _overall_scale(floor, surprise)
    posterior = _regression(parameters, at_points / overall[floor.ap]).posterior(xy, unknown)
    scale = _scale(floor, surprise, Neighbours(floor.points, xy), *smoothing)
    scale *= _loudness_factor(posterior.mean, parameters["trend"].astype(np.float32))
    noise = scale * np.float32(np.exp(parameters["log_hyperparameters"][2:]).sum())
    mean = posterior.mean + np.float32(parameters["prior_mean"])
    return Prediction(mean, noise, scale * posterior.variance if unknown else None)


def _pooled_hyperparameters(floors: Sequence[PointStatistics], context: Context) -> np.ndarray:
    """[floors, 4]"""
    parts, guesses = [], []
    for number, floor in enumerate(floors):
        aps = np.ones(floor.ap_count, int)
        parts.append((floor, split_floor(floor, SCORED_SIZE), aps * context.weak, aps * number))
        signal = np.mean((floor.mean - context.weak) ** 2) + 1
        noise = (floor.scatter.sum() + 10) / ((floor.count - 1).sum() + 1)
        guesses.append(np.log([15 * context.spacing, signal, noise / 3, noise]))
    problems = Problems.of(parts)
    share = SCORED_ENTRIES / np.bincount(problems.group, problems.sizes, len(floors))
    drawn = np.random.default_rng(context.settings.seed).random(len(problems.sizes)) < share[problems.group]
    guess = np.array(guesses)
    return maximise(CORE, replace(problems, sizes=problems.sizes * drawn), guess, guess, PRIOR_SPREAD)


def _regression(parameters: Parameters, noise_scale: np.ndarray | float = 1.0) -> Regression:
    floor = unpack(parameters)
    length, signal, nugget, noise = np.exp(parameters["log_hyperparameters"])
    y, y_noise = floor.mean - parameters["prior_mean"], noise_scale * (nugget + noise / floor.count)
    aps = np.ones(floor.ap_count)
    return Regression(CORE, floor, parameters["region"], y, y_noise, aps * length, aps * signal)


def _surprise(parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """[E] the mean squared error of a point's readings, predicted from the other points, over its expected value;
    and that prediction, less the prior mean."""
    floor, noise = unpack(parameters), np.exp(parameters["log_hyperparameters"][3])
    held_out = _regression(parameters).posterior(np.zeros((0, 2)), variance=False)
    squared_error = held_out.residual**2 + floor.scatter / floor.count
    surprise = squared_error / (held_out.residual_variance + noise * (1 - 1 / floor.count))
    return np.minimum(surprise, LARGEST_SURPRISE), floor.mean - parameters["prior_mean"] - held_out.residual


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
