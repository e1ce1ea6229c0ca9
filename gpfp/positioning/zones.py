"""Which zone a fix is in, and how probably.

A posterior is surer than it should be, and radius90 is calibrated. So the truth is taken to lie around the fix as a
Student's t distribution of which that radius holds 90%. Each zone's share of it is weighed by how much the survey went
there, which is what tells a corridor from the shops along it.
"""

import logging
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import shapely

from gpfp.core.errors import InputError
from gpfp.core.floor_map import FloorMap
from gpfp.core.floor_plan import ZoneSource
from gpfp.core.geometry import without_strays
from gpfp.core.radio_map import RadioMap
from gpfp.core.student import student_disc, student_radius
from gpfp.core.survey import floor_keys
from gpfp.positioning.fixes import Fixes
from gpfp.readers.names import some
from gpfp.readers.zones import Zone, read_zones

DEGREES_OF_FREEDOM = 4
"""With these, half of all errors are within 0.44 of radius90, as on real surveys."""
POINTS_TO_STAND_OUT = 10
"""A zone is taken to be as busy as the others until it has about this many survey points, or should have."""
SAMPLES, MOST_POINTS, FIXES_AT_ONCE = 400, 1000, 500
MOST_PIXELS_A_SIDE, PIXELS_AN_ERROR = 2000, 50
NO_ZONE, NOT_FREE = 0, 1
"""The first zone numbers. The named zones follow."""
ERRORS = student_disc(SAMPLES, DEGREES_OF_FREEDOM) / student_radius(0.9, DEGREES_OF_FREEDOM)
"""[2, SAMPLES] for a radius90 of 1."""


class FloorZones:
    """One floor's zones as a raster of their numbers. Where zones overlap, the smallest counts."""

    def __init__(self, floor: FloorMap, zones: Sequence[Zone], usual_error: float, usual_radius: float) -> None:
        numbers = {name: number for number, name in enumerate(dict.fromkeys(zone.name for zone in zones), 2)}
        self.names = np.array([None, None, *numbers], object)
        cells = without_strays(floor.cells)
        self.corner, size = cells.min(axis=0) - usual_radius, np.ptp(cells, axis=0) + 2 * usual_radius
        self.pixel = max(usual_error / PIXELS_AN_ERROR, size.max() / MOST_PIXELS_A_SIDE)
        xs, ys = (
            low + np.arange(0.5, span / self.pixel) * self.pixel for low, span in zip(self.corner, size, strict=True)
        )
        self.raster = np.full((len(xs), len(ys)), NO_ZONE, np.min_scalar_type(len(self.names)))
        for name, shape, _ in sorted(zones, key=lambda zone: -zone.shape.area):
            x0, y0, x1, y1 = shape.bounds
            columns, rows = slice(*np.searchsorted(xs, [x0, x1])), slice(*np.searchsorted(ys, [y0, y1]))
            shapely.prepare(shape)
            self.raster[columns, rows][shapely.intersects_xy(shape, xs[columns, None], ys[rows])] = numbers[name]
        self.plan = floor.plan
        points = floor.points[:: len(floor.points) // MOST_POINTS + 1]
        self.weights = self._how_busy(points, usual_radius)

    def _how_busy(self, points: np.ndarray, radius: float) -> np.ndarray:
        """[zones] the survey's points in each, over those it would have if they took no heed of its bounds."""
        counts = self._counts(points, np.full(len(points), radius))
        counts[:, NOT_FREE] = 0
        expected = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).sum(axis=0)
        found = np.bincount(self._number_at(*points.T), minlength=len(self.names))
        of_named = (found[2:].sum() + 1) / (expected[2:].sum() + 1)
        weights = (found + POINTS_TO_STAND_OUT * of_named) / (expected + POINTS_TO_STAND_OUT)
        weights[[NO_ZONE, NOT_FREE]] = (found[NO_ZONE] + 1) / (expected[NO_ZONE] + 1), 0
        return weights

    def _number_at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        at = [((along - low) / self.pixel).astype(np.intp) for along, low in zip((x, y), self.corner, strict=True)]
        return self.raster.take(np.ravel_multi_index(at, self.raster.shape, mode="clip"))

    def _counts(self, xy: np.ndarray, radius: np.ndarray) -> np.ndarray:
        """[S, zones] of the SAMPLES around each position."""
        around = xy.T[:, :, None] + radius[:, None] * ERRORS[:, None]
        numbers, size = self._number_at(*around), len(self.names)
        if self.plan is not None:
            numbers[~self.plan.is_free(np.moveaxis(around, 0, -1))] = NOT_FREE
        flat = (numbers + size * np.arange(len(xy))[:, None]).ravel()
        return np.bincount(flat, minlength=size * len(xy)).reshape(len(xy), size)

    def of(self, xy: np.ndarray, radius: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[S] names and probabilities: of the zone that holds the fix, unless another is more likely than not."""
        rows, own, counts = np.arange(len(xy)), self._number_at(*xy.T), self._counts(xy, radius)
        counts[rows, own] += 1  # so that a zone between the samples is not impossible
        shares = counts * self.weights
        shares /= shares.sum(axis=1, keepdims=True)
        chosen = np.where(shares.max(axis=1) > 0.5, shares.argmax(axis=1), own)
        return self.names[chosen], shares[rows, chosen]


class Zones:
    """A map's zones: those that are given, or else the rooms of its floor plans."""

    def __init__(self, radio_map: RadioMap, source: ZoneSource | None) -> None:
        if source is None:
            rooms = [floor.plan.rooms if floor.plan else () for floor in radio_map.floors]
            self.by_floor = [[Zone(room.name, room.shape, ()) for room in own] for own in rooms]
        else:
            self.by_floor = _on_each_floor(read_zones(source, radio_map.conventions), radio_map)
        self.map, self._on_floor = radio_map, cache(self._floor_zones)
        self._alike = all(zones == self.by_floor[0] for zones in self.by_floor[1:])

    def _floor_zones(self, floor_index: int) -> FloorZones:
        error = self.map.usual_error
        radius = max(self.map.calibration.held_out.get("p90_error", 2 * error), error)
        return FloorZones(self.map.floors[floor_index], self.by_floor[floor_index], error, radius)

    def of(self, fixes: Fixes) -> tuple[np.ndarray, np.ndarray]:
        """[S] names, None in no zone, and the probability that this is right. NaN where there is no fix."""
        names, probability = np.full(len(fixes.xy), None), np.full(len(fixes.xy), np.nan)
        for floor_index in set(fixes.floor_index.tolist()) - {-1}:
            on_floor = np.flatnonzero(fixes.floor_index == floor_index)
            for start in range(0, len(on_floor), FIXES_AT_ONCE):
                rows = on_floor[start : start + FIXES_AT_ONCE]
                names[rows], probability[rows] = self._on_floor(floor_index).of(fixes.xy[rows], fixes.radius[rows])
        # If all floors have the same zones, a wrong floor does not make the zone wrong.
        return names, probability if self._alike else probability * fixes.floor_probability

    def columns(self, fixes: Fixes) -> dict[str, Any]:
        names, probability = self.of(fixes)
        return {"zone": pd.array(names, "str"), "zone_probability": probability}

    def record(self, fix: Fixes) -> dict[str, Any]:
        names, probability = self.of(fix)
        return {"zone": names[0], "zone_probability": float(probability[0])}


def _on_each_floor(zones: Sequence[Zone], radio_map: RadioMap) -> list[list[Zone]]:
    levels = sorted({level for zone in zones for level in zone.floors})
    key = dict(zip(levels, floor_keys(pd.DataFrame({"floor": levels}))["floor"], strict=True))
    labels = floor_keys(radio_map.floor_labels)
    if "floor" not in labels:
        if len({zone.floors for zone in zones if len(zone.floors) == 1}) > 1:
            raise InputError(f"the zones are on the floors {some(levels)}, and the map has none; keep those of one")
        by_floor = [list(zones) for _ in radio_map.floors]
    else:
        by_floor = [
            [zone for zone in zones if not zone.floors or floor in map(key.get, zone.floors)]
            for floor in labels["floor"]
        ]
        if not any(by_floor):
            raise InputError(f"the zones are on the floors {some(levels)}, and the map has {some([*labels['floor']])}")
        if not levels and labels["floor"].nunique() > 1:
            logging.getLogger("gpfp").info("The zones name no floor, so each is taken to be on all of them.")
    cells = radio_map.all_cells()[0]
    extent = *cells.min(axis=0), *cells.max(axis=0)
    if not shapely.intersects(shapely.box(*extent), [zone.shape for own in by_floor for zone in own]).any():
        spans = "x {0:g} to {2:g}, y {1:g} to {3:g}".format(*extent)
        raise InputError(f"no zone is on the map, which spans {spans}; check that they have the survey's coordinates")
    return by_floor
