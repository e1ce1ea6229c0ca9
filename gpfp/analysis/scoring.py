"""One trial of a comparison: each method's readings, fixes, posteriors and tracks, on the same test scans."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import call
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfp.analysis.reliability import posterior_scores, score_readings
from gpfp.core.parallel import in_threads
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.positioning.positioner import Positioner
from gpfp.tracking.walks import track

log = logging.getLogger("gpfp")

RULES = {"default": ("calibrated", "median"), "paper": ("gaussian", "map")}
"""The likelihood and estimator of `gpfp locate`, and of the DGP paper's equation 4."""

Tables = dict[tuple[str, str], pd.DataFrame]
"""By their kind and method."""


class Scorer(NamedTuple):
    test: Survey
    seed: int
    most_posteriors: int

    def readings(self, kind: str, name: str, radio_map: RadioMap) -> Tables:
        return {(kind, name): score_readings(radio_map, self.test)}

    def positions(self, rule: str, name: str, radio_map: RadioMap) -> Tables:
        return self._located(rule, name, Positioner(radio_map, *RULES[rule]))

    def positions_and_tracks(self, rows: np.ndarray, name: str, radio_map: RadioMap) -> Tables:
        """By the default rule, with tracks through these rows. The two share one positioner's tables."""
        from gpfp.tracking.chain import shared_chain  # imports Numba

        tables = self._located("default", name, shared_chain(radio_map).positioner)
        return tables | {("track", name): track(radio_map, self.test.take(rows)).assign(scan=rows)}

    def _located(self, rule: str, name: str, positioner: Positioner) -> Tables:
        fixes = positioner.locate(self.test)
        posteriors = posterior_scores(positioner, self.test, self.seed, self.most_posteriors, fixes)
        return {(rule, name): fixes, (f"{rule} posteriors", name): posteriors}


def side_by_side(jobs: Sequence[Callable[[], Tables]]) -> Tables:
    """All the jobs' tables, in order. A job gets one core, since much of it could not use more."""
    said: set[tuple[str, int]] = set()

    def is_new(record: logging.LogRecord) -> bool:
        """What one map has to say of the test scans, the others would repeat."""
        new = (origin := (record.pathname, record.lineno)) not in said
        said.add(origin)
        return new

    with logging_only(is_new):
        return {key: table for part in in_threads(call, jobs) for key, table in part.items()}


@contextmanager
def logging_only(shown: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    log.addFilter(shown)
    try:
        yield
    finally:
        log.removeFilter(shown)
