"""All that a report states, as plain data for its page and its JSON."""

import math
from typing import Any

import numpy as np
import pandas as pd

from gpfp.analysis import evidence
from gpfp.analysis.bootstrap import Difference, Share
from gpfp.analysis.comparison import Comparison, flat_source
from gpfp.analysis.reliability import coverage, spread_table
from gpfp.analysis.verdict import verdict

WORST_PLACES = 10


def figures(comparison: Comparison) -> dict[str, Any]:
    """A `gain` is over the `reference` model, and positive where the method is better. A `difference` is the
    method's figure less the `recommended` model's."""
    choice, base, findings = evidence.recommended(comparison), evidence.reference(comparison), verdict(comparison)
    radio_map, (places, errors) = comparison.maps[choice], evidence.places(comparison)
    worst = errors[choice].dropna().nlargest(WORST_PLACES).index
    data = {
        "verdict": [str(finding) for finding in findings.values()],
        "findings": {topic: finding._asdict() for topic, finding in findings.items()},
        "recommended": choice,
        "reference": base,
        "uncertainty": _uncertainty(comparison),
        "train": {
            "file": comparison.files[0],
            "scans": len(comparison.train),
            "aps": len(radio_map.aps),
            "floors": len(radio_map.floors),
        },
        "test": {
            "file": comparison.files[1],
            "scans": len(comparison.test),
            "held_out_from_survey": bool(comparison.folds),
            "folds": comparison.folds,
            "groups": comparison.groups.size,
            "kind_of_group": comparison.groups.kind,
            "largest_group": int(np.bincount(comparison.groups.number).max()),
            "unscored_readings": comparison.unscored,
            "unsurveyed_aps": evidence.unsurveyed_aps(comparison),
        },
        "seed": comparison.seed,
        "cell": radio_map.cell,
        "fit_seconds": comparison.fit_seconds,
        "flat_uses_means_of": flat_source(comparison.maps),
        "knn": comparison.knn_setting._asdict(),
        "positions": {
            rule: {name: _of_positions(comparison, name, rule, choice, base) for name in outcomes}
            for rule, outcomes in comparison.outcomes.items()
        },
        "readings": {name: _of_readings(comparison, name, choice, base) for name in comparison.readings},
        "controls": {name: _of_readings(comparison, name, choice, base) for name in comparison.controls},
        "worst_places": [
            place | {"mean_error": errors.loc[number].to_dict()}
            for number, place in places.loc[worst].drop(columns="floor_index").to_dict("index").items()
        ],
        "levene_method": comparison.levene.attrs["method"],
        "levene": comparison.levene.to_dict("records"),
    }
    return finite(data)


def _uncertainty(comparison: Comparison) -> dict[str, Any] | None:
    if (pair := comparison.pair) is None:
        return None

    def gain(after: str, before: str) -> dict[str, Any]:
        return _described(evidence.density_gain(comparison, after, before)) | {"of": after, "over": before}

    data = {"gain": gain(pair.deep, pair.plain), "owed_to": {part: gain(*two) for part, two in pair.steps().items()}}
    if pair.variants:
        data["hidden_layer_under_constant_noise"] = gain(pair.variants[True, False], pair.variants[False, False])
    return data


def _of_positions(comparison: Comparison, name: str, rule: str, choice: str, base: str) -> dict[str, Any]:
    outcome = comparison.outcomes[rule][name]
    data: dict[str, Any] = outcome.figures | {
        "gain": _described(evidence.error_gain(comparison, name, base, rule)),
        "difference": _described(evidence.error_gain(comparison, choice, name, rule)),
        "error_percentiles": outcome.errors.quantile(np.arange(1, 21) / 20).set_axis(range(5, 101, 5)).to_dict(),
    }
    if "inside_radius90" in data:
        data["radius90_cover"] = _judged(evidence.radius_cover(comparison, name, rule))
    if outcome.posteriors is not None:
        # The median, because one truth on a floor that was ruled out makes the mean minus infinity.
        data["median_log_density"] = outcome.posteriors["log_density"].median()
        data["coverage"] = coverage(outcome.posteriors).to_dict()
    return data


def _of_readings(comparison: Comparison, name: str, choice: str, base: str) -> dict[str, Any]:
    readings: pd.DataFrame = (comparison.controls | comparison.readings)[name]
    cover = evidence.interval_cover(comparison, readings)
    return {
        "readings": len(readings),
        "log_density": readings["log_density"].mean(),
        "gain": _described(evidence.density_gain(comparison, name, base)),
        "difference": _described(evidence.density_gain(comparison, name, choice)),
        "variance_gain": _described(evidence.variance_gain(comparison, readings)),
        "rmse": np.sqrt(((readings["rss"] - readings["mean"]) ** 2).mean()),
        "predicted_spread": np.sqrt(readings["variance"].mean()),
        "inside90": cover.share,
        "interval90_cover": _judged(cover),
        "coverage": coverage(readings).to_dict(),
        "spread": spread_table(readings).to_dict("records"),
    }


def _described(difference: Difference) -> dict[str, Any]:
    return difference._asdict() | {"beyond_chance": difference.beyond_chance}


def _judged(cover: Share) -> dict[str, Any]:
    return cover._asdict() | {"judged": evidence.judged(cover)}


def finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {str(key): finite(part) for key, part in value.items()}
    if isinstance(value, list):
        return [finite(part) for part in value]
    return (float(value) if math.isfinite(value) else None) if isinstance(value, float | np.floating) else value
