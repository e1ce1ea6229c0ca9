"""Bayesian filtering and smoothing on a Motion chain, over only the nodes that matter."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpfp.tracking import hops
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
        if likelihood is None:
            nodes = self.belief.nodes
            self.belief = weighed(self.motion, self.belief, Likelihood(nodes, np.ones(len(nodes))), elsewhere=1)
            return
        if whole and self.novelty < math.inf:
            self._judge_kinds(likelihood)
        self.belief, self.novelty = weighed(self.motion, self.belief, likelihood, LEAST_LIKELIHOOD), 0.0

    def _judge_kinds(self, likelihood: Likelihood) -> None:
        """By how well each kind foresaw a scan. It counts in full, since unrelated scans share no error."""
        motion, belief = self.motion, self.belief
        weights = (likelihood.values / likelihood.values.max()) ** (1 / self.worth) + LEAST_LIKELIHOOD
        weights *= motion.node_prior[likelihood.nodes]
        ratios = np.append(motion.marginal(belief.ratios), 0)[_columns(motion, belief.nodes, likelihood.nodes)]
        # The odds against a jump, once the share of the belief that jumped has been taken out.
        jump = min(self.jump, 1 - 1e-6)
        odds = max(ratios @ weights / weights.sum() + belief.rest - jump, 0) / (1 - jump)
        kinds = self.kinds * (JUMP_CHANCES + (1 - JUMP_CHANCES) * odds)
        self.kinds = (1 - OF_A_WALK[-1]) * kinds / kinds.sum() + OF_A_WALK[-1] * OF_A_WALK


def weighed(motion: Motion, belief: Belief, likelihood: Likelihood, elsewhere: float) -> Belief:
    """Bayes's rule: the belief after a scan, cut to the nodes that matter."""
    nodes, prior = likelihood.nodes, motion.node_prior[likelihood.nodes]
    columns, marginal = _columns(motion, belief.nodes, nodes), motion.marginal(belief.ratios)
    before = np.append(marginal, np.float32(0))[columns] + np.float64(belief.rest)
    after = before * likelihood.values
    unweighed = max(marginal @ motion.node_prior[belief.nodes] + belief.rest - before @ prior, 0) * elsewhere
    after /= after @ prior + unweighed
    kept = np.flatnonzero((after > LEAST_RATIO) & (prior > 0))
    if len(kept) > MOST_NODES:
        kept = np.sort(kept[np.argpartition(after[kept], -MOST_NODES)[-MOST_NODES:]])
    # What is cut is spread over all that is cut. It underlies the kept nodes as well, so they give up as much.
    after, prior = after[kept], prior[kept]
    rest = min(max(1 - after @ prior, 0) / max(1 - prior.sum(), 1e-9), after.min(initial=1))
    factors = ((after - rest) / before[kept]).astype(np.float32)
    return Belief(nodes[kept], hops.rescaled(belief.ratios, columns[kept], belief.rest, factors), float(rest))


def context(motion: Motion, earlier: Belief, later: Belief | None = None) -> Context:
    """From the belief that earlier scans give, times the one that later scans give, over the prior."""
    nodes, ratios, rest = earlier
    if later is not None:
        columns = _columns(motion, later.nodes, nodes)
        others = np.flatnonzero(_columns(motion, nodes, later.nodes) < 0)
        of_later = hops.rescaled(later.ratios, columns, 0.0, np.ones(len(nodes), np.float32)).astype(float)
        ratios = np.hstack([ratios * (of_later + later.rest) + rest * of_later, rest * later.ratios[:, others]])
        nodes, rest = np.append(nodes, later.nodes[others]), rest * later.rest
    modes = motion.modes(Belief(nodes, ratios, rest))
    total = float(modes.sum())
    return Context(nodes, motion.marginal(ratios) / total, rest / total, modes / total)


def _columns(motion: Motion, nodes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted node is among `nodes`, or -1."""
    column = np.zeros(len(motion.node_prior), np.int32)
    column[nodes] = np.arange(1, len(nodes) + 1)
    return column[wanted] - 1
