"""Maps, walks and measures that the tests of tracking share."""

from itertools import product

import numpy as np

from gpfp.datasets.simulation import true_map


def lattice(columns, rows, plan=None):
    cells = np.array(list(product(range(columns), range(rows))), float)
    return true_map(["a", "b"], cells, 1.0, -50 - 3 * cells.T, np.full(cells.T.shape, 9.0), plan)


def walk(building, speed=1.0, count=80, seed=1):
    angle = 2 * speed * np.arange(count) / 9
    path = np.column_stack([15 + 11 * np.cos(angle), 10 + 7 * np.sin(angle)])
    return building(path, seed=seed).assign(time=2.0 * np.arange(count))


def errors(fixes, truth):
    return np.hypot(*(fixes[["x", "y"]].to_numpy() - truth[["x", "y"]].to_numpy()).T)
