"""Hyperparameters by Fisher scoring of the marginal likelihood, for many APs at once.

A reading is f(x) + offset + noise. The offset, of variance `nugget`, is shared by the repeats at a point, so their
mean has variance nugget + noise / count, and their scatter speaks of the noise alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpfp.core.parallel import in_threads
from gpfp.core.repeats import PointStatistics
from gpfp.models.batches import Batch, batches, divided_aps
from gpfp.models.exact import ExactGP

LENGTH, SIGNAL, NUGGET, NOISE = range(4)
"""The columns of an array of log hyperparameters. The last three are variances."""

MOST_STEPS = 12
LONGEST_STEP = 1.5
SETTLED_NATS = 0.03
# From derivatives by a factor on all variances to derivatives by the signal variance alone.
TO_SIGNAL = np.array([[1, 0, 0, 0], [0, 1, -1, -1], [0, 0, 1, 0], [0, 0, 0, 1.0]])


@dataclass(frozen=True, eq=False)
class Problems:
    """Independent GP regressions, as runs of entries. Those of one `group` share their hyperparameters."""

    xy: np.ndarray
    y: np.ndarray
    """The mean at each point, less the prior mean."""
    count: np.ndarray
    scatter: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    group: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[tuple[PointStatistics, np.ndarray, np.ndarray, np.ndarray]]) -> Self:
        """One for each AP and region. A part is a floor's statistics, regions [P], prior means and groups [A]."""
        columns: list[tuple[np.ndarray, ...]] = []
        for floor, region, prior_mean, group in parts:
            key = (
                floor.ap.astype(np.int64) * (region.max() + 1)
                + region[floor.point] * divided_aps(floor, region)[floor.ap]
            )
            order = np.argsort(key, kind="stable")
            _, first, sizes = np.unique(key, return_index=True, return_counts=True)
            entries = floor.points[floor.point], floor.mean - prior_mean[floor.ap], floor.count, floor.scatter
            columns.append((*(column[order] for column in entries), sizes, group[floor.ap[first]]))
        xy, y, count, scatter, sizes, groups = map(np.concatenate, zip(*columns, strict=True))
        return cls(xy, y, count, scatter, np.cumsum(sizes) - sizes, sizes, groups)


def evidence(
    gp: ExactGP, problems: Problems, logs: np.ndarray, active: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the active groups, the raw readings' log marginal likelihood [G], its gradient and Fisher information."""
    value, gradient, fisher = np.zeros(len(logs)), np.zeros((len(logs), 4)), np.zeros((len(logs), 4, 4))

    def score(batch: Batch) -> tuple[np.ndarray, ...]:
        numbers, entries, real = batch
        group, count = problems.group[numbers], problems.count[entries]
        length, signal, nugget, noise = np.exp(logs[group]).T[:, :, None]
        of_means = gp.score(
            problems.xy[entries] / length[:, :, None],
            problems.y[entries] * real / np.sqrt(signal),
            real * nugget / signal,
            real * noise / signal / count,
            real.astype(float),
        )
        level, slope, information = (tensor.numpy() for tensor in of_means)
        slope, information = slope @ TO_SIGNAL.T, TO_SIGNAL @ information @ TO_SIGNAL.T
        freedom, scatter = (real * (count - 1)).sum(axis=1), (real * problems.scatter[entries] / noise).sum(axis=1)
        normaliser = real * (np.log(2 * np.pi * signal * count) + (count - 1) * np.log(2 * np.pi * noise))
        slope[:, NOISE] += (scatter - freedom) / 2
        information[:, NOISE, NOISE] += freedom / 2
        return group, level - (scatter + normaliser.sum(axis=1)) / 2, slope, information

    for group, *parts in in_threads(score, list(batches(problems.starts, problems.sizes * active[problems.group]))):
        for total, part in zip((value, gradient, fisher), parts, strict=True):
            np.add.at(total, group, part)
    return value, gradient, fisher


def maximise(gp: ExactGP, problems: Problems, start: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """[G, 4] the most probable log hyperparameters under a Gaussian prior with this centre [G, 4] and spread [4]."""
    logs, best, active = start.copy(), np.full(len(start), -np.inf), np.ones(len(start), bool)
    step, last_slope = np.zeros((2, *start.shape))
    for count in range(MOST_STEPS):
        trial = logs + step
        value, slope, information = evidence(gp, problems, trial, active)
        value -= (((trial - centre) / spread) ** 2).sum(axis=1) / 2
        better = active & (value > best)
        slope, information = (slope - (trial - centre) / spread**2)[better], information[better] + np.diag(spread**-2.0)
        if count:
            information = _corrected(information, step[better], last_slope[better] - slope)
        logs[better], best[better], last_slope[better] = trial[better], value[better], slope
        ascent = np.linalg.solve(information, slope[:, :, None])[:, :, 0]
        step[active] /= 3
        step[better] = ascent / np.maximum(1, np.abs(ascent).max(axis=1, keepdims=True) / LONGEST_STEP)
        active &= np.abs(step).max(axis=1) > 0.02
        active[better] &= (ascent * slope).sum(axis=1) / 2 > SETTLED_NATS
        if not active.any():
            break
    # The last step is too small to be worth checking.
    return logs + step * ~active[:, None]


def _corrected(information: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Scoring creeps where the model is wrong, so the curvature along the last step is put right from how the slope
    changed: a damped BFGS update (Nocedal and Wright, Numerical Optimization, procedure 18.2)."""
    foreseen = (information @ step[:, :, None])[:, :, 0]
    expected, seen = (foreseen * step).sum(axis=1, keepdims=True), (change * step).sum(axis=1, keepdims=True)
    trust = np.minimum(1, 0.7 * expected / np.maximum(expected - seen, expected / 2))
    change = trust * change + (1 - trust) * foreseen
    added, removed = change / np.sqrt((change * step).sum(axis=1, keepdims=True)), foreseen / np.sqrt(expected)
    return information + added[:, :, None] * added[:, None] - removed[:, :, None] * removed[:, None]
