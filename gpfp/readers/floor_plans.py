"""Floor plans from GeoJSON, from ROS occupancy maps and from images."""

import json
import logging
import math
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from gpfp.core.errors import InputError
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.outputs import PathLike
from gpfp.core.survey import Conventions
from gpfp.readers.outlines import Extent, read_outline

MAX_IMAGE_PIXELS = 80_000_000
MAX_TEXT_BYTES = 200_000_000
log = logging.getLogger("gpfp")

Plans: TypeAlias = FloorPlan | PathLike | Mapping[Any, FloorPlan | PathLike] | None


def read_plans(
    plans: Plans, conventions: Conventions, extent: Sequence[float] | None = None
) -> dict[tuple[str, ...], FloorPlan]:
    """Each plan under its (floor,) or (building, floor) as text. One for all floors is under ()."""
    by_floor = plans if isinstance(plans, Mapping) else {(): plans}
    return {
        tuple(map(str, floor if isinstance(floor, tuple) else [floor])): (
            plan if isinstance(plan, FloorPlan) else read_floor_plan(plan, extent, conventions)
        )
        for floor, plan in by_floor.items()
        if plan is not None
    }


def read_floor_plan(
    path: PathLike, extent: Sequence[float] | str | None = None, conventions: Conventions | None = None
) -> FloorPlan:
    """Read where on a floor one can be.

    Args:
        path: A .geojson or .json outline, a ROS .yaml map, or an image in which walls are dark.
        extent: x0, y0, x1, y1 in metres: an image's lower left and upper right corners, or what an outline is
            stretched to.
        conventions: The survey's. They place an outline that is in degrees.

    >>> from PIL import Image
    >>> Image.new("L", (90, 28), "white").save("plan.png")
    >>> gpfp.read_floor_plan("plan.png", extent=(0, 0, 45, 14)).resolution
    0.5
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a floor plan is a FloorPlan or the path of its file, not {type(path).__name__}")
    path, corners = Path(path), _checked_extent(extent)
    kind, origin = path.suffix.lower(), conventions.origin if conventions else None
    try:
        if kind in (".json", ".geojson"):
            plan, account = read_outline(_text(path), corners or (None if origin else _extent_beside(path)), origin)
        elif kind in (".yaml", ".yml"):
            if corners:
                raise InputError("a ROS map says where it lies, so it takes no extent")
            plan, account = _ros_map(path), "ROS map, unknown space is not free"
        elif corners := corners or _extent_beside(path):
            plan, account = _stretched(_brightness(path) > 0.5, corners), "image, dark is not free"
        else:
            _brightness(path)
            raise InputError("an image needs its extent X0,Y0,X1,Y1 in metres; for a ROS map, give the .yaml file")
        if not plan.free.any():
            raise InputError("there is no free space in it")
    except (InputError, OSError) as error:
        raise InputError(f"floor plan {path}: {error}") from None
    x0, y0, x1, y1 = plan.extent
    log.info(
        "%s",
        f"Read {path} ({account}): x {x0:.1f} to {x1:.1f} m, y {y0:.1f} to {y1:.1f} m, {plan.free.mean():.0%} free.",
    )
    return plan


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


def _brightness(path: Path, negate: bool = False) -> np.ndarray:
    """From 0 for black to 1 for white, row 0 at the bottom. Transparent pixels show white paper."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise InputError(f"the image has more than {MAX_IMAGE_PIXELS:,} pixels, which is the limit")
            if image.mode.startswith("I"):
                grey = np.asarray(image, np.float32) / 65535
            else:
                paper = Image.new("RGBA", image.size, "white")
                grey = np.asarray(Image.alpha_composite(paper, image.convert("RGBA")).convert("L"), np.float32) / 255
    except (Image.UnidentifiedImageError, Image.DecompressionBombError, SyntaxError, ValueError) as error:
        raise InputError(f"not a GeoJSON file, a ROS .yaml map or a usable image: {error}") from None
    return (1 - grey if negate else grey)[::-1]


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
    if info.get("mode") == "raw":  # the grey level is the occupancy in percent
        free = _brightness(image) * 2.55 < threshold
    else:
        brightness = _brightness(image, negate)
        # Grey 205 is how ROS saves unknown space, also with a threshold that would let it pass for free.
        unknown = (np.round(brightness * 255) == 205) & (info.get("mode", "trinary") == "trinary")
        free = (1 - brightness < threshold) & ~unknown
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
