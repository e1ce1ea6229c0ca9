"""A stand-in for the DGP paper's V6 office (section V-B): 45 x 14 m of cubicles either side of a busy corridor.

+--------------------------+    Three lanes run along the wing, and eleven aisles across it.
| [] [] [] [] [] [] [] []  |    The two training walks leave out most aisles;
|      noisy corridor      |    the four test walks cover them all.
| [] [] [] [] [] [] [] []  |
+--------------------------+
"""

import numpy as np
import pandas as pd
import shapely

from gpfp.core.floor_plan import FloorPlan
from gpfp.core.survey import Survey
from gpfp.datasets.simulation import Simulation, true_map

WIDTH, DEPTH, CELL, PIXEL = 45.0, 14.0, 0.5, 0.25
SOUTH, CORRIDOR, NORTH = LANES = (1.0, 7.0, 13.0)
AISLES = tuple(2.5 + 4.0 * number for number in range(11))
SURVEYED_AISLES = (0, 3, 8, 9, 10)
HALF_PASSAGE = 0.75
APS = np.array([(22.5, 7), (3, 3), (4, 12), (12, 7), (15, 1), (18, 13), (29, 13), (30, 2), (35, 7), (42, 12), (43, 2)])

AT_ONE_METRE, DB_A_DECADE, DB_A_METRE_OF_WALL = -38.0, 22.0, 0.5
SHADOWING_DB, SHADOWING_METRES, SHADOWING_WAVES = 3.0, 3.0, 64
QUIET_DB, BUSY_DB = 1.5, 5.0
SPEED, SECONDS_A_SCAN, SWAY = 0.8, 1.0, 0.2


def simulate_office(seed: int = 0) -> Simulation:
    """The seed draws the shadowing, the walkers' sway and the noise. Readings are whole dBm."""
    random, plan = np.random.default_rng(seed), _floor_plan()
    waves = random.normal(0, 1 / SHADOWING_METRES, (len(APS), SHADOWING_WAVES, 2))
    phases = random.uniform(0, 2 * np.pi, (len(APS), SHADOWING_WAVES, 1))
    names = ["ap_corridor", *(f"ap_{number}" for number in range(1, len(APS)))]

    def mean(xy: np.ndarray) -> np.ndarray:
        # Random Fourier features: a draw from a GP with the squared-exponential kernel, defined at every position.
        shadowing = SHADOWING_DB * np.sqrt(2 / SHADOWING_WAVES) * np.cos(waves @ xy.T + phases).sum(axis=1)
        return _path_gain(xy, plan) + shadowing

    def walk(kind: str, routes: list[list[tuple[float, float]]]) -> Survey:
        walks = [_walk(route, random).assign(trajectory=f"{kind}_{n}") for n, route in enumerate(routes, 1)]
        scans = pd.concat(walks)[["x", "y", "trajectory", "time"]]
        xy = scans[["x", "y"]].to_numpy()
        return Survey.from_dense(scans, random.normal(mean(xy), _noise_db(xy)).T.round(), names)

    cells = np.mgrid[0:WIDTH:CELL, 0:DEPTH:CELL].reshape(2, -1).T
    cells = cells[plan.is_free(cells)]
    variance = np.tile(_noise_db(cells) ** 2 + 1 / 12, (len(APS), 1))  # rounding adds a twelfth
    truth = true_map(names, cells, CELL, mean(cells), variance, plan)
    return Simulation(walk("train", _training_routes()), walk("test", _test_routes()), truth)


def in_unsurveyed_aisle(xy: np.ndarray) -> np.ndarray:
    """Which positions [N, 2] are in an aisle that the training walks leave out, and clear of the lanes."""
    aisle = np.abs(xy[:, :1] - AISLES).argmin(axis=1)
    return ~np.isin(aisle, SURVEYED_AISLES) & (np.abs(xy[:, 1:] - LANES).min(axis=1) > 2 * HALF_PASSAGE)


def _floor_plan() -> FloorPlan:
    y, x = np.mgrid[0:DEPTH:PIXEL, 0:WIDTH:PIXEL] + PIXEL / 2
    to_lane, to_aisle = np.abs(y[..., None] - LANES).min(axis=2), np.abs(x[..., None] - AISLES).min(axis=2)
    inside = (np.abs(x - WIDTH / 2) < WIDTH / 2 - PIXEL) & (np.abs(y - DEPTH / 2) < DEPTH / 2 - PIXEL)
    return FloorPlan(inside & (np.minimum(to_lane, to_aisle) < HALF_PASSAGE), (0.0, 0.0), PIXEL)


def _path_gain(xy: np.ndarray, plan: FloorPlan) -> np.ndarray:
    """[APs, N] log-distance loss, and a loss for each metre of the straight line that runs through cubicles."""
    offset = xy - APS[:, None]
    distance = np.linalg.norm(offset, axis=2)
    blocked = np.mean([~plan.is_free(APS[:, None] + share * offset) for share in np.linspace(0, 1, 100)], axis=0)
    return AT_ONE_METRE - DB_A_DECADE * np.log10(np.hypot(distance, 1)) - DB_A_METRE_OF_WALL * blocked * distance


def _noise_db(xy: np.ndarray) -> np.ndarray:
    """[N] a ridge along the corridor, highest at its middle, where most people pass."""
    crowd = np.exp(-(((xy - (WIDTH / 2, CORRIDOR)) / (14.0, 2.0)) ** 2).sum(axis=1) / 2)
    return QUIET_DB + (BUSY_DB - QUIET_DB) * crowd


def _snake(aisles: list[int], start: float, end: float) -> list[tuple[float, float]]:
    """Up one aisle and down the next."""
    return [(AISLES[aisle], y) for turn, aisle in enumerate(aisles) for y in (start, end)[:: -1 if turn % 2 else 1]]


def _training_routes() -> list[list[tuple[float, float]]]:
    west, east = AISLES[0], AISLES[-1]
    corridor = [(west, CORRIDOR), (east, CORRIDOR)]
    return [
        [*_snake(list(SURVEYED_AISLES), SOUTH, NORTH), (west, NORTH), *corridor, (east, SOUTH), (west, SOUTH)],
        [*corridor, *_snake(list(SURVEYED_AISLES[::-1]), SOUTH, NORTH), (east, NORTH), (east, SOUTH), (west, SOUTH)],
    ]


def _test_routes() -> list[list[tuple[float, float]]]:
    every = list(range(len(AISLES)))
    return [
        _snake(every, SOUTH, CORRIDOR),
        _snake(every[::-1], NORTH, CORRIDOR),
        _snake(every[::2], SOUTH, NORTH),
        _snake(every[1::2], NORTH, SOUTH),
    ]


def _walk(route: list[tuple[float, float]], random: np.random.Generator) -> pd.DataFrame:
    line = shapely.LineString(route)
    time = np.arange(0, line.length / SPEED, SECONDS_A_SCAN)
    xy = shapely.get_coordinates(shapely.line_interpolate_point(line, time * SPEED))
    xy = (xy + random.uniform(-SWAY, SWAY, xy.shape)).round(2)
    return pd.DataFrame({"x": xy[:, 0], "y": xy[:, 1], "time": time})
