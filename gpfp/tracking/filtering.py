"""Bayesian filtering and smoothing on a Motion chain."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gpfp.tracking.motion import Motion

# The smoother keeps this much of the forward pass, and computes the rest again.
BYTES_KEPT = 2**28
# The chance, at each scan, that the usual speed changes.
SPEED_CHANGE = 1e-3

Evidence = Callable[[slice], np.ndarray]
"""[scans, cells] the likelihoods of a stretch of a walk."""


def advance(
    motion: Motion, belief: np.ndarray, speed: float, seconds: float, likelihood: np.ndarray
) -> tuple[np.ndarray, float]:
    """The belief after one more scan, and the probability that it gave that scan."""
    belief = motion.forward(belief, motion.step(speed, seconds))
    belief *= likelihood
    if not (total := float(belief.sum())) > 1e-30:  # the priors allow none of it: start again
        belief = motion.headings * likelihood
        return belief / belief.sum(), 1e-30
    belief /= np.float32(total)
    belief += np.float32(1e-30)  # smaller numbers are very slow
    return belief, total


class Filter:
    """One chain for each usual speed, weighted by how well it has foreseen the scans. Its memory is constant."""

    def __init__(self, motion: Motion, speeds: Sequence[float], prior: np.ndarray) -> None:
        self.motion, self.speeds, self.prior = motion, speeds, prior / prior.sum()
        self.beliefs, self.weights = [motion.anywhere() for _ in speeds], self.prior
        self.log_evidence = np.zeros(len(speeds))

    def update(self, seconds: float, likelihood: np.ndarray) -> np.ndarray:
        """[cells] the posterior after a scan that came `seconds` after the last."""
        chains = zip(self.beliefs, self.speeds, strict=True)
        beliefs, totals = zip(*(advance(self.motion, *chain, seconds, likelihood) for chain in chains), strict=True)
        self.log_evidence += np.log(totals)
        weights = ((1 - SPEED_CHANGE) * self.weights + SPEED_CHANGE * self.prior) * totals
        self.beliefs, self.weights = list(beliefs), weights / weights.sum()
        return self.weights.astype(np.float32) @ np.array([belief.sum(axis=0) for belief in beliefs])


def smooth(motion: Motion, speed: float, seconds: np.ndarray, evidence: Evidence) -> Iterator[tuple[slice, np.ndarray]]:
    """Forward-backward: stretches of a walk, the last first, with their posteriors [scans, cells] given all scans.

    `seconds` is each scan's time since the one before.
    """
    count, belief = len(seconds), motion.anywhere()
    length = max(BYTES_KEPT // belief.nbytes, math.isqrt(count))
    stretches = [slice(start, min(start + length, count)) for start in range(0, count, length)]

    def forward(belief: np.ndarray, stretch: slice, likelihoods: np.ndarray) -> Iterator[np.ndarray]:
        for interval, likelihood in zip(seconds[stretch], likelihoods, strict=True):
            belief = advance(motion, belief, speed, interval, likelihood)[0]
            yield belief

    checkpoints = [belief]
    for stretch in stretches[:-1]:
        checkpoints.append(deque(forward(checkpoints[-1], stretch, evidence(stretch)), maxlen=1)[0])
    future = np.ones_like(belief)
    for stretch in reversed(stretches):
        likelihoods = evidence(stretch)
        beliefs = list(forward(checkpoints.pop(), stretch, likelihoods))
        posteriors = np.empty_like(likelihoods)
        for scan in reversed(range(len(likelihoods))):
            posteriors[scan] = np.einsum("hc,hc->c", beliefs.pop(), future, dtype=float) * (likelihoods[scan] > 0)
            future = motion.backward(future * likelihoods[scan], motion.step(speed, seconds[stretch][scan]))
            future /= future.max()
            future += np.float32(1e-20)
        yield stretch, posteriors / posteriors.sum(axis=1, keepdims=True)
