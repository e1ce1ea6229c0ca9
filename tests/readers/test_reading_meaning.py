"""What columns and numbers are taken to mean."""

import numpy as np
import pandas as pd
import pytest

from gpfp.core.errors import InputError
from gpfp.core.survey import Conventions
from gpfp.readers import ap_key, read_points, read_scans, read_survey, to_degrees, write_survey

NAN = np.nan
MARCH_14 = 1710406800.0


def table(rss, names=None):
    rss = np.array(rss, float)
    names = names or [f"ap_{number}" for number in range(rss.shape[1])]
    return pd.DataFrame(rss, columns=names).assign(x=np.arange(len(rss)), y=0.0)


def test_bssids_match_across_case_and_separators():
    spellings = ["02:00:AB:0c:0d:0e", "02-00-ab-0c-0d-0e", "0200.ab0c.0d0e", "0200AB0C0D0E", "2:0:ab:c:d:e"]
    assert {ap_key(name) for name in spellings} == {"02:00:ab:0c:0d:0e"}
    assert len({ap_key(name) for name in ("a", "A", "ap_1", "ap-1")}) == 4


def test_aps_may_have_any_name(file):
    names = ["lobby", "<b>x</b>", "$x$", "AP1", "7", "north", "east", "phone", "room 2", "a;b", "t", "router", "never"]
    survey = read_survey(file("x,y," + ",".join(names), *(f"{x},2" + ",-50.5" * 12 + "," for x in range(3))))
    assert survey.aps == tuple(names)
    assert list(survey.scans) == ["x", "y"]


def test_metadata_never_becomes_an_ap():
    negative = [
        "heading",
        "mag_z",
        "magZ",
        "Noise (dBm)",
        "tx_power",
        "lobby_mean",
        "rolling_lobby",
        "meas_x",
        "meas_y",
        "z",
    ]
    frame = table(np.full((20, 12), -50.0), ["lobby", "hall", *negative]).assign(steps=np.arange(20), flag=0, who="Al")
    survey = read_survey(frame)
    assert survey.aps == ("lobby", "hall")
    assert all(name in survey.notes[1] for name in [*negative, "steps", "flag", "who"])
    assert read_survey(frame, ap_columns="z,h*").aps == ("hall", "heading", "z")
    assert read_survey(frame, ignore_columns=["hall"]).aps == ("lobby",)


@pytest.mark.parametrize("marker", [100, 0, -100, -110, -200])
def test_markers_are_found_and_remembered(marker):
    rss = np.array([[-44, NAN, -73], [NAN, -80, -88], [-60, NAN, NAN]])
    survey = read_survey(table(np.nan_to_num(rss, nan=marker), list("abc")))
    np.testing.assert_array_equal(survey.dense(), rss)
    assert survey.conventions.missing == (marker,)
    row = pd.DataFrame({"a": [marker], "b": [-99], "c": [marker]})
    np.testing.assert_array_equal(read_scans(row, like=survey.conventions).dense(), [[NAN, -99, NAN]])
    other = pd.DataFrame({"a": [marker], "b": [-70], "c": [-50]})
    np.testing.assert_array_equal(
        read_scans(other, like=read_survey(table(rss)).conventions).dense(), [[NAN, -70, -50]]
    )


def test_weak_readings_are_not_eaten():
    assert read_survey(table([[-100, NAN], [-50, -100], [0, NAN]])).readings.data.tolist() == [-100, -50, -100]
    assert read_survey(table([[-100, 100], [-50, -104]])).readings.data.tolist() == [-100, -50, -104]
    lora = read_survey(table(np.random.default_rng(0).integers(-132, -80, (200, 3))))
    assert lora.readings.nnz == 600
    assert read_scans(pd.DataFrame({"ap_0": [-110], "ap_1": [-90]}), like=lora.conventions).readings.nnz == 2


def test_a_heaped_marker_is_found_among_weaker_readings_and_a_stray_blank():
    rss = np.random.default_rng(0).integers(-104, -40, (200, 4)).astype(float)
    rss[::2, :2], rss[1, 0] = -100, NAN
    survey = read_survey(table(rss))
    assert survey.conventions.missing == (-100,)
    assert survey.readings.data.min() == -104


def test_missing_overrides_and_an_unknown_marker_is_pointed_out():
    frame = table([[-100, -95], [-50, -60]])
    assert read_survey(frame, missing=-95).readings.data.tolist() == [-100, -50, -60]
    assert read_survey(frame, missing="none").readings.nnz == 4
    assert "missing=-95" in read_survey(table([[-95, -40 - row] for row in range(40)])).notes[1]


def test_the_sign_and_the_scale_are_remembered():
    like = read_survey(table([[44, 100], [60, 70]]), rss_unit="negated", scale=0.5).conventions
    later = read_survey(table([[50, 100], [51, 61]]), like=like)
    np.testing.assert_array_equal(later.dense(), [[-50, NAN], [-51, -61]])
    assert later.xy[1, 0] == 0.5
    assert read_points(pd.DataFrame({"x": [4], "y": [2], "radius90": [3]}), like=like)["x"][0] == 4


def test_labels_come_back_as_written(file):
    scans = read_scans(file("id,floor,building,device,trajectory,a", "007,2.0,B1,NA,'=w,-50", "8,-1,2,1e3,5,-60")).scans
    assert scans.to_dict("list") == {
        "id": ["007", "8"],
        "floor": [2, -1],
        "building": ["B1", "2"],
        "device": ["NA", "1e3"],
        "trajectory": ["=w", "5"],
    }


def test_bare_separators_are_a_scan_only_where_nothing_else_could_show_it(file):
    assert read_scans(file("a,b", ",", "-50,", "", ",")).heard_counts.tolist() == [0, 1, 0]
    assert read_scans(file("a", "-50", '""', "", "-60")).heard_counts.tolist() == [1, 0, 1]
    assert read_scans(file("x,y,a,b", ",,-50,", ",,,")).heard_counts.tolist() == [1, 0]
    assert read_scans(file("a,b", ",")).heard_counts.tolist() == [0]
    assert read_scans(file("time,a,b", "1,-50,", ",,", "2,,")).heard_counts.tolist() == [1, 0]
    assert read_scans(file("a,b", "-50,100", ",", "100,100")).heard_counts.tolist() == [1, 0]


def test_scans_may_have_numbers_for_names_and_lack_the_surveys_columns(file):
    assert read_scans(file("1,2,3", "-50,-60,", "-51,,-70")).aps == ("1", "2", "3")
    assert read_scans(file("a,b", "-50,-60"), x_column="across", y_column="up").aps == ("a", "b")


@pytest.mark.parametrize(
    "times",
    [
        ("1710406800", "1710406805"),
        ("1710406800000", "1710406805000"),
        ("1710406800000000000", "1710406805000000000"),
        ("20240314090000000", "20240314090005000"),
        ("45365.375", "45365.37505787037"),
        ("2024-03-14T10:00:00+01:00", "2024-03-14T09:00:05Z"),
        ("14.03.24 09:00", "14.03.24 09:00:05"),
        ("3/14/2024 9:00:00 AM", "3/14/2024 9:00:05 AM"),
        ("14 Mar 2024 09:00:00", "14 Mar 2024 09:00:05"),
    ],
)
def test_times_become_seconds(file, times):
    scans = read_scans(file("Timestamp,a", *(f"{time},-50" for time in times))).scans
    np.testing.assert_allclose(scans["time"], [MARCH_14, MARCH_14 + 5], rtol=0, atol=1e-3)


def test_dates_apart_from_times_and_in_doubt(file):
    assert read_scans(file("date,time,a", "2024-03-14,09:00:00,-50")).scans["time"][0] == MARCH_14
    assert read_scans(file("time,a", "09:00:01.5,-50")).scans["time"][0] == 32401.5
    assert read_scans(pd.DataFrame({"a": [-50]}, pd.to_datetime(["2024-03-14 09:00"]))).scans["time"][0] == MARCH_14
    doubtful = file("time,a", "01/02/2024 09:00,-50", "02/02/2024 09:00,-50")
    with pytest.raises(InputError, match=r"line 2.*date_order="):
        read_scans(doubtful)
    days = [np.ptp(read_scans(doubtful, date_order=order).scans["time"]) / 86400 for order in ("dmy", "mdy")]
    assert days == [1, 31]


@pytest.mark.parametrize(
    "lines",
    [
        ("time,mac,rssi", "5,a,-50", "9,a,-51", "5,b,-60", "9,b,-61"),
        ("mac,rssi", "a,-50", "b,-60", "b,-61", "a,-51"),
        ("mac,rssi", "a,-50", "a,-51", "b,-60", "b,-61"),
        ("id,mac,rssi", "1,a,-50", "2,b,-60", "3,a,-51", "4,b,-61"),
        ("time,mac,rssi", "5.01,a,-50", "5.02,b,-60", "9.01,a,-51", "9.02,b,-61"),
        ("scan,time,mac,rssi", "1,5,a,-50", "1,7,b,-60", "2,9,a,-51", "2,11,b,-61"),
        ("uuid,major,minor,rssi", "u,1,1,-50", "u,1,2,-60", "u,1,1,-51", "u,1,2,-61"),
        ("who,rssi", "02:00:00:00:00:0a,-50", "02:00:00:00:00:0b,-60", "02-00-00-00-00-0A,-51", "02000000000B,-61"),
    ],
    ids=["time", "repeats", "by AP", "row numbers", "own times", "scan id", "iBeacon", "unnamed BSSIDs"],
)
def test_long_rows_are_grouped_into_scans(file, lines):
    np.testing.assert_array_equal(read_scans(file(*lines)).dense(), [[-50, -60], [-51, -61]])


def test_long_tables_keep_silent_scans_and_can_be_cut_into_windows(file):
    path = file("time,mac,rssi", "0,a,-50", "0,b,-70", "1,a,-52", "1,b,-70", "4,,")
    assert read_scans(path).heard_counts.tolist() == [2, 2, 0]
    np.testing.assert_array_equal(read_scans(path, scan_seconds=2).dense(), [[-51, -70], [NAN, NAN]])


def test_degrees_go_to_metres_and_back(file, tmp_path):
    survey = read_survey(file("lat,lng,a", "45,7,-50", "45.001,7,-60", "45,7.001,-70", "0,0,-80"))
    # A degree at 45° north is 111,132 m northwards and 78,847 m eastwards.
    np.testing.assert_allclose(survey.xy[1:] - survey.xy[0], [[0, 111.132], [78.847, 0]], atol=0.005)
    np.testing.assert_allclose(survey.xy.mean(axis=0), 0, atol=0.02)
    np.testing.assert_allclose(to_degrees(survey.xy, survey.conventions), [[45, 45.001, 45], [7, 7, 7.001]], 0, 1e-9)
    point = read_points(file("latitude,longitude", "45.001,7"), like=survey.conventions)
    np.testing.assert_allclose(point[["x", "y"]], survey.xy[1:2])

    write_survey(survey, tmp_path / "plain.csv")
    np.testing.assert_allclose(
        read_survey(tmp_path / "plain.csv").conventions.origin, survey.conventions.origin, 0, 1e-8
    )
    write_survey(read_survey(file("lat,lng,a", "45,7,-50", "45.001,7,-60")), tmp_path / "apart.csv")
    np.testing.assert_allclose(read_survey(tmp_path / "apart.csv", like=survey.conventions).xy, survey.xy[:2])


def test_coordinates_that_are_not_what_they_are_called(file):
    projected = read_survey(file("LONGITUDE,LATITUDE,a", "-7541.2,4864920.7,-50"))
    assert projected.scans.to_dict("list") == {"x": [-7541.2], "y": [4864920.7]}
    tiny = file("x,y,a", "7,45,-50", "7.001,45,-60", "7,45.001,-70")
    with pytest.raises(InputError, match='coordinates="degrees"'):
        read_survey(tiny)
    assert np.ptp(read_survey(tiny, coordinates="degrees").xy[:, 1]) == pytest.approx(111.13, abs=0.01)
    with pytest.raises(InputError, match=r"line 4.*not on Earth"):
        read_survey(file("lat,lon,a", "45,7,-50", "45.001,7,-60", "450,7,-70"))
    with pytest.raises(InputError, match="the map's survey had none"):
        read_points(file("lat,lon", "45,7"), like=Conventions())


def test_points_keep_empty_rows_and_need_no_readings(file):
    points = read_points(file("x,y,floor,radius90,id,aps_used,status", "1,2,3,4.5,p,7,ok", ",,,,q,0,no AP"))
    assert list(points) == ["id", "x", "y", "floor", "radius90"]
    assert points.loc[0].tolist() == ["p", 1, 2, 3, 4.5]
    assert points.loc[1].isna().tolist() == [False, True, True, True, True]
    assert read_points(file("x,y", "1,2", ",", "3,4"))["x"].isna().tolist() == [False, True, False]
    assert len(read_points(file("x,y,bssid,rssi", "1,2,a,-50", "1,2,b,-60"))) == 1


def test_a_position_log_is_interpolated_but_not_across_floors_or_walks(file):
    log = file(
        "time,x,y,floor,walk",
        "10,10,0,1,p",
        "0,0,0,1,p",
        "20,0,0,2,p",
        "30,0,8,2,p",
        "40,5,5,1,q",
        "50,7,5,1,q",
        name="log.csv",
    )
    scans = file("time,a", *(f"{time},-{50 + time}" for time in (-1, 25, 2.5, 10, 15, 35, 45)))
    survey = read_survey(scans, positions=log)
    assert survey.scans[["x", "y", "floor", "trajectory"]].to_numpy().tolist() == [
        [0, 4, 2, "p"],
        [2.5, 0, 1, "p"],
        [10, 0, 1, "p"],
        [6, 5, 1, "q"],
    ]
    assert survey.readings.data.tolist() == [-75, -52.5, -60, -95]
    assert "Dropped 3 scans outside the span" in survey.notes[-1]
    assert len(read_scans(scans, positions=log)) == 7


def test_walks_at_the_same_time_go_by_their_names():
    log = pd.DataFrame({"time": [0, 10, 0, 10], "x": [0, 10, 100, 110], "y": 0, "trajectory": [1, 1, 2, 2]})
    scans = pd.DataFrame({"time": [5, 2], "trajectory": [2, 1], "a": [-50, -60]})
    assert read_survey(scans, positions=log).xy[:, 0].tolist() == [105, 2]
    with pytest.raises(InputError, match="several walks"):
        read_survey(scans.drop(columns="trajectory"), positions=log)
    with pytest.raises(InputError, match="the same clock"):
        read_survey(scans.assign(time=99), positions=log)
