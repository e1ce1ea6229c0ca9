"""Fixes, tracks and other points as GeoJSON (RFC 7946)."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.outputs import PathLike, json_rows, whole_file
from gpfp.core.survey import FLOOR_COLUMNS

DEGREES = ["longitude", "latitude"]
Feature = tuple[dict[str, Any] | None, dict[str, Any]]
"""A geometry and its properties."""


def is_geojson(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".geojson"


def check_on_earth(has_degrees: bool) -> None:
    if not has_degrees:
        raise InputError(
            "GeoJSON is in latitude and longitude, and this map has no place on Earth; "
            "georeference it first, or write a CSV"
        )


def write_geojson(table: pd.DataFrame, path: PathLike, lines: bool = False) -> None:
    """Write each row as a point, with its other columns as properties. A row without a position has no geometry.

    Args:
        table: With `latitude` and `longitude`, as `locate`, `track`, `ap_positions` and `plan` give on a map
            that has a place on Earth.
        path: The file to write.
        lines: After the points, add a line for each walk's stay on a floor.

    >>> fixes = pd.DataFrame({"latitude": [48.0, 48.0001], "longitude": [11.0, 11.0], "time": [0, 2]})
    >>> gpfp.write_geojson(fixes, "walk.geojson", lines=True)
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"GeoJSON is written from a DataFrame of fixes, not {type(table).__name__}")
    check_on_earth(set(DEGREES) <= set(table))
    table = table.reset_index(drop=True)
    with whole_file(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for number, (geometry, properties) in enumerate(chain(_points(table), _lines(table) if lines else ())):
            feature = {"type": "Feature", "geometry": geometry, "properties": properties}
            file.write(f"{',' * bool(number)}\n{json.dumps(feature, ensure_ascii=False, default=str)}")
        file.write("\n]}\n")


def _points(table: pd.DataFrame) -> Iterator[Feature]:
    for place, row in zip(table[DEGREES].to_numpy(float), json_rows(table.drop(columns=DEGREES)), strict=True):
        yield {"type": "Point", "coordinates": place.tolist()} if np.isfinite(place).all() else None, row


def _lines(table: pd.DataFrame) -> Iterator[Feature]:
    walk_names, floor_names = ([n for n in names if n in table] for names in (("trajectory", "device"), FLOOR_COLUMNS))
    table = table.dropna(subset=DEGREES)
    table = table.sort_values("time", kind="stable") if "time" in table else table
    for _, walk in table.groupby(walk_names or np.zeros(len(table)), sort=False, dropna=False):
        floors = walk[floor_names].astype(str)
        for _, stay in walk.groupby((floors != floors.shift()).any(axis=1).cumsum()):
            if len(stay) > 1:
                labels = json_rows(stay[walk_names + floor_names].head(1))[0]
                yield {"type": "LineString", "coordinates": stay[DEGREES].to_numpy(float).tolist()}, labels
