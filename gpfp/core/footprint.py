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

NEIGHBOURS, PATTERN_REACH = 10, 0.6


def survey_arrays(
    places: np.ndarray, area: np.ndarray, floor: PointStatistics, cell: float, tuning: PriorTuning
) -> dict[str, np.ndarray]:
    """The fields of a FloorMap that come from the survey's points alone, whatever the model.

    `area` is the ground that each place stands for, in m². The places with none are the floor's points, in order.
    """
    near = Neighbours(floor.points, spacing := local_spacing(floor.points), places, NEIGHBOURS)
    weight = (1 + (near.distance / (PATTERN_REACH * near.spacing[:, None])) ** 2) ** -2
    return {
        "area": area.astype(np.float32),
        "prior": log_prior(near, places, area, floor.points, spacing, floor.scans, cell, tuning),
        "points": floor.points,
        "point_detection": floor.table((floor.count / floor.scans[floor.point]).astype(np.float32)).toarray(),
        "nearest": near.index.astype(np.int32),
        "nearest_weight": (weight / weight.sum(axis=1, keepdims=True)).astype(np.float32),
    }


def log_prior(
    near: Neighbours,
    places: np.ndarray,
    area: np.ndarray,
    points: np.ndarray,
    spacing: np.ndarray,
    scans: np.ndarray,
    cell: float,
    tuning: PriorTuning,
) -> np.ndarray:
    """[places] log weights that can be compared between floors."""
    width = np.hypot(spacing, cell / 2)[near.index]
    density = (spacing[near.index] ** tuning.evenness / width**2 / (1 + (near.distance / width) ** 2) ** 2).sum(axis=1)
    beyond = shapely.distance(shapely.MultiPoint(without_strays(points)).convex_hull, shapely.points(places))
    beyond = np.minimum(beyond, near.distance[:, 0])
    odds, ground = tuning.at_point * (tuning.at_marked_point / tuning.at_point) ** (1 - 1 / scans), area.copy()
    ground[area == 0] = odds * spacing**2
    return (tuning.falloff * np.log(density) - np.log1p((4 * beyond / near.spacing) ** 2) + np.log(ground)).astype("f4")
