"""A map with later scans folded in. Only the floors that they touch are fitted again."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from gpfp.core.calibration import Calibration
from gpfp.core.errors import InputError
from gpfp.core.floor_map import FloorMap
from gpfp.core.kept_survey import kept
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.core.repeats import added_again
from gpfp.core.survey import FLOOR_COLUMNS, Survey, floor_key
from gpfp.mapping import stages
from gpfp.mapping.fitting import calibrated_map, summary
from gpfp.mapping.history import follow, joined, read_each
from gpfp.mapping.layout import lay_out
from gpfp.mapping.prediction import model_of
from gpfp.mapping.receivers import twin_radios
from gpfp.mapping.whereabouts import whereabouts
from gpfp.readers import Source, read_scans
from gpfp.readers.floor_plans import Plans, read_plans
from gpfp.readers.names import counted

log = logging.getLogger("gpfp")

MOST_UNLABELLED = 5000
"""Of more scans without positions than this, an even sample is used."""


def update(
    radio_map: RadioMap | PathLike, scans: Source | Sequence[Source], floor_plan: Plans = None, **reading: Any
) -> RadioMap:
    """A new map that has also learned from later scans. It needs no other file, and the old map stays as it is.

    Scans with positions count as a later visit of the survey, and may be of a new floor. Scans without positions
    teach the map its new APs, and nothing about the others. Either way, APs that are surely gone are taken out.

    Args:
        radio_map: A fitted map, or the path of its file.
        scans: A path, a DataFrame or a Survey; or a list of them, from the oldest to the newest.
        floor_plan: As in `fit`, for the floors that the scans are on. By default each keeps its own.
        **reading: The options of `read_survey`.

    >>> later = test.to_frame().rename(columns={"ap_1": "ap_1 replaced"})
    >>> "ap_1 replaced" in gpfp.update(radio_map, later).aps
    True
    """
    radio_map = as_map(radio_map)
    if radio_map.survey is None:
        cause = "it was imported" if radio_map.imported else "gpfp 0.1.0 did not keep a map's scans"
        raise InputError(f"this map cannot be updated, because {cause}; fit the old and the new scans together")
    files = read_each(read_scans, scans, radio_map.conventions, **reading)
    visits = [visit for file in files for visit in _as_visits(radio_map, radio_map.survey, file)]
    first_new = radio_map.survey.scans["visit"].max() + 1
    survey = joined([radio_map.survey, *visits], in_order=True)
    survey = stages.clean(_without_known(survey, survey.scans["visit"].to_numpy() >= first_new))
    history, floor_index = follow(survey), survey.floors()[0]
    touched = np.isin(floor_index, floor_index[np.maximum(survey.scans["visit"], history.revised) >= first_new])
    if not touched.any():
        raise InputError("the scans add nothing to the map: it has them already, or none of them could be positioned")
    again = set(map(_key, _labels(survey.take(touched))))
    others = [floor for floor in radio_map.floors if _key(floor.label) not in again]
    plans = read_plans(floor_plan, radio_map.conventions)
    if () not in plans:
        plans = {
            _key(floor.label): floor.plan for floor in radio_map.floors if floor.plan and floor not in others
        } | plans
    history = history._replace(survey=history.survey.take(touched))
    layout = lay_out(history.survey, radio_map.cell, plans, radio_map.tuning.survey, others)
    if (model := model_of(radio_map)) is None:
        raise InputError("the map's model was your own code, which a file does not hold; fit all the scans together")
    gains = stages.find_gains(history.survey, layout, model, radio_map.tuning)
    if others:  # the floors that stay were made with these
        gains = gains._replace(weak=radio_map.weak, variance=radio_map.gain_variance)
    refitted = calibrated_map(history, layout, gains, model, radio_map.settings, radio_map.tuning)
    updated = _merged(radio_map, others, refitted, survey)
    added, retired = (len(set(one.aps) - set(other.aps)) for one, other in ((updated, radio_map), (radio_map, updated)))
    log.info(
        "Fitted %d of %s again, added %s and retired %d. %s",
        *(len(refitted.floors), counted(len(updated.floors), "floor"), counted(added, "AP"), retired),
        summary(refitted).partition("\n")[2],
    )
    return updated


def _without_known(survey: Survey, new: np.ndarray) -> Survey:
    """Without those of the `new` scans that the map has already. It kept no dates, so times are not compared."""
    floor_index, known = survey.floors()[0], np.zeros(len(survey), bool)
    if (shared := np.isin(floor_index, np.intersect1d(floor_index[new], floor_index[~new]))).any():
        part = survey.take(shared)
        known[shared] = added_again(replace(part, scans=part.scans.drop(columns="time", errors="ignore"))) & new[shared]
    return survey.take(~known) if known.any() else survey


def _labels(survey: Survey) -> list[dict[str, Any]]:
    return survey.floors()[1].to_dict("records") or [{}]


def _key(label: dict[str, Any]) -> tuple[str, ...]:
    return floor_key(*label.values())


def _as_visits(radio_map: RadioMap, survey: Survey, scans: Survey) -> list[Survey]:
    """The scans that have positions; and the others, each at the survey's point that is nearest to its fix."""
    placed = scans.scans.reindex(columns=["x", "y"]).notna().all(axis=1).to_numpy()
    visits, rest = [scans.take(placed)] if placed.any() else [], np.flatnonzero(~placed)
    for name in (name for name in FLOOR_COLUMNS if visits and name in survey.scans):
        if name not in scans.scans and survey.scans[name].nunique() == 1:
            visits[0].scans[name] = survey.scans[name].iloc[0]
        elif name in scans.scans and visits[0].scans[name].isna().any():
            raise InputError(f"some scans have a position but no {name}")
    if len(rest):
        found, xy, floor_index = whereabouts(radio_map, scans.take(rest[:: -(-len(rest) // MOST_UNLABELLED)]))
        table = survey.scans[survey.scans["labelled"]].filter(["x", "y", *FLOOR_COLUMNS])
        on_floor, nearest = radio_map.floor_indices_of(table), np.zeros(len(found), int)
        for number in np.unique(floor_index):
            rows = np.flatnonzero(on_floor == number)
            nearest[floor_index == number] = rows[
                KDTree(table[["x", "y"]].iloc[rows]).query(xy[floor_index == number])[1]
            ]
        if len(found):
            visits.append(replace(found, scans=table.iloc[nearest].reset_index(drop=True).assign(labelled=False)))
    return visits


def _merged(old: RadioMap, others: Sequence[FloorMap], refitted: RadioMap, survey: Survey) -> RadioMap:
    """The floors that stay and the refitted ones, in the order of `survey`."""
    number = pd.Index(survey.aps).get_indexer(old.aps)
    by_key = {_key(floor.label): floor.changed(aps=number[floor.aps]) for floor in others}
    by_key |= {_key(floor.label): floor for floor in refitted.floors}
    floors = [by_key[_key(label)].changed(label=label) for label in _labels(survey)]
    merged = replace(
        old,
        aps=survey.aps,
        floors=tuple(floors),
        twins=twin_radios(survey, old.tuning.survey.twin_variance) if others else refitted.twins,
        calibration=_blended(old.calibration, refitted.calibration, len(refitted.floors) / len(floors)),
        trust=stages.trust(floors, len(survey.aps)),
        survey=kept(survey),
        **{name: getattr(old if others else refitted, name) for name in _OF_ALL_FLOORS},
    )
    return stages.without_retired(merged)


_OF_ALL_FLOORS = "spacing", "weak", "gain_variance", "drift_variance", "mismatch"


def _blended(old: Calibration, new: Calibration, share: float) -> Calibration:
    """`new` was learned on this share of the floors."""
    if not new.held_out:
        return old
    new = replace(new, walks=replace(old.walks, speed=new.walks.speed or old.walks.speed))
    if share == 1 or not old.held_out:
        return new
    weights = np.average([old.radius_weights, new.radius_weights], 0, [1 - share, share])
    odds = (1 - share) * old.outskirts_odds + share * new.outskirts_odds
    misfit = max(old.worst_misfit, new.worst_misfit)
    return replace(old, radius_weights=tuple(weights.tolist()), outskirts_odds=odds, worst_misfit=misfit)
