"""Does `gpfp plan` work on real surveys?

1. Keep a quarter of a survey's points or walks. From the rest, add half as many points again, picked by `plan`
   or at random, and compare the errors on the test scans.
2. On the whole survey, compare the expected error at each test position with the real one.

python -m experiments.accuracy.planning DATA_FOLDER [SURVEY ...] [--seeds N]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import gpfp
from gpfp.analysis.metrics import fix_errors
from gpfp.analysis.reliability import on_mapped_floors
from gpfp.core.survey import Survey

SURVEYS = (
    "uji_indoorloc",
    "uji_library",
    "tut3",
    "sod_hcxy",
    "mall1_b1",
    "ble_tetam",
    "robot_nycu",
    "powder_outdoor",
)
KEPT_SHARE, ADDED_SHARE = 0.25, 0.5


def place_names(table: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(table[[name for name in ("building", "floor", "x", "y") if name in table]])


def errors_after_adding(survey: Survey, test: Survey, seed: int) -> dict[str, float]:
    """The planner sees the kept scans, and only the positions of the rest."""
    places = place_names(survey.scans)
    kept = places.isin(place_names(gpfp.split(survey, KEPT_SHARE, seed)[1].scans))
    radio_map = gpfp.fit(survey.take(kept), seed=seed)
    pool = places[~kept & (on_mapped_floors(radio_map, survey) >= 0)].unique()
    count = round(ADDED_SHARE * places[kept].nunique())
    planned = place_names(gpfp.plan(radio_map, count, pool.to_frame(index=False), seed).points)
    at_random = pool[np.random.default_rng(seed).permutation(len(pool))[: len(planned)]]
    maps = {"before": radio_map}
    for name, added in (("random", at_random), ("plan", planned)):
        assert added.isin(pool).all()
        maps[name] = gpfp.fit(survey.take(kept | places.isin(added)), seed=seed)
    errors = {name: gpfp.evaluate(gpfp.locate(fitted, test), test)["mean"] for name, fitted in maps.items()}
    return errors | {"added": len(planned)}


def expected_against_real(survey: Survey, test: Survey) -> str:
    radio_map = gpfp.fit(survey)
    table = fix_errors(gpfp.locate(radio_map, test), test)
    table["expected"] = gpfp.plan(radio_map, 0).at(test)["expected_error"]
    table = table.dropna(subset="error")
    fifths = table["error"].groupby(pd.qcut(table["expected"].rank(method="first"), 5, labels=False)).mean()
    return (
        f"{table['expected'].mean():.2f} | {table['error'].mean():.2f} | "
        f"{stats.spearmanr(table['expected'], table['error']).statistic:.2f} | "
        f"{fifths.iloc[0]:.2f} | {fifths.iloc[-1]:.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds SURVEY/train.csv.gz and SURVEY/test.csv.gz")
    parser.add_argument("surveys", nargs="*", default=SURVEYS)
    parser.add_argument("--seeds", type=int, default=3)
    options, ratios, expectations = parser.parse_args(), [], []
    print("| Survey | Points added | Before (m) | At random (m) | By `plan` (m) | Seeds won by `plan` |")
    print("|---|---|---|---|---|---|")
    for name in options.surveys:
        survey = gpfp.read_survey(options.data / name / "train.csv.gz")
        test = gpfp.read_survey(options.data / name / "test.csv.gz", survey.conventions)
        runs = pd.DataFrame([errors_after_adding(survey, test, seed) for seed in range(options.seeds)])
        mean, wins = runs.mean(), (runs["plan"] < runs["random"]).sum()
        errors = " | ".join(f"{mean[column]:.2f}" for column in ("before", "random", "plan"))
        print(f"| `{name}` | {mean['added']:.0f} | {errors} | {wins} of {len(runs)} |", flush=True)
        ratios.extend(runs["plan"] / runs["random"])
        expectations.append(f"| `{name}` | {expected_against_real(survey, test)} |")
    wins = sum(ratio < 1 for ratio in ratios)
    print(f"\nPlan over random: geometric mean {stats.gmean(ratios):.3f}, lower in {wins} of {len(ratios)} runs.\n")
    print("| Survey | Expected (m) | Real (m) | Rank correlation | Real, best fifth (m) | Real, worst fifth (m) |")
    print("|---|---|---|---|---|---|", *expectations, sep="\n")


if __name__ == "__main__":
    main()
