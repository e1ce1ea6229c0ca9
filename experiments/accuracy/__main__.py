"""Accuracy on real surveys, what each ingredient and prior is worth, and the chessboard.

python -m experiments.accuracy DATA [--parts defaults ablation ...]

DATA has a folder for each survey, with train.csv.gz, test.csv.gz and reference.json: the errors of the best kNN.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from tabulate import tabulate

import gpfp
from gpfp.analysis.metrics import Z90, reading_scores
from gpfp.core.calibration import TERMS, USUAL_PRIOR_WEIGHTS, USUAL_WEIGHTS
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.datasets.chessboard import simulate_chessboard
from gpfp.report.demo import variance_correlation

PRIORS = ("uniform", "surveyed", "density", "strongest", "strongest-soft")


@dataclass
class Site:
    folder: Path

    def __post_init__(self) -> None:
        self.train, self.test = (gpfp.read_survey(self.folder / f"{part}.csv.gz") for part in ("train", "test"))
        self.reference = json.loads((self.folder / "reference.json").read_text())

    @cached_property
    def map(self) -> RadioMap:
        return gpfp.fit(self.train)

    def ratio(self, radio_map: RadioMap | None = None, **choices: object) -> float:
        fixes = gpfp.locate(radio_map or self.map, self.test, **choices)
        return gpfp.evaluate(fixes, self.test)["mean"] / self.reference["knn_error"]

    def recalibrated(self, **changes: object) -> float:
        return self.ratio(replace(self.map, calibration=replace(self.map.calibration, **changes)))

    def without(self, *terms: str) -> float:
        weights = zip(TERMS, self.map.calibration.weights, strict=True)
        return self.recalibrated(weights=tuple(weight * (term not in terms) for term, weight in weights))

    def patched(self, name: str, value: object, refit: bool = False) -> float:
        with patch(f"gpfp.{name}", value):
            return self.ratio(gpfp.fit(self.train) if refit else self.map)


ABLATIONS: dict[str, Callable[[Site], float]] = {
    "defaults": Site.ratio,
    "no detection terms": lambda site: site.without("heard", "count", "silent"),
    "no likeness to fingerprints": lambda site: site.without("likeness"),
    "no gain of a scan": lambda site: site.patched("positioning.calibrated.GAIN_VARIANCE", 1e-6),
    "no gains removed from the survey": lambda site: site.patched(
        "fitting.scan_gains", lambda s, _: np.zeros(len(s)), True
    ),
    "no shared vote for twin BSSIDs": lambda site: site.ratio(replace(site.map, twins=None)),
    "no bonus for strong readings": lambda site: site.patched("positioning.calibrated.STRONG_BONUS", 0),
    "no doubt of absent APs": lambda site: site.patched("positioning.calibrated.ABSENT_DB", 1e3),
    "usual weights, not learned": lambda site: site.recalibrated(
        weights=USUAL_WEIGHTS, prior_weights=USUAL_PRIOR_WEIGHTS
    ),
    "`--estimator mean`": lambda site: site.ratio(estimator="mean"),
    "`--estimator map`": lambda site: site.ratio(estimator="map"),
    "the DGP paper's rule on `hgp`": lambda site: site.ratio(likelihood="gaussian", estimator="map"),
    "the DGP paper's rule on `gp`": lambda site: site.ratio(
        gpfp.fit(site.train, "gp", calibrate=False), likelihood="gaussian", estimator="map"
    ),
}


def ratios(sites: list[Site], variants: dict[str, Callable[[Site], float]]) -> pd.DataFrame:
    table = pd.DataFrame({site.folder.name: {name: run(site) for name, run in variants.items()} for site in sites})
    return table.assign(**{"geometric mean": np.exp(np.log(table).mean(axis=1)).map("{:.3f}".format)})


def priors(sites: list[Site]) -> pd.DataFrame:
    variants = {f"`{name}`": lambda site, name=name: site.ratio(priors=["uniform", name]) for name in PRIORS}
    return ratios(sites, {"the map's own (default)": Site.ratio, **variants})


def defaults(sites: list[Site]) -> pd.DataFrame:
    rows = {}
    for site in sites:
        found, knn = gpfp.evaluate(gpfp.locate(site.map, site.test), site.test), site.reference
        rows[site.folder.name] = {
            "error": found["mean"],
            "foreseen": site.map.calibration.held_out["mean_error"],
            "kNN": knn["knn_error"],
            "ratio": found["mean"] / knn["knn_error"],
            "inside": found["inside_radius90"],
            "rank": found["radius90_rank_correlation"],
            "floor %": 100 * found.get("floor_hit_rate", np.nan),
            "kNN floor %": 100 * knn.get("knn_floor_hit", np.nan),
        }
    return pd.DataFrame(rows).T


def walks(sites: list[Site]) -> pd.DataFrame:
    rows = {}
    for site in (site for site in sites if "smoothed_knn_error" in site.reference):
        live, smoothed = (gpfp.evaluate(gpfp.track(site.map, site.test, live), site.test) for live in (True, False))
        rows[site.folder.name] = {
            "locate": site.ratio() * site.reference["knn_error"],
            "live": live["mean"],
            "live inside": live["inside_radius90"],
            "track": smoothed["mean"],
            "smoothed kNN": site.reference["smoothed_knn_error"],
            "ratio": smoothed["mean"] / site.reference["smoothed_knn_error"],
            "inside": smoothed["inside_radius90"],
        }
    return pd.DataFrame(rows).T


def later(sites: list[Site]) -> pd.DataFrame:
    """Further test files, against kNN with the reference's metric and k."""
    rows = {}
    for site in sites:
        metric, k, weighted, _ = site.reference["knn_setting"].split()
        for path in site.folder.glob("test_*.csv.gz"):
            test = gpfp.read_survey(path)
            ours = gpfp.evaluate(gpfp.locate(site.map, test), test)
            knn = gpfp.knn(site.train, test, int(k[2:]), metric, weighted=weighted.endswith("True"))
            rows[path.name] = {
                "error": ours["mean"],
                "kNN": gpfp.evaluate(knn, test)["mean"],
                "inside": ours["inside_radius90"],
            }
    return pd.DataFrame(rows).T


def readings(surveys: dict[str, Survey], splits: int = 5) -> pd.DataFrame:
    """Readings at a fifth of the survey's points, held out."""
    rows = {}
    for name, survey in surveys.items():
        parts = [gpfp.split(survey, seed=seed) for seed in range(splits)]
        for model in ("gp", "hgp", "dgp"):
            scores = pd.concat(reading_scores(gpfp.fit(train, model, calibrate=False), test) for train, test in parts)
            rows[f"{name}, {model}"] = {
                "log density": f"{scores['log_density'].mean():.3f}",
                "% inside": 100 * (scores["z"].abs() < Z90).mean(),
            }
    return pd.DataFrame(rows).T


def chessboard(seeds: int = 10) -> pd.DataFrame:
    rows = []
    for board in map(simulate_chessboard, range(seeds)):
        maps = {model: gpfp.fit(board.train, model, cell=1, calibrate=False) for model in ("gp", "hgp", "dgp")}
        for name, radio_map in {"true map": board.true_map, **maps}.items():
            error = gpfp.evaluate(gpfp.locate(radio_map, board.test, "gaussian", "map"), board.test)["mean"]
            rows.append(
                {"map": name, "MAP error": error, "correlation": variance_correlation(radio_map, board.true_map)}
            )
    return pd.DataFrame(rows).groupby("map", sort=False).mean()


PARTS: dict[str, Callable[[list[Site]], pd.DataFrame]] = {
    "defaults": defaults,
    "walks": walks,
    "later": later,
    "ablation": lambda sites: ratios(sites, ABLATIONS),
    "priors": priors,
    "readings": lambda sites: readings(
        {s.folder.name: s.train for s in sites if s.folder.name in ("uji_library", "ble_tetam")}
    ),
    "chessboard": lambda _: chessboard(),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    sites = [Site(path.parent) for path in sorted(options.data.glob("*/reference.json"))]
    for part in options.parts:
        table = PARTS[part](sites).map(lambda v: v if isinstance(v, str) else "" if np.isnan(v) else f"{v:.2f}")
        print(f"\n{part}\n\n{tabulate(table, 'keys', 'github', disable_numparse=True)}", flush=True)


if __name__ == "__main__":
    main()
