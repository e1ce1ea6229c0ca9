"""Scans in a map's own numbering of APs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gpfp.core.errors import InputError
from gpfp.core.survey import Survey
from gpfp.readers.names import ap_key, some
from gpfp.readers.one_scan import OneScan


@dataclass(frozen=True, eq=False)
class Heard:
    """S scans with E readings in all, scan by scan. The arrays of a CSR matrix, without its overhead."""

    starts: np.ndarray
    """[S + 1]"""
    ap: np.ndarray
    """[E]"""
    rss: np.ndarray
    """[E]"""
    numbers: np.ndarray
    """[S] each scan's row in the table that it came from."""

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def counts(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def scan(self) -> np.ndarray:
        """[E] each reading's scan."""
        return np.arange(len(self)).repeat(self.counts)

    def entries(self, scans: np.ndarray) -> np.ndarray:
        counts = self.counts[scans]
        return np.repeat(self.starts[scans] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())

    def take(self, scans: np.ndarray) -> Self:
        entries, starts = self.entries(scans), np.concatenate([[0], np.cumsum(self.counts[scans])])
        return type(self)(starts, self.ap[entries], self.rss[entries], self.numbers[scans])

    def each(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The APs and readings of each scan."""
        return list(zip(np.split(self.ap, self.starts[1:-1]), np.split(self.rss, self.starts[1:-1]), strict=True))


class Block(NamedTuple):
    """Log weights of one floor's cells, for the scans that may be on it."""

    floor_index: int
    scans: np.ndarray
    """[S] ascending."""
    values: np.ndarray
    """[S, C] float32"""
    cells: np.ndarray | None = None
    """[S, C] the cell of each value, if they are not all the floor's in order."""
    single: int | None = None
    """With `cells`, how many columns are single places. The rest are patches, at their centres; see `search`."""


class Matcher:
    """Matches APs by name."""

    def __init__(self, aps: Sequence[str], what: str = "map") -> None:
        self.aps, self.what = tuple(aps), what
        self.numbers = {ap_key(name): number for number, name in enumerate(aps)}
        self._last: tuple[tuple[str, ...], np.ndarray] = (), np.zeros(0, int)

    def columns(self, aps: tuple[str, ...]) -> np.ndarray:
        """Our number for each of these APs, or -1."""
        if aps != (last := self._last)[0]:
            last = self._last = aps, np.array([self.numbers.get(ap_key(name), -1) for name in aps], int)
        return last[1]

    def split(self, scans: Survey) -> tuple[Heard, Heard]:
        """The readings of known APs, in our numbering and order; and the others."""
        ap = self.columns(scans.aps)[scans.readings.indices]
        scan = np.repeat(np.arange(len(scans)), scans.heard_counts)
        order = np.argsort(scan * (len(self.aps) + 1) + ap, kind="stable")

        def part(entries: np.ndarray) -> Heard:
            starts = np.searchsorted(scan[entries], np.arange(len(scans) + 1))
            return Heard(starts, ap[entries], scans.readings.data[entries], np.arange(len(scans)))

        return part(order[ap[order] >= 0]), part(order[ap[order] < 0])

    def split_one(self, scan: OneScan) -> tuple[Heard, Heard]:
        """`split` for what `read_scan` gives."""
        ap = np.array(numbers := [self.numbers.get(key, -1) for key in scan.aps], int)
        order, unknown = ap.argsort(kind="stable"), numbers.count(-1)
        ap, rss, first = ap[order], scan.rss[order], np.zeros(1, int)
        return (
            Heard(np.array([0, len(ap) - unknown]), ap[unknown:], rss[unknown:], first),
            Heard(np.array([0, unknown]), ap[:unknown], rss[:unknown], first),
        )

    def check_shared(self, scans: Survey) -> None:
        if scans.aps and (self.columns(scans.aps) < 0).all():
            raise InputError(
                f"the scans share no AP with the {self.what}. "
                f"The scans have {some(scans.aps, 5)}; the {self.what} has {some(self.aps, 5)}"
            )
