"""The compiled loops of the filter.

They work on ratios: a state's probability over its prior. By Metropolis's rule, a hop then mixes each state's ratio
with that of the state behind it.
"""

import numpy as np

from gpfp.core.compiling import compiled


@compiled
def surroundings(
    nodes: np.ndarray, depth: int, neighbours: np.ndarray, acceptance: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`nodes`, then all others within `depth` hops on their floors, then those above and below `nodes`: n in all.

    Also their neighbours and acceptance as [6, n], in this new numbering. Any other node has the number n.
    """
    number = np.zeros(len(neighbours), np.int32)  # from 1, so that untouched memory costs nothing
    found, count, done = np.empty(len(neighbours), np.int32), len(nodes), 0
    for row in range(count):
        found[row], number[nodes[row]] = nodes[row], row + 1
    for ring in range(depth + 1):
        first, last, ways = (done, count, range(4)) if ring < depth else (0, len(nodes), range(4, 6))
        done = count
        for row in range(first, last):
            for way in ways:
                other = neighbours[found[row], way]
                if other >= 0 and number[other] == 0:
                    found[count], number[other] = other, count + 1
                    count += 1
    near, accepted = np.empty((6, count), np.uint32), np.empty((6, count), np.float32)
    for row in range(count):
        for way in range(6):
            other = neighbours[found[row], way]
            near[way, row] = number[other] - 1 if other >= 0 and number[other] else count
            accepted[way, row] = acceptance[found[row], way]
    return found[:count].copy(), near, accepted


@compiled
def shift(
    ratios: np.ndarray, hops: np.ndarray, mirrors: np.ndarray, near: np.ndarray, accepted: np.ndarray, way: int
) -> None:
    """Moves each mode of `ratios` [modes, n + 1] by its number of `hops` along a `way`; back, if that is negative.

    What is not accepted turns into the mode's mirror image, which must have the opposite hops. Without one, at -1,
    it is lost: no such move can have been made.
    """
    count = near.shape[1]
    own, other = np.zeros(count + 1, np.float32), np.zeros(count + 1, np.float32)
    for mode in range(len(hops)):
        mirror = mirrors[mode]
        if hops[mode] == 0 or (mirror >= 0 and hops[mode] < 0):
            continue
        behind, ahead = (way + 1, way) if hops[mode] > 0 else (way, way + 1)
        repeats = int(np.ceil(abs(hops[mode])))
        chance = np.float32(abs(hops[mode]) / repeats)
        for _ in range(repeats):
            for node in range(count):
                own[node], other[node] = ratios[mode, node], ratios[mirror, node] * (mirror >= 0)
            _hop(ratios[mode], own, other, chance, near[behind], accepted[behind])
            if mirror >= 0:
                _hop(ratios[mirror], other, own, chance, near[ahead], accepted[ahead])


@compiled
def _hop(
    after: np.ndarray,
    own: np.ndarray,
    mirrored: np.ndarray,
    chance: np.float32,
    behind: np.ndarray,
    accepted: np.ndarray,
) -> None:
    for node in range(len(behind)):
        arriving = mirrored[node] + accepted[node] * (own[behind[node]] - mirrored[node])
        after[node] = own[node] + chance * (arriving - own[node])


@compiled
def diffuse(ratios: np.ndarray, variances: np.ndarray, near: np.ndarray, accepted: np.ndarray, way: int) -> None:
    """Spreads each mode to both sides along a `way`, by its variance in hops squared."""
    count = near.shape[1]
    own = np.zeros(count + 1, np.float32)
    for mode in range(len(variances)):
        repeats = int(np.ceil(1.5 * variances[mode]))  # a third stays put, or every other node would be left empty
        for _ in range(repeats):
            chance = np.float32(variances[mode] / repeats / 2)
            for node in range(count):
                own[node] = ratios[mode, node]
            for node in range(count):
                flow = accepted[way, node] * (own[near[way, node]] - own[node])
                flow += accepted[way + 1, node] * (own[near[way + 1, node]] - own[node])
                ratios[mode, node] = own[node] + chance * flow


@compiled
def rescaled(ratios: np.ndarray, columns: np.ndarray, rest: float, factors: np.ndarray) -> np.ndarray:
    """[modes, columns] these columns of `ratios`, plus `rest`, times their `factors`. The column -1 is all zeros."""
    result = np.empty((len(ratios), len(columns)), np.float32)
    for mode in range(len(ratios)):
        for place, column in enumerate(columns):
            # Numbers near the smallest float are very slow.
            result[mode, place] = ((ratios[mode, column] if column >= 0 else 0) + rest) * factors[place] + 1e-20
    return result


@compiled
def mixed(matrix: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """matrix @ ratios. BLAS would wake its threads for so little, and they would then spin beside a service's own."""
    result = np.zeros((len(matrix), ratios.shape[1]), np.float32)
    for row in range(len(matrix)):
        for mode in range(len(ratios)):
            weight = matrix[row, mode]
            for node in range(ratios.shape[1]):
                result[row, node] += weight * ratios[mode, node]
    return result
