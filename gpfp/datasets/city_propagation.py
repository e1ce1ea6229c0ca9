"""Two street-level propagation models. Both give the loss in dB beyond that at a transmitter's own pixel.

`dominant_path_loss` keeps the one best path round the buildings, and knows no cars.
`multipath_loss` adds up the power of the direct, diffracted and reflected paths, and cars weaken them.
The constants are set so that levels, and the gap between the models, resemble a RadioLocSeer map's.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from gpfp.datasets.city_layout import SIZE, Layout, indices, on_map
from gpfp.datasets.city_sight import View, views

MAX_TURNS = 5
RAYS = 720
REFLECTIONS = 2
REFLECTION_DB = 7.0


@dataclass(frozen=True)
class Law:
    """What a path loses, in dB, by its length, its turns and the cars in its way."""

    per_decade: float
    turn: Callable[[np.ndarray], np.ndarray]
    per_car_metre: float

    def spreading(self, metres: np.ndarray) -> np.ndarray:
        return self.per_decade / 2 * np.log10(1 + metres * metres)

    def turning(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return self.turn(np.pi - np.abs(np.pi - np.abs(after - before)))

    def blocking(self, car_metres: np.ndarray) -> np.ndarray:
        # Signal also passes over cars, so a row of them costs little more than two.
        return self.per_car_metre * np.minimum(car_metres, 6)


DOMINANT = Law(26.0, lambda angle: 8 * angle + 5 * np.minimum(8 * angle, 1), per_car_metre=0.0)
MULTIPATH = Law(27.0, lambda angle: 4.5 + 9.5 * np.sqrt(angle), per_car_metre=1.0)


class Paths:
    """The sight lines of a town, and the paths along them."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.from_transmitters = list(views(layout, layout.transmitters))
        self.from_corners = list(views(layout, layout.corners))

    def direct(self, law: Law) -> np.ndarray:
        """Loss [pixels, transmitters], infinite out of sight."""
        loss = np.full((SIZE * SIZE, len(self.from_transmitters)), np.inf, np.float32)
        for transmitter, view in enumerate(self.from_transmitters):
            loss[view.pixels, transmitter] = law.spreading(view.distance) + law.blocking(view.car_metres)
        return loss

    def bent(self, law: Law) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each corner, the pixels it sees and the loss [pixels, transmitters] of the paths that last turn there."""
        for view, length, extra, bearing in zip(self.from_corners, *self._reach_corners(law), strict=True):
            loss = law.spreading(length + view.distance[:, None]) + law.turning(bearing, view.bearing[:, None])
            yield view.pixels, loss + extra + law.blocking(view.car_metres)[:, None]

    def _legs(self, sources: list[View], law: Law) -> np.ndarray:
        """Length, loss to obstacles and bearing, each [corners, sources], of the straight legs to the corners."""
        corners = np.ravel_multi_index(indices(self.layout.corners), (SIZE, SIZE))
        legs = np.zeros((3, len(corners), len(sources)), np.float32)
        for source, view in enumerate(sources):
            at = np.searchsorted(view.pixels, corners).clip(max=len(view.pixels) - 1)
            seen = (view.pixels[at] == corners) & (view.distance[at] > 0)
            obstacles = np.where(seen, law.blocking(view.car_metres[at]), np.inf)
            legs[:, :, source] = view.distance[at], obstacles, view.bearing[at]
        return legs

    def _reach_corners(self, law: Law) -> np.ndarray:
        """Length, extra loss and last bearing, each [corners, transmitters], of the best path, by Bellman-Ford."""
        best = self._legs(self.from_transmitters, law)
        length, extra, bearing = best
        hops = self._legs(self.from_corners, law)
        for _ in range(MAX_TURNS - 1):
            for corner in range(len(length)):
                ends = np.flatnonzero(np.isfinite(hops[1, :, corner]))
                hop_length, hop_extra, hop_bearing = hops[:, ends, corner, None]
                new_length = length[corner] + hop_length
                new_extra = extra[corner] + hop_extra + law.turning(bearing[corner], hop_bearing)
                better = law.spreading(new_length) + new_extra < law.spreading(length[ends]) + extra[ends]
                offered = np.stack(np.broadcast_arrays(new_length, new_extra, hop_bearing))
                best[:, ends] = np.where(better, offered, best[:, ends])
        return best


def dominant_path_loss(paths: Paths) -> np.ndarray:
    """Loss [transmitters, y, x] along the best path, infinite indoors."""
    loss = paths.direct(DOMINANT)
    for pixels, bent in paths.bent(DOMINANT):
        loss[pixels] = np.minimum(loss[pixels], bent)
    return loss.T.reshape(-1, SIZE, SIZE)


def multipath_loss(paths: Paths) -> np.ndarray:
    """Loss [transmitters, y, x] of all paths together, infinite indoors."""
    power = _power(paths.direct(MULTIPATH))
    for pixels, bent in paths.bent(MULTIPATH):
        power[pixels] += _power(bent)
    power = power.T.reshape(-1, SIZE, SIZE) + _reflected_power(paths.layout, MULTIPATH) * ~paths.layout.buildings
    with np.errstate(divide="ignore"):
        return -10 * np.log10(power)


def _power(loss: np.ndarray) -> np.ndarray:
    return np.exp(loss * (-np.log(10) / 10))


def _reflected_power(layout: Layout, law: Law) -> np.ndarray:
    """Power [transmitters, y, x] of rays that are launched all round, marched a metre a step and mirrored by walls."""
    power = np.zeros((len(layout.transmitters), SIZE, SIZE), np.float32)
    source = np.repeat(np.arange(len(power)), RAYS)
    position = layout.transmitters[source]
    heading = np.tile(np.exp(2j * np.pi * np.arange(RAYS) / RAYS), len(power))
    bounces, car_metres = np.zeros((2, len(source)), np.float32)
    for metres in np.arange(1.0, 2 * SIZE):
        alive = on_map(position + heading) & (bounces <= REFLECTIONS)
        source, position, heading, bounces, car_metres = (
            values[alive] for values in (source, position, heading, bounces, car_metres)
        )
        rows, columns = indices(position + heading)
        hit = layout.buildings[rows, columns]
        position = position + heading * ~hit
        heading[hit] = -(layout.normals[rows[hit], columns[hit]] ** 2) * heading[hit].conjugate()
        bounces += hit
        car_metres += layout.cars[rows, columns]
        lit = (bounces > 0) & ~hit
        loss = law.spreading(metres) + REFLECTION_DB * bounces[lit] + law.blocking(car_metres[lit])
        # A ray stands for an arc that widens as it travels.
        share = _power(loss) * (2 * np.pi * metres / RAYS)
        np.add.at(power.ravel(), (source[lit] * SIZE + rows[lit]) * SIZE + columns[lit], share.astype(np.float32))
    # Far out the rays are more than a pixel apart.
    return ndimage.gaussian_filter(power, (0, 1, 1))
