"""How a walker or a robot moves over a map's cells: a Markov chain on (heading, cell).

It stands, or heads one of eight ways. Moving, it hops to the next cell, or turns back at a wall or at the map's edge.
Now and then it turns, stops or starts; rarely it changes floor, or jumps anywhere, which is how a track recovers.
"""

import math
from functools import lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import expm
from scipy.spatial import KDTree

from gpfp.core.floor_map import FloorMap
from gpfp.core.radio_map import RadioMap

WAYS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
STANDING = len(WAYS)
# A hop's chance stays below 1, which stands for the unevenness of a pace.
LARGEST_HOP_CHANCE = 0.6
# Farther than this many hops, what is left of the way is a chance of being anywhere.
MOST_HOPS = 48


class Step(NamedTuple):
    """The move over one interval between scans."""

    hops: int
    turn: np.ndarray
    """[9, 9] from heading (column) to heading (row), before each hop."""
    hop_chance: np.ndarray
    """[9, 1]"""
    stairs_chance: float
    jump_chance: float


class Motion:
    """Beliefs are float32 [9, all cells of all floors]."""

    def __init__(self, radio_map: RadioMap) -> None:
        self.tuning = tuning = radio_map.tuning.walk
        self.offsets = WAYS * radio_map.pitch
        self.cell = min(radio_map.pitch)
        self.starts = radio_map.cell_starts
        count = self.starts[-1]
        floors = zip(radio_map.floors, self.starts[:-1], strict=True)
        ahead = np.hstack(
            [np.where((n := _neighbours(floor, self.offsets)) < 0, -1, n + start) for floor, start in floors]
        )
        way, here = np.arange(len(WAYS))[:, None], np.arange(count)
        moved = np.where(ahead >= 0, way * count + ahead, (way + 4) % 8 * count + here)
        self.target = np.append(moved, STANDING * count + here)
        """Where a hop takes each state. It is a permutation, so no place collects more than its share."""
        self.source = np.argsort(self.target)
        self.stairs = _stairs(radio_map, self.starts)
        standing = tuning.metres_to_start / (tuning.metres_to_start + tuning.metres_to_stop)
        self.headings = np.array([[(1 - standing) / 8]] * 8 + [[standing]], np.float32)
        # On a wide map, such as outdoors, paths are straight for longer.
        self.stretch = max(1.0, self.cell / 2)
        self.step = lru_cache(maxsize=1024)(self._step)

    def anywhere(self) -> np.ndarray:
        return np.repeat(self.headings / np.float32(self.starts[-1]), self.starts[-1], axis=1)

    def _step(self, speed: float, seconds: float) -> Step:
        tuning, reach = self.tuning, MOST_HOPS * LARGEST_HOP_CHANCE * self.cell
        metres = min(speed * seconds, reach)
        hops = math.ceil(metres / self.cell / LARGEST_HOP_CHANCE)
        ring = np.roll(np.eye(8), 1, axis=0)
        rates = np.zeros((9, 9))
        rates[:8, :8] = (ring + ring.T) / 2 / tuning.metres_to_veer + 1 / 8 / tuning.metres_to_turn
        rates[STANDING, :8], rates[:8, STANDING] = 1 / tuning.metres_to_stop, 1 / 8 / tuning.metres_to_start
        rates -= np.diag(rates.sum(axis=0))
        each = metres / max(hops, 1)
        chance = np.append(each / np.hypot(*self.offsets.T), 0)[:, None]
        jump = -math.expm1(-seconds / tuning.seconds_to_jump - max(speed * seconds / reach - 1, 0))
        stairs = -math.expm1(-seconds / tuning.seconds_to_change_floor) * (self.stairs is not None)
        turn = expm(rates * each / self.stretch).astype(np.float32)
        return Step(hops, turn, chance.astype(np.float32), stairs * (1 - jump), jump)

    def forward(self, belief: np.ndarray, step: Step) -> np.ndarray:
        """The belief one interval later."""
        for _ in range(step.hops):
            belief = step.turn @ belief
            belief += (belief * step.hop_chance).take(self.source).reshape(belief.shape) - belief * step.hop_chance
        place = belief.sum(axis=0)
        fresh = np.float32(step.jump_chance * place.mean())
        if self.stairs is not None:
            fresh = fresh + np.float32(step.stairs_chance) * (self.stairs @ place)
        return belief * np.float32(1 - step.stairs_chance - step.jump_chance) + self.headings * fresh

    def backward(self, future: np.ndarray, step: Step) -> np.ndarray:
        """The transpose of `forward`: how well each state explains what came one interval later."""
        place = self.headings[:, 0] @ future
        fresh = np.float32(step.jump_chance * place.mean())
        if self.stairs is not None:
            fresh = fresh + np.float32(step.stairs_chance) * (place @ self.stairs)
        future = future * np.float32(1 - step.stairs_chance - step.jump_chance) + fresh
        for _ in range(step.hops):
            future += step.hop_chance * (future.take(self.target).reshape(future.shape) - future)
            future = step.turn.T @ future
        return future


def _neighbours(floor: FloorMap, offsets: np.ndarray) -> np.ndarray:
    """[8, C] the next cell each way, or -1 if there is none or a wall is between."""
    tree, ahead = KDTree(floor.cells), np.full((8, len(floor.cells)), -1)
    cell = min(offsets[1])
    for way, offset in enumerate(offsets[:4]):
        there = tree.query(floor.cells + offset, distance_upper_bound=cell / 4)[1]
        here = np.flatnonzero(there < len(floor.cells))
        here = here[np.unique(there[here], return_index=True)[1]]
        if floor.plan is not None:
            for share in np.linspace(0, 1, int(3 * cell / floor.plan.resolution) + 3)[1:-1]:
                here = here[floor.plan.is_free(floor.cells[here] + share * offset)]
        ahead[way, here], ahead[way + 4, there[here]] = there[here], here
    return ahead


def _stairs(radio_map: RadioMap, starts: np.ndarray) -> sparse.csr_array | None:
    """[cells, cells] from each cell (column), in equal shares, to the nearest on the floors above and below."""
    floors, to, origin = radio_map.floors, [], []
    # Names such as B1 and G do not sort by height, so then any floor may adjoin any other.
    named = any(isinstance(floor.label.get("floor"), str) for floor in floors)
    for lower, upper in combinations(range(len(floors)), 2) if named else pairwise(range(len(floors))):
        if floors[lower].label.get("building") == floors[upper].label.get("building"):
            for here, there in ((lower, upper), (upper, lower)):
                to.append(starts[there] + KDTree(floors[there].cells).query(floors[here].cells)[1])
                origin.append(np.arange(starts[here], starts[here + 1]))
    if not to:
        return None
    alone = np.setdiff1d(np.arange(starts[-1]), np.concatenate(origin))
    rows, columns = np.concatenate([*to, alone]), np.concatenate([*origin, alone])
    return sparse.csr_array(
        ((1 / np.bincount(columns)[columns]).astype(np.float32), (rows, columns)), shape=(starts[-1],) * 2
    )
