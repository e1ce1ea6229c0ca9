"""Fixes meet the true positions that they belong to, and `split` gives the share that was asked for."""

import numpy as np
import pandas as pd
import pytest

import gpfp

TRUTH = pd.DataFrame({"trajectory": np.repeat(list("pqr"), 8), "time": np.tile(np.arange(8.0), 3), "id": range(24)})
TRUTH = TRUTH.assign(x=3.0 * TRUTH["id"], y=TRUTH["id"] % 5 * 7.0)


def mean_error(columns, truth):
    fixes = TRUTH[["x", "y", *columns]].assign(x=TRUTH["x"] + 1)
    return gpfp.evaluate(fixes, truth[["x", "y", *columns]])["mean"]


@pytest.mark.parametrize("columns", [["id"], ["trajectory", "time"], ["id", "time"]])
def test_rows_pair_by_what_identifies_them(columns):
    assert mean_error(columns, TRUTH.sample(frac=1, random_state=0).reset_index(drop=True)) == 1


def test_rows_pair_by_their_index_by_their_walk_and_by_another_clock():
    shuffled = TRUTH.sample(frac=1, random_state=0)
    assert mean_error([], shuffled) == mean_error([], TRUTH.set_axis(shuffled.index)) == 1
    assert mean_error(["trajectory"], pd.concat([TRUTH[8:], TRUTH[:8]], ignore_index=True)) == 1
    assert mean_error(["time"], TRUTH.assign(time=TRUTH["time"] + 50)) == 1


def test_rows_that_cannot_be_told_apart_are_refused():
    twice = TRUTH[["id", "x", "y"]].replace({"id": {5: 4}})
    assert gpfp.evaluate(twice, twice)["mean"] == 0
    with pytest.raises(gpfp.InputError, match="several scans have the id 4"):
        gpfp.evaluate(twice, twice[::-1].reset_index(drop=True))
    with pytest.raises(gpfp.InputError, match="no scan with the trajectory r"):
        mean_error(["trajectory", "time"], TRUTH.replace("r", "s"))


def test_fixes_keep_a_frames_index(one_floor_map, building):
    scans = building(30).sample(12, random_state=0)
    for fixes in (gpfp.locate(one_floor_map, scans), gpfp.track(one_floor_map, scans), gpfp.knn(one_floor_map, scans)):
        assert fixes.index.equals(scans.index)
        assert gpfp.evaluate(fixes, scans, per_scan=True).index.equals(scans.index)
    assert gpfp.locate(one_floor_map, gpfp.read_scans(scans)).index.tolist() == list(range(12))


def test_the_truth_is_read_at_the_surveys_scale(building, tmp_path):
    table = building(60)
    gpfp.knn(table, table, k=1, scale=0.8).to_csv(path := tmp_path / "fixes.csv", index=False)
    assert gpfp.evaluate(path, table)["median"] == pytest.approx(0, abs=1e-6)
    with pytest.raises(gpfp.InputError, match=r"about 0\.8 times"):
        gpfp.evaluate(pd.read_csv(path).drop(columns="survey_scale"), table)


def test_split_counts_scans_or_says_why_not(caplog):
    walk = np.repeat(range(5), [50, 45, 300, 500, 105])
    table = pd.DataFrame({"trajectory": walk, "x": np.arange(1000) / 2, "y": walk, "a": np.linspace(-90, -30, 1000)})
    assert {len(gpfp.split(table, 0.1, seed)[1]) for seed in range(8)} == {95, 105}
    assert "whole" not in caplog.text
    assert len(gpfp.split(table[walk > 1], 0.2)[1]) == 105
    assert "Held out 12% of the scans and not 20%, since the survey's 3 walks are kept whole" in caplog.text
