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
    work = np.zeros((3, near.shape[1]), np.float32)
    own, other, nothing = work[0], work[1], work[2]
    for mode in range(len(hops)):
        mirror = mirrors[mode]
        if hops[mode] == 0 or (mirror >= 0 and hops[mode] < 0):
            continue
        behind, ahead = (way + 1, way) if hops[mode] > 0 else (way, way + 1)
        repeats = int(np.ceil(abs(hops[mode])))
        chance = np.float32(abs(hops[mode]) / repeats)
        for _ in range(repeats):
            _change(own, ratios[mode], ratios[mirror] if mirror >= 0 else nothing, near[behind], accepted[behind])
            if mirror >= 0:
                _change(other, ratios[mirror], ratios[mode], near[ahead], accepted[ahead])
                _add(ratios[mirror], chance, other)
            _add(ratios[mode], chance, own)


@compiled
def _change(change: np.ndarray, own: np.ndarray, refused: np.ndarray, behind: np.ndarray, accepted: np.ndarray) -> None:
    """What one whole hop would add to a mode's ratios. Where it is not accepted, those of `refused` arrive."""
    for node in range(len(behind)):  # apart, since a look-up would keep the loop below to one node at a time
        change[node] = own[behind[node]]
    for node in range(len(behind)):
        change[node] = refused[node] - own[node] + accepted[node] * (change[node] - refused[node])


@compiled
def _add(total: np.ndarray, factor: np.float32, values: np.ndarray) -> None:
    for node in range(len(values)):
        total[node] += factor * values[node]


@compiled
def diffuse(ratios: np.ndarray, variances: np.ndarray, near: np.ndarray, accepted: np.ndarray, way: int) -> None:
    """Spreads each mode to both sides along a `way`, by its variance in hops squared."""
    one, other = np.empty(near.shape[1], np.float32), np.empty(near.shape[1], np.float32)
    for mode in range(len(variances)):
        repeats = int(np.ceil(1.5 * variances[mode]))  # a third stays put, or every other node would be left empty
        for _ in range(repeats):
            own, chance = ratios[mode], np.float32(variances[mode] / repeats / 2)
            _change(one, own, own, near[way], accepted[way])
            _change(other, own, own, near[way + 1], accepted[way + 1])
            _add(own, chance, one)
            _add(own, chance, other)


@compiled
def turned(turn: np.ndarray, ratios: np.ndarray, headings: int) -> np.ndarray:
    """turn @ ratios, for modes that come in speeds of so many `headings`.

    A walker who turns takes any heading alike. So a mode keeps a share of its own ratio, and gets the rest from each
    speed's sum, which is a tenth of the work of the whole product.
    """
    speeds, count = len(turn) // headings, ratios.shape[1]
    sums, result = np.zeros((speeds, count), np.float32), np.empty(ratios.shape, np.float32)
    for mode in range(len(turn)):
        total = sums[mode // headings]
        for node in range(count):
            total[node] += ratios[mode, node]
    for first in range(0, len(turn), headings):
        arriving, kept = np.zeros(count, np.float32), max(turn[first, first] - turn[first, first + 1], np.float32(0))
        for speed in range(speeds):
            weight = turn[first, speed * headings + 1]
            for node in range(count):
                arriving[node] += weight * sums[speed, node]
        for mode in range(first, first + headings):
            for node in range(count):
                result[mode, node] = kept * ratios[mode, node] + arriving[node]
    return result
