from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

import gpfp
from gpfp.core.floor_plan import FloorPlan
from gpfp.tracking import smoothing
from tests.tracking.walking import errors, lattice, walk


def wall():
    """Thinner than a cell, at x = 4.5, with a door at the top."""
    free = np.ones((200, 100), bool)
    free[:185, 49:51] = False
    return FloorPlan(free, (-0.5, -0.5), 0.1)


def test_a_wall_is_respected():
    x = np.array([1, 2, 3, 4, 4, 5, 6, 6, 5, 4, 4, 3, 2, 1])
    scans = pd.DataFrame({"a": -50.0 - 3 * x, "b": -53.0, "time": 3.0 * np.arange(len(x))})
    free, walled = (gpfp.track(lattice(10, 20, plan), scans, speed=0.5)["x"].max() for plan in (None, wall()))
    assert free > 4.5 > walled


def test_a_floor_plan_limits_the_fixes_and_is_saved(building, tmp_path):
    free = np.ones((40, 60), bool)
    free[10:30, 20:40] = False
    plan, train, test = FloorPlan(free, (0, 0), 0.5), building(150), building(100, seed=1)
    gpfp.fit(train[plan.is_free(train[["x", "y"]])], cell=1, floor_plan=plan).save(tmp_path / "map.nc")
    for position in (gpfp.locate, gpfp.track):
        assert plan.is_free(position(gpfp.load(tmp_path / "map.nc"), test)[["x", "y"]]).all()
    with pytest.raises(gpfp.InputError, match="free space"):
        gpfp.fit(train, floor_plan=replace(plan, origin=(500, 0)))


@pytest.mark.parametrize("speed", [0.1, 1.0])
def test_smoothing_beats_live_and_live_beats_locate_at_any_speed(one_floor_map, building, speed):
    scans = walk(building, speed, 200)
    fixes = (
        gpfp.track(one_floor_map, scans),
        gpfp.track(one_floor_map, scans, live=True),
        gpfp.locate(one_floor_map, scans),
    )
    smoothed, live, single = (errors(table, scans).mean() for table in fixes)
    assert smoothed < live < single


def test_a_long_walk_is_smoothed_in_stretches_that_join(one_floor_map, building, monkeypatch):
    whole = gpfp.track(one_floor_map, scans := walk(building, count=100))
    monkeypatch.setattr(smoothing, "MODES_KEPT", 0)
    monkeypatch.setattr(smoothing, "SCANS_AHEAD", 30)
    assert errors(gpfp.track(one_floor_map, scans), whole).max() < 0.1


def test_standing_still_leaves_the_map_s_error_in_the_radius(one_floor_map, building):
    one = building([[12, 12]], seed=4).filter(like="ap_")
    scans = pd.concat([one] * 60, ignore_index=True) + np.random.default_rng(0).normal(0, 0.3, (60, one.shape[1]))
    single = gpfp.locate(one_floor_map, scans)["radius90"].median()
    for live in (False, True):
        radius = gpfp.track(one_floor_map, scans.assign(time=2.0 * scans.index), live)["radius90"]
        assert radius.min() > single / np.sqrt(3) and radius[59] > 0.95 * radius[32]


@pytest.mark.parametrize("live", [False, True])
def test_the_radius_grows_through_silence(one_floor_map, building, live):
    scans = walk(building, 0.5, 200)
    silent = scans.index % 25 >= 15
    scans.loc[silent, list(one_floor_map.aps)] = np.nan
    fixes = gpfp.track(one_floor_map, scans, live)
    assert fixes["radius90"][silent].median() > 2 * fixes["radius90"][~silent].median()
    assert (errors(fixes, scans) < fixes["radius90"])[silent].mean() > 0.7


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("timed", [False, True])
def test_unrelated_scans_are_located_one_by_one_and_it_is_said(one_floor_map, building, caplog, live, timed):
    scans = building(60, seed=5).assign(**{"time": np.arange(60.0)} if timed else {})
    tracked, single = gpfp.track(one_floor_map, scans, live), gpfp.locate(one_floor_map, scans)
    assert errors(tracked, scans).mean() < 1.15 * errors(single, scans).mean()
    assert "do not follow one another" in caplog.text


def test_walkers_in_a_tag_column_and_a_walk_without_times_are_followed(one_floor_map, building, caplog):
    walks = [walk(building, count=40 + 14 * n, seed=n)[-40:].assign(tag_id=f"t{n}") for n in range(2)]
    scans = pd.concat([scans.reset_index(drop=True) for scans in walks]).sort_index(kind="stable").drop(columns="time")
    for some in (scans, scans[::2].drop(columns="tag_id")):
        assert (
            errors(gpfp.track(one_floor_map, some), some).mean() < errors(gpfp.locate(one_floor_map, some), some).mean()
        )
    assert "do not follow" not in caplog.text


def test_a_survey_in_centimetres_is_tracked_as_well_and_it_is_said(building, caplog):
    survey, scans = (
        table.assign(x=100 * table["x"], y=100 * table["y"]) for table in (building(150, 3), walk(building))
    )
    radio_map = gpfp.fit(survey)
    assert (
        errors(gpfp.track(radio_map, scans), scans).mean() < 0.9 * errors(gpfp.locate(radio_map, scans), scans).mean()
    )
    assert "--scale 0.01" in caplog.text


def test_shuffled_and_interleaved_walks_come_back_in_input_order(one_floor_map, building):
    walks = [walk(building, count=25, seed=seed).assign(trajectory=f"walk {seed}") for seed in (1, 2)]
    scans = pd.concat(walks, ignore_index=True)
    order = np.random.default_rng(0).permutation(50)
    expected = gpfp.track(one_floor_map, scans).iloc[order]
    pd.testing.assert_frame_equal(gpfp.track(one_floor_map, scans.iloc[order]), expected, rtol=1e-5)


def test_copies_of_a_scan_are_no_news(one_floor_map, building):
    one = walk(building, count=1)
    fixes = gpfp.track(one_floor_map, pd.concat([one] * 10).assign(time=np.arange(10.0)), live=True)
    assert fixes["radius90"].iloc[-1] >= fixes["radius90"].iloc[0]


@pytest.mark.parametrize("gap", [0, 3600])
def test_it_bridges_empty_scans_and_recovers_from_a_jump(one_floor_map, building, gap):
    scans = walk(building, 0.5, 90).drop(index=range(30, 58)).reset_index(drop=True)
    scans["time"] = 2.0 * scans.index + gap * (scans.index >= 30)
    scans.loc[10:13, list(one_floor_map.aps)] = np.nan
    for live in (False, True):
        error = errors(gpfp.track(one_floor_map, scans, live), scans)
        assert error[10:14].max() < 7 and error[36:].mean() < 2.5


def test_it_changes_floor(two_floor_map, building):
    scans = building(np.full((60, 2), 10.0), floors=2).sort_values("floor")
    assert gpfp.track(two_floor_map, scans)["floor"].tolist() == scans["floor"].tolist()


def test_a_survey_of_walks_teaches_the_speed_and_the_radius_holds(building):
    train = pd.concat([walk(building, 0.7, 40, seed).assign(trajectory=seed) for seed in range(12)])
    radio_map, test = gpfp.fit(train, cell=1), walk(building, 0.7, 300, seed=99)
    assert radio_map.calibration.walks.speed == pytest.approx(0.7, rel=0.15)
    assert 0.8 < gpfp.evaluate(gpfp.track(radio_map, test), test)["inside_radius90"] <= 0.99


def test_it_keeps_up_with_a_cart(one_floor_map, building):
    scans = walk(building, 2.0, 40).assign(time=np.arange(40.0))
    assert errors(gpfp.track(one_floor_map, scans), scans).mean() < 2


def test_times_in_whole_minutes_do_not_freeze_it_nor_let_live_look_ahead(one_floor_map, building):
    scans = walk(building, count=90)
    scans["time"] = (scans["time"] // 60 * 60).mask(scans.index == 20)
    for live in (False, True):
        assert errors(gpfp.track(one_floor_map, scans, live), scans).mean() < 1.5
    early, whole = (gpfp.track(one_floor_map, part, live=True) for part in (scans[:25], scans))
    pd.testing.assert_frame_equal(early, whole[:25], rtol=1e-5)


def test_an_imported_grid_may_have_oblong_cells():
    cells = pd.DataFrame(list(product(np.arange(9.0), 2 * np.arange(12.0))), columns=["x", "y"])
    radio_map = gpfp.import_map(cells.assign(a=-40 - 3 * cells["x"], b=-40 - 2 * cells["y"]), 1)
    scans = pd.DataFrame({"a": -52.0, "b": -40 - 4 * np.arange(12.0)})
    assert radio_map.pitch == (1, 2)
    assert np.abs(gpfp.track(radio_map, scans)["y"] - 2 * np.arange(12)).mean() < 0.7
    assert gpfp.predict(radio_map, [[1.5, 3]])["mean"].tolist() == [-44.5, -46]
