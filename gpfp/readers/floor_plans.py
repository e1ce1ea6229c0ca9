"""Floor plans from GeoJSON, from ROS occupancy maps and from images."""

import json
import logging
import math
import os
import warnings
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.floor_plan import Extent, FloorPlan
from gpfp.core.outputs import PathLike
from gpfp.core.survey import Conventions, floor_keys
from gpfp.readers.names import some

MAX_IMAGE_PIXELS = 80_000_000
MAX_TEXT_BYTES = 200_000_000
log = logging.getLogger("gpfp")

Plans: TypeAlias = FloorPlan | PathLike | Mapping[Any, FloorPlan | PathLike] | None


def read_plans(
    plans: Plans, conventions: Conventions, extent: Sequence[float] | None = None
) -> dict[tuple[str, ...], FloorPlan]:
    """Each plan under its (floor,) or (building, floor) as text. One for all floors is under ()."""
    by_floor, found = plans if isinstance(plans, Mapping) else {(): plans}, {}
    for floor, plan in by_floor.items():
        key = tuple(map(str, floor if isinstance(floor, tuple) else [floor]))
        if isinstance(plan, FloorPlan):
            found[key] = plan
        elif plan is not None:
            for level in _read_levels(plan, extent, conventions, key[-1] if key else None):
                found[key or ((level.level,) if level.level else ())] = level
    return found


def read_floor_plan(
    path: PathLike,
    extent: Sequence[float] | str | None = None,
    conventions: Conventions | None = None,
    level: object = None,
) -> FloorPlan:
    """Read where on a floor one can be.

    Args:
        path: GeoJSON, or IMDF's .zip or folder of it; a ROS .yaml map; or an image in which walls are dark.
        extent: x0, y0, x1, y1 in metres: an image's lower left and upper right corners, or what an outline is
            stretched to.
        conventions: The survey's. They place an outline that is in degrees.
        level: Which one, of GeoJSON that has several.

    >>> from PIL import Image
    >>> Image.new("L", (90, 28), "white").save("plan.png")
    >>> gpfp.read_floor_plan("plan.png", extent=(0, 0, 45, 14)).resolution
    0.5
    """
    plans = _read_levels(path, extent, conventions, level)
    if len(plans) > 1:
        raise InputError(f"floor plan {path} has the levels {some([str(plan.level) for plan in plans])}; choose one")
    return plans[0]


def _read_levels(
    path: PathLike, extent: Sequence[float] | str | None, conventions: Conventions | None, level: object
) -> list[FloorPlan]:
    """The file's plan. If it has several levels, the plan of this one, or else of each."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a floor plan is a FloorPlan or the path of its file, not {type(path).__name__}")
    path, corners = Path(path), _checked_extent(extent)
    kind, conventions = path.suffix.lower(), conventions or Conventions()
    try:
        if kind in (".json", ".geojson", ".zip") or path.is_dir():
            plans = _geojson_plans(path, corners or own_extent(path, conventions), conventions, level)
        elif kind in (".yaml", ".yml"):
            if corners:
                raise InputError("a ROS map says where it lies, so it takes no extent")
            plans = [(_ros_map(path), "ROS map, unknown space is not free")]
        elif corners := corners or _extent_beside(path):
            grey, opacity = _pixels(path, upright=True)
            plans = [(_stretched(1 - opacity * (1 - grey) > 0.5, corners), "image, dark is not free")]
        else:
            _pixels(path)
            raise InputError("an image needs its extent X0,Y0,X1,Y1 in metres; for a ROS map, give the .yaml file")
        if not any(plan.free.any() for plan, _ in plans):
            raise InputError("there is no free space in it")
    except (InputError, OSError) as error:
        raise InputError(f"floor plan {path}: {error}") from None
    for plan, account in plans:
        spans = "x {0:.1f} to {2:.1f} m, y {1:.1f} to {3:.1f} m".format(*plan.extent)
        which = f"level {plan.level} of {path}" if plan.level else path
        log.info("%s", f"Read {which} ({account}): {spans}, {plan.free.mean():.0%} free.")
    return [plan for plan, _ in plans]


def _geojson_plans(
    path: Path, extent: Extent | None, conventions: Conventions, wanted: object
) -> list[tuple[FloorPlan, str]]:
    from gpfp.readers.outlines import plan_of  # Shapely is slow to import
    from gpfp.readers.plan_features import DOOR, MOST_LEVELS, read_features

    features, crs = read_features(geojson_texts(path))
    # A staircase on several levels does not make them part of the plan.
    levels = sorted({feature.levels[0] for feature in features if len(feature.levels) == 1 and feature.kind != DOOR})
    if len(levels) < 2:
        return [plan_of(features, crs, extent, conventions)]
    if len(levels) > MOST_LEVELS:
        raise InputError(f"it has more than {MOST_LEVELS} levels, which is the limit")
    if wanted is not None:
        key, *keys = floor_keys(pd.DataFrame({"floor": [str(wanted), *levels]}))["floor"]
        if key not in keys:
            raise InputError(f"it has no level {wanted}, but only {some(levels)}")
        levels = [levels[keys.index(key)]]
    found = [
        plan_of([f for f in features if level in f.levels or not f.levels], crs, extent, conventions)
        for level in levels
    ]
    return [(replace(plan, level=level), account) for level, (plan, account) in zip(levels, found, strict=True)]


def geojson_texts(path: Path) -> list[bytes]:
    """IMDF has a file for each type of feature, in an archive or a folder."""
    if path.is_dir():
        return [_text(file) for file in sorted(path.glob("[!.]*.geojson"))]
    if path.suffix.lower() != ".zip":
        return [_text(path)]
    try:
        with zipfile.ZipFile(path) as archive:
            files = [file for file in archive.infolist() if Path(file.filename).match("[!.]*.geojson")]
            if sum(file.file_size for file in files) > MAX_TEXT_BYTES:
                raise InputError(f"it unpacks to more than the limit of {MAX_TEXT_BYTES:,} bytes")
            return [archive.read(file) for file in files]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"it is not a usable archive: {error}") from None


def _checked_extent(extent: Sequence[float] | str | None) -> Extent | None:
    if extent is None:
        return None
    try:
        x0, y0, x1, y1 = map(float, extent.split(",") if isinstance(extent, str) else extent)
    except (TypeError, ValueError):
        raise InputError(f"a floor plan's extent is four numbers X0,Y0,X1,Y1, not {extent!r}") from None
    if not (1e-3 < abs(x1 - x0) < 1e7 and 1e-3 < abs(y1 - y0) < 1e7):
        raise InputError(f"a floor plan's extent X0,Y0,X1,Y1 needs a width and a height, and {extent!r} has not")
    return x0, y0, x1, y1


def _text(path: Path) -> bytes:
    with path.open("rb") as file:
        text = file.read(MAX_TEXT_BYTES + 1)
    if len(text) > MAX_TEXT_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_TEXT_BYTES:,} bytes")
    return text


def own_extent(path: Path, conventions: Conventions) -> Extent | None:
    """What GeoJSON is stretched to if no extent is given. A survey that was in degrees needs none."""
    return None if conventions.origin and not conventions.alignment else _extent_beside(path)


def _extent_beside(path: Path) -> Extent | None:
    """The Indoor Location Competition keeps a plan's size in a file of its own."""
    info = path.with_name("floor_info.json")
    if not info.is_file():
        return None
    try:
        size = json.loads(_text(info))["map_info"]
        return _checked_extent((0, 0, size["width"], size["height"]))
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{info} has no map_info with a width and a height") from None


def _pixels(path: Path, upright: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Grey levels and opacities from 0 to 1, row 0 at the bottom. If `upright`, turned as its EXIF data says."""
    from PIL import Image, ImageOps

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise InputError(f"the image has more than {MAX_IMAGE_PIXELS:,} pixels, which is the limit")
            if upright:
                ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):
                return np.asarray(image, np.float32)[::-1] / 65535, np.ones((1, 1), np.float32)
            pixels = np.asarray(image.convert("RGBA").convert("LA"), np.float32)[::-1] / 255
    except (Image.UnidentifiedImageError, Image.DecompressionBombError, SyntaxError, ValueError) as error:
        raise InputError(f"not a GeoJSON file, a ROS .yaml map or a usable image: {error}") from None
    return pixels[..., 0], pixels[..., 1]


def _stretched(free: np.ndarray, extent: Extent) -> FloorPlan:
    """Square pixels over the extent. Corners given the other way round mirror the image."""
    x0, y0, x1, y1 = extent
    free = free[:: 1 if y1 > y0 else -1, :: 1 if x1 > x0 else -1]
    size = np.abs([y1 - y0, x1 - x0])
    # The finer of the two directions keeps thin walls.
    resolution = max(float((size / free.shape).min()), math.sqrt(size.prod() / MAX_IMAGE_PIXELS))
    counts = np.maximum(np.round(size / resolution), 1).astype(int)
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(free.shape, counts, strict=True)
    )
    return FloorPlan(free[np.ix_(rows, columns)], (min(x0, x1), min(y0, y1)), resolution)


def _ros_map(path: Path) -> FloorPlan:
    import yaml

    try:
        info = yaml.safe_load(_text(path))
        image, resolution = path.parent / info["image"], float(info["resolution"])
        x, y, yaw = (float(value) for value in info["origin"])
        threshold, negate = float(info.get("free_thresh", 0.196)), bool(int(info.get("negate", 0)))
    except (yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
        raise InputError("a ROS map is YAML with image, resolution and origin: [x, y, yaw]") from None
    if not (0 < resolution < math.inf and math.isfinite(x + y + yaw)):
        raise InputError("its resolution must be positive and its origin finite")
    # The file often names the image by its path on the robot.
    image = image if image.exists() else path.parent / image.name
    if (mode := str(info.get("mode", "trinary")).lower()) not in ("trinary", "scale", "raw"):
        raise InputError("its mode must be trinary, scale or raw")
    grey, opacity = _pixels(image)
    # In a raw map, the grey level is the occupancy in percent.
    occupancy = grey * 2.55 if mode == "raw" else grey if negate else 1 - grey
    # ROS saves unknown space as transparent, or as grey 205 also with a threshold that would let it pass for free.
    unknown = (opacity < 1) | ((np.round(occupancy * 255) == 255 - 205) & (mode == "trinary"))
    free = (occupancy < threshold) & ~unknown
    return _turned(FloorPlan(free, (0.0, 0.0), resolution), x, y, yaw) if yaw else FloorPlan(free, (x, y), resolution)


def _turned(plan: FloorPlan, x: float, y: float, yaw: float) -> FloorPlan:
    """A plan with its corner at 0, 0, turned anticlockwise about that corner and moved to x, y."""
    turn = np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])
    _, _, width, height = plan.extent
    corners = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ turn
    low = corners.min(axis=0)
    columns, rows = np.ceil(np.ptp(corners, axis=0) / plan.resolution - 1e-6).astype(int)
    if rows * columns > 2 * MAX_IMAGE_PIXELS:
        raise InputError(f"once turned by its yaw, it has more than {2 * MAX_IMAGE_PIXELS:,} pixels")
    along = np.outer((np.arange(columns) + 0.5) * plan.resolution + low[0], turn[:, 0])
    free = [plan.is_free(along + ((row + 0.5) * plan.resolution + low[1]) * turn[:, 1]) for row in range(rows)]
    return FloorPlan(np.array(free), (x + float(low[0]), y + float(low[1])), plan.resolution)
