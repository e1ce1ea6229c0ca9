"""What can be seen from a pixel of a town, and through how much car."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpfp.datasets.city_layout import SIZE, Layout, indices

BEARINGS = 1440
REACH = int(SIZE * np.sqrt(2)) + 2


@dataclass(frozen=True, eq=False)
class View:
    """The outdoor pixels in line of sight of one source. Every array has one entry a pixel."""

    pixels: np.ndarray
    """Flat indices into the map, ascending."""
    distance: np.ndarray
    bearing: np.ndarray
    """Radians, from the source."""
    car_metres: np.ndarray
    """How much of the line runs through cars."""


def views(layout: Layout, sources: np.ndarray) -> Iterator[View]:
    """Each source's view. Sources are whole pixels, so all share one fan of rays and one table of offsets."""
    span = np.arange(1 - SIZE, SIZE)
    offsets = span + 1j * span[:, None]
    distance, bearing = np.abs(offsets).astype(np.float32), np.angle(offsets).astype(np.float32)
    nearest_ray = np.rint(bearing * BEARINGS / (2 * np.pi)).astype(int) % BEARINGS

    walls = np.pad(layout.buildings, REACH, constant_values=True)
    cars = np.pad(layout.cars, REACH)
    fan_rows, fan_columns = indices(np.exp(2j * np.pi * np.arange(BEARINGS) / BEARINGS)[:, None] * np.arange(REACH))
    fan = (fan_rows + REACH) * len(walls) + fan_columns + REACH  # [bearings, steps], from pixel (0, 0)

    for row, column in zip(*indices(sources), strict=True):
        start = row * len(walls) + column
        first_wall = walls.ravel()[start:].take(fan).argmax(axis=1)
        here = np.s_[SIZE - 1 - row : 2 * SIZE - 1 - row, SIZE - 1 - column : 2 * SIZE - 1 - column]
        seen = (distance[here] <= first_wall[nearest_ray[here]]) & ~layout.buildings
        crossed = cars.ravel()[start:].take(fan[:, : first_wall.max() + 1]).cumsum(axis=1, dtype=np.int16)
        metres = distance[here][seen]
        car_metres = crossed[nearest_ray[here][seen], metres.astype(int)].astype(np.float32)
        yield View(np.flatnonzero(seen), metres, bearing[here][seen], car_metres)
