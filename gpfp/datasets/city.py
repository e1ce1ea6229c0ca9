"""A simulated stand-in for the priors paper's RadioLocSeer cities: 256 x 256 m, 80 street-level transmitters."""

import numpy as np

from gpfp.datasets.city_layout import random_layout
from gpfp.datasets.city_maps import RANGE_DB, WHITE, City, Scenario, check_scenario
from gpfp.datasets.city_propagation import Paths, dominant_path_loss, multipath_loss


def make_city(seed: int = 0, scenario: Scenario = "gaussian") -> City:
    """A random town with dominant-path maps. In the robustness scenario receivers measure multipath with cars."""
    check_scenario(scenario)
    layout = random_layout(np.random.default_rng(seed))
    paths = Paths(layout)
    maps = _grey(dominant_path_loss(paths))
    truth = _grey(multipath_loss(paths)) if scenario == "robustness" else maps
    return City(layout.buildings, maps, truth, tuple(f"tx{number}" for number in range(len(maps))))


def _grey(loss: np.ndarray) -> np.ndarray:
    return np.rint(WHITE * (1 - loss / RANGE_DB)).clip(0, WHITE).astype(np.uint8, order="C")
