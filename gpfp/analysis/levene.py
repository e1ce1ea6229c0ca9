"""Levene's test per AP and floor: does the spread of readings differ from place to place? (DGP paper, section II-B)

Levene's test is an analysis of variance of absolute deviations. Here a reading deviates from each other reading of
its group, and not from their median: deviations from the median of a few whole-dB readings are so tied to each other
that the usual form rejects almost nothing.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from gpfp.analysis.levene_groups import FEWEST_REPEATS, Grouped, grouped_readings
from gpfp.core.survey import Survey
from gpfp.readers import Source, read_survey

FALSE_DISCOVERY_RATE = 0.05
SERIES = ["floor_index", "ap"]
"""What one test is of."""

ADJUSTED = "P-values are adjusted by Benjamini-Hochberg."
AT_POINTS = (
    f"Levene's test compares, for each AP on each floor, the survey points that have {FEWEST_REPEATS} or more "
    f"readings, cached copies removed. {ADJUSTED}"
)
IN_PAIRS = (
    "The survey has few repeats at a point, so Levene's test compares, for each AP on each floor, small areas by the "
    f"residuals between neighbouring scans; these hold multipath as well as noise. {ADJUSTED}"
)


def levene_table(source: Source, **reading: Any) -> pd.DataFrame:
    """Test each AP on each floor for equal spread from place to place.

    A row has the `ap`, with its `building` and `floor` if the survey has them; how many `groups` and `readings` were
    compared; the usual `spread`, as a standard deviation in dB; the effect size `spread_ratio`, which is how many
    times a noisy place's spread is a quiet one's (the 90th and 10th percentiles, less chance); the `statistic`,
    `p_value` and `p_adjusted`; and whether it is `heteroscedastic`. ``attrs["method"]`` says what the groups were.

    Args:
        source: A path, a DataFrame or a Survey.
        **reading: The options of `read_survey`.

    >>> "heteroscedastic" in gpfp.levene_table(survey)
    True
    """
    survey = read_survey(source, **reading)
    return tested(survey, grouped_readings(survey))


def tested(survey: Survey, grouped: Grouped) -> pd.DataFrame:
    """The table of `levene_table`, from the survey's groups."""
    table = _analysis_of_variance((_of_repeats if grouped.at_points else _of_pairs)(grouped.values))
    table["p_adjusted"] = benjamini_hochberg(table["p_value"].to_numpy())
    table["heteroscedastic"] = table["p_adjusted"] < FALSE_DISCOVERY_RATE
    floor_index, ap = (table.index.get_level_values(name).to_numpy(int) for name in SERIES)
    names = survey.floors()[1].iloc[floor_index].reset_index(drop=True)
    names.insert(0, "ap", np.array(survey.aps, dtype=object)[ap])
    table = pd.concat([names, table.reset_index(drop=True)], axis=1)
    table.attrs["method"] = AT_POINTS if grouped.at_points else IN_PAIRS
    return table


def _of_repeats(values: pd.DataFrame) -> pd.DataFrame:
    """Each group's mean `deviation` |a - b| over its pairs of readings, as a standard deviation; that mean's
    `variance` if all groups are alike; and the degrees of `freedom` that the group gives that variance.

    The mean is a U-statistic, so its variance follows from two covariances (Hoeffding 1948), which are estimated
    without bias for any size of group and any distribution.
    """
    values = values.sort_values([*SERIES, "group", "value"], ignore_index=True)
    groups = values.groupby([*SERIES, "group"])["value"]
    centred, group = values["value"] - groups.transform("mean"), groups.ngroup()
    # Each reading's summed distance to the others, from the running sum of those below it.
    distances = (2 * groups.cumcount() + 2 - groups.transform("size")) * centred - 2 * centred.groupby(group).cumsum()
    table = groups.size().to_frame("readings")
    n = table["readings"].astype(float)
    total, rows, squares = (np.bincount(group, part) for part in (distances, distances**2, centred**2))
    squares, pairs = 2 * n * squares, n * (n - 1)
    # The mean product of the deviations of two pairs that have no reading in common, one, or both.
    apart = (total**2 - 4 * rows + 2 * squares) / (pairs * (n - 2) * (n - 3))
    sharing, same = (rows - squares) / (pairs * (n - 2)), squares / pairs
    # It takes four readings to estimate them, and simulation shows each further one to be worth half a degree.
    table["freedom"] = (n - 3) / 2
    one, both = (_pooled(product - apart, table["freedom"]).clip(lower=0) for product in (sharing, same))
    scale = np.sqrt(np.pi) / 2
    return table.assign(deviation=scale * total / pairs, variance=scale**2 * (4 * (n - 2) * one + 2 * both) / pairs)


def _of_pairs(values: pd.DataFrame) -> pd.DataFrame:
    """As `_of_repeats`, for differences that are independent."""
    groups = (values["value"].abs() * np.sqrt(np.pi / 2)).groupby([values[name] for name in (*SERIES, "group")])
    n = groups.size()
    within = _pooled(groups.var().fillna(0), n - 1)
    return pd.DataFrame({"readings": 2 * n, "freedom": n - 1, "deviation": groups.mean(), "variance": within / n})


def _pooled(values: pd.Series, weights: pd.Series) -> pd.Series:
    """For each group, the weighted mean over all groups of its AP and floor."""
    return (values * weights).groupby(SERIES).transform("sum") / weights.groupby(SERIES).transform("sum")


def _analysis_of_variance(groups: pd.DataFrame) -> pd.DataFrame:
    groups = groups[(groups["variance"] > 1e-12) & (groups.groupby(SERIES)["readings"].transform("size") > 1)]
    weight = 1 / groups["variance"]
    usual = _pooled(groups["deviation"], weight)
    columns = {"between": weight * (groups["deviation"] - usual) ** 2, "weight": weight, "square": weight**2}
    sums = groups.assign(groups=1, **columns).groupby(SERIES).sum()
    table = sums[["groups", "readings"]].assign(spread=usual.groupby(SERIES).first())
    # The variance between places beyond chance (DerSimonian and Laird 1986), taken as that of a log-normal spread.
    real = (sums["between"] - sums["groups"] + 1).clip(lower=0) / (sums["weight"] - sums["square"] / sums["weight"])
    table["spread_ratio"] = np.exp(2 * special.ndtri(0.9) * np.sqrt(np.log1p(real / table["spread"] ** 2)))
    table["statistic"] = sums["between"] / (sums["groups"] - 1)
    table["p_value"] = special.fdtrc(sums["groups"] - 1, sums["freedom"], table["statistic"])
    return table


def benjamini_hochberg(p_values: np.ndarray) -> np.ndarray:
    from scipy.stats import false_discovery_control  # slow to import

    return false_discovery_control(p_values) if len(p_values) else p_values
