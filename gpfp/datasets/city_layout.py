"""A random town plan: buildings along a skewed street grid, parked cars and transmitters.

Points and directions are complex numbers, x + iy, in metres. A pixel is one metre, and images are [y, x].
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from scipy import ndimage

SIZE = 256
TRANSMITTERS = 80
TRANSMITTER_SQUARE = 150
# The priors paper says 20 m, but 80 points that far apart do not fit in the square.
TRANSMITTER_SPACING = 10.0
CARS = 100
PIXELS = np.arange(SIZE) + 1j * np.arange(SIZE)[:, None]


@dataclass(frozen=True, eq=False)
class Layout:
    buildings: np.ndarray
    """[y, x], True indoors."""
    normals: np.ndarray
    """[y, x], indoors the outward direction of the nearest wall."""
    corners: np.ndarray
    """The outdoor pixels beside the buildings' corners, where paths bend."""
    cars: np.ndarray
    """[y, x], True under a car."""
    transmitters: np.ndarray
    """The transmitters' pixels."""


@dataclass(frozen=True)
class Rectangle:
    centre: complex
    half_length: float
    half_width: float
    heading: complex

    def depths(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each point lies inside the ends and inside the sides; negative outside."""
        local = (points - self.centre) / self.heading
        return self.half_length - np.abs(local.real), self.half_width - np.abs(local.imag)

    def pixels(self) -> np.ndarray:
        """The pixels that it covers."""
        reach = self.half_length + self.half_width
        rows, columns = (np.abs(np.arange(SIZE) - middle) <= reach for middle in (self.centre.imag, self.centre.real))
        near = PIXELS[np.ix_(rows, columns)]
        return near[np.minimum(*self.depths(near)) >= 0]

    def normals(self, points: np.ndarray) -> np.ndarray:
        local = (points - self.centre) / self.heading
        end, side = self.depths(points)
        return self.heading * np.where(end < side, np.sign(local.real), 1j * np.sign(local.imag))

    def corners(self, clearance: float) -> np.ndarray:
        corner = complex(self.half_length + clearance, self.half_width + clearance)
        return self.centre + self.heading * np.array([corner, -corner, corner.conjugate(), -corner.conjugate()])


def indices(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of each point."""
    return np.rint(points.imag).astype(int), np.rint(points.real).astype(int)


def on_map(points: np.ndarray) -> np.ndarray:
    middle = (SIZE - 1) / 2
    return (np.abs(points.real - middle) < SIZE / 2) & (np.abs(points.imag - middle) < SIZE / 2)


def random_layout(rng: np.random.Generator) -> Layout:
    heading = complex(np.exp(1j * rng.uniform(0, np.pi / 2)))
    buildings, normals, beside = np.zeros((SIZE, SIZE), bool), np.zeros((SIZE, SIZE), complex), []
    for house in _houses(rng, heading):
        covered = house.pixels()
        buildings[indices(covered)] = True
        normals[indices(covered)] = house.normals(covered)
        beside.append(house.corners(clearance=1.0).round())
    corners = np.concatenate(beside)
    corners = corners[on_map(corners)]
    clearance = ndimage.distance_transform_edt(~buildings)
    cars = _park_cars(rng, heading, clearance)
    transmitters = _place_transmitters(rng, (clearance >= 2) & ~cars)
    return Layout(buildings, normals, corners[~buildings[indices(corners)]], cars, transmitters)


def _blocks(rng: np.random.Generator) -> list[tuple[float, float]]:
    """Where the blocks start and end along one axis, measured from the middle of the map."""
    streets = np.cumsum(rng.uniform(38, 68, size=12)) - SIZE
    return [(start + rng.uniform(4, 8), end - rng.uniform(4, 8)) for start, end in pairwise(streets)]


def _houses(rng: np.random.Generator, heading: complex) -> Iterator[Rectangle]:
    built_share = rng.uniform(0.55, 0.95)
    for block in product(_blocks(rng), _blocks(rng)):
        if rng.random() > built_share:
            continue
        lots = [pairwise(np.linspace(start, end, rng.integers(2, 4))) for start, end in block]
        for (west, east), (south, north) in product(*lots):
            centre = SIZE / 2 * (1 + 1j) + heading * complex(west + east, south + north) / 2
            length, width = np.array([east - west, north - south]) * rng.uniform(0.6, 0.95, size=2)
            yield Rectangle(centre, length / 2, width / 2, heading * np.exp(1j * rng.normal(0, 0.06)))


def _park_cars(rng: np.random.Generator, heading: complex, clearance: np.ndarray) -> np.ndarray:
    cars = np.zeros((SIZE, SIZE), bool)
    for centre in rng.choice(PIXELS[(clearance >= 4) & (clearance <= 8)], CARS):
        cars[indices(Rectangle(centre, 2.5, 1.0, heading * 1j ** rng.integers(2)).pixels())] = True
    return cars


def _place_transmitters(rng: np.random.Generator, allowed: np.ndarray) -> np.ndarray:
    central = slice((SIZE - TRANSMITTER_SQUARE) // 2, (SIZE + TRANSMITTER_SQUARE) // 2)
    sites = PIXELS[central, central][allowed[central, central]]
    gaps = np.full(len(sites), np.inf)
    chosen = []
    for _ in range(TRANSMITTERS):
        # A crowded town may have no site left at the full spacing; then the emptiest one is taken.
        chosen.append(rng.choice(sites[gaps >= min(TRANSMITTER_SPACING, gaps.max())]))
        gaps = np.minimum(gaps, np.abs(sites - chosen[-1]))
    return np.array(chosen)
