"""The maps that the DGP paper's experiments compare, and how they are scored."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

import gpfp
from gpfp.analysis.bootstrap import paired_difference
from gpfp.analysis.comparison import flattened
from gpfp.calibration.holdout import scan_groups
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey
from gpfp.report.demo import variance_correlation

FITS: dict[str, dict[str, Any]] = {
    "gp": {"model": "gp"},
    "dgp, constant noise": {"model": "dgp", "noise": "constant"},
    "dgp, one layer": {"model": "dgp", "layers": 1},
    "dgp": {"model": "dgp"},
    "hgp": {"model": "hgp"},
}


def fit_maps(train: Survey, names: Iterable[str] = FITS, **options: Any) -> dict[str, RadioMap]:
    """The paper's rule needs no calibration. "flat" is the GP's means with one variance."""
    maps = {name: gpfp.fit(train, **FITS[name], calibrate=False, **options) for name in names}
    return {"gp": maps["gp"], "flat": flattened(maps["gp"])} | maps


def papers_fixes(radio_map: RadioMap, test: Survey) -> np.ndarray:
    """[scans, 2] by equation 4."""
    return gpfp.locate(radio_map, test, "gaussian", "map")[["x", "y"]].to_numpy()


def distances(fixes: np.ndarray, test: Survey) -> np.ndarray:
    return np.hypot(*(fixes - test.xy).T)


def score(maps: dict[str, RadioMap], test: Survey, truth: RadioMap | None = None) -> pd.DataFrame:
    """One row a map. With a true map, also how well the variance follows it, at the cells that both have."""
    rows = {}
    for name, radio_map in maps.items():
        rows[name] = {"Error (m)": np.nanmean(distances(papers_fixes(radio_map, test), test))}
        if name != "flat":
            rows[name]["Log density of readings"] = gpfp.score_readings(radio_map, test)["log_density"].mean()
            if truth is not None:
                rows[name]["Correlation with the true variance"] = variance_correlation(radio_map, truth)
    return pd.DataFrame.from_dict(rows, "index")


def against_gp(errors: dict[str, np.ndarray], test: Survey) -> pd.Series:
    """Each method's mean error less the GP's, with its 95% interval."""
    groups = scan_groups(test).number
    differences = {name: paired_difference(e, errors["gp"], groups) for name, e in errors.items() if name != "gp"}
    return pd.Series({name: "{:+.2f} ({:+.2f} to {:+.2f})".format(*d) for name, d in differences.items()})


def over_seeds(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The mean table, and in how many seeds each method's error was below the GP's."""
    wins = pd.DataFrame([table["Error (m)"] < table.loc["gp", "Error (m)"] for table in tables]).sum()
    mean = pd.concat(tables).groupby(level=0, sort=False).mean()
    return mean.assign(**{"Seeds below gp": wins.drop("gp").astype(str) + f" of {len(tables)}"})


def print_table(title: str, table: pd.DataFrame) -> None:
    """As Markdown."""
    cells = table.map(lambda value: "" if pd.isna(value) else f"{value:.2f}" if isinstance(value, float) else value)
    rows = [["", *table.columns], ["---"] * (table.shape[1] + 1), *cells.itertuples()]
    print(f"\n{title}\n", *("| " + " | ".join(map(str, row)) + " |" for row in rows), sep="\n", flush=True)
