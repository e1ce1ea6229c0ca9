"""Where a map's APs seem to be.

The loudest points find an AP that the survey passed, and cannot leave the surveyed ground. The log-distance law can,
but walls mislead it. They err differently, so the estimate is halfway between the two.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gpfp.core.floor_map import FloorMap
from gpfp.core.outputs import PathLike
from gpfp.core.progress import with_progress
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.core.repeats import PointStatistics
from gpfp.core.student import student_disc
from gpfp.readers import to_degrees

PEAK_DB, NEAR_DB, LAW_DB = 0.5, 3.0, 6.0
"""A point's weight falls by 1/e for each so many dB below the loudest: in the peak, in its width, and in the law."""
EXPONENT, EXPONENT_SD, SHADOWING_DB = 2.0, 0.6, 2.5
"""Of the law near an AP, which is mostly in sight."""
EXPONENT_THROUGH_WALLS = 3.5
HEIGHT = 1.0
"""Of an AP above the phone, in metres."""
INDEPENDENT_POINTS = 10
"""Neighbours share their shadowing, so no more than this many count."""
MOST_POINTS = 2000
CANDIDATES = student_disc(600, 2).T


class Levels(NamedTuple):
    """Where one AP was heard on one floor."""

    floor_index: int
    xy: np.ndarray
    level: np.ndarray


def ap_positions(radio_map: RadioMap | PathLike) -> pd.DataFrame:
    """One row an AP: `ap`, its estimated `x` and `y`, and the floor on which it is loudest.

    `radius` is how far off it may be, in metres. `outside` says that it seems to lie off the surveyed ground, and
    `loudest` is its highest level at a survey point. A map with a place on Earth adds `latitude` and `longitude`.

    Args:
        radio_map: A map, or the path of its file.

    >>> list(gpfp.ap_positions(radio_map).columns)
    ['ap', 'x', 'y', 'radius', 'outside', 'loudest']
    """
    radio_map = as_map(radio_map)
    best: dict[int, Levels] = {}
    for floor_index, floor in enumerate(radio_map.floors):
        for ap, xy, level in _heard_on(floor):
            if len(level) and (ap not in best or level.max() > best[ap].level.max()):
                best[ap] = Levels(floor_index, xy, level)
    aps, heard = sorted(best), [best[ap] for ap in sorted(best)]
    peaks = np.array([levels.level.max() for levels in heard], float)
    # An AP that is never nearly as loud as others is that much farther away.
    distances = np.maximum(10 ** ((np.quantile(peaks, 0.75) - peaks) / 10 / EXPONENT_THROUGH_WALLS) - 1, 0)
    surveyed = [KDTree(floor.points if len(floor.points) else floor.cells) for floor in radio_map.floors]
    rows = (
        _estimate(levels, min(distance, 1e4), surveyed[levels.floor_index], radio_map.spacing)
        for levels, distance in zip(heard, distances, strict=True)
    )
    table = pd.DataFrame(
        with_progress(rows, "Placing APs", len(aps), least=2000), columns=["x", "y", "radius", "outside"]
    )
    table.insert(0, "ap", [radio_map.aps[ap] for ap in aps])
    for name, labels in radio_map.floor_labels.items():
        table.insert(3, name, labels.to_numpy()[[levels.floor_index for levels in heard]])
    table["loudest"] = peaks
    if radio_map.conventions.origin is not None:
        table["latitude"], table["longitude"] = to_degrees(table[["x", "y"]].to_numpy(), radio_map.conventions)
    return table


def _heard_on(floor: FloorMap) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each AP's mean readings at the survey's points, since the map's mean rounds peaks off. Else its cells."""
    if "scatter" in floor.parameters:
        survey = PointStatistics.from_arrays(floor.parameters)
        for ap, first, last in zip(floor.aps.tolist(), survey.starts, survey.starts[1:], strict=False):
            yield ap, survey.points[survey.point[first:last]], survey.mean[first:last]
    else:
        for ap, mean, detection in zip(floor.aps.tolist(), floor.mean, floor.detection, strict=True):
            loudest = np.argsort(-mean)[:MOST_POINTS]
            yield ap, floor.cells[cells := loudest[detection[loudest] > 0]], mean[cells].astype(float)


def _estimate(levels: Levels, distance: float, surveyed: KDTree, spacing: float) -> tuple[float, float, float, bool]:
    loudest = np.argsort(-levels.level)[:MOST_POINTS]
    xy, level = levels.xy[loudest], levels.level[loudest]

    def weights(scale: float) -> np.ndarray:
        weight = np.exp((level - level[0]) / scale)
        return weight / weight.sum()

    peak = weights(PEAK_DB) @ xy
    width = np.sqrt(weights(NEAR_DB) @ np.square(xy - peak).sum(axis=1) / 2 + spacing**2 / 4 + distance**2)
    candidates = peak + width * CANDIDATES
    posterior = _by_the_law(candidates, xy, level, weights(LAW_DB))
    position = (peak + posterior @ candidates) / 2
    away = np.hypot(*(candidates - position).T)
    order = np.argsort(away)
    # The law is not the whole truth, so its own radius grows by the peak's width.
    radius = away[order[np.searchsorted(posterior[order].cumsum(), 0.9)]] + width
    outside = max(surveyed.query(position)[0], distance) > spacing + HEIGHT
    return position[0], position[1], float(radius), bool(outside)


def _by_the_law(candidates: np.ndarray, xy: np.ndarray, level: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """[candidates] probabilities, by Bayesian linear regression of the level on the log of the distance."""
    shape = -5 * np.log10(cdist(candidates, xy, "sqeuclidean") + HEIGHT**2)
    shape -= (shape @ weight)[:, None]
    precision = min(INDEPENDENT_POINTS, 2 / (weight @ weight)) / SHADOWING_DB**2
    curvature = precision * (shape**2 @ weight) + EXPONENT_SD**-2
    exponent = (precision * (shape @ (weight * level)) + EXPONENT / EXPONENT_SD**2) / curvature
    evidence = (np.maximum(exponent, 0) ** 2 * curvature - np.log(curvature)) / 2
    probability = np.exp(evidence - evidence.max())
    return probability / probability.sum()
