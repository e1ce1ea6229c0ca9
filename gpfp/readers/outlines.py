"""A GeoJSON outline with obstacles, as a raster of free space."""

import json
from typing import Any

import numpy as np

from gpfp.core.errors import InputError
from gpfp.core.floor_plan import FloorPlan
from gpfp.readers.names import counted
from gpfp.readers.projection import Origin, to_metres

Extent = tuple[float, float, float, float]

_FINEST_METRES = 0.05
_MOST_PIXELS_A_SIDE = 2000
_TAG_KEYS = ("type", "role", "kind", "category", "class", "indoor", "name")
_TAGS = {
    **dict.fromkeys(("floor", "outline", "boundary", "level", "footprint"), "outline"),
    **dict.fromkeys(("free", "walkable", "corridor", "walkway", "hallway"), "free"),
    **dict.fromkeys(("obstacle", "wall", "column", "pillar"), "obstacle"),
    **dict.fromkeys(("door", "opening"), "door"),
}


def read_outline(text: bytes, extent: Extent | None, origin: Origin | None) -> tuple[FloorPlan, str]:
    """The plan, and how the file was understood."""
    import shapely

    shapes, tags = _shapes(text)
    outlines = _outlines(shapes, tags)
    bounds = shapely.total_bounds(shapes[outlines] if outlines.any() else shapes)
    low, size = bounds[:2], bounds[2:] - bounds[:2]
    if not (np.isfinite(shapely.get_coordinates(shapes)).all() and size.min() > 0 and size.max() < 1e7):
        raise InputError("its shapes have no area, or coordinates out of range")
    if extent:
        corner, far = np.reshape(extent, (2, 2))
        shapes, units = shapely.transform(shapes, lambda xy: corner + (xy - low) / size * (far - corner)), "stretched"
    elif size.max() < 0.5 and np.abs(bounds[::2]).max() <= 180 and np.abs(bounds[1::2]).max() <= 90:
        if origin is None:
            raise InputError(
                "it is in degrees and the survey is not; give the extent X0,Y0,X1,Y1 that it spans in metres"
            )
        shapes, units = shapely.transform(shapes, lambda xy: to_metres(xy[:, 1], xy[:, 0], origin)), "in degrees"
    else:
        units = "in metres"
    obstacles = ~outlines & ~np.isin(tags, ("free", "door"))
    account = f"GeoJSON {units}, {counted(outlines.sum(), 'outline')}, {counted(obstacles.sum(), 'obstacle')}"
    return _raster(shapes, outlines | (tags == "free"), obstacles, tags == "door"), account


def _shapes(text: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The single polygons and lines, and what the properties of each call it."""
    import shapely

    shapes, tags = [], []
    try:
        document = json.loads(text)
        for feature in document.get("features", [document]):
            if not (geometry := feature.get("geometry", feature)):
                continue
            properties = feature.get("properties") or {}
            tag = next((_TAGS[word] for key in _TAG_KEYS if (word := str(properties.get(key)).lower()) in _TAGS), "")
            for shape in shapely.get_parts(shapely.get_parts(shapely.geometry.shape(geometry))):
                if shape.length > 0:
                    shapes.append(shape)
                    tags.append(tag)
    except (
        ValueError,
        TypeError,
        KeyError,
        IndexError,
        AttributeError,
        RecursionError,
        shapely.errors.ShapelyError,
    ) as error:
        raise InputError(f"not valid GeoJSON: {error}") from None
    if not shapes:
        raise InputError("it has no polygons or lines")
    return np.array(shapes, object), np.array(tags)


def _outlines(shapes: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """The polygons that are called outlines, or else those that do not lie in a larger one."""
    import shapely

    areas = shapely.area(shapes)
    if (tagged := (tags == "outline") & (areas > 0)).any():
        return tagged
    inner, outer = shapely.STRtree(shapes).query(shapely.point_on_surface(shapes), predicate="intersects")
    outlines = (areas > 0) & np.isin(tags, ("", "free"))
    outlines[inner[areas[outer] > areas[inner]]] = False
    return outlines


def _raster(shapes: np.ndarray, floors: np.ndarray, obstacles: np.ndarray, doors: np.ndarray) -> FloorPlan:
    import shapely

    floors = floors & (shapely.area(shapes) > 0)
    bounds = shapely.total_bounds(shapes[floors] if floors.any() else shapes)
    low, size = bounds[:2], bounds[2:] - bounds[:2]
    resolution = max(_FINEST_METRES, float(size.max()) / _MOST_PIXELS_A_SIDE)
    counts = np.maximum(np.ceil(size / resolution - 1e-6), 1).astype(int)
    xs, ys = (low[axis] + (np.arange(counts[axis]) + 0.5) * resolution for axis in (0, 1))
    # With nothing but walls, all that they span is floor.
    free = np.full((len(ys), len(xs)), not floors.any())

    def paint(shape: Any, value: bool) -> None:
        x0, y0, x1, y1 = shape.bounds
        columns, rows = slice(*np.searchsorted(xs, [x0, x1])), slice(*np.searchsorted(ys, [y0, y1]))
        shapely.prepare(shape)
        free[rows, columns][shapely.intersects_xy(shape, xs[None, columns], ys[rows, None])] = value

    for shape in shapes[floors]:
        paint(shape, True)
    # Half a pixel's diagonal more on every side, so that no wall is too thin to show.
    for shape in shapes[obstacles]:
        paint(shape, False)
        paint((shape.boundary if shape.area else shape).buffer(0.71 * resolution, quad_segs=2), False)
    for shape in shapes[doors]:
        paint(shape.buffer(2 * resolution, quad_segs=2), True)
    return FloorPlan(free, (float(low[0]), float(low[1])), resolution)
