"""The k-nearest-neighbour baseline, on a survey's scans or a map's cells."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpfp.core.choices import METRICS, check_choice
from gpfp.core.errors import InputError
from gpfp.core.parallel import in_threads
from gpfp.core.progress import with_progress
from gpfp.core.radio_map import RadioMap, load
from gpfp.positioning.fix_table import fix_table, label_columns
from gpfp.positioning.fixes import Fixes
from gpfp.positioning.heard import Heard, Matcher
from gpfp.positioning.priors import Window, parse_prior
from gpfp.readers import Source, read_scans, read_survey

MOST_VALUES = 1_000_000_000
"""Fingerprints times APs."""
SCANS_A_CHUNK = 50
# The reading options that only the survey needs.
POSITION_OPTIONS = {"positions", *(f"{n}_column" for n in ("x", "y", "latitude", "longitude", "floor", "building"))}


class Fingerprints:
    """Readings as dB above the weakest, 0 where not heard, with the place of each."""

    def __init__(self, source: RadioMap | Source, metric: str, window: Window | None, **reading: Any) -> None:
        self.metric = metric
        if isinstance(source, RadioMap):
            floors, self.zero = source.floors, source.weak
            self.aps, self.conventions, labels = source.aps, source.conventions, source.floor_labels
            self.xy, self.floor_index = source.all_cells()
            self.values = self._table()
            for floor_index, floor in enumerate(floors):
                start = source.cell_starts[floor_index]
                self.values[floor.aps, start : start + len(floor.cells)] = self.transform(floor.mean) * floor.detection
        else:
            survey = read_survey(source, **reading)
            if not survey.readings.nnz:
                raise InputError("no scan of the survey heard any AP")
            self.aps, self.conventions, self.xy = survey.aps, survey.conventions, survey.xy
            (self.floor_index, labels), self.zero = survey.floors(), survey.readings.data.min() - 1
            self.values, entries = self._table(), survey.readings.tocoo()
            self.values[entries.col, entries.row] = self.transform(entries.data)
        if window is not None:
            if not (inside := window.contains(self.xy)).any():
                raise InputError("the window holds no fingerprint")
            self.xy, self.floor_index, self.values = (
                self.xy[inside],
                self.floor_index[inside],
                self.values.compress(inside, axis=1),
            )
        # On an imported map a scan reports only some transmitters, so the others say nothing.
        self.heard_only = isinstance(source, RadioMap) and source.imported
        self.labels, self.ever_heard = label_columns(labels), self.values.any(axis=1)
        self.size = self._size(self.values)

    def _table(self) -> np.ndarray:
        if len(self.aps) * len(self.xy) > MOST_VALUES:
            raise InputError(f"kNN takes at most {MOST_VALUES:,} fingerprints times APs; fit a map instead")
        return np.zeros((len(self.aps), len(self.xy)), np.float32)

    def transform(self, rss: np.ndarray) -> np.ndarray:
        return np.maximum(rss - self.zero, 0) ** (np.e if self.metric == "sorensen-powed" else 1)

    def _size(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("a...,a...->...", values, values) if self.metric == "euclidean" else values.sum(axis=0)

    def distances(self, aps: np.ndarray, rss: np.ndarray) -> np.ndarray:
        """To every fingerprint. Only the heard APs' rows are touched: the others are in `size`."""
        used = self.ever_heard[aps] | self.heard_only
        rows, scan = self.values[aps[used]], self.transform(rss[used]).astype(np.float32)
        if self.metric == "euclidean" and self.heard_only:
            return np.sqrt(self._size(rows - scan[:, None]))
        both = (self._size(rows) if self.heard_only else self.size) + self._size(scan)
        if self.metric == "euclidean":
            return np.sqrt(np.maximum(both - 2 * scan @ rows, 0))
        manhattan = np.maximum(both - 2 * np.minimum(rows, scan[:, None], out=rows).sum(axis=0), 0)
        return manhattan if self.metric == "manhattan" else manhattan / (both + 1e-12)

    def nearest(self, heard: Heard, k: int) -> tuple[np.ndarray, np.ndarray]:
        """[scans, k] rows and distances, from the nearest. Of equally near ones, the first row comes first."""
        k = min(k, len(self.xy))
        rows, distances = np.empty((len(heard), k), int), np.empty((len(heard), k))
        step = int(np.sqrt(len(self.xy) / k) / 3) + 1
        for number, scan in enumerate(heard.each()):
            distance = self.distances(*scan)
            # The kth nearest of a sample bounds that of all, and is found sooner.
            near = (distance <= np.partition(distance[::step], k - 1)[k - 1]).nonzero()[0]
            rows[number] = near = near[distance[near].argsort(kind="stable")[:k]]
            distances[number] = distance[near]
        return rows, distances

    def voted(self, rows: np.ndarray, distances: np.ndarray, weighted: bool = True) -> Fixes:
        """From `nearest`: the mean of the neighbours on the floor that they vote for."""
        weights = 1 / (distances + 1e-9) if weighted else np.ones(rows.shape)
        floors, fixes = self.floor_index[rows], Fixes.empty(len(rows))
        votes = np.zeros((len(rows), floors.max(initial=0) + 1))
        np.add.at(votes, (np.arange(len(rows))[:, None], floors), weights / weights.sum(axis=1, keepdims=True))
        fixes.floor_index[:], fixes.floor_probability[:] = votes.argmax(axis=1), votes.max(axis=1)
        weights *= floors == fixes.floor_index[:, None]
        fixes.xy[:] = np.einsum("sk,skd->sd", weights, self.xy[rows]) / weights.sum(axis=1, keepdims=True)
        return fixes

    def fixes(self, heard: Heard, k: int, weighted: bool) -> Fixes:
        fixes, rows = Fixes.empty(len(heard)), np.flatnonzero(heard.counts)
        chunks = [rows[start : start + SCANS_A_CHUNK] for start in range(0, len(rows), SCANS_A_CHUNK)]
        parts = in_threads(lambda chunk: self.voted(*self.nearest(heard.take(chunk), k), weighted), chunks)
        for chunk, part in zip(chunks, with_progress(parts, "Locating", len(chunks)), strict=True):
            fixes.put(chunk, part)
        return fixes


def knn(
    fingerprints: RadioMap | Source,
    scans: Source,
    k: int = 5,
    metric: str = "sorensen-powed",
    window: Window | str | tuple[float, float, float, float] | None = None,
    weighted: bool = True,
    **reading: Any,
) -> pd.DataFrame:
    """The mean position of the k most alike scans of a survey, or cells of a map, on the floor that they vote for.

    kNN has no error bars, so `radius90` is empty.

    Args:
        fingerprints: A survey as a path, a DataFrame or a Survey; or a map, or the path of its .nc file.
        scans: A path, a DataFrame or a Survey.
        k: The number of neighbours.
        metric: ``"sorensen-powed"``, ``"sorensen"``, ``"euclidean"`` or ``"manhattan"``.
        window: Use only the fingerprints within x0, y0, x1, y1.
        weighted: Count each neighbour by the inverse of its distance.
        **reading: The options of `read_survey`.

    >>> error = gpfp.evaluate(gpfp.knn(survey, test, k=3), test)["mean"]
    """
    check_choice("the metric", metric, METRICS)
    if k < 1:
        raise InputError(f"k must be 1 or more, not {k}")
    area = Window(*window) if isinstance(window, tuple | list) else window and parse_prior(window)
    if not isinstance(area, Window | None):
        raise InputError(f"kNN takes no prior but a window, not {window}")
    if isinstance(fingerprints, str | os.PathLike) and Path(fingerprints).suffix.lower() == ".nc":
        fingerprints = load(fingerprints)
    table = Fingerprints(fingerprints, metric, area, **reading)
    of_scans = {name: value for name, value in reading.items() if name not in POSITION_OPTIONS}
    survey, matcher = read_scans(scans, table.conventions, **of_scans), Matcher(table.aps, "survey")
    matcher.check_shared(survey)
    readings = matcher.split(survey)
    return fix_table(table.fixes(readings[0], k, weighted), survey, readings, table.labels, table.conventions)
