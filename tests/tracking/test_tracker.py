import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gpfp
from tests.tracking.walking import errors, walk

NUMBERS = ["x", "y", "radius90"]


def readings(scans):
    return [scan.dropna().to_dict() for _, scan in scans.filter(like="ap_").iterrows()]


def test_live_uses_no_later_scan_and_equals_the_tracker(one_floor_map, building):
    scans = walk(building, count=30)
    aps = list(one_floor_map.aps)
    scans.loc[[0, 7], aps] = np.nan
    scans.loc[12, aps] = scans.loc[11, aps]
    live, tracker = gpfp.track(one_floor_map, scans, live=True), gpfp.Tracker(one_floor_map)
    pd.testing.assert_frame_equal(gpfp.track(one_floor_map, scans[:9], live=True), live[:9])
    fixes = pd.DataFrame(map(tracker.update, readings(scans), scans["time"]))
    pd.testing.assert_frame_equal(fixes, live, check_dtype=False, check_exact=True)
    assert live["x"].isna().tolist() == [True] + [False] * 29


def test_a_dict_a_series_and_a_table_are_read_alike(one_floor_map, building):
    radio_map = replace(one_floor_map, conventions=replace(one_floor_map.conventions, missing=(100.0,)))
    scans = walk(building, count=5).drop(columns=["x", "y"])
    expected = gpfp.track(radio_map, scans, live=True)[NUMBERS]
    marked = scans.fillna(100).assign(time=pd.to_datetime(scans["time"] + 1.7e9, unit="s"))
    for form in (pd.Series.to_dict, pd.Series.copy, lambda row: row.to_frame().T.infer_objects()):
        tracker = gpfp.Tracker(radio_map)
        fixes = pd.DataFrame([tracker.update(form(row)) for _, row in marked.iterrows()])
        np.testing.assert_allclose(fixes[NUMBERS], expected, atol=1e-4)


def test_one_scan_is_located_as_its_row_of_a_table_is(two_floor_map, building):
    scans = building(12, seed=3, floors=2).filter(like="ap_")
    scans.loc[4] = np.nan
    positioner = gpfp.Positioner(two_floor_map)
    fixes = pd.DataFrame(map(positioner.locate, readings(scans))).astype({"floor": "Int64"})
    pd.testing.assert_frame_equal(fixes, positioner.locate(scans), check_dtype=False, atol=1e-3)
    assert positioner.locate({"stranger": -50})["status"] == "heard no AP of the map"


def test_weighing_some_places_gives_the_whole_floor_s_values(one_floor_map, building):
    positioner, places = gpfp.Positioner(one_floor_map), np.array([3, 4, 90, 400, 700])
    heard = positioner.read(building(1))[1]
    whole = positioner.likelihood.blocks(heard, [0])[0].values[0]
    np.testing.assert_allclose(positioner.likelihood.near(heard, 0, places), whole[places], atol=2e-3)


@pytest.mark.parametrize("odometry", [None, (2, 0)])
def test_a_walker_goes_on_elsewhere_from_its_state_as_json(one_floor_map, building, tmp_path, odometry):
    one_floor_map.save(tmp_path / "map.nc")
    tracker, other = gpfp.Tracker(one_floor_map), gpfp.Tracker(tmp_path / "map.nc")
    for number, scan in enumerate([{}, *readings(walk(building, count=12))]):
        other.restore(json.loads(json.dumps(tracker.state(), allow_nan=False)))
        fixes = [pd.Series(each.update(scan, 2 * number, odometry)) for each in (tracker, other)]
        pd.testing.assert_series_equal(*fixes, check_exact=True)


def test_bad_input_and_bad_states_are_refused_and_change_nothing(one_floor_map, two_floor_map, building):
    tracker, scans = gpfp.Tracker(one_floor_map), readings(walk(building, count=2))
    tracker.update(scans[0], 10)
    state = tracker.state()
    for arguments in ((scans[1], 9), ({"ap_00": "loud"}, 12), (scans[1], "soon"), (scans[1], 12, (1, np.inf)), (5,)):
        with pytest.raises(gpfp.InputError):
            tracker.update(*arguments)
    plain = state["track"]["plain"]
    faults = {"nodes": "////fw=="}, {"nodes": "/////w=="}, {"ratios": plain["ratios"][16:]}, {"rest": -1}, {"kinds": []}
    damaged = [state | {"track": state["track"] | {"plain": plain | fault}} for fault in faults]
    for wrong in (*damaged, {}, "state", gpfp.Tracker(two_floor_map).state()):
        with pytest.raises(gpfp.InputError, match="state"):
            tracker.restore(wrong)
    assert tracker.state() == state


def test_trackers_share_what_is_the_map_s(two_floor_map, building, tmp_path):
    two_floor_map.save(tmp_path / "map.nc")
    scan, first = readings(building(1))[0], gpfp.Tracker(tmp_path / "map.nc")
    first.update(scan)
    tracemalloc.start()
    trackers = [gpfp.Tracker(tmp_path / "map.nc") for _ in range(20)]
    for tracker in trackers:
        tracker.update(scan)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert size / len(trackers) < 250_000


def test_times_in_milliseconds_are_pointed_out_and_cost_no_accuracy(one_floor_map, building, caplog):
    scans, tracker = walk(building, count=30), gpfp.Tracker(one_floor_map)
    fixes = pd.DataFrame(map(tracker.update, readings(scans), 1000 * scans["time"]))
    assert caplog.text.count("milliseconds") == 1
    assert errors(fixes, scans).mean() < 1.15 * errors(gpfp.locate(one_floor_map, scans), scans).mean()
