"""Where scans are taken, judging by where the survey went: the map's own priors.

Each survey point spreads its weight over its local spacing h, with tails that fall as the fourth power of the
distance. Outside the survey's convex hull the prior falls faster, and each point holds some weight itself.
"""

import numpy as np
import shapely

from gpfp.core.geometry import local_spacing, without_strays
from gpfp.core.neighbours import Neighbours
from gpfp.core.repeats import PointStatistics
from gpfp.core.tuning import PriorTuning

NEIGHBOURS = 10


def survey_arrays(
    places: np.ndarray, area: np.ndarray, floor: PointStatistics, cell: float, tuning: PriorTuning
) -> dict[str, np.ndarray]:
    """The fields of a FloorMap that come from the survey's points alone, whatever the model.

    `area` is the ground that each place stands for, in m². Any with none are the floor's points, in order.
    `point_detection` is still in shares from 0 to 1, for `out_of_all_scans`.
    """
    near = Neighbours(floor.points, spacing := local_spacing(floor.points), places, NEIGHBOURS)
    weight = (1 + (near.distance / (tuning.pattern_reach * near.spacing[:, None])) ** 2) ** -2
    marked, ground = np.maximum(1 - tuning.few_repeats / floor.scans, 0), area.copy()
    odds = tuning.at_point ** (1 - marked) * tuning.at_marked_point**marked
    ground[area == 0] = (odds * spacing**2)[: np.count_nonzero(area == 0)]
    return {
        "area": area.astype(np.float32),
        "prior": (log_density(floor.points, places, cell, tuning) + np.log(ground)).astype(np.float32),
        "points": floor.points,
        "point_detection": floor.table(floor.rate.astype(np.float32)).toarray(),
        "nearest": near.index.astype(np.int32),
        "nearest_weight": (weight / weight.sum(axis=1, keepdims=True)).astype(np.float32),
    }


def hull(points: np.ndarray) -> shapely.Geometry:
    return shapely.convex_hull(shapely.multipoints(without_strays(points)))


def log_density(points: np.ndarray, places: np.ndarray, cell: float, tuning: PriorTuning) -> np.ndarray:
    """[places] the prior for a square metre there, on a scale that floors share."""
    near = Neighbours(points, spacing := local_spacing(points), places, NEIGHBOURS)
    width = np.hypot(spacing, cell / 2)[near.index]
    density = (spacing[near.index] ** tuning.evenness / width**2 / (1 + (near.distance / width) ** 2) ** 2).sum(axis=1)
    beyond = shapely.distance(hull(points), shapely.points(places))
    return np.log(density) - np.log1p((np.minimum(beyond, near.distance[:, 0]) / (tuning.edge * near.spacing)) ** 2)
