"""The DGP paper's chessboard (section V-A): 9 x 9 cells of 1 m, with APs at the centre and the corners."""

import numpy as np
import pandas as pd

from gpfp.core.survey import Survey
from gpfp.datasets.simulation import Simulation, true_map

APS = {"centre": (4, 4), "south_west": (0, 0), "south_east": (8, 0), "north_west": (0, 8), "north_east": (8, 8)}


def simulate_chessboard(seed: int = 0, train_scans: int = 10, test_scans: int = 100) -> Simulation:
    """So many scans a cell. Readings are unrounded, and 100 dB below the paper's so that they read as dBm."""
    cells = np.stack(np.meshgrid(np.arange(9.0), np.arange(9.0), indexing="ij"), axis=-1).reshape(-1, 2)
    distance = np.linalg.norm(np.array(list(APS.values()))[:, None] - cells, axis=2)
    mean = np.where(distance <= 1, 50, 50 - 10 * np.log10(10 * np.maximum(distance, 1))) - 100  # equation 21
    variance = 10 * np.cos(distance / np.pi) ** 2  # equation 22
    random, names = np.random.default_rng(seed), [f"ap_{name}" for name in APS]

    def draw(scans: int) -> Survey:
        at = np.repeat(np.arange(len(cells)), scans)
        readings = random.normal(mean.T[at], np.sqrt(variance.T[at]))
        return Survey.from_dense(pd.DataFrame(cells[at], columns=["x", "y"]), readings, names)

    return Simulation(draw(train_scans), draw(test_scans), true_map(names, cells, 1.0, mean, variance))
