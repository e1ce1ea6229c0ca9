"""Receivers in a City, and the transmitters that each reports (priors paper, sections II and III)."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.survey import Survey
from gpfp.datasets.city_maps import City

Assignment = Literal["random", "strongest", "deployed"]


@dataclass(frozen=True, eq=False)
class CityScans:
    city: City
    rows: np.ndarray
    columns: np.ndarray
    transmitters: np.ndarray
    """[scans, reported], indices into the city's maps."""
    readings: np.ndarray
    """[scans, reported] in dBm."""

    @property
    def xy(self) -> np.ndarray:
        return np.column_stack([self.columns, self.rows]) * self.city.cell

    def residuals(self) -> np.ndarray:
        """[scans, reported], each reading less the map's level at the true position."""
        return self.readings - self.city.dbm(
            self.city.maps[self.transmitters, self.rows[:, None], self.columns[:, None]]
        )

    def survey(self) -> Survey:
        rss = np.full((len(self.rows), len(self.city.aps)), np.nan)
        np.put_along_axis(rss, self.transmitters, self.readings, axis=1)
        return Survey.from_dense(pd.DataFrame(self.xy, columns=["x", "y"]), rss, self.city.aps)


def check_assignment(assignment: str, transmitters: int, available: int) -> None:
    if assignment not in get_args(Assignment):
        raise InputError(f"unknown assignment {assignment!r}; choose random, strongest or deployed")
    if not 1 <= transmitters <= available:
        raise InputError(f"a scan cannot report {transmitters} transmitters; choose from 1 to {available}")


def draw_scans(
    city: City,
    rng: np.random.Generator,
    count: int,
    transmitters: int,
    assignment: Assignment,
    noise_variance: float = 0.0,
) -> CityScans:
    """Scans at random outdoor cells of the central window, with Gaussian noise of that many dB².

    random     any of the transmitters that the receiver hears (section III-A)
    strongest  those with the highest readings, noise included (section III-B)
    deployed   any of the city's, of which at least one is heard; the rest read as the noise floor (section II)
    """
    check_assignment(assignment, transmitters, len(city.aps))
    needed = 1 if assignment == "deployed" else transmitters
    rows, columns = city.receiver_cells(needed).nonzero()
    if not len(rows):
        raise InputError(f"no outdoor cell of the central window hears {needed} transmitters")
    picked = rng.integers(len(rows), size=count)
    rows, columns = rows[picked], columns[picked]
    grey = city.truth[:, rows, columns].T
    readings = city.dbm(grey) + rng.normal(0, np.sqrt(noise_variance), grey.shape)

    if assignment == "deployed":
        reported = _deploy(rng, grey > 0, transmitters)
    else:
        merit = readings if assignment == "strongest" else rng.random(grey.shape)
        reported = np.argsort(np.where(grey > 0, -merit, np.inf), axis=1, kind="stable")[:, :transmitters]
    return CityScans(city, rows, columns, reported, np.take_along_axis(readings, reported, axis=1))


def _deploy(rng: np.random.Generator, audible: np.ndarray, transmitters: int) -> np.ndarray:
    """A random set for each scan, drawn again until one of it is audible."""
    reported = np.empty((len(audible), transmitters), int)
    deaf = np.ones(len(audible), bool)
    while deaf.any():
        reported[deaf] = rng.random(audible[deaf].shape).argsort(axis=1)[:, :transmitters]
        deaf = ~np.take_along_axis(audible, reported, axis=1).any(axis=1)
    return reported
