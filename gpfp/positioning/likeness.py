"""How like a scan is to the survey's own fingerprints near each cell.

The maps treat APs one by one. A fingerprint keeps what they did together, such as which receivers were in service
on the day that a street was driven, and so rules out far cells that fit each AP alone.
"""

from functools import cache

import numpy as np
from scipy import sparse

from gpfp.core.floor_map import strength
from gpfp.core.radio_map import RadioMap
from gpfp.positioning.heard import Heard

# A fingerprint counts as its Sørensen distance to the power -8, and over this share of the spacing of the points.
REACH = 0.6


class Likeness:
    def __init__(self, radio_map: RadioMap, rows: np.ndarray, share: np.ndarray) -> None:
        """`rows` is `Likelihood.rows`, and `share` [APs] each AP's share of its radio's vote."""
        self.map, self.rows, self.share = radio_map, rows, share.astype(np.float32)
        self._tables = cache(self._build)

    def _build(self, floor_index: int) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
        floor = self.map.floors[floor_index]
        prints = np.zeros((len(floor.aps) + 1, len(floor.points)), np.float32)
        np.multiply(floor.fingerprints, self.share[floor.aps, None], out=prints[:-1])
        squared = np.square(floor.points[floor.nearest] - floor.cells[:, None]).sum(axis=2)
        weight = (1 + squared / (REACH * max(self.map.spacing, self.map.cell)) ** 2) ** -2
        weight /= weight.sum(axis=1, keepdims=True)
        entries = weight.astype(np.float32).ravel(), floor.nearest.ravel(), np.arange(len(weight) + 1) * weight.shape[1]
        return prints, prints.sum(axis=0), sparse.csr_array(entries, shape=(len(floor.cells), len(floor.points)))

    def score(self, floor_index: int, heard: Heard) -> np.ndarray:
        """[S, C] a log weight, comparable between floors."""
        if not len(self.map.floors[floor_index].points):
            return np.zeros((len(heard), len(self.map.floors[floor_index].cells)), np.float32)
        prints, sizes, spread = self._tables(floor_index)
        scan = strength(heard.rss, self.map.weak).astype(np.float32) * self.share[heard.ap]
        common = prints[self.rows[floor_index, heard.ap]]
        np.minimum(common, scan[:, None], out=common)
        add = sparse.csr_array((np.ones_like(scan), np.arange(len(scan)), heard.starts), shape=(len(heard), len(scan)))
        distance = 1.01 - 2 * (add @ common) / (sizes + heard.total(scan).astype(np.float32)[:, None] + 1e-3)
        return np.log(spread @ (1 / np.square(np.square(np.square(distance)))).T).T
