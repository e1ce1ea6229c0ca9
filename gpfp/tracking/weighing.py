"""The compiled loops that weigh a belief by a scan, or by another belief. `nodes`, `ratios` and `rest` are a Belief's.

Each step is one call, so that tracks in different threads seldom wait for Python's lock.
"""

import numpy as np

from gpfp.core.compiling import compiled, exactly_compiled
from gpfp.core.kernels import exp, log


@exactly_compiled  # places that are ruled out are at minus infinity
def at_nodes(
    log_likelihood: np.ndarray, power: float, shares: np.ndarray, node_of_place: np.ndarray, first: int, last: int
) -> tuple[np.ndarray, np.ndarray]:
    """Of a floor's nodes from `first` to `last`, those that have any of these places, and their likelihoods."""
    weights, sums = np.empty(len(shares), np.float32), np.zeros(last - first)
    for place in range(len(shares)):
        weights[place] = shares[place] * exp(max(log_likelihood[place] * np.float32(power), np.float32(-30)))
    for place, node in enumerate(node_of_place):
        sums[node] += weights[place]
    nodes, count = np.empty(len(sums), np.int32), 0
    for node, total in enumerate(sums):
        nodes[count], sums[count] = first + node, total
        count += total > 0
    return nodes[:count], sums[:count]


@compiled
def weighed(
    nodes: np.ndarray,
    ratios: np.ndarray,
    rest: float,
    mode_prior: np.ndarray,
    node_prior: np.ndarray,
    scan_nodes: np.ndarray,
    likelihood: np.ndarray,
    elsewhere: float,
    least_ratio: float,
    most_nodes: int,
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """Bayes's rule: the belief after a scan, cut to the nodes that matter; and the ratios before, at the scan's."""
    columns, of_nodes = _columns(nodes, scan_nodes, len(node_prior)), marginal(ratios, mode_prior)
    before, after, evidence = np.empty(len(columns)), np.empty(len(columns)), 0.0
    unweighed = rest + _probability(of_nodes, nodes, node_prior)
    for place, node in enumerate(scan_nodes):
        before[place] = rest + (of_nodes[columns[place]] if columns[place] >= 0 else 0)
        after[place] = before[place] * likelihood[place] * (node_prior[node] > 0)
        unweighed -= before[place] * node_prior[node]
        evidence += after[place] * node_prior[node]
    after /= evidence + max(unweighed, 0) * elsewhere
    kept = _largest(after, least_ratio, most_nodes)
    kept_nodes, cut, cut_prior, least = np.empty(len(kept), np.int32), 1.0, 1.0, 1.0
    for number, place in enumerate(kept):
        kept_nodes[number], prior = scan_nodes[place], node_prior[scan_nodes[place]]
        cut, cut_prior, least = cut - after[place] * prior, cut_prior - prior, min(least, after[place])
    # What is cut is spread over all that is cut. It underlies the kept nodes as well, so they give up as much.
    new_rest, result = min(max(cut, 0) / max(cut_prior, 1e-9), least), np.empty((len(ratios), len(kept)), np.float32)
    kept_columns, factors = np.empty(len(kept), np.int32), np.empty(len(kept))
    for number, place in enumerate(kept):
        kept_columns[number], factors[number] = columns[place], (after[place] - new_rest) / before[place]
    for mode in range(len(ratios)):
        for number, column in enumerate(kept_columns):
            # Numbers near the smallest float are very slow.
            result[mode, number] = ((ratios[mode, column] if column >= 0 else 0) + rest) * factors[number] + 1e-20
    return kept_nodes, result, new_rest, before


@compiled
def foresight(
    before: np.ndarray, node_prior: np.ndarray, nodes: np.ndarray, likelihood: np.ndarray, power: float, least: float
) -> float:
    """How many times better than the prior a belief foresaw a scan, whose likelihood is taken to this power."""
    weights, best = np.empty(len(nodes), np.float32), likelihood.max()
    for place in range(len(nodes)):
        weights[place] = exp(np.float32(power) * log(np.float32(likelihood[place] / best))) + np.float32(least)
    return _probability(before * weights, nodes, node_prior) / _probability(weights, nodes, node_prior)


@compiled
def product(
    nodes: np.ndarray,
    ratios: np.ndarray,
    rest: float,
    other_nodes: np.ndarray,
    other_ratios: np.ndarray,
    other_rest: float,
    node_count: int,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Two beliefs multiplied, over the prior. Its ratios are float64, and it does not sum to 1."""
    columns, count = _columns(nodes, other_nodes, node_count), len(nodes)
    all_nodes = np.concatenate((nodes, other_nodes))
    for place, node in enumerate(other_nodes):
        if columns[place] < 0:
            columns[place], all_nodes[count], count = count, node, count + 1
    result = np.zeros((len(ratios), count))
    for mode in range(len(ratios)):
        for column in range(len(nodes)):
            result[mode, column] = ratios[mode, column] * other_rest
        for place, column in enumerate(columns):
            own = ratios[mode, column] if column < len(nodes) else 0
            result[mode, column] += (own + rest) * other_ratios[mode, place]
    return all_nodes[:count], result, rest * other_rest


@compiled
def modes(
    nodes: np.ndarray, ratios: np.ndarray, rest: float, mode_prior: np.ndarray, node_prior: np.ndarray
) -> np.ndarray:
    """[modes] probabilities."""
    prior, probabilities = np.empty(len(nodes), ratios.dtype), np.empty(len(ratios), ratios.dtype)
    for column, node in enumerate(nodes):
        prior[column] = node_prior[node]
    for mode in range(len(ratios)):
        total = rest
        for column in range(len(nodes)):
            total += ratios[mode, column] * prior[column]
        probabilities[mode] = mode_prior[mode] * total
    return probabilities


@compiled
def marginal(ratios: np.ndarray, mode_prior: np.ndarray) -> np.ndarray:
    """[nodes] the ratios of all modes together."""
    total = np.zeros(ratios.shape[1], ratios.dtype)
    for mode, share in enumerate(mode_prior):
        for column in range(len(total)):
            total[column] += share * ratios[mode, column]
    return total


@compiled
def _probability(ratios: np.ndarray, nodes: np.ndarray, node_prior: np.ndarray) -> float:
    total = 0.0
    for column, node in enumerate(nodes):
        total += ratios[column] * node_prior[node]
    return total


@compiled
def _largest(values: np.ndarray, least: float, most: int) -> np.ndarray:
    """In their order, the places of the values above `least`; but no more than the `most` largest."""
    low, high = least, least
    if _count_above(values, least) > most:  # by bisection, since Numba takes five seconds to compile a partition
        high = values.max()
        for _ in range(40):
            middle = np.sqrt(low * high)
            low, high = (middle, high) if _count_above(values, middle) > most else (low, middle)
    places, count = np.empty(len(values), np.intp), 0
    for place, value in enumerate(values):
        places[count] = place
        count += value > high
    return places[:count]


@compiled
def _count_above(values: np.ndarray, least: float) -> int:
    count = 0
    for place in range(len(values)):
        count += values[place] > least
    return count


@compiled
def _columns(nodes: np.ndarray, wanted: np.ndarray, node_count: int) -> np.ndarray:
    """Where each wanted node is among `nodes`, or -1."""
    number, columns = np.zeros(node_count, np.int32), np.empty(len(wanted), np.int32)
    for column, node in enumerate(nodes):
        number[node] = column + 1
    for place, node in enumerate(wanted):
        columns[place] = number[node] - 1
    return columns
