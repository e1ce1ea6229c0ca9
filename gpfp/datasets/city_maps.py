"""City: the 8-bit radio maps of one town, simulated or read from RadioLocSeer."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, get_args

import numpy as np
import xarray as xr

from gpfp.core.errors import InputError

Scenario = Literal["gaussian", "robustness"]

FLOOR_DB = -127.0
RANGE_DB = 80.0
WHITE = 255
WINDOW_SHARE = 164 / 256


def check_scenario(scenario: str) -> None:
    if scenario not in get_args(Scenario):
        raise InputError(f"unknown scenario {scenario!r}; choose gaussian or robustness")


@dataclass(frozen=True, eq=False)
class City:
    """Grey 0 is below the noise floor. The pixel in row r and column c lies at x = c * cell, y = r * cell."""

    buildings: np.ndarray
    """[y, x], True indoors."""
    maps: np.ndarray
    """[transmitters, y, x] uint8: the radio maps that a positioner is given."""
    truth: np.ndarray
    """The same for what receivers measure. It differs from `maps` in the robustness scenario."""
    aps: tuple[str, ...]
    floor_db: float = FLOOR_DB
    """dBm at grey 0."""
    range_db: float = RANGE_DB
    """dB from grey 0 to grey 255."""
    cell: float = 1.0

    def dbm(self, grey: np.ndarray) -> np.ndarray:
        return self.floor_db + grey * (self.range_db / WHITE)

    @cached_property
    def window(self) -> np.ndarray:
        """[y, x], True in the central square where receivers are: 164 m of 256."""
        rows, columns = (
            np.abs(np.arange(size) + 0.5 / self.cell - size / 2) < size * WINDOW_SHARE / 2
            for size in self.buildings.shape
        )
        return np.outer(rows, columns)

    @cached_property
    def audible_counts(self) -> np.ndarray:
        """[y, x], how many transmitters a receiver hears."""
        return np.count_nonzero(self.truth, axis=0)

    def receiver_cells(self, audible: int) -> np.ndarray:
        """[y, x], True outdoors in the window where at least that many transmitters are heard."""
        return self.window & ~self.buildings & (self.audible_counts >= audible)

    def coarsened(self, step: int) -> Self:
        """Every step-th row and column, so that each remaining cell keeps its exact levels."""
        buildings, maps, truth = (
            images[..., ::step, ::step].copy() for images in (self.buildings, self.maps, self.truth)
        )
        return replace(self, buildings=buildings, maps=maps, truth=truth, cell=self.cell * step)

    def grid(self) -> xr.DataArray:
        """`maps` as (ap, y, x) in dBm, NaN below the noise floor. The coordinate `free` is False indoors."""
        y, x = (np.arange(size) * self.cell for size in self.buildings.shape)
        return xr.DataArray(
            np.where(self.maps > 0, self.dbm(self.maps), np.nan),
            dims=("ap", "y", "x"),
            coords={"ap": list(self.aps), "y": y, "x": x, "free": (("y", "x"), ~self.buildings)},
            name="rss",
            attrs={"units": "dBm", "noise_floor": self.floor_db},
        )
