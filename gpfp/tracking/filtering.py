"""Bayesian filtering and smoothing on a Motion chain, over only the nodes that matter."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpfp.tracking import weighing
from gpfp.tracking.motion import Belief, Interval, Motion

LEAST_RATIO = 1e-3
"""A node that is this much less likely than under the prior joins the rest. So all such hold less than this."""
MOST_NODES = 1400
"""Beyond this many, the least likely join the rest too."""
LEAST_LIKELIHOOD = 1e-6
"""What a scan gives any node, relative to its best, so that one wild scan cannot move a track."""
JUMP_CHANCES = np.array([1e-5, 0.1, 1.0])
"""At each scan: of a walk, of visits to places, and of scans that have nothing to do with each other."""
OF_A_WALK = np.array([1, 1e-3, 1e-3]) / 1.002
"""The prior of those three, if the scans have a time or a walker's name."""
OF_ANY_SCANS = np.full(3, 1 / 3)
"""And if they have neither."""


class Likelihood(NamedTuple):
    """A scan's, relative to the best. It is the least at all other nodes."""

    nodes: np.ndarray
    values: np.ndarray


class Context(NamedTuple):
    """What a walk's other scans say about one scan."""

    nodes: np.ndarray
    ratios: np.ndarray
    """[nodes] as in Belief, but for all modes together."""
    rest: float
    modes: np.ndarray
    """[modes] probabilities."""


@dataclass
class Filter:
    """One pass along a walk, in either direction."""

    motion: Motion
    belief: Belief
    kinds: np.ndarray = field(default_factory=OF_A_WALK.copy)
    """The probability of each of JUMP_CHANCES."""
    novelty: float = math.inf
    """How far the walker has come, in distance and in time, from the last scan's errors."""

    def advance(self, interval: Interval) -> None:
        tuning = self.motion.tuning
        self.belief, metres = self.motion.move(self.belief, interval, self.jump)
        self.novelty += metres / (tuning.errors_to_forget * self.motion.lattice.usual_error)
        self.novelty += abs(interval.seconds) / tuning.seconds_to_forget

    @property
    def jump(self) -> float:
        """The chance that the next scan has nothing to do with the last."""
        return float(self.kinds @ JUMP_CHANCES)

    @property
    def worth(self) -> float:
        """The power on the next scan's likelihood.

        Among errors with the correlation r = exp(-2 novelty) from one to the next, a measurement has the weight
        (1 - r) / (1 + r). A walker who may be anywhere shares no error with the last scan.
        """
        return 1 - (1 - math.tanh(self.novelty)) * (1 - self.belief.rest)

    def absorb(self, likelihood: Likelihood | None, whole: bool = False) -> None:
        """Take in a scan, or its absence. It is `whole` if it was weighed on all the floors that it may be on."""
        motion, belief = self.motion, self.belief
        scan = likelihood or Likelihood(belief.nodes, np.ones(len(belief.nodes)))
        priors, elsewhere = (motion.mode_prior, motion.node_prior), LEAST_LIKELIHOOD if likelihood else 1.0
        nodes, ratios, rest, before = weighing.weighed(*belief, *priors, *scan, elsewhere, LEAST_RATIO, MOST_NODES)
        if likelihood and whole and self.novelty < math.inf:
            self._judge_kinds(likelihood, before)
        self.belief, self.novelty = Belief(nodes, ratios, rest), 0.0 if likelihood else self.novelty

    def _judge_kinds(self, likelihood: Likelihood, before: np.ndarray) -> None:
        """By how well each kind foresaw a scan. It counts in full, since unrelated scans share no error."""
        foresight = weighing.foresight(before, self.motion.node_prior, *likelihood, 1 / self.worth, LEAST_LIKELIHOOD)
        # The odds against a jump, once the share of the belief that jumped has been taken out.
        jump = min(self.jump, 1 - 1e-6)
        odds = max(foresight - jump, 0) / (1 - jump)
        kinds = self.kinds * (JUMP_CHANCES + (1 - JUMP_CHANCES) * odds)
        self.kinds = (1 - OF_A_WALK[-1]) * kinds / kinds.sum() + OF_A_WALK[-1] * OF_A_WALK


def context(motion: Motion, earlier: Belief, later: Belief | None = None) -> Context:
    """From the belief that earlier scans give, times the one that later scans give, over the prior."""
    belief = earlier if later is None else Belief(*weighing.product(*earlier, *later, len(motion.node_prior)))
    ratios, modes = weighing.marginal(belief.ratios, motion.mode_prior), motion.modes(belief)
    total = float(modes.sum())
    return Context(belief.nodes, ratios / total, belief.rest / total, modes / total)
