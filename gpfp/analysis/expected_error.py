"""The positioning error to expect at each cell, from scans that are drawn from the map and then located on it.

    expected error = scale * (the posterior's spread + the distance to the nearest survey point)

Drawn scans agree with the map by construction, so they cannot show what it missed between the survey's points.
The distance stands for that, and the scale makes the usual value equal to the map's held-out error.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gpfp.core.progress import progress
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.positioning.positioner import Positioner

SCANS_IN_ALL, FEWEST_SCANS, MOST_SCANS = 15_000, 300, 4000
# Readings times cells, on one floor.
MOST_WORK = 3e9
SCANS_AVERAGED = 16


class ErrorMaps(NamedTuple):
    """For each floor, [C] in metres."""

    expected: list[np.ndarray]
    removable: list[np.ndarray]
    """The part that would go if every cell were surveyed."""


def error_maps(radio_map: RadioMap, seed: int = 0) -> ErrorMaps:
    """An imported map has no survey: it is taken to be true, and the error is that of the drawn scans' fixes."""
    positioner, random, drawn = Positioner(radio_map), np.random.default_rng(seed), []
    with progress("Drawing scans", len(radio_map.floors)) as bar:
        for floor_index in range(len(radio_map.floors)):
            drawn.append(_simulate(positioner, floor_index, random))
            bar.update()
    if radio_map.imported:
        return ErrorMaps([now for now, _ in drawn], [np.zeros_like(now) for now, _ in drawn])
    floors = list(zip(radio_map.floors, drawn, strict=True))
    at_points = np.concatenate([now[KDTree(floor.cells).query(floor.points)[1]] for floor, (now, _) in floors])
    usual = at_points.mean() + radio_map.spacing  # a held-out scan is about one spacing from the other points
    scale = float(radio_map.calibration.held_out.get("mean_error", usual)) / usual
    maps = ErrorMaps([], [])
    for floor, (now, surveyed) in floors:
        gap = KDTree(floor.points).query(floor.cells)[0]
        maps.expected.append(scale * (now + gap))
        maps.removable.append(scale * (np.maximum(now - surveyed, 0) + gap))
    return maps


def _simulate(positioner: Positioner, floor_index: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """[C] metres with the map's whole variance, and with its noise alone. Both use the same random numbers."""
    radio_map = positioner.map
    floor, fitted = radio_map.floors[floor_index], not radio_map.imported
    affordable = min(SCANS_IN_ALL / len(radio_map.floors), MOST_WORK / (floor.detection.sum() + 1))
    at = np.resize(random.permutation(len(floor.cells)), int(np.clip(affordable, FEWEST_SCANS, MOST_SCANS)))
    heard = random.random((len(floor.aps), len(at))) < floor.detection[:, at]
    at, heard = at[heard.any(axis=0)], heard[:, heard.any(axis=0)]
    if not len(at):  # nothing to go by: a guess at the centre
        guess = np.hypot(*(floor.cells - floor.cells.mean(axis=0)).T)
        return guess, guess
    noise, names = random.normal(size=heard.shape), [radio_map.aps[ap] for ap in floor.aps]
    count = min(len(at), max(SCANS_AVERAGED, len(at) // len(floor.cells)))
    near = KDTree(floor.cells[at]).query(floor.cells, range(1, count + 1))[1]

    def located(variance: np.ndarray) -> np.ndarray:
        rss = np.where(heard, floor.mean[:, at] + np.sqrt(variance[:, at]) * noise, np.nan)
        fixes = positioner.fixes(positioner.read(Survey.from_dense(pd.DataFrame(index=at), rss.T, names))[1])
        return (fixes.spread if fitted else np.hypot(*(fixes.xy - floor.cells[at]).T))[near].mean(axis=1)

    now = located(floor.variance)
    return now, located(floor.noise_variance) if fitted else now
