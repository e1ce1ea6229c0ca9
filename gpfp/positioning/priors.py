"""Priors over a map's cells. Several combine by product."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gpfp.core.choices import PRIORS
from gpfp.core.errors import InputError
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import FLOOR_COLUMNS, floor_keys
from gpfp.positioning.heard import Heard
from gpfp.readers.names import some

# So that an edge given in decimals includes the cell that lies on it.
EDGE = 1e-7


class Prior:
    """The uniform prior, and the base of the others. Weights are logs and need not be normalised."""

    def of_cells(self, radio_map: RadioMap, floor_index: int) -> np.ndarray | float:
        """[C] the part that is the same for all scans."""
        return 0.0

    def of_scans(self, radio_map: RadioMap, floor_index: int, heard: Heard) -> np.ndarray | None:
        """[S, C] the part that depends on the scan."""
        return None


def only(allowed: np.ndarray) -> np.ndarray:
    return np.where(allowed, np.float32(0), np.float32(-np.inf))


@dataclass(frozen=True)
class Window(Prior):
    """A rectangle, edges included."""

    x0: float
    y0: float
    x1: float
    y1: float

    def contains(self, xy: np.ndarray) -> np.ndarray:
        low, high = np.sort([[self.x0, self.y0], [self.x1, self.y1]], axis=0)
        return ((xy >= low - EDGE) & (xy <= high + EDGE)).all(axis=1)

    def of_cells(self, radio_map: RadioMap, floor_index: int) -> np.ndarray:
        return only(self.contains(radio_map.floors[floor_index].cells))


@dataclass(frozen=True)
class Polygon(Prior):
    """Corners [N, 2] or a Shapely geometry, edges included."""

    shape: Any

    def of_cells(self, radio_map: RadioMap, floor_index: int) -> np.ndarray:
        import shapely

        shape = self.shape if isinstance(self.shape, shapely.Geometry) else shapely.Polygon(self.shape)
        return only(shapely.dwithin(shape, shapely.points(radio_map.floors[floor_index].cells), EDGE))


@dataclass(frozen=True)
class Mask(Prior):
    """A function that says which positions [N, 2] are allowed, such as a FloorPlan's `is_free`."""

    allowed: Callable[[np.ndarray], np.ndarray]

    def of_cells(self, radio_map: RadioMap, floor_index: int) -> np.ndarray:
        return only(self.allowed(radio_map.floors[floor_index].cells))


@dataclass(frozen=True)
class PerScan(Prior):
    """A function of a scan's row number and positions [N, 2] that says which are allowed: the perfect priors."""

    allowed: Callable[[int, np.ndarray], np.ndarray]

    def of_scans(self, radio_map: RadioMap, floor_index: int, heard: Heard) -> np.ndarray:
        return only(
            np.array([self.allowed(int(number), radio_map.floors[floor_index].cells) for number in heard.numbers])
        )


@dataclass(frozen=True)
class Known(Prior):
    """The `floor` or the `building` is known to be one of these, as from a barometer or a door's badge reader."""

    column: str
    values: tuple[object, ...]

    def of_cells(self, radio_map: RadioMap, floor_index: int) -> float:
        labels = floor_keys(radio_map.floor_labels)
        if self.column not in labels:
            raise InputError(f"the map's survey had no {self.column}s, so no prior can name one")
        own, wanted = labels[self.column], floor_keys(pd.DataFrame({"name": map(str, self.values)}))["name"]
        if len(unknown := wanted[~wanted.isin(own)]):
            raise InputError(f"the map has no {self.column} {some([*unknown])}; it has {some([*own.unique()], 20)}")
        return 0.0 if own[floor_index] in set(wanted) else -np.inf


class Surveyed(Prior):
    """Only the ground that the survey covered (DGP paper, section VI)."""

    def of_cells(self, radio_map: RadioMap, floor_index: int) -> np.ndarray:
        return only(radio_map.floors[floor_index].outside <= max(radio_map.spacing / 4, radio_map.cell * 0.71))


class Density(Prior):
    """People are where the surveyors were, in proportion."""

    def of_cells(self, radio_map: RadioMap, floor_index: int) -> np.ndarray:
        return radio_map.floors[floor_index].density


@dataclass(frozen=True)
class Strongest(Prior):
    """The scan's strongest APs are the strongest at its cell, in any order (priors paper, section III-B).

    If no cell has the whole set, those that have most of it remain. The `soft` form instead takes the chance,
    under the map's variance, that each of a cell's strong APs that is not in the set read lower than the set.
    """

    soft: bool = False
    size: int = 5
    """A scan that hears more APs is cut to this many."""
    _ranked: dict = field(default_factory=dict, repr=False, compare=False)

    NATS_A_MISSING_AP = 1e3
    RIVALS = 3

    def of_scans(self, radio_map: RadioMap, floor_index: int, heard: Heard) -> np.ndarray:
        floor = radio_map.floors[floor_index]
        if floor not in self._ranked:
            order = np.argsort(-floor.mean, axis=0, kind="stable")[: self.size + self.RIVALS]
            mean, variance = (np.take_along_axis(values, order, 0) for values in (floor.mean, floor.variance))
            # The logistic curve that is nearest to the normal distribution, and has longer tails.
            self._ranked[floor] = floor.aps[order], mean, np.float32(1.702) / np.sqrt(variance)
        ranked, mean, steepness = self._ranked[floor]
        values = np.zeros((len(heard), len(floor.cells)), np.float32)
        for scan, (aps, rss) in enumerate(heard.each()):
            chosen = np.argsort(-rss, kind="stable")[: self.size]
            other = np.ones(len(radio_map.aps), np.float32)
            other[aps[chosen]] = 0
            if self.soft:
                top = slice(len(chosen) + self.RIVALS)
                excess = (mean[top] - np.float32(rss[chosen].min())) * steepness[top]
                log_lower = np.maximum(excess, 0) + np.log(1 + np.exp(-np.abs(excess)))
                values[scan] = -(other[ranked[top]] * log_lower).sum(axis=0)
            else:
                found = (1 - other)[ranked[: len(chosen)]].sum(axis=0)
                values[scan] = self.NATS_A_MISSING_AP * (found - len(chosen))
        return values


def parse_prior(prior: str | Prior, radio_map: RadioMap | None = None) -> Prior:
    """A prior from its spelling on the command line."""
    if isinstance(prior, Prior):
        return prior
    name, _, argument = prior.partition(":")
    name = name.strip().lower()
    plain = {"uniform": Prior(), "surveyed": Surveyed(), "density": Density(), "strongest": Strongest()}
    if not argument and (found := (plain | {"strongest-soft": Strongest(soft=True)}).get(name)):
        return found
    if name in FLOOR_COLUMNS and argument:
        return Known(name, tuple(value.strip() for value in argument.split(",")))
    if name == "mask" and argument:
        from gpfp.readers import read_floor_plan

        return Mask(read_floor_plan(argument, conventions=radio_map.conventions if radio_map else None).is_free)
    try:
        numbers = np.array(argument.split(","), float)
    except ValueError:
        numbers = np.zeros(0)
    if name == "window" and len(numbers) == 4 and not np.isnan(numbers).any():
        return Window(*numbers)
    if name == "polygon" and len(numbers) >= 6 and len(numbers) % 2 == 0 and np.isfinite(numbers).all():
        return Polygon(numbers.reshape(-1, 2))
    raise InputError(f"cannot read the prior {prior!r}; the priors are {PRIORS}")
