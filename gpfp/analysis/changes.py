"""Which APs have changed since a map was made, and whether to survey again."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from gpfp.core.errors import InputError
from gpfp.core.floor_map import FloorMap
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.core.survey import FLOOR_COLUMNS
from gpfp.mapping.history import joined, places_of, read_each
from gpfp.mapping.revisits import SURE, Observed, Revisit, judge
from gpfp.mapping.whereabouts import whereabouts
from gpfp.positioning.heard import Matcher
from gpfp.readers import Source, read_scans
from gpfp.readers.names import counted

KINDS = ("gone", "moved", "new", "same")
LOUDEST_SCANS = 9
"""A new AP is put at the median place of so many."""
LOST_SHARE = 0.25
"""Ground needs a new survey where more than this share of what the map expects to hear is gone or has moved."""


def changes(radio_map: RadioMap | PathLike, scans: Source | Sequence[Source], **reading: Any) -> pd.DataFrame:
    """A row for each AP of the map or of the scans, whose `change` is ``gone``, ``moved``, ``new`` or ``same``.

    `heard` counts its readings, and `expected` the places of the scans where the map expects it. If that is small,
    ``same`` only means that the scans cannot tell. `x`, `y` and the floor are where it is, or was, loudest.
    ``attrs["advice"]`` says whether and where to survey again.

    Args:
        radio_map: A map, or the path of its file.
        scans: A path, a DataFrame or a Survey, or a list of them. Those without a position are located first.
        **reading: The options of `read_survey`.

    >>> table = gpfp.changes(radio_map, test.to_frame().drop(columns="ap_1"))
    >>> table.query("change == 'gone'")["ap"].tolist()
    ['ap_1']
    """
    radio_map = as_map(radio_map)
    survey = joined(read_each(read_scans, scans, radio_map.conventions, **reading))
    found, xy, floor_index = whereabouts(radio_map, survey)
    if not len(found):
        raise InputError("none of the scans has a position or fits the map, so it needs a new survey")
    number, counts = (
        Matcher(radio_map.aps).columns(survey.aps),
        np.bincount(survey.readings.indices, minlength=len(survey.aps)),
    )
    known, new = np.flatnonzero(number >= 0), np.flatnonzero((number < 0) & (counts > 0))
    heard, entries = np.bincount(number[known], counts[known], len(radio_map.aps)), found.readings[:, known].tocoo()
    readings = sparse.csr_array((entries.data, (entries.row, number[known][entries.col])), (len(found), len(heard)))
    verdicts = judge(list(_revisits(radio_map, readings, xy, floor_index)), np.ones(len(heard), bool), heard > 0)
    gone = (verdicts.gone > SURE) & survey.conventions.absence_is_silence
    change = np.select([gone, verdicts.moved], ["gone", "moved"], "same")
    of_map = pd.DataFrame(
        {"ap": radio_map.aps, "change": change, "heard": heard, "expected": verdicts.expected.round(1)}
    )
    of_scans = pd.DataFrame({"ap": np.array(survey.aps)[new], "change": "new", "heard": counts[new], "expected": 0.0})
    loudest = pd.DataFrame(dict(zip(("scan", "ap", "rss"), sparse.find(found.readings[:, new]), strict=True)))
    loudest = loudest.sort_values("rss").groupby("ap").tail(LOUDEST_SCANS).set_index("ap")["scan"]
    at = pd.DataFrame(np.column_stack([xy, floor_index])[loudest], loudest.index).groupby("ap").quantile(0.5, "lower")
    where = _located(radio_map, at[[0, 1]].to_numpy(), at[2].to_numpy(int)).set_index(at.index)
    table = pd.concat([of_map.join(_peaks(radio_map)), of_scans.join(where)]).astype({"heard": int})
    order = np.lexsort([-np.maximum(table["heard"], table["expected"]), table["change"].map(KINDS.index)])
    table = table.iloc[order].reset_index(drop=True)
    table = table.assign(**{name: table[name].convert_dtypes() for name in FLOOR_COLUMNS if name in table})
    table.attrs["advice"] = _advice(radio_map, change != "same", counts[new].sum() / counts.sum())
    return table


def _revisits(
    radio_map: RadioMap, readings: sparse.csr_array, xy: np.ndarray, floor_index: np.ndarray
) -> Iterator[Revisit]:
    """The map stands for the earlier visit, on the ground that it surveyed."""
    for number in np.unique(floor_index):
        floor, rows = radio_map.floors[number], np.flatnonzero(floor_index == number)
        distance, cell = KDTree(floor.cells).query(xy[rows])
        if not (surveyed := floor.outside[cell] + distance <= radio_map.spacing + radio_map.cell).any():
            continue
        rows, cell = rows[surveyed], cell[surveyed]
        place = places_of(xy[rows])
        scans = np.bincount(place)
        share = sparse.csr_array((1 / scans[place], (cell, place)), (len(floor.cells), len(scans)))
        after = Observed.of(readings[rows][:, floor.aps], place, scans[None], radio_map.weak)
        yield Revisit(
            floor.aps,
            Observed(floor.detection @ share, floor.mean @ share - radio_map.weak),
            after,
            np.array([scans] * 2),
        )


def _located(radio_map: RadioMap, xy: np.ndarray, floor_index: np.ndarray) -> pd.DataFrame:
    return (
        pd.DataFrame(xy, columns=["x", "y"])
        .round(2)
        .join(radio_map.floor_labels.iloc[floor_index].reset_index(drop=True))
    )


def _peaks(radio_map: RadioMap) -> pd.DataFrame:
    level, xy, floor_index = (
        np.full(len(radio_map.aps), -np.inf),
        np.zeros((len(radio_map.aps), 2)),
        np.zeros(len(radio_map.aps), int),
    )
    for number, floor in enumerate(radio_map.floors):
        louder = floor.mean.max(axis=1) > level[floor.aps]
        aps, mean = floor.aps[louder], floor.mean[louder]
        level[aps], xy[aps], floor_index[aps] = mean.max(axis=1), floor.cells[mean.argmax(axis=1)], number
    return _located(radio_map, xy, floor_index)


def _advice(radio_map: RadioMap, changed: np.ndarray, unknown_share: float) -> str:
    lines = [line for floor in radio_map.floors if (line := _stale_ground(floor, changed[floor.aps], radio_map.weak))]
    if lines:
        return "\n".join(["Survey again, and give the new scans to update:", *lines])
    if changed.any() or unknown_share > 0.05:
        return (
            f"No new survey is needed: {counted(int(changed.sum()), 'AP')} of the map changed, and "
            f"{unknown_share:.0%} of the readings are of new ones. Give these scans to update."
        )
    return "No new survey is needed: the map is up to date wherever these scans were taken."


def _stale_ground(floor: FloorMap, changed: np.ndarray, weak: float) -> str | None:
    strength = (floor.detection * np.maximum(floor.mean - weak, 1))[:, surveyed := floor.outside == 0]
    lost, cells = strength[changed].sum(axis=0) / (strength.sum(axis=0) + 1e-9), floor.cells[surveyed]
    if not (stale := lost > LOST_SHARE).any():
        return None
    (x0, y0), (x1, y1), (x, y) = cells[stale].min(axis=0), cells[stale].max(axis=0), cells[lost.argmax()]
    return (
        f"- {max(stale.mean(), 0.01):.0%} of {floor.name}, within x {x0:.0f} to {x1:.0f} and y {y0:.0f} to {y1:.0f}. "
        f"Start at ({x:.0f}, {y:.0f}), where {lost.max():.0%} of the signal has changed."
    )
