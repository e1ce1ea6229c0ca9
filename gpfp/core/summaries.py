"""What positioning needs of all a floor's rows. A large map's file keeps these, so a scan reads only its own."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from gpfp.core.floor_map import FloorMap

if TYPE_CHECKING:
    from gpfp.core.radio_map import RadioMap

Summary = Callable[["RadioMap", FloorMap], np.ndarray]

LOWEST_LEVEL, BIN_DB, BINS = -15, 2, 40
"""Of `rates_by_level`, in dB above a weak reading."""
FEWEST_APS = 100
"""A map whose floors have no more is read as quickly as its summaries would be."""
ROWS_AT_ONCE = 64


def summary(kind: Summary, radio_map: "RadioMap", floor_index: int) -> np.ndarray:
    """From the file, if the map is being read from one that has it."""
    if kind in radio_map.shared:
        return np.asarray(radio_map.shared[kind][floor_index])
    return kind(radio_map, radio_map.floors[floor_index])


def best_detection(radio_map: "RadioMap", floor: FloorMap) -> np.ndarray:
    """[A]"""
    return floor.detection.max(axis=1)


def loudest(radio_map: "RadioMap", floor: FloorMap) -> np.ndarray:
    """[A] about the highest mean."""
    return floor.mean[:, ::7].max(axis=1)


def variance_sums(radio_map: "RadioMap", floor: FloorMap) -> np.ndarray:
    """[2] over a sample of the places: the sum of variance times detection rate, and of the rate."""
    variance, rate = floor.variance[:, ::7], floor.detection[:, ::7]
    return np.array([np.einsum("ac,ac->", variance, rate), rate.sum()], float)


def rates_by_level(radio_map: "RadioMap", floor: FloorMap) -> np.ndarray:
    """[BINS, C] how many radios are expected to be heard with a mean in each bin."""
    count, by_level = len(floor.cells), np.zeros(BINS * len(floor.cells))
    for start in range(0, len(floor.aps), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        level = (floor.mean[rows] - np.float32(radio_map.weak + LOWEST_LEVEL)) / BIN_DB + np.float32(0.5)
        index = np.clip(level, 0, BINS - 1).astype(np.intp) * count + np.arange(count)
        rate = floor.detection[rows] * radio_map.vote_shares[floor.aps[rows], None]
        by_level += np.bincount(index.ravel(), rate.ravel(), len(by_level))
    return by_level.reshape(BINS, count).astype(np.float32)


SUMMARIES = {f"summary_{kind.__name__}": kind for kind in (best_detection, loudest, variance_sums, rates_by_level)}
