from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

import gpfp
from gpfp.core.floor_plan import FloorPlan
from gpfp.datasets.simulation import true_map
from gpfp.tracking import filtering
from gpfp.tracking.motion import Motion


def lattice(columns, rows, plan=None):
    cells = np.array(list(product(range(columns), range(rows))), float)
    return true_map(["a", "b"], cells, 1.0, -50 - 3 * cells.T, np.full(cells.T.shape, 9.0), plan)


def transition(motion, speed, seconds):
    """[to, from]"""
    states, shape = np.eye(motion.anywhere().size, dtype=np.float32), motion.anywhere().shape
    return np.array([motion.forward(s.reshape(shape), motion.step(speed, seconds)).ravel() for s in states], float).T


@pytest.mark.parametrize("bytes_kept", [1, 2**20])
def test_filter_and_smoother_equal_the_enumeration_of_all_paths(bytes_kept, monkeypatch):
    monkeypatch.setattr(filtering, "BYTES_KEPT", bytes_kept)
    floor = lattice(2, 1).floors[0]
    motion = Motion(replace(lattice(2, 1), floors=tuple(replace(floor, label={"floor": n}) for n in (0, 1))))
    seconds, likelihoods = np.array([0, 1.0, 30, 0.4]), np.random.default_rng(0).random((4, 4)).astype("f4") ** 3
    first, second, third = (transition(motion, 1.0, interval).T for interval in seconds[1:])
    np.testing.assert_allclose(second.sum(axis=1), 1, atol=1e-5)
    paths = np.einsum("a,ab,bc,cd->abcd", motion.anywhere().ravel(), first, second, third)

    def marginal(scan, seen):
        evidence = [np.tile(likelihoods[n], 9) if n < seen else np.ones(36) for n in range(4)]
        weights = np.einsum(f"abcd,a,b,c,d->{'abcd'[scan]}", paths, *evidence).reshape(9, 4).sum(axis=0)
        return weights / weights.sum()

    live = filtering.Filter(motion, [1.0], np.ones(1))
    for scan in range(4):
        np.testing.assert_allclose(live.update(seconds[scan], likelihoods[scan]), marginal(scan, scan + 1), atol=1e-5)
    smoothed = np.zeros((4, 4))
    for stretch, posteriors in filtering.smooth(motion, 1.0, seconds, lambda stretch: likelihoods[stretch]):
        smoothed[stretch] = posteriors
    np.testing.assert_allclose(smoothed, [marginal(scan, 4) for scan in range(4)], atol=1e-5)


def test_the_chain_moves_at_its_speed():
    motion = Motion(radio_map := lattice(31, 31))
    belief = np.zeros_like(motion.anywhere())
    belief[1, 31 * 5 + 5] = 1
    moved = motion.forward(belief, motion.step(0.5, 2.0)).sum(axis=0) @ radio_map.floors[0].cells - 5
    assert moved[0] == pytest.approx(moved[1], abs=1e-4) and np.hypot(*moved) == pytest.approx(1, rel=0.25)


def wall():
    """Thinner than a cell, at x = 4.5, with a door at the top."""
    free = np.ones((200, 100), bool)
    free[:185, 49:51] = False
    return FloorPlan(free, (-0.5, -0.5), 0.1)


def test_a_wall_is_respected():
    def beyond(radio_map):
        motion, cells = Motion(radio_map), radio_map.floors[0].cells
        belief = motion.headings * (cells == (4, 1)).all(axis=1)
        return motion.forward(belief, motion.step(1.2, 4.0)).sum(axis=0)[cells[:, 0] > 4.5].sum()

    assert beyond(lattice(10, 20)) > 0.2 and beyond(lattice(10, 20, wall())) < 1e-4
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


def walk(building, speed=1.0, count=80, seed=1):
    angle = 2 * speed * np.arange(count) / 9
    path = np.column_stack([15 + 11 * np.cos(angle), 10 + 7 * np.sin(angle)])
    return building(path, seed=seed).assign(time=2.0 * np.arange(count))


def errors(fixes, truth):
    return np.hypot(*(fixes[["x", "y"]].to_numpy() - truth[["x", "y"]].to_numpy()).T)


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


def test_live_uses_no_later_scan_and_equals_the_tracker(one_floor_map, building):
    scans = walk(building, count=20)
    aps = list(one_floor_map.aps)
    scans.loc[[0, 7], aps] = np.nan
    scans.loc[12, aps] = scans.loc[11, aps]
    live, tracker = gpfp.track(one_floor_map, scans, live=True), gpfp.Tracker(one_floor_map)
    pd.testing.assert_frame_equal(gpfp.track(one_floor_map, scans[:9], live=True), live[:9], rtol=1e-5)
    fixes = pd.DataFrame([tracker.update(scan[aps].dropna().to_dict(), scan["time"]) for _, scan in scans.iterrows()])
    np.testing.assert_allclose(fixes[["x", "y", "radius90"]], live[["x", "y", "radius90"]], atol=1e-3)
    assert live["x"].isna().tolist() == [True] + [False] * 19
    with pytest.raises(gpfp.InputError, match="before the last"):
        tracker.update({"ap_00": -50}, time=1)


def test_shuffled_and_interleaved_walks_come_back_in_input_order(one_floor_map, building):
    walks = [walk(building, count=25, seed=seed).assign(trajectory=f"walk {seed}") for seed in (1, 2)]
    scans = pd.concat(walks, ignore_index=True)
    order = np.random.default_rng(0).permutation(50)
    expected = gpfp.track(one_floor_map, scans).iloc[order].reset_index(drop=True)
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


def test_a_survey_of_walks_teaches_the_speed_and_the_radius(building):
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
