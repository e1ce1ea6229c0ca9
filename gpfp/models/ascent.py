"""Fisher scoring: Newton's method with the information for a Hessian, on many independent problems at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

STEPS_A_COLUMN, FEWEST_STEPS = 3, 12
LONGEST_STEP, SHORTEST_STEP = 1.5, 0.02
SETTLED_NATS = 0.03


class Score(NamedTuple):
    """A log density for each of G problems with H unknowns."""

    value: np.ndarray
    """[G]"""
    gradient: np.ndarray
    """[G, H]"""
    information: np.ndarray
    """[G, H, H]"""

    @classmethod
    def zeros(cls, problems: int, unknowns: int) -> "Score":
        return cls(np.zeros(problems), np.zeros((problems, unknowns)), np.zeros((problems, unknowns, unknowns)))

    def add(self, problems: np.ndarray, parts: tuple[np.ndarray, ...]) -> "Score":
        """The parts' rows are of these problems, which ascend."""
        first = np.flatnonzero(np.diff(problems, prepend=-1))
        for total, part in zip(self, parts, strict=True):
            total[problems[first]] += part if len(first) == len(part) else np.add.reduceat(part, first)
        return self


Objective = Callable[[np.ndarray, np.ndarray], Score]
"""Scores coordinates [G, H]. Only the problems that are active [G] need to be scored."""


def maximise(objective: Objective, start: np.ndarray, free: np.ndarray, is_log: np.ndarray) -> np.ndarray:
    """[G, H] the coordinates of the maximum. Only the `free` [H] ones move, and those that are logs by small steps."""
    if not free.any():
        return start
    position, best, active = start.copy(), np.full(len(start), -np.inf), np.ones(len(start), bool)
    step, last_gradient, unit = np.zeros((3, len(start), free.sum()))
    is_log = is_log[free]
    for count in range(max(FEWEST_STEPS, STEPS_A_COLUMN * free.sum())):
        trial = position.copy()
        trial[:, free] += step
        value, gradient, information = objective(trial, active)
        better = active & (value > best) & np.isfinite(information[:, free][:, :, free]).all(axis=(1, 2))
        gradient, information = gradient[better][:, free], information[better][:, free][:, :, free]
        if count:
            information = _corrected(information, step[better], last_gradient[better] - gradient)
        position[better], best[better], last_gradient[better] = trial[better], value[better], gradient
        curvature = np.einsum("ghh->gh", information)
        curvature += 1e-13 * curvature + 1e-9  # for what the data leave open
        ascent = np.linalg.solve(information, gradient[:, :, None])[:, :, 0]
        step[active] /= 3
        step[better] = ascent / np.maximum(1, np.abs(ascent * is_log).max(axis=1, keepdims=True) / LONGEST_STEP)
        unit[better] = np.where(is_log, 1, np.sqrt(curvature))
        active &= np.abs(step * unit).max(axis=1) > SHORTEST_STEP
        active[better] &= (ascent * gradient).sum(axis=1) / 2 > SETTLED_NATS
        if not active.any():
            break
    # The last step is too small to be worth checking, unless it is a long one along a ridge.
    position[:, free] += step * (~active & (np.abs(step * ~is_log).max(axis=1) == 0))[:, None]
    return position


def _corrected(information: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Scoring creeps where the model is wrong, so the curvature along the last step is put right from how the slope
    changed: a damped BFGS update (Nocedal and Wright, Numerical Optimization, procedure 18.2)."""
    foreseen = (information @ step[:, :, None])[:, :, 0]
    expected = np.maximum((foreseen * step).sum(axis=1, keepdims=True), 1e-12)
    seen = (change * step).sum(axis=1, keepdims=True)
    trust = np.minimum(1, 0.7 * expected / np.maximum(expected - seen, expected / 2))
    change = trust * change + (1 - trust) * foreseen
    added = change / np.sqrt(np.maximum((change * step).sum(axis=1, keepdims=True), 1e-12))
    removed = foreseen / np.sqrt(expected)
    return information + added[:, :, None] * added[:, None] - removed[:, :, None] * removed[:, None]
