"""The nodes that a walker moves between: squares of a map's cells, as coarse as its accuracy allows."""

import re
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from gpfp.core.floor_plan import FloorPlan
from gpfp.core.repeats import distinct_rows
from gpfp.positioning.positioner import Positioner
from gpfp.tracking.passages import passable

EAST, WEST, NORTH, SOUTH, UP, DOWN = range(6)
NODES_AN_ERROR = 3
"""Nodes are about this many to the map's usual error."""
LEAST_PRIOR = -25.0
"""In nats below the best node. It keeps a belief's ratios within float32."""


class Lattice:
    """All floors' N nodes, one floor after the other."""

    def __init__(self, positioner: Positioner) -> None:
        radio_map = positioner.map
        self.usual_error = radio_map.usual_error
        has_walls = any(floor.plan for floor in radio_map.floors)
        stride = (
            1
            if has_walls or not radio_map.calibration.held_out
            else max(1, round(self.usual_error / NODES_AN_ERROR / radio_map.cell))
        )
        self.pitch = stride * np.array(radio_map.pitch)
        """[2] metres from node to node, along x and y."""
        self.place_priors = [
            given + own for given, own in zip(positioner.given_priors, positioner.own_priors, strict=True)
        ]
        """For each floor, [places] the log of the whole static prior."""
        self.node_of_place: list[np.ndarray] = []
        """For each floor, [places] counted from the floor's first node."""
        self.place_shares: list[np.ndarray] = []
        """For each floor, [places] each one's share in its node's likelihood."""
        corner, centres, priors = radio_map.all_cells()[0].min(axis=0), [], []
        best = max(prior.max() for prior in self.place_priors)
        for floor, places, log_prior in zip(radio_map.floors, positioner.places.floors, self.place_priors, strict=True):
            squares, node = distinct_rows(np.round((floor.cells - corner) / radio_map.pitch) // stride)
            centres.append(corner + (squares * stride + (stride - 1) / 2) * radio_map.pitch)
            weight = np.exp(np.maximum(log_prior - best, LEAST_PRIOR), dtype=float) * (log_prior > -np.inf)
            # Survey points and the outskirts are no part of the way: they go with their nearest cell.
            priors.append(np.bincount(node, weight[: len(node)]))
            node = np.append(node, node[KDTree(floor.cells).query(places.cells[len(node) :])[1]])
            self.node_of_place.append(node)
            weight[places.area == 0] = 0
            self.place_shares.append((weight / (np.bincount(node, weight)[node] + 1e-300)).astype(np.float32))
        self.starts = np.cumsum([0, *map(len, centres)])
        """[floors + 1] each floor's first node."""
        self.prior = np.concatenate(priors) / sum(prior.sum() for prior in priors)
        """[N] sums to 1."""
        self.neighbours = np.full((len(self.prior), 6), -1, np.int32)
        """[N, 6] the next node each way, or -1 if there is none or a wall is between."""
        trees = [KDTree(xy / self.pitch) for xy in centres]
        for number, floor in enumerate(radio_map.floors):
            for way, step in ((EAST, np.array([1, 0])), (NORTH, np.array([0, 1]))):
                if floor.plan is None:
                    here, there = _matches(trees[number].data + step, trees[number])
                else:
                    # The cells themselves, as a rounding error could put a node's centre into a wall.
                    cells = floor.cells[self.node_of_place[number][: len(floor.cells)].argsort()]
                    here, there = _through(floor.plan, cells, self.pitch, step, trees[number])
                self._join(self.starts[number] + here, self.starts[number] + there, way)
        for lower, upper in _storeys([floor.label for floor in radio_map.floors]):
            here, there = _matches(trees[lower].data, trees[upper])
            self._join(self.starts[lower] + here, self.starts[upper] + there, UP)

    def acceptance(self, prior: np.ndarray) -> np.ndarray:
        """[N, 6] the chance that a hop is made, by Metropolis's rule. With it, walking leaves `prior` as it is."""
        ahead = np.where(self.neighbours >= 0, prior[self.neighbours], 0)
        return np.minimum(ahead / (prior[:, None] + 1e-300), 1).astype(np.float32)

    def floors_of(self, nodes: np.ndarray) -> np.ndarray:
        return self.starts.searchsorted(nodes, "right") - 1

    def _join(self, here: np.ndarray, there: np.ndarray, way: int) -> None:
        allowed = (self.prior[here] > 0) & (self.prior[there] > 0)
        here, there = here[allowed], there[allowed]
        self.neighbours[here, way], self.neighbours[there, way + 1] = there, here


def _matches(wanted: np.ndarray, tree: KDTree) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `wanted` that the tree has, and its numbers for them."""
    found = tree.query(wanted, distance_upper_bound=0.25)[1]
    return np.flatnonzero(found < tree.n), found[found < tree.n]


def _through(
    plan: FloorPlan, cells: np.ndarray, pitch: np.ndarray, step: np.ndarray, tree: KDTree
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of nodes between which the plan allows this step.

    A wall that covers a cell's centre leaves no node there, so a step through its door goes on to the next.
    """
    here, there = _matches(tree.data + step, tree)
    alone = np.setdiff1d(np.arange(tree.n), here)
    rows, beyond = _matches(tree.data[alone] + 2 * step, tree)
    here, there = np.append(here, alone[rows]), np.append(there, beyond)
    joined = passable(plan, cells[here], cells[there], pitch)
    return here[joined], there[joined]


def _storeys(labels: list[dict[str, Any]]) -> list[tuple[int, int]]:
    """The pairs of floor indices that lie one above the other. B2 is below B1, and a name without a number is 0."""

    def height(number: int) -> tuple[str, float]:
        name = str(labels[number].get("floor"))
        digits = re.search(r"-?\d+(\.\d+)?", name)
        storey = float(digits[0]) if digits else 0.0
        return str(labels[number].get("building")), -abs(storey) if name.upper().startswith("B") else storey

    return [(a, b) for a, b in pairwise(sorted(range(len(labels)), key=height)) if height(a)[0] == height(b)[0]]
