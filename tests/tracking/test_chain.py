from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.linalg import expm

import gpfp
from gpfp.core.floor_plan import FloorPlan
from gpfp.positioning.priors import Prior
from gpfp.tracking import filtering, hops, motion, weighing
from gpfp.tracking.chain import shared_chain
from gpfp.tracking.filtering import Filter, Likelihood, context
from gpfp.tracking.lattice import _storeys
from gpfp.tracking.motion import Belief, Interval
from tests.tracking.walking import lattice


class Weights(Prior):
    def __init__(self, weights):
        self.weights = np.asarray(weights, float)

    def of_cells(self, radio_map, floor_index):
        return np.log(self.weights[floor_index]).astype(np.float32)


def probabilities(chain, known):
    ratios = np.full(len(chain.lattice.prior), known.rest)
    ratios[known.nodes] += known.ratios
    return ratios * chain.lattice.prior


def transition(prior, speed, seconds, tuning):
    """[from, to] over (heading, floor, x) of two floors with two cells each, written out from the model's terms."""
    states = list(product(range(9), range(2), range(2)))
    along_x, along_y, stairs = np.zeros((3, 36, 36))
    for start, (heading, floor, x) in enumerate(states):
        dx, dy = np.round([np.cos(heading * np.pi / 4), np.sin(heading * np.pi / 4)], 9) * (heading < 8)
        chance, ahead = abs(dx) * speed * seconds, x + int(np.sign(dx))
        accepted = min(1, prior[floor, ahead] / prior[floor, x]) if ahead in (0, 1) else 0
        along_x[start, states.index((heading, floor, 1 - x))] += chance * accepted
        along_x[start, states.index(((4 - heading) % 8, floor, x))] += chance * (1 - accepted)
        along_y[start, states.index((-heading % 8, floor, x))] += abs(dy) * speed * seconds
        climb = -np.expm1(-seconds / tuning.seconds_to_change) / 4 * min(1, prior[1 - floor, x] / prior[floor, x])
        stairs[start, states.index((heading, 1 - floor, x))] = climb
    rate = speed / tuning.metres_to_turn + 1 / tuning.seconds_to_change
    matrix = np.kron(expm(rate * seconds * (np.full((9, 9), 1 / 9) - np.eye(9))), np.eye(4))
    for part in (along_x, along_y, stairs):
        matrix = matrix @ (part + np.diag(1 - part.sum(axis=1)))
    return 0.9 * matrix + 0.1 * np.tile(prior.ravel(), 9) / 9


def test_filter_and_smoother_equal_the_enumeration_of_all_paths_under_a_prior(monkeypatch):
    monkeypatch.setattr(filtering, "LEAST_RATIO", 0)
    monkeypatch.setattr(motion, "NOTABLE_SHARE", 0)
    radio_map, prior = lattice(2, 1), np.array([[0.1, 0.4], [0.3, 0.2]])
    tuning = replace(radio_map.tuning, walk=replace(radio_map.tuning.walk, metres_to_turn=4, seconds_to_change=5))
    floors = tuple(replace(radio_map.floors[0], label={"floor": n}) for n in (0, 1))
    chain = shared_chain(replace(radio_map, floors=floors, tuning=tuning), speed=0.4, priors=Weights(prior))
    seconds, likelihoods = [1.0, 2.0, 0.4], np.random.default_rng(0).random((4, 4)) ** 3
    steps = [transition(prior, 0.4, interval, tuning.walk) for interval in seconds]
    paths = np.einsum("a,ab,bc,cd->abcd", np.tile(prior.ravel(), 9), *steps)

    def marginal(scan, seen):
        evidence = [np.tile(likelihoods[n], 9) if n < seen else np.ones(36) for n in range(4)]
        weights = np.einsum(f"abcd,a,b,c,d->{'abcd'[scan]}", paths, *evidence).reshape(9, 4).sum(axis=0)
        return weights / weights.sum()

    def beliefs(likelihoods, seconds):
        state = Filter(chain.motion, chain.motion.anywhere(), np.array([0, 1.0, 0]))  # it jumps one time in ten
        for likelihood, interval in zip(likelihoods, [*seconds, 0], strict=True):
            yield state.belief
            state.absorb(Likelihood(np.arange(4, dtype=np.int32), likelihood))
            state.advance(Interval(interval))

    earlier = list(beliefs(likelihoods, seconds))
    later = list(beliefs(likelihoods[::-1], -np.array(seconds[::-1])))[::-1]
    for scan in range(4):
        for other, seen in ((None, scan + 1), (later[scan], 4)):
            posterior = probabilities(chain, context(chain.motion, earlier[scan], other)) * likelihoods[scan]
            np.testing.assert_allclose(posterior / posterior.sum(), marginal(scan, seen), atol=1e-5)


@pytest.mark.parametrize("live", [False, True])
def test_a_prior_counts_once_however_many_scans_say_nothing(live):
    radio_map = lattice(60, 40)  # more cells than a belief keeps
    floor = replace(radio_map.floors[0], mean=np.full_like(radio_map.floors[0].mean, -60))
    prior, scans = Weights([1 + (floor.cells[:, 0] < 30)]), gpfp.sample(radio_map, [[3, 3]] * 30)
    fixes = gpfp.track(replace(radio_map, floors=(floor,)), scans, live, estimator="mean", priors=prior)
    np.testing.assert_allclose(fixes["x"], (2 * 14.5 + 44.5) / 3, atol=0.05)


@pytest.mark.parametrize("seconds", [0.0, 0.3, 40.0])
def test_turning_by_the_sums_of_speeds_equals_the_whole_product(seconds):
    turn = shared_chain(lattice(3, 2)).motion.turn(seconds)
    ratios = np.random.default_rng(0).random((len(turn), 7), np.float32) ** 4
    assert len(turn) > len(motion.HEADINGS)
    np.testing.assert_allclose(hops.turned(turn, ratios, len(motion.HEADINGS)), turn @ ratios, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("most", [7, 900])
def test_a_belief_is_cut_to_its_most_probable_nodes(most):
    values = np.exp(np.random.default_rng(0).normal(0, 8, 1000))
    expected = [place for place in np.sort(np.argsort(-values)[:most]) if values[place] > 1e-3]
    assert weighing._largest(values, 1e-3, most).tolist() == expected


def from_state(chain, mode, node):
    ratios = np.zeros((len(chain.motion.mode_prior), 1), np.float32)
    ratios[mode] = 1 / chain.motion.mode_prior[mode] / chain.lattice.prior[node]
    return Belief(np.array([node], np.int32), ratios, 0.0)


def test_the_chain_moves_at_its_speed():
    chain = shared_chain(radio_map := lattice(31, 31), speed=0.5)
    belief, metres = chain.motion.move(from_state(chain, 1, 31 * 5 + 5), Interval(2.0), 0)
    moved = probabilities(chain, context(chain.motion, belief)) @ radio_map.floors[0].cells - 5
    assert moved[0] == pytest.approx(moved[1], abs=1e-4) and np.hypot(*moved) == pytest.approx(1, rel=0.15)
    assert metres == pytest.approx(1)


@pytest.mark.parametrize(("door", "least", "most"), [(slice(185, None), 0, 1e-4), (slice(17, 20), 0.1, 1)])
def test_a_thin_wall_is_respected_and_a_narrow_door_is_found(door, least, most):
    free = np.ones((200, 100), bool)
    free[:, 49:51] = False
    free[door] = True
    radio_map = lattice(10, 20, FloorPlan(free, (-0.5, -0.5), 0.1))
    chain = shared_chain(radio_map, speed=1.2)
    belief = chain.motion.move(from_state(chain, 0, 4 * 20 + 1), Interval(4.0), 0)[0]
    beyond = probabilities(chain, context(chain.motion, belief))[radio_map.floors[0].cells[:, 0] > 4.5].sum()
    assert least <= beyond < most


def test_floors_with_names_are_stacked_by_height():
    names = ["B1", "B2", "F10", "F2", "G"]
    pairs = _storeys([{"floor": name} for name in names])
    assert [names[lower] + names[upper] for lower, upper in pairs] == ["B2B1", "B1G", "GF2", "F2F10"]
