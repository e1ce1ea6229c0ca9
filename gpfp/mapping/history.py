"""A survey of several visits: when each AP was in service, and which of its readings still hold.

Scans get three more columns. `visit` is numbered in the order of time. `labelled` is False for a scan that a map has
positioned, which teaches only the APs that are new. `file` numbers the files that the scans came in.

A later file says how things are now, so its word on a gone or changed AP is final. Visits within one file are only
found from its pauses, and such a file may be meant to serve scans of all its days: there, gone APs stay in the map,
and moved ones keep their readings but lose nearly all their vote.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from gpfp.calibration.holdout import squares
from gpfp.core.errors import InputError
from gpfp.core.geometry import local_spacing, rows_by_number
from gpfp.core.repeats import distinct_rows
from gpfp.core.survey import FLOOR_COLUMNS, Conventions, Survey, floor_keys
from gpfp.core.tuning import SurveyTuning
from gpfp.mapping.revisits import SURE, Observed, Revisit, judge, successors
from gpfp.readers.names import ap_key, counted

log = logging.getLogger("gpfp")

PAUSE_SECONDS, MOST_PAUSES = 28 * 86400, 5
"""Within a file, a new visit begins after each of the longest few pauses, if it is as long as this."""
SAME_PLACE_METRES = 2.0
"""An earlier point is compared with later scans that are within this, or within its own spacing."""
OVERRULING_SDS = 4.0


class History(NamedTuple):
    survey: Survey
    """With the readings to fit: without those that a later visit overruled, and with those that new APs inherit."""
    listened: np.ndarray
    """[APs, visits] the probability that the AP was in service, so that its absence is silence."""
    alive: np.ndarray
    """[APs] the probability that it still is."""
    changed: np.ndarray
    """[APs] whether it moved within a file."""
    revised: np.ndarray
    """[scans] whose readings a visit changed: the number of the last that did, or 0."""


def read_each(read: Callable[..., Survey], sources: Any, like: Conventions | None, **reading: Any) -> list[Survey]:
    """One source or a list of them, each read `like` a map, or else like the first."""
    surveys: list[Survey] = []
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        surveys.append(read(source, **{"like": like or (surveys[0].conventions if surveys else None)} | reading))
    if not surveys:
        raise InputError("the list of files is empty")
    return surveys


def joined(surveys: Sequence[Survey], in_order: bool = False) -> Survey:
    """One survey. Its visits are in the order of their times if all have times, and else, or `in_order`, as given."""
    number: dict[str, int] = {}
    names: dict[str, str] = {}
    tables: list[pd.DataFrame] = []
    numbers, visits, walks = [], 0, set[str]()
    for survey in surveys:
        _check_alike(surveys[0], survey)
        names = dict(zip(map(ap_key, survey.aps), survey.aps, strict=True)) | names
        own = np.array([number.setdefault(ap_key(name), len(number)) for name in survey.aps], np.int32)
        numbers.append(own)
        scans = survey.scans if "visit" in survey.scans else survey.scans.assign(visit=_visits(survey.scans))
        file = scans.get("file", 0) + visits
        tables.append(scans.assign(visit=scans["visit"] + visits, labelled=scans.get("labelled", True), file=file))
        if "trajectory" in scans and len(surveys) > 1:  # two files may both have a walk 1
            named = scans["trajectory"].astype("str")
            tables[-1]["trajectory"] = named = named.mask(named.isin(walks), f"visit {visits + 1} " + named)
            walks |= set(named.dropna())
        visits += scans["visit"].max() + 1
    scans = pd.concat(tables, ignore_index=True)
    for name in (name for name in FLOOR_COLUMNS if name in scans and len(surveys) > 1):
        scans[name] = scans[name].groupby(floor_keys(scans[[name]])[name]).transform("first")
        scans[name] = scans[name].astype(str) if scans[name].map(type).nunique() > 1 else scans[name].infer_objects()
    if not in_order and "time" in scans and (middle := scans.groupby("visit")["time"].median()).notna().all():
        scans["visit"] = (middle.rank(method="first").astype(int) - 1).to_numpy()[scans["visit"]]
    parts = [_renumbered(survey.readings, own, len(number)) for survey, own in zip(surveys, numbers, strict=True)]
    readings = sparse.vstack(parts, "csr") if parts[1:] else parts[0]
    aps = tuple(names[key] for key in number)
    return replace(surveys[0], scans=scans, readings=readings, aps=aps, index=None)


def _renumbered(readings: sparse.csr_array, numbers: np.ndarray, ap_count: int) -> sparse.csr_array:
    """With each AP's new number. If those are the old ones, the readings are not copied."""
    starts, shape = readings.indptr.astype(np.int32), (readings.shape[0], ap_count)
    if (numbers == np.arange(len(numbers))).all():
        return sparse.csr_array((readings.data, readings.indices.astype(np.int32, copy=False), starts), shape)
    return sparse.csr_array((readings.data, numbers[readings.indices], starts), shape).sorted_indices()


def _check_alike(first: Survey, other: Survey) -> None:
    if None not in (origins := (first.conventions.origin, other.conventions.origin)) and origins[0] != origins[1]:
        raise InputError("these surveys' degrees were projected apart; read the later with like=first.conventions")
    for name in FLOOR_COLUMNS:
        if (name in first.scans) != (name in other.scans):
            raise InputError(f"only some of the scans have a {name}; give every file that column, or none")


def _visits(scans: pd.DataFrame) -> np.ndarray:
    if "time" not in scans or scans["time"].isna().any():
        return np.zeros(len(scans), int)
    times = np.sort(scans["time"].to_numpy(float))
    longest = np.argsort(-np.diff(times), kind="stable")[:MOST_PAUSES]
    starts = np.sort(times[1:][longest[np.diff(times)[longest] >= PAUSE_SECONDS]])
    return np.searchsorted(starts, scans["time"], "right")


def anchors(survey: Survey, point_xy: np.ndarray) -> np.ndarray:
    """[scans] each one's number among the labelled scans. An unlabelled scan gets that of one at its point."""
    labelled = survey.scans["labelled"].to_numpy()
    number = pd.Series(np.cumsum(labelled) - 1).where(labelled)
    return number.fillna(number.groupby([survey.floors()[0], *point_xy.T]).transform("min")).to_numpy(int)


def follow(survey: Survey) -> History:
    """Compares each visit with all before it."""
    visit, ap_count = survey.scans["visit"].to_numpy(), len(survey.aps)
    history = History(
        survey,
        np.ones((ap_count, visit.max() + 1)),
        np.ones(ap_count),
        np.zeros(ap_count, bool),
        np.zeros(len(survey), int),
    )
    for number in np.unique(visit)[1:]:
        history = _after_visit(history, number)
    return history


def _after_visit(history: History, number: int) -> History:
    survey, listened = history.survey, history.listened.copy()
    visit, files = (survey.scans[name].to_numpy() for name in ("visit", "file"))
    earlier, now = visit < number, visit == number
    before, after, in_file = (_heard_by(survey, scans) for scans in (earlier, now, files == files[now][0]))
    pairs, labelled = list(_revisits(history, number)), survey.scans["labelled"][now].all()
    revisits, is_final = [revisit for revisit, _, _ in pairs], files[now][0] not in files[earlier]
    verdicts = judge(revisits, before, after)
    if is_final:
        changed = history.changed & ~(verdicts.moved & labelled)
    else:
        changed = history.changed | verdicts.moved & np.isnan(verdicts.shift)
        verdicts = verdicts._replace(moved=np.zeros_like(changed), shift=np.full(len(changed), np.nan))
    alive = np.where(after, 1, history.alive * (1 - verdicts.gone))
    listened[:, number] = alive
    listened[:, :number] *= 1 - verdicts.new[:, None]
    if labelled:
        outdated, shift = verdicts.moved & np.isnan(verdicts.shift), np.nan_to_num(verdicts.shift)
        listened[outdated, :number] = 0
        dropped = _readings_of(survey, earlier, outdated)
        for revisit, rows, place in pairs:  # a new wall or shelf changes a few places only
            overruled = np.abs(revisit.differences()) > OVERRULING_SDS * np.sqrt(verdicts.usual_square)
            own = _readings_of(survey, np.isin(np.arange(len(survey)), rows), ~verdicts.moved)
            of_aps = np.searchsorted(revisit.aps, survey.readings.indices[own])
            dropped = np.append(dropped, own[overruled[of_aps, place[np.searchsorted(rows, _scans_of(survey, own))]]])
    else:
        dropped, shift, listened[before, number] = _readings_of(survey, now, before), np.zeros(len(alive)), 0
    if is_final:  # but an AP that a later day of the same file hears was only off for a while
        dropped = np.append(dropped, _readings_of(survey, np.ones_like(now), (alive < 1 - SURE) & ~in_file))
    heirs, ancestors = successors(revisits, np.flatnonzero(verdicts.new), np.flatnonzero(verdicts.gone))
    listened[heirs, :number] = listened[ancestors, :number]
    counts = [np.count_nonzero(part) for part in (verdicts.gone > SURE, verdicts.new > SURE, verdicts.moved & labelled)]
    if any(counts):
        log.info(
            "Visit %d found %s gone, %d new and %d changed. %d new ones read like gone ones, and take over their maps.",
            *(number + 1, counted(counts[0], "AP"), *counts[1:], len(heirs)),
        )
    survey, revised = _revised(survey, earlier, dropped, shift, heirs, ancestors)
    return History(survey, listened, alive, changed, np.where(revised, number, history.revised))


def _heard_by(survey: Survey, scans: np.ndarray) -> np.ndarray:
    """[APs] which ones any of these scans [scans] heard."""
    heard = np.zeros(len(survey.aps), bool)
    heard[survey.readings.indices[scans.repeat(survey.heard_counts)]] = True
    return heard


def _readings_of(survey: Survey, scans: np.ndarray, aps: np.ndarray) -> np.ndarray:
    """The numbers of the readings that these scans [scans] have of these APs [APs]."""
    if not aps.any():
        return np.zeros(0, int)
    return np.flatnonzero(scans.repeat(survey.heard_counts) & aps[survey.readings.indices])


def _scans_of(survey: Survey, readings: np.ndarray) -> np.ndarray:
    return np.searchsorted(survey.readings.indptr, readings, "right") - 1


def _revised(
    survey: Survey,
    earlier: np.ndarray,
    dropped: np.ndarray,
    shift: np.ndarray,
    heirs: np.ndarray,
    ancestors: np.ndarray,
) -> tuple[Survey, np.ndarray]:
    """The revised survey, and [scans] which of its scans changed.

    The `dropped` readings go. In the `earlier` scans, each AP's readings move by its `shift`, and each of the `heirs`
    gets a copy of its ancestor's readings.
    """
    shifted, revised = _readings_of(survey, earlier, shift != 0), np.zeros(len(survey), bool)
    if not len(dropped) + len(shifted) + len(heirs):
        return survey, revised
    readings, inherited = survey.readings.tocoo(copy=True), survey.readings[:, ancestors].tocoo()
    old = earlier[inherited.row]
    readings.data[shifted] += shift[readings.col[shifted]]
    revised[readings.row[dropped]] = revised[readings.row[shifted]] = revised[inherited.row[old]] = True
    own = readings.data, readings.row, readings.col
    added = inherited.data[old], inherited.row[old], heirs[inherited.col[old]]
    values, rows, columns = (np.append(np.delete(a, dropped), b) for a, b in zip(own, added, strict=True))
    return replace(survey, readings=sparse.csr_array((values, (rows, columns)), readings.shape)), revised


def places_of(xy: np.ndarray) -> np.ndarray:
    """[scans] a number for each neighbourhood of one floor."""
    return squares(xy, np.zeros(len(xy), int))


def _revisits(history: History, number: int) -> Iterator[tuple[Revisit, np.ndarray, np.ndarray]]:
    """For each floor, the comparison; and the earlier scans that entered it, with their places."""
    survey, visit, xy = history.survey, history.survey.scans["visit"].to_numpy(), history.survey.xy
    weak = cache(lambda: float(np.quantile(survey.readings.data, SurveyTuning.weak_share)))
    for rows in rows_by_number(survey.floors()[0]):
        old, new = rows[visit[rows] < number], rows[visit[rows] == number]
        if not len(old) or not len(new):
            continue
        place, (points, point) = places_of(xy[new]), distinct_rows(xy[old])
        distance, nearest = KDTree(xy[new]).query(points)
        near = (distance <= np.maximum(local_spacing(points) * 1.01, SAME_PLACE_METRES))[point]
        covered, old_place = np.unique(place[nearest[point[near]]], return_inverse=True)
        if not len(covered):
            continue
        seen = np.isin(place, covered)
        old, new, place = old[near], new[seen], np.searchsorted(covered, place[seen])
        aps = np.unique(survey.readings[np.append(old, new)].indices)
        by_visit = sparse.coo_array(
            (np.ones(len(old)), (visit[old], old_place)), (history.listened.shape[1], len(covered))
        )
        before = Observed.of(survey.readings[old][:, aps], old_place, history.listened[aps] @ by_visit, weak())
        after = Observed.of(survey.readings[new][:, aps], place, np.bincount(place)[None], weak())
        before.rate[:] *= history.alive[aps, None]
        yield Revisit(aps, before, after, np.array([np.bincount(old_place), np.bincount(place)])), old, old_place
