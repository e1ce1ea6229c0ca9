"""The rows of the priors paper's tables other than LocUNet, each as a call to gpfp's public positioner."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import gpfp
from gpfp.core.calibration import Mismatch
from gpfp.core.radio_map import RadioMap
from gpfp.datasets.city_maps import City
from gpfp.datasets.city_scans import Assignment, CityScans
from gpfp.positioning.priors import Mask, PerScan, Prior, Window

LIKELIHOODS = {"PME": "gaussian", "PME_G": "mismatch", "PME_H": "histogram"}
NAMED_PRIORS = {"": "uniform", "appr": "strongest", "soft": "strongest-soft"}


def radio_map_of(city: City, noise_variance: float, mismatch: Mismatch | None = None) -> RadioMap:
    """The map that the methods get: with the known noise, or with a mismatch learned in other cities."""
    variance = mismatch.variance if mismatch else noise_variance
    return replace(gpfp.import_map(city.grid(), variance, noise_floor=city.floor_db), mismatch=mismatch)


def window_of(city: City) -> Window:
    rows, columns = np.multiply(city.window.nonzero(), city.cell)
    return Window(columns.min(), rows.min(), columns.max(), rows.max())


@dataclass(frozen=True)
class Trial:
    """One city's scans of one kind, and the map to locate them on."""

    scans: CityScans
    assignment: Assignment
    radio_map: RadioMap

    def fixes(self, method: str, k: int = 1) -> np.ndarray:
        """[scans, 2] by a method named as in the paper, such as "PME_H appr". Only kNN uses k."""
        family, _, prior = method.partition(" ")
        survey, window = self.scans.survey(), window_of(self.scans.city)
        if family == "kNN":
            table = gpfp.knn(self.radio_map, survey, k, "euclidean", window if prior == "win" else None, weighted=False)
        else:
            chosen = self.perfect_prior if prior == "perfect" else window if prior == "win" else NAMED_PRIORS[prior]
            table = gpfp.locate(self.radio_map, survey, LIKELIHOODS[family], "mean", [chosen])
        return table[["x", "y"]].to_numpy()

    @cached_property
    def perfect_prior(self) -> Prior:
        """The cells that receivers are drawn from (section III-A).

        Under strongest assignment, only those whose strongest transmitters are the true cell's, in the same order
        and free of noise (section III-B). No real receiver knows that.
        """
        city, count = self.scans.city, self.scans.transmitters.shape[1]
        possible = city.receiver_cells(count)

        def pixels(xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            columns, rows = np.rint(xy / city.cell).astype(int).T
            return rows, columns

        if self.assignment != "strongest":
            return Mask(lambda xy: possible[pixels(xy)])
        order = np.argsort(-city.truth[:, possible].astype(np.int16), axis=0, kind="stable")[:count]
        cluster = np.full(possible.shape, -1)
        cluster[possible] = np.ravel_multi_index(tuple(order), (len(city.aps),) * count)
        of_cells, of_scans = cluster[pixels(self.radio_map.floors[0].cells)], cluster[pixels(self.scans.xy)]
        return PerScan(lambda scan, _: of_cells == of_scans[scan])
