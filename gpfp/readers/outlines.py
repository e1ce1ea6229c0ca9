"""A GeoJSON floor plan's features, as a raster of free space and named rooms."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import shapely

from gpfp.core.errors import InputError
from gpfp.core.floor_plan import Extent, FloorPlan, Room
from gpfp.readers.names import counted
from gpfp.readers.plan_features import BUILDING, DOOR, OBSTACLE, OPEN, OUTLINE, ROOM, UNTAGGED, WALL, Feature
from gpfp.readers.projection import Origin, to_metres

_FINEST_METRES = 0.05
_MOST_PIXELS_A_SIDE = 2000
DOOR_WIDTH = 1.0
"""In metres, of a door that is given as a point."""
DOOR_SLACK = 0.15
"""A door belongs to the walls that are this many metres from it."""


def plan_of(
    features: Sequence[Feature], crs: str | None, extent: Extent | None, origin: Origin | None
) -> tuple[FloorPlan, str]:
    """The plan of one level, and how its features were understood."""
    shapes = np.array([feature.shape for feature in features], object)
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise InputError("it has coordinates out of range")
    names = np.array([feature.name for feature in features], object)
    kinds = _settled(shapes, np.array([feature.kind for feature in features], object), names != "")
    ground = np.isin(kinds, (OUTLINE, OPEN, ROOM)) & (shapely.area(shapes) > 0)
    frame = kinds == OUTLINE if (kinds == OUTLINE).any() else ground if ground.any() else kinds != DOOR
    move, units = _placement(shapely.total_bounds(shapes[frame]), crs, extent, origin)
    shapes = shapely.transform(shapes, move)
    named = ground & (kinds != OUTLINE) & (names != "")
    rooms = tuple(map(Room, names[named], shapely.to_wkt(shapes[named], rounding_precision=3)))
    counts = {"outline": OUTLINE, "room": ROOM, "door": DOOR, "obstacle": (OBSTACLE, WALL)}
    account = ", ".join(counted(np.isin(kinds, kind).sum(), word) for word, kind in counts.items())
    return FloorPlan(*_raster(shapes, kinds, ground), rooms), f"GeoJSON {units}, {account}"


def _settled(shapes: np.ndarray, kinds: np.ndarray, named: np.ndarray) -> np.ndarray:
    """The kinds, with one for each untagged feature. Without any outline, the outermost polygons are the floor."""
    areas = shapely.area(shapes)
    kinds[(areas == 0) & np.isin(kinds, (OUTLINE, BUILDING, ROOM))] = WALL
    kinds[(kinds == BUILDING) & ~(kinds == OUTLINE).any()] = OUTLINE
    if not (kinds == OUTLINE).any():
        inner, outer = shapely.STRtree(shapes).query(shapely.point_on_surface(shapes), predicate="intersects")
        inner, outer = (rows[(areas[outer] > areas[inner]) & (kinds[outer] != WALL)] for rows in (inner, outer))
        outermost = (kinds == UNTAGGED) & (areas > 0)
        outermost[inner] = False
        # A named polygon that holds no other is a room, even if there is nothing around it.
        kinds[outermost & (~named | np.isin(np.arange(len(shapes)), outer[areas[inner] > 0]))] = OUTLINE
    kinds[(kinds == UNTAGGED) & named & (areas > 0)] = ROOM
    kinds[kinds == UNTAGGED] = OBSTACLE
    return kinds


def _placement(
    bounds: np.ndarray, crs: str | None, extent: Extent | None, origin: Origin | None
) -> tuple[Callable[[np.ndarray], np.ndarray], str]:
    """The function from the file's coordinates to the survey's, and what they were."""
    low, size = bounds[:2], bounds[2:] - bounds[:2]
    if not (size.min() > 0 and size.max() < 1e7):
        raise InputError("its shapes have no area, or coordinates out of range")
    if extent:
        corner, far = np.reshape(extent, (2, 2))
        return lambda xy: corner + (xy - low) / size * (far - corner), "stretched"
    if crs is not None:
        import pyproj

        try:
            system = pyproj.CRS(crs)
            if system.is_projected and origin is None:  # then the survey has to be in that system too
                return lambda xy: xy * system.axis_info[0].unit_conversion_factor, f"in {system.name}"
            if system.is_projected and origin is not None:
                to_degrees = pyproj.Transformer.from_crs(system, "OGC:CRS84", always_xy=True).transform
                return lambda xy: _in_metres(np.transpose(to_degrees(*xy.T)), origin), f"in {system.name}"
        except pyproj.exceptions.ProjError:
            raise InputError(f"its crs, {crs[:80]!r}, is not known; mend or remove that member") from None
    # The size decides, since programs also label plans in local metres as being in degrees.
    if size.max() < 0.5 and np.abs(bounds[::2]).max() <= 180 and np.abs(bounds[1::2]).max() <= 90:
        if origin is None:
            raise InputError(
                "it is in degrees and the survey is not; give the extent X0,Y0,X1,Y1 that it spans in metres"
            )
        return lambda xy: _in_metres(xy, origin), "in degrees"
    return lambda xy: xy, "in metres"


def _in_metres(degrees: np.ndarray, origin: Origin) -> np.ndarray:
    """From GeoJSON's longitudes and latitudes [n, 2]."""
    return to_metres(degrees[:, 1], degrees[:, 0], origin)


def _raster(shapes: np.ndarray, kinds: np.ndarray, ground: np.ndarray) -> tuple[np.ndarray, tuple[float, float], float]:
    """The first three fields of a FloorPlan."""
    bounds = shapely.total_bounds(shapes[ground] if ground.any() else shapes)
    low, size = bounds[:2], bounds[2:] - bounds[:2]
    if not size.max() < 1e7:
        raise InputError("it has coordinates out of range")
    resolution = max(_FINEST_METRES, float(size.max()) / _MOST_PIXELS_A_SIDE)
    counts = np.maximum(np.ceil(size / resolution - 1e-6), 1).astype(int)
    xs, ys = (low[axis] + (np.arange(counts[axis]) + 0.5) * resolution for axis in (0, 1))

    def painted(some: Any) -> np.ndarray:
        image = np.zeros((len(ys), len(xs)), bool)
        for shape in some:
            x0, y0, x1, y1 = shape.bounds
            columns, rows = slice(*np.searchsorted(xs, [x0, x1])), slice(*np.searchsorted(ys, [y0, y1]))
            shapely.prepare(shape)
            image[rows, columns] |= shapely.intersects_xy(shape, xs[None, columns], ys[rows, None])
        return image

    lines, doors = np.where(shapely.area(shapes) > 0, shapely.boundary(shapes), shapes), shapes[kinds == DOOR]
    # A room has walls only if the plan shows a way through them. Many plans draw shops and no doors.
    has_door = np.zeros(len(shapes), bool)
    has_door[shapely.STRtree(lines).query(doors, "dwithin", DOOR_SLACK)[1]] = True
    walls = lines[np.isin(kinds, (OBSTACLE, WALL)) | ((kinds == ROOM) & has_door)]
    # Half a pixel's diagonal more on every side, so that no wall is too thin to show.
    solid = painted([*shapes[kinds == OBSTACLE], *shapely.buffer(walls, 0.71 * resolution, quad_segs=2)])
    widths = np.where(shapely.length(doors) > 0, DOOR_SLACK, DOOR_WIDTH / 2) + resolution
    solid &= ~painted(shapely.buffer(doors, widths, quad_segs=2))
    # With nothing but walls, all that they span is floor.
    return ~solid & (painted(shapes[ground]) | ~ground.any()), (float(low[0]), float(low[1])), resolution
