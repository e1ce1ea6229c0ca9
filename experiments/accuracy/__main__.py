"""Accuracy on real surveys, and what each ingredient and prior is worth.

python -m experiments.accuracy DATA [--parts defaults ablation ...]

DATA has a folder for each survey, with train.csv.gz and test.csv.gz in the plain layout.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

import gpfp
from experiments.accuracy import visits
from experiments.accuracy.reference import Reference, tuned_knn
from gpfp.core.process import take_over
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import FLOOR_COLUMNS, Survey
from gpfp.core.tuning import PriorTuning, ScanTuning, SurveyTuning, Tuning

PRIORS = ("uniform", "surveyed", "density")


@dataclass
class Site:
    folder: Path

    def __post_init__(self) -> None:
        self.train, self.test = (gpfp.read_survey(self.folder / f"{part}.csv.gz") for part in ("train", "test"))

    @cached_property
    def map(self) -> RadioMap:
        return gpfp.fit(self.train)

    @cached_property
    def knn(self) -> Reference:
        return tuned_knn(self.train, self.test)

    def ratio(self, radio_map: RadioMap | None = None, **choices: object) -> float:
        return (
            gpfp.evaluate(gpfp.locate(radio_map or self.map, self.test, **choices), self.test)["mean"] / self.knn.error
        )

    def with_likelihood(self, **constants: float) -> float:
        return self.ratio(replace(self.map, tuning=Tuning(scan=ScanTuning(**constants))))

    def refitted(self, **options: object) -> float:
        return self.ratio(gpfp.fit(self.train, calibrate=False, **options))


ABLATIONS: dict[str, Callable[[Site], float]] = {
    "defaults": Site.ratio,
    "the map's uncertainty left out": lambda site: site.with_likelihood(survey_weight=0),
    "no detection rates": lambda site: site.with_likelihood(stray_rate=1e3),
    "no comparison of the sets of heard APs": lambda site: site.with_likelihood(pattern_weight=0),
    "Gaussian errors in place of Student's t": lambda site: site.with_likelihood(tail_freedom=300),
    "no extra weight for strong readings": lambda site: site.with_likelihood(strong_bonus=0),
    "the BSSIDs of one radio counted separately": lambda site: site.ratio(replace(site.map, twins=None)),
    "no prior probability at the survey's exact points": lambda site: site.refitted(
        tuning=Tuning(prior=PriorTuning(at_point=1e-6, at_marked_point=1e-6))
    ),
    "no gains removed from the survey": lambda site: site.refitted(tuning=Tuning(SurveyTuning(remove_gains=False))),
    "the DGP paper's rule": lambda site: site.ratio(likelihood="gaussian", estimator="map"),
}


def ratios(sites: list[Site], variants: dict[str, Callable[[Site], float]]) -> pd.DataFrame:
    table = pd.DataFrame({site.folder.name: {name: run(site) for name, run in variants.items()} for site in sites})
    worst = table.idxmax(axis=1) + table.max(axis=1).map(" {:.2f}".format)
    return pd.DataFrame({"geometric mean": np.exp(np.log(table).mean(axis=1)).map("{:.3f}".format), "worst": worst})


def priors(sites: list[Site]) -> pd.DataFrame:
    variants = {f"`{name}`": lambda site, name=name: site.ratio(priors=["uniform", name]) for name in PRIORS}
    return ratios(sites, variants)


def pinball(error: pd.Series, radius: pd.Series | float) -> float:
    return float(np.maximum(0.9 * (error - radius), 0.1 * (radius - error)).mean())


def defaults(sites: list[Site]) -> pd.DataFrame:
    rows = {}
    for site in sites:
        fixes = gpfp.locate(site.map, site.test)
        found, error = gpfp.evaluate(fixes, site.test), gpfp.evaluate(fixes, site.test, per_scan=True)["error"]
        rows[site.folder.name] = {
            "error": found["mean"],
            "foreseen": site.map.calibration.held_out.get("mean_error", np.nan),
            "kNN": site.knn.error,
            "ratio": found["mean"] / site.knn.error,
            "inside": found["inside_radius90"],
            "loss": pinball(error, fixes["radius90"]) / pinball(error, error.quantile(0.9)),
            "flagged": (fixes["status"] != "ok").mean(),
            "floor %": 100 * found.get("floor_hit_rate", np.nan),
            "kNN floor %": 100 * site.knn.floor_hit_rate if "floor_hit_rate" in found else np.nan,
        }
    table = pd.DataFrame(rows).T
    table.loc["mean"] = (
        table[["inside", "flagged"]].mean().combine_first(np.exp(np.log(table[["ratio", "loss"]]).mean()))
    )
    return table


def walks(sites: list[Site]) -> pd.DataFrame:
    rows = {}
    for site in (site for site in sites if "trajectory" in site.test.scans):
        live, smoothed = (gpfp.evaluate(gpfp.track(site.map, site.test, live), site.test) for live in (True, False))
        rows[site.folder.name] = {
            "live": live["mean"],
            "live inside": live["inside_radius90"],
            "track": smoothed["mean"],
            "smoothed kNN": site.knn.smoothed_error,
            "ratio": smoothed["mean"] / site.knn.smoothed_error,
            "inside": smoothed["inside_radius90"],
        }
    return pd.DataFrame(rows).T


def later(sites: list[Site]) -> pd.DataFrame:
    """Further test files, named test_*.csv.gz."""
    rows = {}
    for site in sites:
        for path in site.folder.glob("test_*.csv.gz"):
            fixes = gpfp.locate(site.map, test := gpfp.read_survey(path))
            ours = gpfp.evaluate(fixes, test)
            rows[f"{site.folder.name}/{path.name}"] = {
                "error": ours["mean"],
                "kNN": tuned_knn(site.train, test).error,
                "inside": ours["inside_radius90"],
                "flagged": (fixes["status"] != "ok").mean(),
            }
    return pd.DataFrame(rows).T


def readings(sites: list[Site]) -> pd.DataFrame:
    """The log density of the test readings under each model, and the share inside the 90% interval."""
    models = {"gp": "gp", "hgp": "hgp", "dgp": "dgp", "one layer": gpfp.DeepGP(layers=1)}
    models["constant noise"] = gpfp.DeepGP(noise="constant")
    rows: dict[str, dict[str, float]] = {}
    for site, (name, model) in product(sites, models.items()):
        radio_map, row = gpfp.fit(site.train, model, calibrate=False), rows.setdefault(site.folder.name, {})
        table = scored_readings(radio_map, site.train, site.test)
        row[name] = table["log_density"].mean()
        if name in ("hgp", "dgp"):
            row[f"{name} inside"] = (table["claim"] < 0.9).mean()
    return pd.DataFrame(rows).T.pipe(lambda table: pd.concat([table, table.mean().to_frame("mean").T]))


def scored_readings(radio_map: RadioMap, train: Survey, test: Survey) -> pd.DataFrame:
    """At up to 300 test points, and of the APs that the floor's survey heard at ten points or more."""
    floor = [name for name in FLOOR_COLUMNS if name in train.scans]
    point = test.scans.groupby([*floor, "x", "y"]).ngroup().to_numpy()
    test = test.take(np.random.default_rng(0).permutation(point.max() + 1)[point] < 300)
    points = gpfp.hyperparameters(radio_map)[[*floor, "ap", "points"]]
    table = gpfp.score_readings(radio_map, test)
    return table.join(test.scans[floor], on="scan").merge(points).query("points >= 10")


PARTS: dict[str, Callable[[list[Site]], pd.DataFrame]] = {
    "defaults": defaults,
    "walks": walks,
    "later": later,
    "readings": readings,
    "resurvey": lambda sites: visits.resurveys({site.folder.name: (site.train, site.test) for site in sites}),
    "unlabelled": lambda sites: visits.unlabelled(
        {site.folder: site.map for site in sites if visits.later(site.folder)}
    ),
    "changes": lambda sites: visits.renamings({site.folder.name: (site.map, site.test) for site in sites}),
    "ablation": lambda sites: ratios(sites, ABLATIONS),
    "priors": priors,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    take_over()
    sites = [Site(path.parent) for path in sorted(options.data.glob("*/test.csv.gz"))]
    if not sites:
        parser.error(f"{options.data} has no SURVEY/test.csv.gz")
    for part in options.parts:
        digits = 3 if part == "readings" else 2
        table = PARTS[part](sites).map(
            lambda v, n=digits: v if isinstance(v, str) else "" if np.isnan(v) else f"{v:.{n}f}"
        )
        print(f"\n{part}\n\n{tabulate(table, 'keys', 'github', disable_numparse=True)}", flush=True)


if __name__ == "__main__":
    main()
