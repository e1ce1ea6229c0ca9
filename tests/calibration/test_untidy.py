"""The error bars where the scans or the survey are untidy, in a simulated building."""

import logging

import numpy as np
import pandas as pd
import pytest

import gpfp
from gpfp.calibration.holdout import scan_groups


@pytest.fixture(scope="module")
def train(building):
    return building(150, 3)


@pytest.fixture(scope="module")
def test(building):
    return building(900, seed=7)


def outcome(radio_map, scans):
    fixes = gpfp.locate(radio_map, scans)
    errors = gpfp.evaluate(fixes, scans, per_scan=True)["error"]
    return pd.DataFrame({"error": errors, "radius": fixes["radius90"], "flagged": fixes["status"] != "ok"}).assign(
        inside=errors <= fixes["radius90"]
    )


def holds(found, share=0.82):
    """Often enough, and not by being wide."""
    return found["inside"].mean() >= share and found["radius"].median() < 1.6 * found["error"].quantile(0.9)


def with_readings(scans, change):
    return pd.concat([scans[["x", "y"]], change(scans.filter(like="ap_"))], axis=1)


@pytest.mark.parametrize(
    "change",
    [
        lambda rss: rss,
        lambda rss: rss.where(rss.rank(axis=1, ascending=False, method="first") <= 3),
        lambda rss: (rss - 10).where(rss - 10 > -82),
        lambda rss: rss.rename(columns={ap: f"{ap}_new" for ap in rss.columns[::2]}),
    ],
    ids=["plain", "three APs", "a weak phone", "half the APs replaced"],
)
def test_the_radius_holds_for_other_kinds_of_scan(one_floor_map, test, change):
    assert holds(outcome(one_floor_map, with_readings(test, change)))


def test_few_plain_fixes_are_flagged(one_floor_map, test):
    assert outcome(one_floor_map, test)["flagged"].mean() < 0.07  # some of them do lie outside the survey's hull


def test_the_radius_holds_in_a_hole(train, test):
    def in_hole(scans):
        return np.hypot(scans["x"] - 12, scans["y"] - 10) < 6

    assert holds(outcome(gpfp.fit(train[~in_hole(train)]), test[in_hole(test)]), 0.75)


def test_beyond_the_edge_a_fix_is_covered_or_flagged(train, test):
    found = outcome(gpfp.fit(train[train["x"] < 19]), test[test["x"] > 22])
    assert (found["inside"] | found["flagged"]).mean() > 0.85


def test_a_floor_of_three_points_is_covered_or_flagged(building):
    train, test = building(300, 3, floors=3), building(600, seed=7, floors=3)
    thin = train[train["floor"] == 2][:9]
    found = outcome(gpfp.fit(pd.concat([train[train["floor"] < 2], thin])), test[test["floor"] == 2])
    assert (found["inside"] | found["flagged"]).mean() > 0.75


def test_the_radius_holds_on_a_thin_survey_with_or_without_a_dense_end(building, test):
    thin, dense, far = building(40, 3), building(600, 3, seed=5).query("x < 9"), test[test["x"] > 11]
    before, after = (outcome(gpfp.fit(survey), far) for survey in (thin, pd.concat([thin, dense])))
    assert holds(before) and holds(after)
    # An end that is fifteen times as dense still draws some fixes towards it.
    assert after["error"].mean() < 1.15 * before["error"].mean()


def test_jitter_and_a_second_copy_change_nothing_that_matters(train, test):
    plain = gpfp.fit(train)
    jittered = train.assign(
        **{axis: train[axis] + np.random.default_rng(n).normal(0, 0.01, 450) for n, axis in enumerate("xy")}
    )
    found, expected = outcome(gpfp.fit(jittered), test), outcome(plain, test)
    assert holds(found) and found["error"].mean() == pytest.approx(expected["error"].mean(), rel=0.02)
    assert gpfp.fit(pd.concat([train, train])).calibration == plain.calibration


def test_walks_are_found_from_times_and_a_long_stop_is_one_place(building):
    angle = np.append(np.arange(300), np.full(300, 300)) / 20
    path = np.column_stack([15 + (4 + angle / 2) * np.cos(angle), 10 + (2 + angle / 3) * np.sin(angle)])
    groups = scan_groups(gpfp.read_survey(building(path).assign(time=np.arange(600.0))))
    assert groups.kind == "stretches of walks" and (np.diff(groups.number) >= 0).all()
    assert len(set(groups.number[300:])) == 1 and groups.size > 20
    assert scan_groups(gpfp.read_survey(building(60, 10).assign(time=np.arange(600.0)))).kind == "points"


def test_a_walk_that_is_there_twice_stays_on_one_side(building):
    once = building(200).assign(trajectory=np.arange(200) // 10)
    train, test = gpfp.split(pd.concat([once, once.assign(trajectory=once["trajectory"] + 100)]))
    assert len(test) and not set(train.scans["x"]) & set(test.scans["x"])


def test_the_accuracy_to_expect_has_an_interval(train, caplog):
    with caplog.at_level(logging.INFO, "gpfp"):
        held = gpfp.fit(train).calibration.held_out
    assert held["mean_error_low"] < held["mean_error"] < held["mean_error_high"] < 1.5 * held["mean_error"]
    assert f"95% interval {held['mean_error_low']:.2f} to {held['mean_error_high']:.2f} m" in caplog.text
