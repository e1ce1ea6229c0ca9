"""Cutting a floor into problems of a size that exact inference likes, and gathering those into batches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gpfp.core.repeats import PointStatistics

PAIRS_A_BATCH = 2**17
"""Pairs of points, and so covariances: about what a core's cache holds."""
# A region's points and its halo, as a multiple of its own points.
HALO = 1.8
# Every region also gets this many points from all over the floor, so that an AP which it never heard fades as it would.
FAR_POINTS = 32


class Batch(NamedTuple):
    problems: np.ndarray
    """[B] which problems these are."""
    entries: np.ndarray
    """[E] their entries."""
    starts: np.ndarray
    """[B + 1] where each problem begins among those."""


def batches(starts: np.ndarray, sizes: np.ndarray) -> Iterator[Batch]:
    """Problem i is the `sizes[i]` entries from `starts[i]`. Empty ones are left out."""
    wanted = sizes.nonzero()[0]
    pairs = np.cumsum(sizes[wanted] * (sizes[wanted] + 1) // 2)
    for problems in np.split(wanted, np.diff(pairs // PAIRS_A_BATCH).nonzero()[0] + 1) if len(wanted) else ():
        own = np.append(0, sizes[problems].cumsum())
        yield Batch(problems, (starts[problems] - own[:-1]).repeat(sizes[problems]) + np.arange(own[-1]), own)


def split_floor(statistics: PointStatistics, usual_size: int) -> np.ndarray:
    """[P] a region number for each point. Regions are halved until the APs in them have about `usual_size` points."""
    region = np.zeros(len(statistics.points), int)
    if len(region) <= usual_size:
        return region
    pending, count = [np.arange(len(region))], 0
    heard = statistics.table(np.ones(len(statistics.ap))).T.tocsr()
    while pending:
        points = pending.pop()
        sizes = heard[points].sum(axis=0)
        # The size that the work per reading, n², feels. A split region will also carry its halo.
        felt = np.sqrt((sizes**3).sum() / max(sizes.sum(), 1)) * (1 if len(points) == len(region) else HALO)
        if felt <= usual_size and len(points) <= 8 * usual_size:
            region[points], count = count, count + 1
        else:
            xy = statistics.points[points]
            pending += np.array_split(points[np.argsort(xy[:, np.ptp(xy, axis=0).argmax()], kind="stable")], 2)
    return region


def divided_aps(statistics: PointStatistics, region: np.ndarray) -> np.ndarray:
    """[APs] which are solved region by region. One with no more points than a region has stays whole, and exact."""
    return np.diff(statistics.starts) > HALO * np.bincount(region).max()


class Region(NamedTuple):
    aps: np.ndarray
    points: np.ndarray
    """The region's own points and a halo of others, so that it has no edge to speak of."""
    entries: np.ndarray
    """The entries of those APs at those points."""
    own: np.ndarray
    """Which of those entries are not in the halo."""
    places: np.ndarray
    """The places asked about whose nearest point is the region's own."""


def regions(statistics: PointStatistics, region: np.ndarray, xy: np.ndarray) -> Iterator[Region]:
    points, divided = statistics.points, divided_aps(statistics, region)
    if len(entries := np.flatnonzero(~divided[statistics.ap])):
        yield Region(
            np.flatnonzero(~divided), np.unique(statistics.point[entries]), entries, entries >= 0, np.arange(len(xy))
        )
    if not divided.any():
        return
    tree = KDTree(points)
    far = tree.indices[:: -(-len(points) // FAR_POINTS)]
    home = region[tree.query(xy)[1]]
    entry_numbers = statistics.table(np.arange(len(statistics.ap))).T.tocsr()
    for number in range(region.max() + 1):
        own = np.flatnonzero(region == number)
        around = tree.query(points[own].mean(axis=0), min(len(points), 8 * len(own) + 1))[1]
        around = around[np.argsort(KDTree(points[own]).query(points[around])[0], kind="stable")]
        members = np.union1d(np.union1d(own, around[: int(HALO * len(own))]), far)
        entries = np.sort(entry_numbers[members].data)
        entries = entries[divided[statistics.ap[entries]]]
        inside = region[statistics.point[entries]] == number
        yield Region(np.flatnonzero(divided), members, entries, inside, np.flatnonzero(home == number))
