"""Zones: named polygons, from GeoJSON or from a dict."""

import json
import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import shapely

from gpfp.core.errors import InputError
from gpfp.core.floor_plan import ZoneSource
from gpfp.core.survey import Conventions
from gpfp.readers.floor_plans import geojson_texts, own_extent
from gpfp.readers.outlines import placed_shapes
from gpfp.readers.plan_features import OUTLINE, read_features

NAME_KEYS, FLOOR_KEYS = ("zone", "name", "ref", "room", "shop", "label", "title"), ("level", "floor")


class Zone(NamedTuple):
    name: str
    shape: Any
    """A Shapely polygon in the survey's metres."""
    floors: tuple[str, ...]
    """Empty if it is on all."""


def read_zones(source: ZoneSource, conventions: Conventions) -> list[Zone]:
    """Every named polygon of a file but the floor's outline, or those of a dict."""
    if isinstance(source, Mapping):
        zones = [_given(key, shape) for key, shape in source.items()]
    elif isinstance(source, str | os.PathLike):
        try:
            zones = _from_file(Path(source), conventions)
        except (InputError, OSError) as error:
            raise InputError(f"zones {source}: {error}") from None
    else:
        raise InputError(f"zones are the path of GeoJSON or a dict of polygons by name, not {type(source).__name__}")
    if not zones:
        raise InputError(f"there are no zones: each is a polygon with a property called {' or '.join(NAME_KEYS)}")
    return zones


def zones_key(source: ZoneSource) -> Hashable:
    """Equal for as long as the source gives the same zones, and quick for a file."""
    if isinstance(source, str | os.PathLike) and Path(source).exists():
        return Path(source).resolve(), Path(source).stat().st_mtime_ns
    return tuple(read_zones(source, Conventions()))


def _given(key: Any, shape: Any) -> Zone:
    *floors, name = map(str, key if isinstance(key, tuple) else [key])
    try:
        shape = shape if isinstance(shape, shapely.Geometry) else shapely.Polygon(shape)
        if not 0 < shape.convex_hull.area < float("inf") or shapely.get_dimensions(shape) < 2:
            raise ValueError
    except (TypeError, ValueError, shapely.errors.ShapelyError):
        raise InputError(f"the zone {name!r} is not a polygon; give three corners or more, or a Shapely one") from None
    return Zone(name, shape, tuple(floors))


def _from_file(path: Path, conventions: Conventions) -> list[Zone]:
    features, crs = read_features(map(_with_usual_keys, geojson_texts(path)))
    # Only a whole floor spans the extent that may be given beside it.
    extent = own_extent(path, conventions) if any(feature.kind == OUTLINE for feature in features) else None
    shapes = placed_shapes(features, crs, extent, conventions)[0]
    return [
        Zone(feature.name, shape, feature.levels)
        for feature, shape in zip(features, shapes, strict=True)
        if feature.name and shape.area and feature.kind != OUTLINE
    ]


def _with_usual_keys(text: bytes) -> bytes:
    """With each name and floor under the key that a floor plan has for it."""
    try:
        document = json.loads(text)
        for feature in document.get("features", [document]):
            properties = feature.get("properties") or {}
            given = {key.lower(): value for key, value in properties.items() if isinstance(value, str | int | float)}
            for usual, keys in (("name", NAME_KEYS), ("level", FLOOR_KEYS)):
                if (value := next((given[key] for key in keys if given.get(key, "") != ""), None)) is not None:
                    properties[usual] = str(value)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"not valid GeoJSON: {error}") from None
    return json.dumps(document).encode()
