"""Giving a survey in metres, or its map, a place on Earth."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpfp.core import map_file
from gpfp.core.errors import InputError
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.geometry import without_strays
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.core.survey import Conventions, Survey
from gpfp.readers.floor_plans import read_plans
from gpfp.readers.options import Options
from gpfp.readers.placement import projected_system
from gpfp.readers.projection import Origin, centre, from_degrees, to_degrees, to_metres
from gpfp.readers.surveys import Source, read_points, read_survey

MOST_MISFIT = 0.2
"""Control points disagree if they miss by this share of their distance from their middle, both as root mean squares."""
MOST_STRETCH = 1.1
"""A plan whose extent stretches it this much more one way than the other has not the survey's axes."""
log = logging.getLogger("gpfp")


def georeference(
    source: RadioMap | Source,
    control_points: Source | None = None,
    *,
    floor_plan: FloorPlan | PathLike | None = None,
    extent: Sequence[float] | None = None,
    crs: Any = None,
    **reading: Any,
) -> Any:
    """The map or the survey with a place on Earth, so that fixes get a latitude and a longitude. x and y stay.

    Give one of `control_points`, `floor_plan` and `crs`.

    Args:
        source: A map or its path, which gives a RadioMap. Or a survey as a path, a DataFrame or a Survey.
        control_points: A table with `x`, `y`, `latitude` and `longitude` of two places or more.
        floor_plan: GeoJSON in degrees, whose outline spans `extent`.
        extent: x0, y0, x1, y1 in the survey's metres. By default as a floor_info.json beside the plan says.
        crs: The projected system that the survey's x and y are in already, such as ``"EPSG:32632"``.
        **reading: The options of `read_survey`, for a survey.

    >>> corners = pd.DataFrame({"x": [0, 40], "y": [0, 0], "latitude": [48.0, 48.00036], "longitude": [11.0, 11.0]})
    >>> placed = gpfp.georeference(radio_map, corners)
    >>> gpfp.locate(placed, test)["latitude"].round(2).unique()
    array([48.])
    """
    Options.checked(reading)
    if sum(given is not None for given in (control_points, floor_plan, crs)) != 1:
        raise InputError("to georeference, give one of control points, a floor plan in degrees and a crs")
    if extent is not None and floor_plan is None:
        raise InputError("an extent is what a floor plan spans, so it needs one")
    is_map = isinstance(source, RadioMap) or map_file.is_map(source)
    placed: Any = as_map(source) if is_map else read_survey(source, **reading)  # type: ignore[arg-type]
    xy = without_strays(placed.all_cells()[0] if is_map else placed.xy)
    local = replace(placed.conventions, origin=None, alignment=None)
    if control_points is not None:
        conventions = _by_control_points(local, read_points(control_points, local), xy)
    elif floor_plan is not None:
        conventions = _by_plan(local, read_plans(floor_plan, local, extent).values())
    else:
        conventions = _by_system(local, crs, xy)
    log.info("%s", f"Georeferenced: {describe_frame(conventions)}.")
    if isinstance(placed, Survey):
        latitude, longitude = to_degrees(placed.xy, conventions)
        placed = replace(placed, scans=placed.scans.assign(latitude=latitude, longitude=longitude))
    return replace(placed, conventions=conventions)


def placed_by_plans(conventions: Conventions, plans: Iterable[FloorPlan]) -> Conventions:
    """A survey that has no place on Earth takes that of its floor plans, if they have one."""
    known = [plan for plan in plans if plan.control_points is not None]
    if conventions.origin is not None or not known:
        return conventions
    try:
        conventions = _by_plan(conventions, known)
        log.info("%s", f"Georeferenced by the floor plan: {describe_frame(conventions)}.")
    except InputError as error:
        log.warning("%s", f"The map is not georeferenced, since {error}.")
    return conventions


def describe_frame(conventions: Conventions) -> str:
    """Where a frame with an origin lies, in words."""
    shift, matrix = np.hsplit(np.reshape(conventions.alignment or (0, 1, 0, 0, 0, 1), (2, 3)), [1])
    (east, north), area = np.linalg.inv(matrix)[:, 0], np.linalg.det(matrix)
    text = "x {:.2f}, y {:.2f} is at latitude {:.7f}, longitude {:.7f}".format(*shift[:, 0], *conventions.origin or ())
    text += f"; x points {round(math.degrees(math.atan2(east, north)), 1) % 360:g}° from north"
    text += f", and y to its {'left' if area > 0 else 'right'}"
    return text + f"; a metre is {abs(area) ** -0.5:.3f} m on the ground" * bool(abs(abs(area) - 1) > 0.002)


def _by_control_points(local: Conventions, points: pd.DataFrame, surveyed: np.ndarray) -> Conventions:
    names = ["x", "y", "longitude", "latitude"]
    if not set(names) <= set(points):
        raise InputError("control points need the columns x, y, latitude and longitude, the last two in degrees")
    values = points[names].dropna()
    xy, degrees = np.hsplit(values.to_numpy(float), 2)
    if min(len(np.unique(pairs, axis=0)) for pairs in (xy, degrees)) < 2:
        raise InputError("georeferencing takes two control points or more, at different places")
    best = _similarity(xy, degrees)
    could_be_swapped = best.misfit > MOST_MISFIT / 10 and np.abs(degrees[:, 0]).max() <= 90
    if could_be_swapped and _similarity(xy, degrees[:, ::-1]).misfit < best.misfit / 10:
        raise InputError("the control points fit only with latitude and longitude in each other's column; swap them")
    if best.misfit > MOST_MISFIT:
        worst = f", most of all point {values.index[best.misses.argmax()] + 1}" * (len(xy) > 3)
        raise InputError(f"the control points miss by up to {best.misses.max():.3g} m{worst}; check their numbers")
    log.info("%s", f"The {len(xy):,} control points miss by at most {best.misses.max():.2f} m.")
    if _in_line(xy):
        log.warning("Control points on one line cannot show which side y is on, so it is taken to be left of x.")
    if not 0.9 < best.scale < 1.1:
        log.warning("%s", f"By the control points, a metre of the survey is {best.scale:.3g} m; check them.")
    if np.hypot(*(surveyed - xy.mean(axis=0)).T).min() > 10 * np.hypot(*xy.std(axis=0)):
        log.warning("The control points are far from the surveyed area; check that they have its coordinates.")
    return replace(local, origin=best.origin, alignment=best.alignment)


class Similarity(NamedTuple):
    origin: Origin
    alignment: tuple[float, ...]
    scale: float
    misses: np.ndarray
    """[points] in metres."""
    misfit: float
    """As MOST_MISFIT measures it."""


def _similarity(xy: np.ndarray, degrees: np.ndarray) -> Similarity:
    """The shift, turn and scale that fit best, mirrored if the points show that y is to the right of x."""
    # As complex numbers, a turn with a scale is one factor, and a mirror is the conjugate.
    origin, own = centre(degrees), (xy - xy.mean(axis=0)) @ (1, 1j)
    ground = to_metres(degrees[:, 1], degrees[:, 0], origin) @ (1, 1j)
    sides = np.array([own, own.conj()])
    factors = sides.conj() @ ground / np.vdot(own, own)
    misses = np.abs(ground - ground.mean() - factors[:, None] * sides)
    misfits = np.sqrt(np.mean(misses**2, axis=1)) / ground.std()
    side = int(not _in_line(xy) and misfits[1] < misfits[0] / 2)
    factor = factors[side]
    matrix = np.linalg.pinv(np.array([[factor.real, -factor.imag], [factor.imag, factor.real]]) * (1, 1 - 2 * side))
    shift = xy.mean(axis=0) - matrix @ (ground.mean().real, ground.mean().imag)
    alignment = tuple(np.column_stack([shift, matrix]).ravel().tolist())
    return Similarity(origin, alignment, abs(factor), misses[side], misfits[side])


def _in_line(xy: np.ndarray) -> bool:
    length, width = np.linalg.svd(xy - xy.mean(axis=0), compute_uv=False)
    return width < length / 50


def _by_plan(local: Conventions, plans: Iterable[FloorPlan]) -> Conventions:
    corners = [plan.control_points for plan in plans if plan.control_points is not None]
    if not corners:
        raise InputError("the floor plan is not GeoJSON in degrees or in a named projection; give control points")
    conventions = _through(local, corners[0])
    longer, shorter = np.linalg.svd(np.reshape(conventions.alignment or (), (2, 3))[:, 1:], compute_uv=False)
    if longer > MOST_STRETCH * shorter:
        raise InputError(
            f"the extent stretches the floor plan {longer / shorter:.2f} times as much one way as the other, so it is "
            "wrong or the survey's axes are not east and north; give control points"
        )
    every = np.vstack(corners)
    miss = np.abs(from_degrees(every[:, 3], every[:, 2], conventions) - every[:, :2]).max()
    if miss > np.ptp(every[:, :2], axis=0).max() / 100:
        raise InputError(f"the floors' plans put the survey's frame in places {miss:.3g} m apart; give control points")
    return conventions


def _by_system(local: Conventions, crs: Any, surveyed: np.ndarray) -> Conventions:
    if (system := projected_system(crs)) is None:
        raise InputError(f"{str(crs)[:80]} is not a projected system; read degrees with --coordinates degrees")
    (x0, y0), (x1, y1) = surveyed.min(axis=0) - 1, surveyed.max(axis=0) + 1
    corners = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])
    return _through(local, np.hstack([corners, system.to_degrees(corners / local.scale)]))


def _through(local: Conventions, corners: np.ndarray) -> Conventions:
    """The affine map through x, y, longitude and latitude [4, 4]. A projection is affine over a site's width."""
    if not np.isfinite(corners).all():
        raise InputError("its coordinates are not on Earth in that coordinate system")
    origin = centre(corners[:, 2:])
    ground = np.column_stack([np.ones(len(corners)), to_metres(corners[:, 3], corners[:, 2], origin)])
    alignment = np.linalg.lstsq(ground, corners[:, :2], rcond=None)[0].T
    return replace(local, origin=origin, alignment=tuple(alignment.ravel().tolist()))
