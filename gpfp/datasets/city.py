"""A simulated stand-in for the priors paper's RadioLocSeer cities: 256 x 256 m, 80 street-level transmitters."""

import numpy as np

from gpfp.datasets.city_layout import TRANSMITTERS, random_layout
from gpfp.datasets.city_maps import RANGE_DB, WHITE, City, Scenario, check_scenario
from gpfp.datasets.city_propagation import Paths, dominant_path_loss, multipath_loss
from gpfp.datasets.city_scans import Assignment, check_assignment, draw_scans
from gpfp.datasets.simulation import Simulation
from gpfp.mapping.importing import import_map

TRAIN_SCANS, TEST_SCANS = 5000, 1000
NOISE_VARIANCE = 5.0


def simulate_city(
    seed: int = 0, transmitters: int = 5, assignment: Assignment = "strongest", scenario: Scenario = "gaussian"
) -> Simulation:
    """Scans in the central 164 m, each of which reports that many transmitters, and the dominant-path map.

    In the gaussian scenario the readings are the map's levels with 5 dB² of noise. In the robustness scenario they
    come from another model with cars, and the map has learned its mismatch from the training scans.
    """
    check_assignment(assignment, transmitters, TRANSMITTERS)
    city, rng = make_city(seed, scenario), np.random.default_rng([seed, 1])
    variance = NOISE_VARIANCE if scenario == "gaussian" else 0.0
    train, test = (
        draw_scans(city, rng, count, transmitters, assignment, variance).survey() for count in (TRAIN_SCANS, TEST_SCANS)
    )
    if scenario == "gaussian":
        return Simulation(train, test, import_map(city.grid(), variance, noise_floor=city.floor_db))
    return Simulation(train, test, import_map(city.grid(), labelled=train, noise_floor=city.floor_db))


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
