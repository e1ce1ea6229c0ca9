"""What a comparison shows: gains and coverage with their intervals, the model to use, and the worst places.

A gain is positive where the first method is the better: it has the lower error, or the higher log density.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from gpfp.analysis.bootstrap import Difference, Share, paired_difference, share_of
from gpfp.analysis.comparison import Comparison
from gpfp.analysis.reliability import with_variance
from gpfp.analysis.selection import floor_names
from gpfp.calibration.holdout import squares
from gpfp.positioning.heard import Matcher
from gpfp.readers.names import natural_order

CLAIM = 0.9


def reference(comparison: Comparison) -> str:
    """The model that the tables' gains are over: the plain GP, or else the first."""
    return min(comparison.maps, key=lambda name: comparison.maps[name].model != "gp")


def recommended(comparison: Comparison) -> str:
    """Of the models that none positions better than, beyond chance, those whose radius90 does not fail; of those,
    the ones that none predicts readings better than; and of those the kind that is quickest to fit."""

    def unbeaten(models: list[str], gain: Callable[[Comparison, str, str], Difference]) -> list[str]:
        return [name for name in models if not any(gain(comparison, other, name).low > 0 for other in models)] or models

    models = sorted(comparison.maps, key=lambda name: comparison.maps[name].model_object.effort)
    # A mean error leaves out the scans without a fix, and no model may win by skipping the hard ones.
    unplaced = {name: comparison.outcomes["default"][name].figures["without_fix"] for name in models}
    models = [name for name in models if unplaced[name] == min(unplaced.values())]
    models = unbeaten(models, error_gain)
    models = [name for name in models if judged(radius_cover(comparison, name)) != "fails"] or models
    return unbeaten(models, density_gain)[0]


def error_gain(comparison: Comparison, first: str, second: str, rule: str = "default") -> Difference:
    one, other = (comparison.outcomes[rule][name].errors for name in (first, second))
    return paired_difference(other.to_numpy(), one.to_numpy(), comparison.groups.number[one.index], comparison.seed)


def density_gain(comparison: Comparison, first: str, second: str) -> Difference:
    readings = comparison.controls | comparison.readings
    return _density_gain(comparison, readings[first], readings[second])


def variance_gain(comparison: Comparison, readings: pd.DataFrame) -> Difference:
    """Over the same means with one variance: the best one for these very readings. So the means earn none of it."""
    constant = ((readings["rss"] - readings["mean"]) ** 2).mean()
    return _density_gain(comparison, readings, with_variance(readings, constant or 1.0))


def _density_gain(comparison: Comparison, one: pd.DataFrame, other: pd.DataFrame) -> Difference:
    groups = comparison.groups.number[one["scan"]]
    return paired_difference(one["log_density"].to_numpy(), other["log_density"].to_numpy(), groups, comparison.seed)


def interval_cover(comparison: Comparison, readings: pd.DataFrame) -> Share:
    """How often a reading's 90% interval holds it."""
    return share_of((readings["claim"] < CLAIM).to_numpy(), comparison.groups.number[readings["scan"]])


def radius_cover(comparison: Comparison, name: str, rule: str = "default") -> Share:
    """How often radius90 holds the truth."""
    outcome = comparison.outcomes[rule][name]
    radius = outcome.fixes["radius90"][outcome.errors.notna()].dropna()
    return share_of((outcome.errors[radius.index] <= radius).to_numpy(), comparison.groups.number[radius.index])


def judged(cover: Share) -> str:
    """A claim of 90% in a word or two. It holds only if the scans could have shown a failure."""
    if cover.high < CLAIM:
        return "fails"
    if cover.low > CLAIM:
        return "cautious"
    return "holds" if cover.low >= 0.75 else "unproven"


def places(comparison: Comparison) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The test scans' neighbourhoods, with `floor_index`, `floor`, `x`, `y`, `scans` and the `trajectory` that has
    most of those; and each method's mean error in each."""
    test = comparison.test
    floor_index = test.floors()[0]
    place = squares(test.xy, floor_index)
    table = test.scans[["x", "y"]].groupby(place).mean().assign(scans=np.bincount(place))
    table["floor_index"] = floor_index[np.unique(place, return_index=True)[1]]
    table["floor"] = np.array(floor_names(test), object)[table["floor_index"]]
    if "trajectory" in test.scans:
        walks = pd.DataFrame({"place": place, "walk": test.scans["trajectory"].convert_dtypes().astype(str)})
        table["trajectory"] = walks.value_counts().reset_index().drop_duplicates("place").set_index("place")["walk"]
    errors = pd.DataFrame({name: outcome.errors for name, outcome in comparison.outcomes["default"].items()})
    return table, errors.groupby(place).mean()


def unsurveyed_aps(comparison: Comparison) -> dict[str, int]:
    """The APs that only the test scans heard, with how many of those heard each; the most heard first."""
    test, fitted = comparison.test, next(iter(comparison.maps.values())).aps
    counts = np.bincount(test.readings.indices, minlength=len(test.aps))
    new = np.flatnonzero((Matcher(fitted).columns(test.aps) < 0) & (counts > 0))
    return {test.aps[ap]: int(counts[ap]) for ap in sorted(new, key=lambda n: (-counts[n], natural_order(test.aps[n])))}
