"""The compiled loops that weigh a belief by a scan, or by another. `nodes`, `ratios` and `rest` are a Belief's."""

import numpy as np

from gpfp.core.compiling import compiled


@compiled
def foreseen(
    nodes: np.ndarray,
    ratios: np.ndarray,
    rest: float,
    mode_prior: np.ndarray,
    node_prior: np.ndarray,
    wanted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each wanted node's column in `ratios`, or -1; its probability over its prior; and that of all other nodes."""
    columns, marginal = _columns(nodes, wanted, len(node_prior)), np.zeros(len(nodes), np.float32)
    for mode, share in enumerate(mode_prior):
        for column in range(len(nodes)):
            marginal[column] += share * ratios[mode, column]
    before, beyond = np.empty(len(wanted)), rest
    for column, node in enumerate(nodes):
        beyond += marginal[column] * node_prior[node]
    for place, column in enumerate(columns):
        before[place] = rest + (marginal[column] if column >= 0 else 0)
        beyond -= before[place] * node_prior[wanted[place]]
    return columns, before, max(beyond, 0.0)


@compiled
def rescaled(
    ratios: np.ndarray, rest: float, columns: np.ndarray, before: np.ndarray, after: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, float]:
    """The ratios and rest of a belief that has only these `columns`, and whose modes sum to `after` there."""
    cut, cut_prior, least = 1.0, 1.0, 1.0
    for place in range(len(columns)):
        cut, cut_prior, least = cut - after[place] * prior[place], cut_prior - prior[place], min(least, after[place])
    # What is cut is spread over all that is cut. It underlies the kept nodes as well, so they give up as much.
    new_rest = min(max(cut, 0) / max(cut_prior, 1e-9), least)
    factors, result = (after - new_rest) / before, np.empty((len(ratios), len(columns)), np.float32)
    for mode in range(len(ratios)):
        for place, column in enumerate(columns):
            # Numbers near the smallest float are very slow.
            result[mode, place] = ((ratios[mode, column] if column >= 0 else 0) + rest) * factors[place] + 1e-20
    return result, new_rest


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
def _columns(nodes: np.ndarray, wanted: np.ndarray, node_count: int) -> np.ndarray:
    """Where each wanted node is among `nodes`, or -1."""
    number, columns = np.zeros(node_count, np.int32), np.empty(len(wanted), np.int32)
    for column, node in enumerate(nodes):
        number[node] = column + 1
    for place, node in enumerate(wanted):
        columns[place] = number[node] - 1
    return columns
