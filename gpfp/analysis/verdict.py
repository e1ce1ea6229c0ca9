"""A comparison's figures as plain data, and what they say in plain words."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpfp.analysis.bootstrap import Difference, paired_difference
from gpfp.analysis.comparison import FLAT, KNN, Comparison, Outcome, flat_source
from gpfp.analysis.levene import IN_BINS
from gpfp.analysis.reliability import coverage, spread_table


def verdict(comparison: Comparison) -> list[str]:
    """Is the survey heteroscedastic, which model should be used, and are the differences more than chance?"""
    choice = recommended(comparison)
    return [
        _of_noise(comparison.levene),
        _of_choice(comparison, choice),
        _of_positions(comparison, choice),
        _of_readings(comparison, choice),
    ]


def recommended(comparison: Comparison) -> str:
    """Of the models that position as well as the best, within chance, the one that predicts readings best;
    if that too is within chance, the kind that is quickest to fit."""
    models = sorted(comparison.maps, key=lambda name: comparison.maps[name].model_object.effort)
    # A mean error leaves out the scans without a fix, and no model may win by skipping the hard ones.
    unplaced = {name: comparison.outcomes["default"][name].figures["without_fix"] for name in models}
    models = [name for name in models if unplaced[name] == min(unplaced.values())]
    best = min(models, key=lambda name: comparison.outcomes["default"][name].figures["mean"])
    models = [name for name in models if not error_difference(comparison, name, best).beyond_chance]
    best = max(models, key=lambda name: comparison.readings[name]["log_density"].mean())
    return next(name for name in models if not density_difference(comparison, name, best).beyond_chance)


def error_difference(comparison: Comparison, first: str, second: str, rule: str = "default") -> Difference:
    errors = (comparison.outcomes[rule][name].errors.to_numpy() for name in (first, second))
    return paired_difference(next(errors), next(errors), comparison.groups.number, comparison.seed)


def density_difference(comparison: Comparison, first: str, second: str) -> Difference:
    one, other = (comparison.readings[name] for name in (first, second))
    groups = comparison.groups.number[one["scan"]]
    return paired_difference(one["log_density"].to_numpy(), other["log_density"].to_numpy(), groups, comparison.seed)


def figures(comparison: Comparison) -> dict[str, Any]:
    """All that the report states, ready for JSON. Differences are a method's figure less the recommended model's."""
    choice, train = recommended(comparison), comparison.train
    data = {
        "verdict": verdict(comparison),
        "recommended": choice,
        "train": {"scans": len(train), "aps": len(train.aps), "floors": len(train.floors()[1])},
        "test": {
            "scans": len(comparison.test),
            "held_out_from_survey": comparison.held_out,
            "groups": comparison.groups.size,
            "kind_of_group": comparison.groups.kind,
        },
        "seed": comparison.seed,
        "cell": comparison.maps[choice].cell,
        "fit_seconds": comparison.fit_seconds,
        "flat_uses_means_of": flat_source(comparison.maps),
        "knn": comparison.knn_setting._asdict(),
        "positions": {
            rule: {
                name: _position_figures(outcome, error_difference(comparison, name, choice, rule))
                for name, outcome in outcomes.items()
            }
            for rule, outcomes in comparison.outcomes.items()
        },
        "readings": {
            name: _reading_figures(table, density_difference(comparison, name, choice))
            for name, table in comparison.readings.items()
        },
        "levene_method": comparison.levene.attrs["method"],
        "levene": comparison.levene.to_dict("records"),
    }
    return _finite(data)


def _position_figures(outcome: Outcome, difference: Difference) -> dict[str, Any]:
    data: dict[str, Any] = outcome.figures | {"difference": _described(difference)}
    data["error_percentiles"] = {share: outcome.errors.quantile(share / 100) for share in range(5, 101, 5)}
    if outcome.posteriors is not None:
        # The median, because one truth on a floor that was ruled out makes the mean minus infinity.
        data["median_log_density"] = outcome.posteriors["log_density"].median()
        data["coverage"] = coverage(outcome.posteriors).to_dict()
    return data


def _reading_figures(readings: pd.DataFrame, difference: Difference) -> dict[str, Any]:
    return {
        "readings": len(readings),
        "log_density": readings["log_density"].mean(),
        "difference": _described(difference),
        "rmse": np.sqrt(((readings["rss"] - readings["mean"]) ** 2).mean()),
        "predicted_spread": np.sqrt(readings["variance"].mean()),
        "inside90": coverage(readings)[0.9],
        "coverage": coverage(readings).to_dict(),
        "spread": spread_table(readings).to_dict("records"),
    }


def _described(difference: Difference) -> dict[str, Any]:
    return difference._asdict() | {"beyond_chance": difference.beyond_chance}


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {str(key): _finite(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_finite(part) for part in value]
    return (float(value) if math.isfinite(value) else None) if isinstance(value, float | np.floating) else value


def _of_noise(levene: pd.DataFrame) -> str:
    if levene.empty:
        return "No AP has enough readings to tell whether this survey is heteroscedastic."
    found, share = levene["heteroscedastic"].sum(), levene["heteroscedastic"].mean()
    weak = share < 0.5 and levene.attrs["method"] == IN_BINS
    extent = "is" if share >= 0.5 else "is partly" if share >= 0.1 else "shows little sign of being"
    return (
        f"This survey {extent} heteroscedastic: the spread of readings differs from place to place for "
        f"{found:,} of {len(levene):,} tested APs."
    ) + (" It has few repeats at a point, so the test can miss much." if weak else "")


def _of_choice(comparison: Comparison, choice: str) -> str:
    outcomes, against_knn = comparison.outcomes["default"], error_difference(comparison, KNN, choice)
    mine = outcomes[choice].figures
    text = (
        f"Use {choice}. Its mean error is {mine['mean']:.2f} m, and its radius90 holds the truth "
        f"{mine.get('inside_radius90', math.nan):.0%} of the time."
    )
    if against_knn.high < 0:
        text += f" If you need no error bars, kNN is more accurate here, at {outcomes[KNN].figures['mean']:.2f} m."
    return text


def _of_positions(comparison: Comparison, choice: str) -> str:
    others = [name for name in comparison.outcomes["default"] if name != choice]
    gains = {name: error_difference(comparison, name, choice) for name in others}
    text = f"In mean error, {choice} {_ranked(gains, 'm')}."
    unplaced = {name: outcome.figures["without_fix"] for name, outcome in comparison.outcomes["default"].items()}
    failed = [f"{name} gave no fix for {count:,} scans" for name, count in unplaced.items() if count > unplaced[choice]]
    return text + (f" These figures leave out that {_listed(failed)}." if failed else "")


def _of_readings(comparison: Comparison, choice: str) -> str:
    if comparison.readings[FLAT].empty:
        return "No test reading is of an AP that was heard on its floor, so readings were not scored."
    gains = {name: density_difference(comparison, choice, name) for name in comparison.readings if name != choice}
    return f"In the log density of test readings, which judges the variance too, {choice} {_ranked(gains, 'nats')}."


def _ranked(gains: Mapping[str, Difference], unit: str) -> str:
    """Gains are positive where the recommended model is better."""
    if all(math.isnan(gain.low) for gain in gains.values()):
        return "cannot be told from the others: there are too few test points or walks to rule out chance"
    wins: list[str] = []
    losses: list[str] = []
    ties: list[str] = []
    for name, gain in gains.items():
        size = f"{abs(gain.mean):{'.2f' if 0.01 <= abs(gain.mean) < 1e6 else '.1g'}} {unit}"
        if gain.beyond_chance:
            (wins if gain.mean > 0 else losses).append(f"{name} by {size}")
        else:
            ties.append(name)
    phrases = {"beats {}, beyond chance": wins, "loses to {}, beyond chance": losses, "is within chance of {}": ties}
    return "; it ".join(phrase.format(_listed(names)) for phrase, names in phrases.items() if names)


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
