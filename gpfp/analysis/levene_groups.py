"""The groups of readings that Levene's test compares: repeats at a point, or nearby pairs of scans along a walk.

All choices follow from distances and times, so the order of the rows and the direction of the axes play no part.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from gpfp.core.geometry import WAVELENGTH, diameter, rows_by_number
from gpfp.core.parallel import in_threads
from gpfp.core.repeats import FEWEST_APS_OF_A_COPY, cached_copies, scan_signatures
from gpfp.core.survey import Survey

FEWEST_REPEATS = 5
PAIRS_A_GROUP, FEWEST_PAIRS, MOST_SCANS = 8, 16, 3000
NEIGHBOURS = 12
"""A scan's partner is among so many, and so many give the slope of the signal."""
BOXES = 9
DECIMALS = 6
"""Of a metre. Distances that differ by less are equal, as they would be but for rounding."""


class Grouped(NamedTuple):
    values: pd.DataFrame
    """`floor_index`, `ap`, `group`, `x`, `y` and `value`."""
    at_points: bool
    """Whether the values are readings in dBm. If not, each is the difference within a pair, over √2, in dB."""


def grouped_readings(survey: Survey) -> Grouped:
    survey = survey.take(_own_order(survey))
    if "time" in survey.scans:
        survey = survey.take(~cached_copies(survey))
    scans = survey.scans[["x", "y"]].assign(floor_index=survey.floors()[0])
    scans["group"], apart = _places(survey.xy, scans["floor_index"].to_numpy())
    scans = scans[~_copies_at_a_place(survey, scans["group"].to_numpy())]
    sizes = scans.groupby("group").size()
    if at_points := bool(apart and sizes.median() >= FEWEST_REPEATS):
        readings = _readings(survey, scans)
        return Grouped(readings[readings.groupby(["ap", "group"])["ap"].transform("size") >= FEWEST_REPEATS], at_points)
    # A stop has no more say than the usual place: its scans share their multipath, and would look quiet.
    readings = _readings(survey, scans[scans.groupby("group").cumcount() < sizes.median()])
    columns, series = readings[["x", "y", "value"]].to_numpy(float), readings.groupby(["floor_index", "ap"]).indices
    parts = in_threads(lambda key: np.insert(_paired(columns[series[key]]), [0, 0], key, axis=1), list(series))
    values = pd.DataFrame(
        np.vstack([np.zeros((0, 6)), *parts]), columns=["floor_index", "ap", "group", "x", "y", "value"]
    )
    return Grouped(values.astype(dict.fromkeys(["floor_index", "ap", "group"], int)), at_points)


def groups_by_spread(values: pd.DataFrame) -> list[pd.DataFrame]:
    """Of one AP's values on one floor, a group from each ninth, from quiet to noisy: the DGP paper's figure 1."""
    groups = values.groupby("group")
    order = groups["value"].std().fillna(0).sort_values().index
    return [groups.get_group(order[n]) for n in np.unique(((np.arange(BOXES) + 0.5) * len(order) // BOXES).astype(int))]


def _own_order(survey: Survey) -> np.ndarray:
    """An order of the scans that is the survey's own: by time, then outwards from the middle, then by readings."""
    outwards = np.hypot(*(survey.xy - np.median(survey.xy, axis=0)).T).round(DECIMALS)
    times = [survey.scans["time"].to_numpy(float)] if "time" in survey.scans else []
    return np.lexsort([_digest(survey), outwards, *times])


def _digest(survey: Survey) -> np.ndarray:
    """[scans] a number to sort them by, which does not depend on how loud they are, or on the order of the APs."""
    weights = pd.util.hash_array(np.array(survey.aps, object)) / 2.0**64
    return pd.util.hash_array((survey.readings @ weights).round(8))


def _places(xy: np.ndarray, floor_index: np.ndarray) -> tuple[np.ndarray, bool]:
    """[scans] the first scan within a wavelength of each; and whether such places stand apart, unlike a slow walk's."""
    place, gaps = np.full(len(xy), -1), []
    for rows in rows_by_number(floor_index):
        tree, radius = KDTree(xy[rows]), min(WAVELENGTH, diameter(xy[rows]) / 50) + 10.0**-DECIMALS / np.pi
        for row in rows:
            if place[row] < 0:
                near = rows[tree.query_ball_point(xy[row], radius)]
                place[near[place[near] < 0]] = row
        firsts = xy[np.unique(place[rows])]
        gaps.append(KDTree(firsts).query(firsts, 2)[0][:, 1] / radius)
    return place, bool(np.median(np.concatenate(gaps)) > 1.5)


def _copies_at_a_place(survey: Survey, place: np.ndarray) -> np.ndarray:
    """[scans] those that equal an earlier one at their place, unless a few quiet APs could do so by chance."""
    first = pd.Series(np.arange(len(survey))).groupby([place, *scan_signatures(survey)]).transform("first").to_numpy()
    is_copy = first != np.arange(len(survey))
    if not is_copy.any():
        return is_copy
    distinct = _readings(survey, pd.DataFrame({"group": place})[~is_copy])
    size = np.bincount(place[~is_copy])
    share = distinct.groupby(["group", "ap", "value"])["ap"].transform("size") / size[distinct["group"]]
    twins_by_chance = size[place] * np.exp(np.bincount(distinct.index, np.log(share), len(survey)))
    return is_copy & (survey.heard_counts >= FEWEST_APS_OF_A_COPY) & (twins_by_chance[first] < 0.1)


def _readings(survey: Survey, scans: pd.DataFrame) -> pd.DataFrame:
    """A row for each reading of these scans, whose index is their row in the survey."""
    heard = survey.readings[scans.index.to_numpy()]
    return scans.iloc[np.repeat(np.arange(len(scans)), np.diff(heard.indptr))].assign(
        ap=heard.indices, value=heard.data
    )


def _paired(readings: np.ndarray) -> np.ndarray:
    """One AP's [x, y, reading] on one floor as the [group, x, y, difference] of near pairs.

    No reading is in two pairs, so the differences are independent.
    """
    readings = readings[:: len(readings) // MOST_SCANS + 1]
    xy, rss = readings[:, :2], readings[:, 2]
    if len(rss) < 2 * FEWEST_PAIRS or len((pairs := _nearest_pairs(xy)).T) < FEWEST_PAIRS:
        return np.zeros((0, 4))
    first, second = pairs
    step, middle = xy[first] - xy[second], (xy[first] + xy[second]) / 2
    difference = rss[first] - rss[second] - (_slopes(xy, rss, middle, first, second) * step).sum(axis=1)
    difference /= np.sqrt(2) * _growth(np.hypot(*step.T).round(DECIMALS), np.abs(difference))
    group = fcluster(ward(pdist(middle).round(DECIMALS)), len(first) // PAIRS_A_GROUP, "maxclust")
    return np.column_stack([group, middle, difference])


def _nearest(xy: np.ndarray, to: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[len(to), NEIGHBOURS + 2] distances and rows of `xy`. Those as far as the next one are at infinity, since the
    search chose among them at will."""
    distance, row = KDTree(xy).query(to, NEIGHBOURS + 3)
    distance = distance.round(DECIMALS)
    return np.where(distance < distance[:, -1:], distance, np.inf)[:, :-1], row[:, :-1]


def _nearest_pairs(xy: np.ndarray) -> np.ndarray:
    """[2, pairs] rows, paired off from the nearest up. Of equally near pairs the earliest goes first."""
    distance, second = _nearest(xy, xy)
    first = np.broadcast_to(np.arange(len(xy))[:, None], second.shape)
    first, second, distance = (part[(first < second) & (distance < np.inf)] for part in (first, second, distance))
    free, pairs, order = [True] * len(xy), [], np.lexsort([first * len(xy) + second, distance])
    for one, other in zip(first[order].tolist(), second[order].tolist(), strict=True):
        if free[one] and free[other]:
            free[one] = free[other] = False
            pairs.append((one, other))
    return np.array(pairs, int).reshape(-1, 2).T


def _slopes(xy: np.ndarray, rss: np.ndarray, middle: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[pairs, 2] in dB/m: of a plane through the other readings near each pair. A steep signal is not a noisy one."""
    distance, near = _nearest(xy, middle)
    used = ((distance < np.inf) & (near != first[:, None]) & (near != second[:, None]))[:, :, None]
    values = np.dstack([xy[near] - middle[:, None], rss[near]]) * used
    values = (values - values.sum(axis=1, keepdims=True) / np.maximum(used.sum(axis=1, keepdims=True), 1)) * used
    moments = values.transpose(0, 2, 1) @ values
    # The ridge holds the slope across a straight walk, which the readings do not show, at 0.
    ridge = (0.05 * (moments[:, 0, 0] + moments[:, 1, 1]) + 1e-9)[:, None, None] * np.eye(2)
    return np.linalg.solve(moments[:, :2, :2] + ridge, moments[:, :2, 2:])[:, :, 0]


def _growth(distance: np.ndarray, size: np.ndarray) -> np.ndarray:
    """[pairs] around 1: how differences grow with a pair's length. A thinly surveyed area is not a noisy one."""
    lean = np.minimum(distance, 10 * np.median(distance) + WAVELENGTH)
    lean -= lean.mean()
    slope = max(lean @ size, 0) / (lean @ lean + 1e-12) / (size.mean() + 1e-12)
    return np.maximum(1 + slope * lean, 0.25)
