"""Degrees to metres and back: the azimuthal equidistant projection on WGS 84, x east and y north."""

from typing import Any

import numpy as np

from gpfp.core.errors import InputError
from gpfp.core.survey import Conventions

Origin = tuple[float, float]


def _earth() -> Any:
    from pyproj import Geod

    return Geod(ellps="WGS84")


def to_metres(latitude: np.ndarray, longitude: np.ndarray, origin: Origin) -> np.ndarray:
    """Positions [points, 2] around an origin, NaN where the degrees are."""
    start = np.broadcast_to(np.array(origin, float), (len(latitude), 2))
    azimuth, _, distance = _earth().inv(*_lists(start[:, 1], start[:, 0], longitude, latitude))
    angle = np.radians(azimuth)
    return np.column_stack([np.sin(angle), np.cos(angle)]) * np.reshape(distance, (-1, 1))


def to_degrees(xy: np.ndarray, conventions: Conventions) -> tuple[np.ndarray, np.ndarray]:
    """The latitudes and longitudes of positions [points, 2] in a survey's frame."""
    if conventions.origin is None:
        raise InputError("the survey had no latitude and longitude, so its positions cannot be given in degrees")
    x, y = np.asarray(xy, float).reshape(-1, 2).T
    start = np.broadcast_to(np.array(conventions.origin, float), (len(x), 2))
    longitude, latitude, _ = _earth().fwd(
        *_lists(start[:, 1], start[:, 0], np.degrees(np.arctan2(x, y)), np.hypot(x, y))
    )
    return np.array(latitude, float), np.array(longitude, float)


def _lists(*arrays: np.ndarray) -> list[Any]:
    """pyproj takes an array of one element for a scalar, which NumPy warns about."""
    return [np.asarray(array, float).tolist() if len(array) == 1 else np.asarray(array, float) for array in arrays]


def centre(latitude: np.ndarray, longitude: np.ndarray) -> Origin:
    """The mean position, also of a survey that straddles the 180th meridian."""
    east = longitude[0] + np.mean((longitude - longitude[0] + 180) % 360 - 180)
    return round(float(latitude.mean()), 7), round(float((east + 180) % 360 - 180), 7)


def recover_origin(xy: np.ndarray, latitude: np.ndarray, longitude: np.ndarray) -> Origin | None:
    """The origin around which these degrees project to these metres, if there is one. gpfp convert writes both."""
    rows = np.linspace(0, len(xy) - 1, min(len(xy), 200)).astype(int)
    xy, latitude, longitude = xy[rows], latitude[rows], longitude[rows]
    origin = centre(latitude, longitude)
    if np.abs(xy).max() > 1e6:
        return None
    for _ in range(6):
        shift = (to_metres(latitude, longitude, origin) - xy).mean(axis=0)
        north, east = to_degrees(shift, Conventions(origin=origin))
        origin = round(float(north[0]), 10), round(float(east[0]), 10)
    return origin if np.abs(to_metres(latitude, longitude, origin) - xy).max() < 0.05 else None
