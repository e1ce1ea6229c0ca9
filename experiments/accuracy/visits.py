"""Later visits: re-surveying, updating from scans without positions, and finding changed APs."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import gpfp
from gpfp.core.radio_map import RadioMap
from gpfp.core.survey import Survey

FEWEST_APS = 8
"""Surveys whose usual scan hears fewer are left out."""


def _renamed(survey: Survey, names: set[str]) -> Survey:
    return replace(survey, aps=tuple(f"{ap} new" if ap in names else ap for ap in survey.aps))


def _without_positions(survey: Survey) -> Survey:
    return replace(survey, scans=survey.scans.filter(["time"]))


def _figures(radio_map: RadioMap, test: Survey) -> dict[str, float]:
    fixes = gpfp.locate(radio_map, test)
    found, used = gpfp.evaluate(fixes, test), fixes["aps_used"].sum() / test.readings.nnz
    return {"error": found["mean"], "inside": found["inside_radius90"], "readings used": used}


def resurveys(sites: dict[str, tuple[Survey, Survey]]) -> pd.DataFrame:
    """Half of the APs are replaced, and a seventh of the survey is done after that."""
    rows = {}
    for name, (train, test) in sites.items():
        if np.median(test.heard_counts) >= FEWEST_APS:
            names = set(np.random.default_rng(0).permutation(train.aps)[::2])
            old, later = gpfp.split(train, share=1 / 7)
            later, test, stale = _renamed(later, names), _renamed(test, names), gpfp.fit(old)
            before, after = _figures(stale, test), _figures(gpfp.update(stale, later), test)
            rows[name] = {
                "stale": before["error"],
                "updated": after["error"],
                "ratio": after["error"] / before["error"],
            }
            rows[name]["inside"] = after["inside"]
    return pd.DataFrame(rows).T


def later(folder: Path) -> list[Path]:
    return sorted([*folder.glob("later_*.csv.gz"), *folder.glob("test_*.csv.gz")])


def unlabelled(maps: dict[Path, RadioMap]) -> pd.DataFrame:
    """Updated with one later file and scored on the next; and with half of the last, and scored on the rest."""
    rows = {}
    for folder, radio_map in maps.items():
        files = {path.name.removesuffix(".csv.gz"): gpfp.read_survey(path) for path in later(folder)}
        *_, last = files
        half = np.random.default_rng(0).random(len(files[last])) < 0.5
        pairs = {f"{a}, then {b}": (files[a], files[b]) for a, b in pairwise(list(files)[:-1])}
        pairs[f"halves of {last}"] = files[last].take(half), files[last].take(~half)
        for name, (scans, test) in pairs.items():
            before, after = (_figures(m, test) for m in (radio_map, gpfp.update(radio_map, _without_positions(scans))))
            rows[f"{folder.name}: {name}"] = {f"{key} before": value for key, value in before.items()} | after
    return pd.DataFrame(rows).T


def renamings(sites: dict[str, tuple[RadioMap, Survey]]) -> pd.DataFrame:
    """A third of the 60 most heard APs are renamed in the test scans, which lose their positions."""
    rows = {}
    for name, (radio_map, test) in sites.items():
        if np.median(test.heard_counts) >= FEWEST_APS:
            heard = pd.Series(np.bincount(test.readings.indices, minlength=len(test.aps)), test.aps)
            most = np.random.default_rng(0).permutation(heard[heard > 0].filter(radio_map.aps).nlargest(60).index)
            names, others = most[: len(most) // 3], most[len(most) // 3 :]
            change = gpfp.changes(radio_map, _without_positions(_renamed(test, set(names)))).set_index("ap")["change"]
            rows[name] = {"found": (change[names] == "gone").mean(), "false alarms": (change[others] != "same").mean()}
    return pd.DataFrame(rows).T
