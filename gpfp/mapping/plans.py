"""Floor plans, matched to a survey's floors."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from gpfp.core.errors import InputError
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.geometry import point_spacing
from gpfp.core.survey import floor_key
from gpfp.mapping.grid import cells_in

log = logging.getLogger("gpfp")


def plan_of_each_floor(
    plans: Mapping[tuple[str, ...], FloorPlan], labels: Sequence[dict[str, Any]], points: Sequence[np.ndarray]
) -> list[FloorPlan | None]:
    if len(labels) == len(plans) == 1 and "floor" not in labels[0]:  # the floor's name only picks a level of the file
        plans = {(): next(iter(plans.values()))}
    by_key = {floor_key(*names): plan for names, plan in plans.items()}
    keys = (
        [(floor_key(*label.values()), floor_key(label.get("floor")), ()) for label in labels]
        if plans
        else [()] * len(labels)
    )
    found = [next((by_key[name] for name in own if name in by_key), None) for own in keys]
    unknown = by_key.keys() - {name for own in keys for name in own}
    # A file may have more levels than were surveyed.
    if unknown := {name for name in unknown if by_key[name].level is None or not any(found)}:
        raise InputError(
            f"there is a plan for floor {'/'.join(min(unknown))}, which the survey does not have; "
            "say which plan is for which floor with --floor-plan FLOOR=FILE"
        )
    return [plan and opened(plan, xy, label) for plan, xy, label in zip(found, points, labels, strict=True)]


def opened(plan: FloorPlan, points: np.ndarray, label: dict[str, Any]) -> FloorPlan:
    """The plan with free space around the survey's points. Somebody stood there, whatever it shows."""
    if (share := (is_free := plan.is_free(points)).mean()) < 0.5:
        extent = "x {0:g} to {2:g}, y {1:g} to {3:g}".format(*plan.extent)
        raise InputError(
            f"only {share:.0%} of the survey's points are in the free space of the floor plan, which spans {extent}; "
            "check its extent and that it uses the survey's coordinates"
        )
    if is_free.all():
        return plan
    # Each gets a disc that just reaches free space, or else the next point, so one that grazes a wall leaves it whole.
    blocked, spacing = points[~is_free], max(point_spacing([points]), plan.resolution)
    radii, ring = np.full(len(blocked), spacing), np.exp(2j * np.pi * np.arange(16) / 16).view(float).reshape(-1, 2)
    for radius in np.geomspace(spacing, plan.resolution, 8):
        radii[plan.is_free(blocked[:, None] + radius * ring).any(axis=1)] = radius
    centres, radii = (blocked - plan.origin) / plan.resolution, radii / plan.resolution
    size = np.array(plan.free.shape[::-1])
    near = (np.abs(centres - size / 2) < size / 2 + size.max() / 4).all(axis=1)  # others are strays
    radii = np.minimum(radii, size.max() / 4)
    low = np.floor(centres - radii[:, None])[near].min(axis=0, initial=0).astype(int)
    high = np.maximum(np.ceil(centres + radii[:, None])[near].max(axis=0, initial=0).astype(int), size)
    free = np.pad(plan.free, np.column_stack([-low, high - size])[::-1])
    for (x, y), radius in zip(centres[near] - low, radii[near], strict=True):
        rows, columns = (np.arange(int(at - radius), math.ceil(at + radius)) for at in (y, x))
        free[np.ix_(rows, columns)] |= np.hypot(rows[:, None] + 0.5 - y, columns + 0.5 - x) <= radius
    where = "".join(f" of {name} {value}" for name, value in label.items())
    strays = f", except for {(~near).sum():,} far beyond it" if not near.all() else ""
    log.warning(
        "%s",
        f"{len(blocked):,} of the {len(points):,} survey points{where} lie in the floor plan's obstacles or outside "
        f"it, such as ({blocked[0, 0]:g}, {blocked[0, 1]:g}). The ground there is taken to be free{strays}.",
    )
    x, y = (plan.origin + low * plan.resolution).tolist()
    return replace(plan, free=free, origin=(x, y))


def free_cells(plan: FloorPlan, points: np.ndarray, cell: float) -> np.ndarray:
    """[C, 2] the whole multiples of `cell` in all the plan's free space."""
    cells = cells_in(shapely.box(*plan.extent), points[:0], cell)
    if not len(cells := cells[plan.is_free(cells)]):
        raise InputError(f"no cell of {cell:g} m is in the free space of the floor plan; use a smaller --cell")
    return cells
