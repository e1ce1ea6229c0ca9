"""A GeoJSON floor plan's features, as a raster of free space and named rooms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from gpfp.core.errors import InputError
from gpfp.core.floor_plan import Extent, FloorPlan, Room
from gpfp.core.survey import Conventions
from gpfp.readers.names import counted
from gpfp.readers.placement import Placement, placement
from gpfp.readers.plan_features import BUILDING, DOOR, OBSTACLE, OPEN, OUTLINE, ROOM, UNTAGGED, WALL, Feature

_FINEST_METRES = 0.05
_MOST_PIXELS_A_SIDE = 2000
DOOR_WIDTH = 1.0
"""In metres, of a door that is given as a point."""
DOOR_SLACK = 0.15
"""A door belongs to the walls that are this many metres from it."""


def plan_of(
    features: Sequence[Feature], crs: str | None, extent: Extent | None, conventions: Conventions
) -> tuple[FloorPlan, str]:
    """The plan of one level, and how its features were understood."""
    shapes, kinds, placed = placed_shapes(features, crs, extent, conventions)
    names, ground = np.array([feature.name for feature in features], object), _is_ground(shapes, kinds)
    named = ground & (kinds != OUTLINE) & (names != "")
    rooms = tuple(map(Room, names[named], shapely.to_wkt(shapes[named], rounding_precision=3)))
    counts = {"outline": OUTLINE, "room": ROOM, "door": DOOR, "obstacle": (OBSTACLE, WALL)}
    account = ", ".join(counted(np.isin(kinds, kind).sum(), word) for word, kind in counts.items())
    plan = FloorPlan(*_raster(shapes, kinds, ground), rooms, control_points=placed.control_points)
    return plan, f"GeoJSON {placed.account}, {account}"


def placed_shapes(
    features: Sequence[Feature], crs: str | None, extent: Extent | None, conventions: Conventions
) -> tuple[np.ndarray, np.ndarray, Placement]:
    """The features' shapes in the survey's frame, their kinds, and how they got there."""
    shapes = np.array([feature.shape for feature in features], object)
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise InputError("it has coordinates out of range")
    named = np.array([feature.name != "" for feature in features])
    kinds = _settled(shapes, np.array([feature.kind for feature in features], object), named)
    ground = _is_ground(shapes, kinds)
    frame = kinds == OUTLINE if (kinds == OUTLINE).any() else ground if ground.any() else kinds != DOOR
    placed = placement(shapely.total_bounds(shapes[frame]), crs, extent, conventions)
    return shapely.transform(shapes, placed.to_survey), kinds, placed


def _is_ground(shapes: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    return np.isin(kinds, (OUTLINE, OPEN, ROOM)) & (shapely.area(shapes) > 0)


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
