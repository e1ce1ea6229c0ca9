"""Tracking: the position prior of each scan comes from the scans before it, and after."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpfp.core.errors import InputError
from gpfp.core.floor_plan import ZoneSource
from gpfp.core.outputs import PathLike
from gpfp.core.radio_map import RadioMap, as_map
from gpfp.positioning.priors import Prior
from gpfp.readers import Source
from gpfp.readers.odometry import read_odometry
from gpfp.tracking.odometry import odometry_at
from gpfp.tracking.timing import UNTIMED_SECONDS

log = logging.getLogger("gpfp")


def track(
    radio_map: RadioMap | PathLike,
    scans: Source,
    live: bool = False,
    speed: float | None = None,
    likelihood: str | None = None,
    estimator: str = "median",
    priors: Sequence[str | Prior] | str | Prior = (),
    odometry: PathLike | pd.DataFrame | None = None,
    zones: ZoneSource | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """The table of `locate`, with each fix informed by its whole trajectory; with `live`, by no later scan.

    Args:
        radio_map: A map, or the path of its file.
        scans: A path, a DataFrame or a Survey. A walk is the scans of one `trajectory` and `device`.
        live: Use no later scan, as on a phone.
        speed: The usual speed in m/s. By default it is learned from the survey's walks and from these scans.
        likelihood: As in `Positioner`.
        estimator: As in `Positioner`.
        priors: As in `Positioner`.
        odometry: A table of `trajectory`, `time`, `dx` and `dy`, or its path: the metres moved since the row before.
            Their scale and heading need not be right.
        zones: As in `Positioner`.
        **reading: The options of `read_survey`.

    >>> len(gpfp.track(radio_map, test)) == len(test)
    True
    """
    from gpfp.tracking import tables  # these import Numba
    from gpfp.tracking.chain import Chain, shared_chain

    chain = shared_chain(as_map(radio_map), speed, likelihood, estimator, priors, zones)
    survey, known, unknown = chain.positioner.read(scans, **reading)
    if (positioner := chain.positioner.suited_to(survey)) is not chain.positioner:
        chain = Chain(positioner, speed)
    totals = None
    if odometry is not None:
        if "time" not in survey.scans:
            raise InputError("odometry is matched to the scans by time, and the scans have no time column")
        totals = odometry_at(read_odometry(odometry, **reading), survey.scans, live)
        if missing := np.isnan(totals).sum():
            log.warning(
                "%s",
                f"{missing:,} of {len(totals):,} scans are tracked without odometry, "
                "which has no row with their walk's trajectory and within its times.",
            )
    if "time" not in survey.scans:
        log.info("The scans have no time, so rows are taken to be %g s apart.", UNTIMED_SECONDS)
    walks = tables.walks_in(survey.scans, known, totals, live)
    return positioner.table(
        (tables.follow if live else tables.smooth)(chain, walks, len(survey)), survey, known, unknown
    )
