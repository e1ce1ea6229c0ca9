"""Whether a floor plan lets one walk from a cell to the next."""

import numpy as np

from gpfp.core.compiling import compiled
from gpfp.core.floor_plan import FloorPlan


def passable(plan: FloorPlan, starts: np.ndarray, ends: np.ndarray, pitch: np.ndarray) -> np.ndarray:
    """[n] whether free pixels join each start [n, 2] to its end, within the rectangle that their cells span."""
    starts, ends = ((xy - plan.origin) / plan.resolution for xy in (starts, ends))
    half, size = pitch / plan.resolution / 2, plan.free.shape[::-1]
    bounds = np.floor(np.minimum(starts, ends) - half), np.ceil(np.maximum(starts, ends) + half)
    low, high = (np.clip(bound, 0, size).astype(np.intp) for bound in bounds)
    starts, ends = (np.clip(np.floor(pixel), 0, np.subtract(size, 1)).astype(np.intp) for pixel in (starts, ends))
    return _floods(np.ascontiguousarray(plan.free), starts - low, ends - low, low, high)


@compiled
def _floods(free: np.ndarray, starts: np.ndarray, ends: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """[n] whether a flood from each start reaches its end, in the window from `low` to `high`. All are (x, y)."""
    reached = np.zeros(len(starts), np.bool_)
    for pair in range(len(starts)):
        dry = free[low[pair, 1] : high[pair, 1], low[pair, 0] : high[pair, 0]].copy()
        end, waiting = (ends[pair, 0], ends[pair, 1]), [(starts[pair, 0], starts[pair, 1])]
        while waiting and not reached[pair]:
            x, y = waiting.pop()
            if 0 <= y < dry.shape[0] and 0 <= x < dry.shape[1] and dry[y, x]:
                dry[y, x], reached[pair] = False, (x, y) == end
                # The last is tried first, so on open ground the flood runs straight to the end.
                dx, dy = 1 if x <= end[0] else -1, 1 if y <= end[1] else -1
                waiting.append((x - dx, y))
                waiting.append((x, y - dy))
                waiting.append((x, y + dy) if y == end[1] else (x + dx, y))
                waiting.append((x + dx, y) if y == end[1] else (x, y + dy))
    return reached
