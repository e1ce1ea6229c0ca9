"""The marginal likelihood of many APs at once, and the priors on their hyperparameters.

A reading is mean(x) + f(x) + offset + noise. The offset, of variance `nugget`, is shared by the repeats at a point,
so their average has variance nugget + noise / count, and their scatter speaks of the noise alone.

Each AP on each floor has a row of coordinates: the kernel's, the log nugget, the log noise, and the mean function's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import tensorflow_probability as tfp

from gpfp.core.errors import InputError
from gpfp.core.parallel import in_threads, one_blas_thread
from gpfp.core.repeats import PointStatistics
from gpfp.models import exact
from gpfp.models.ascent import Objective, Score
from gpfp.models.base import Parameters, hyperparameter_columns, hyperparameter_table
from gpfp.models.batches import Batch, batches, divided_aps
from gpfp.models.graphs import spec, traced
from gpfp.models.kernels import Kernel
from gpfp.models.means import Mean
from gpfp.models.templates import slope_and_curvature

_normal = traced(
    lambda x, centre, sd: slope_and_curvature(tfp.distributions.Normal(centre, sd).log_prob, x), *[spec(2)] * 3
)


@dataclass(frozen=True)
class WeakPriors:
    """The standard deviations of Normal priors on the hyperparameters that have no prior of their own. They are
    centred on guesses from the survey, and keep an AP with a few readings from a variance or a length of zero."""

    log_length: float = 2.0
    log_variance: float = 2.5
    """Of the signal, the nugget and any other parameter of the kernel."""
    log_noise: float = 2.5
    corner_level: float = 50.0
    """In dB, of the mean function at the corners of the floor, around the AP's average reading."""


@dataclass(frozen=True, eq=False)
class Problems:
    """Independent GP regressions, as runs of entries. A dense floor gives several to one `row` of coordinates."""

    xy: np.ndarray
    y: np.ndarray
    """The average reading at each point."""
    count: np.ndarray
    scatter: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    row: np.ndarray

    @classmethod
    def of(cls, floors: Sequence[PointStatistics], regions: Sequence[np.ndarray]) -> Self:
        """One for each AP and region. The rows are the floors' APs, one floor after the other."""
        columns: list[tuple[np.ndarray, ...]] = []
        for floor, region, first_row in zip(floors, regions, first_rows(floors), strict=False):
            piece = region[floor.point] * divided_aps(floor, region)[floor.ap]
            key = floor.ap.astype(np.int64) * (region.max() + 1) + piece
            order = np.argsort(key, kind="stable")
            _, first, sizes = np.unique(key, return_index=True, return_counts=True)
            entries = floor.points[floor.point], floor.mean, floor.count, floor.scatter
            columns.append((*(column[order] for column in entries), sizes, first_row + floor.ap[first]))
        xy, y, count, scatter, sizes, rows = map(np.concatenate, zip(*columns, strict=True))
        return cls(xy, y, count, scatter, np.cumsum(sizes) - sizes, sizes, rows)


def first_rows(floors: Sequence[PointStatistics]) -> np.ndarray:
    """[floors + 1] where each floor's APs begin among the rows."""
    return np.cumsum([0, *(floor.ap_count for floor in floors)])


class Scoring:
    def __init__(self, kernel: Kernel, mean: Mean, priors: WeakPriors) -> None:
        self.kernel, self.mean, self.priors = kernel, mean, priors
        self.nugget, self.noise = len(kernel.names), len(kernel.names) + 1
        self.of_kernel, self.of_covariance = slice(self.nugget), slice(self.noise + 1)
        self.of_mean = slice(self.noise + 1, None)
        self.names = [*kernel.names, "offset_variance", "likelihood.variance", *mean.names]
        self.is_log = np.concatenate([kernel.is_log, [True, True], mean.is_log])
        self.trainable = np.concatenate([kernel.trainable, [True, True], mean.trainable])
        self.in_mean = np.arange(len(self.names)) > self.noise

    def table(self, rows: np.ndarray) -> Parameters:
        """Coordinates as a floor's table of hyperparameters."""
        kernel, variances, mean = np.split(rows, [self.nugget, self.noise + 1], axis=1)
        values = np.hstack([self.kernel.to_values(kernel), np.exp(variances), self.mean.to_values(mean)])
        return hyperparameter_table(self.names, values)

    def values(self, parameters: Parameters) -> np.ndarray:
        """[APs, columns] a fitted floor's hyperparameters."""
        return hyperparameter_columns(parameters, self.names)

    def rows(self, parameters: Parameters) -> np.ndarray:
        """The reverse of `table`."""
        kernel, variances, mean = np.split(self.values(parameters), [self.nugget, self.noise + 1], axis=1)
        with np.errstate(divide="ignore"):
            return np.hstack([self.kernel.to_coordinates(kernel), np.log(variances), self.mean.to_coordinates(mean)])

    @one_blas_thread()
    def evidence(self, problems: Problems, rows: np.ndarray, active: np.ndarray) -> Score:
        """For the active rows, the log marginal likelihood of the raw readings."""
        differentiated = self.kernel.graphs().differentiated

        def score(batch: Batch) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
            numbers, entries, starts = batch
            own, count, sizes = rows[problems.row[numbers]], problems.count[entries], problems.sizes[numbers]
            xy, (nugget, noise) = problems.xy.take(entries, axis=0), np.exp(own[:, [self.nugget, self.noise]]).T
            mean, mean_derivatives = self.mean.differentiated(own[:, self.of_mean], xy, starts)
            centred = xy - xy[starts[:-1]].repeat(sizes, axis=0) * self.kernel.is_stationary
            matrices = np.asarray(differentiated(own[:, self.of_kernel], centred, starts))
            of_averages = (
                problems.y[entries] - mean,
                mean_derivatives,
                nugget.repeat(sizes),
                noise.repeat(sizes) / count,
            )
            value, gradient, information = result = exact.score(matrices, starts, *of_averages)
            of_repeats = count - 1, problems.scatter[entries], np.log(2 * np.pi * count)
            freedom, scatter, normaliser = (np.add.reduceat(values, starts[:-1]) for values in of_repeats)
            value -= (scatter / noise + normaliser + freedom * np.log(2 * np.pi * noise)) / 2
            gradient[:, self.noise] += (scatter / noise - freedom) / 2
            information[:, self.noise, self.noise] += freedom / 2
            return problems.row[numbers], result

        total = Score.zeros(*rows.shape)
        for part in in_threads(score, list(batches(problems.starts, problems.sizes * active[problems.row]))):
            total.add(*part)
        return total

    def covariance_prior(self, rows: np.ndarray, centre: np.ndarray, score: Score) -> Score:
        """Adds to the score the kernel's own priors, and weak ones around `centre` for the other columns."""
        priors, kernel = self.priors, self.kernel
        sd = [
            *np.where(kernel.scales[0], priors.log_length, priors.log_variance),
            priors.log_variance,
            priors.log_noise,
        ]
        weak = np.flatnonzero(
            np.append(kernel.trainable & ~kernel.has_prior, np.isfinite(centre[0, self.nugget :][:2]))
        )
        value, slope, curvature = map(np.asarray, _normal(rows[:, weak], centre[:, weak], np.array(sd)[None, weak]))
        _add_independent(score, weak, value.sum(axis=1), slope, curvature)
        _add_independent(score, np.arange(self.nugget), *kernel.log_prior(rows[:, self.of_kernel]))
        return score

    def mean_prior(self, rows: np.ndarray, corners: np.ndarray, average: np.ndarray, score: Score) -> Score:
        """Adds the mean function's own priors, and a weak one on its level at `corners` [rows, 4, 2]. That holds any
        mean function in bounds, whatever its parameters are."""
        if not self.mean.trainable.any():
            return score
        own = rows[:, self.of_mean]
        at_corners = self.mean.differentiated(own, corners.reshape(-1, 2), 4 * np.arange(len(rows) + 1))
        level, derivatives = (values.reshape(len(rows), 4, *values.shape[1:]) for values in at_corners)
        value, slope, curvature = map(
            np.asarray, _normal(level, average[:, None], np.array([[self.priors.corner_level]]))
        )
        score.value[:] += value.sum(axis=1)
        score.gradient[:, self.of_mean] += np.einsum("rc,rcm->rm", slope, derivatives)
        score.information[:, self.of_mean, self.of_mean] += np.einsum(
            "rcm,rc,rcn->rmn", derivatives, curvature, derivatives
        )
        _add_independent(score, np.flatnonzero(self.in_mean), *self.mean.log_prior(own))
        return score

    def better_start(self, objective: Objective, guess: np.ndarray) -> np.ndarray:
        """For each row, the better of our guess and the kernel as it came, if the user chose its values."""
        kernel, everything = self.kernel, np.ones(len(guess), bool)
        chosen = not np.allclose(kernel.given[kernel.trainable], 0)  # GPflow's defaults are all 1
        if kernel.is_isotropic and not kernel.has_prior.any() and not chosen:
            return guess
        given = guess.copy()
        given[:, self.of_kernel] = kernel.given
        ours = np.nan_to_num(objective(guess, everything).value, nan=-np.inf, neginf=-np.inf)
        theirs = np.full(len(guess), -np.inf)
        if chosen or np.isinf(ours).any():
            theirs = np.nan_to_num(objective(given, everything).value, nan=-np.inf, neginf=-np.inf)
        if np.isinf(np.maximum(ours, theirs)).any():
            raise InputError(
                "the readings have no finite probability under this kernel and mean function; check that the kernel "
                "is positive definite, and that each parameter starts where its prior allows"
            )
        return np.where((theirs > ours)[:, None], given, guess)


def _add_independent(
    score: Score, columns: np.ndarray, value: np.ndarray, slope: np.ndarray, curvature: np.ndarray
) -> None:
    score.value[:] += value
    score.gradient[:, columns] += slope
    score.information[:, columns, columns] += curvature
