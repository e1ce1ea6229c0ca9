"""A floor's places in patches of neighbours, so that a scan can be weighed coarsely first."""

import numpy as np

from gpfp.core.kernels import LANES


class Patches:
    """Tables over places are laid out in rows of LANES columns: a row for each patch, and then the patches' centres."""

    def __init__(self, xy: np.ndarray, kind: np.ndarray) -> None:
        """A patch has places [C, 2] of one `kind` [C] only."""
        groups = [group for one in np.unique(kind) for group in _compact_groups(xy, np.flatnonzero(kind == one))]
        self.count, sizes = len(groups), np.array([len(group) for group in groups])[:, None]
        self._real = np.arange(LANES) < sizes
        members = np.concatenate(groups)[np.cumsum(sizes)[:, None] - sizes + np.arange(LANES) % sizes]
        off_centre = np.square(xy[members] - xy[members].mean(axis=1, keepdims=True)).sum(axis=2)
        centres = members[np.arange(self.count), off_centre.argmin(axis=1)]
        self.places = np.vstack([members, _in_rows(centres, 0)]).astype(np.uint32)
        """[rows, LANES] the place in each column. A row that is not full repeats some."""
        self.column = np.empty(len(xy), np.intp)
        """[C] where each place is among its patch's columns, counting through all rows."""
        self.column[members[self._real]] = np.flatnonzero(self._real)
        self.rows, self.centre_rows = np.split(np.arange(len(self.places), dtype=np.uint32), [self.count])

    def pooled(self, log_weights: np.ndarray) -> np.ndarray:
        """[C] -> [rows, LANES]. A centre has the weight of its whole patch, and a repeated place has none."""
        of_members = np.where(self._real, log_weights[self.places[: self.count]], -np.inf)
        of_centres = np.logaddexp.reduce(of_members, axis=1)
        return np.vstack([of_members, _in_rows(of_centres, -np.inf)]).astype(np.float32)


def _compact_groups(xy: np.ndarray, places: np.ndarray) -> list[np.ndarray]:
    """The leaves of a k-d tree, all full but the last."""
    if len(places) <= LANES:
        return [places]
    x, y = xy[places].T
    places = places[(x if x.max() - x.min() > y.max() - y.min() else y).argsort(kind="stable")]
    half = -(-len(places) // LANES) // 2 * LANES
    return _compact_groups(xy, places[:half]) + _compact_groups(xy, places[half:])


def _in_rows(values: np.ndarray, padding: float) -> np.ndarray:
    return np.pad(values, (0, -len(values) % LANES), constant_values=padding).reshape(-1, LANES)
