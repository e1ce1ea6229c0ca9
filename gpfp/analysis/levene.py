"""Levene's test per AP: does the spread of its readings differ from place to place? (DGP paper, section II-B)"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.spatial import KDTree

from gpfp.core.repeats import cached_copies
from gpfp.core.survey import Survey
from gpfp.readers import Source, read_survey

FEWEST_REPEATS = 5
FALSE_DISCOVERY_RATE = 0.05
RESIDUALS_A_BIN = 20
MOST_BINS, NEIGHBOURS = 8, 4

AT_POINTS = (
    f"Levene's test, median-centred, across survey points with {FEWEST_REPEATS} or more readings, cached copies "
    "removed; p-values adjusted by Benjamini-Hochberg."
)
IN_BINS = (
    "The survey has few repeats at a point, so Levene's test, median-centred, compares held-out residuals across "
    "spatial bins; these hold the map's error as well as noise. P-values adjusted by Benjamini-Hochberg."
)


def levene_table(source: Source, **reading: Any) -> pd.DataFrame:
    """Test each AP for equal spread from place to place. ``attrs["method"]`` says how readings were grouped.

    Args:
        source: A path, a DataFrame or a Survey.
        **reading: The options of `read_survey`.

    >>> "heteroscedastic" in gpfp.levene_table(survey)
    True
    """
    readings, method = grouped_readings(survey := read_survey(source, **reading))
    table = brown_forsythe(readings)
    table.insert(0, "ap", np.array(survey.aps, dtype=object)[table.index.to_numpy(int)])
    table["p_adjusted"] = benjamini_hochberg(table["p_value"].to_numpy())
    table["heteroscedastic"] = table["p_adjusted"] < FALSE_DISCOVERY_RATE
    table = table.reset_index(drop=True)
    table.attrs["method"] = method
    return table


def grouped_readings(survey: Survey) -> tuple[pd.DataFrame, str]:
    """The `value`s to be tested, with their `ap` number, `group`, `level`, `x` and `y`; and the method in words."""
    survey = survey.take(~cached_copies(survey))
    places = survey.scans[["x", "y"]].assign(floor_index=survey.floors()[0])
    places["group"] = places.groupby(["floor_index", "x", "y"]).ngroup()
    repeated = np.bincount(places["group"])[places["group"]] >= FEWEST_REPEATS
    readings = places.iloc[np.repeat(np.arange(len(survey)), survey.heard_counts)].reset_index(drop=True)
    readings = readings.assign(ap=survey.readings.indices, value=survey.readings.data)
    method = AT_POINTS if repeated.mean() >= 0.5 else IN_BINS
    if method == IN_BINS and len(readings):
        readings = binned_residuals(readings)
    enough = readings.groupby(["ap", "group"])["value"].transform("size") >= FEWEST_REPEATS
    return readings[enough], method


def binned_residuals(readings: pd.DataFrame) -> pd.DataFrame:
    """One reading a point, less the mean of that AP at the nearest other points, in bins of about equal count."""
    parts = [readings.iloc[:0]]
    for (_, floor_index), part in readings.drop_duplicates(["ap", "group"]).groupby(["ap", "floor_index"]):
        if len(part) < 2 * RESIDUALS_A_BIN:
            continue
        xy, value = part[["x", "y"]].to_numpy(), part["value"].to_numpy()
        tree = KDTree(xy, leafsize=2)
        # Residuals that share neighbours are correlated, which would make the test too eager: use every other point.
        tested, others = tree.indices[::2], tree.indices[1::2]
        near = others[KDTree(xy[others]).query(xy[tested], NEIGHBOURS)[1]]
        bins = np.arange(len(tested)) * min(MOST_BINS, len(part) // RESIDUALS_A_BIN) // len(tested) + floor_index * len(
            readings
        )
        parts.append(part.iloc[tested].assign(value=value[tested] - value[near].mean(axis=1), group=bins))
    return pd.concat(parts, ignore_index=True)


def brown_forsythe(readings: pd.DataFrame) -> pd.DataFrame:
    """A one-way analysis of variance of |value - group median|, for all APs at once."""
    ap, keys = readings["ap"], [readings["ap"], readings["group"]]
    spread = (readings["value"] - readings["value"].groupby(keys).transform("median")).abs()
    group_mean = spread.groupby(keys).transform("mean")
    between = ((group_mean - spread.groupby(ap).transform("mean")) ** 2).groupby(ap).sum()
    within = ((spread - group_mean) ** 2).groupby(ap).sum()
    table = readings.groupby("ap")["group"].agg(groups="nunique", readings="size")
    freedom = table["groups"] - 1, table["readings"] - table["groups"]
    table["statistic"] = (between / freedom[0]) / (within / freedom[1])
    table["p_value"] = special.fdtrc(*freedom, table["statistic"])
    return table[(table["groups"] > 1) & (within > 0)]


def benjamini_hochberg(p_values: np.ndarray) -> np.ndarray:
    from scipy.stats import false_discovery_control  # slow to import

    return false_discovery_control(p_values) if len(p_values) else p_values
