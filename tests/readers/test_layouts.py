"""Surveys that are not one table: JSON, names beside readings, sensor logs, and positions in a second file."""

import json

import numpy as np
import pytest

from gpfp.core.errors import InputError
from gpfp.readers import read_points, read_scans, read_survey, write_survey

NAN = np.nan
A, B = "02:00:00:00:00:0a", "02:00:00:00:00:0b"
XY, RSS = [[1.5, 2], [1.5, 2], [-3, 4]], [[-50, -60], [-51, NAN], [-52, -62]]
SCANS = [(1.5, 2, {A: -50, B: -60}), (1.5, 2, {A: -51}), (-3, 4, {A: -52, B: -62})]


def assert_is_the_survey(survey):
    np.testing.assert_array_equal(survey.xy, XY)
    np.testing.assert_array_equal(survey.dense(), RSS)


RECORDS = {
    "objects": lambda x, y, r: {"pose": {"x": x, "y": y, "quat": {"x": 0, "y": 0}}, "aps": _objects(r, "bssid")},
    "ids": lambda x, y, r: {"x": x, "y": y, "beacons": _objects(r, "id")},
    "by address": lambda x, y, r: {"position": [x, y], "sensors": {"w": r}},
    "by name": lambda x, y, r: {"x": x, "y": y, "readings": {name[-1]: rss for name, rss in r.items()}},
    "objects by address": lambda x, y, r: {"x": x, "y": y, "seen": {name: {"rssi": rss} for name, rss in r.items()}},
    "pairs": lambda x, y, r: {"x": x, "y": y, "scan": list(r.items())},
    "two lists": lambda x, y, r: {"x": x, "y": y, "bssids": list(r), "rssi": list(r.values())},
    "flat": lambda x, y, r: {"x": x, "y": y} | r,
    "scans of a point": lambda x, y, r: {"x": x, "y": y, "scans": [{"wifi": _objects(r, "mac")}]},
}


def _objects(readings, key):
    return [{key: name, "rssi": rss, "channel": 6} for name, rss in readings.items()]


@pytest.mark.parametrize("shape", RECORDS)
def test_json_in_any_usual_shape(file, shape):
    records = [RECORDS[shape](*scan) for scan in SCANS]
    assert_is_the_survey(read_survey(file(*map(json.dumps, records))))
    assert_is_the_survey(read_survey(file(json.dumps(records, indent=2))))
    assert_is_the_survey(read_survey(file(json.dumps({"site": "lab", "data": records}))))


def test_json_keeps_silent_scans_and_names_a_broken_line(file):
    lines = [json.dumps(RECORDS["objects"](*scan)) for scan in [*SCANS, (0, 0, {})]]
    assert read_scans(file(*lines)).heard_counts.tolist() == [2, 1, 2, 0]
    assert len(read_points(file(*lines))) == 4
    with pytest.raises(InputError, match=r"line 2, column rssi: '-5l' is not"):
        read_scans(file(*(line.replace("-51", '"-5l"') for line in lines)))
    with pytest.raises(InputError, match=r"not valid JSON.*cut off"):
        read_scans(file(*lines[:2], lines[2][:-9]))


@pytest.mark.parametrize("name", ["out.json", "out.jsonl.gz", "out.tsv.bz2", "out.csv.xz"])
def test_what_is_written_is_read(file, tmp_path, name):
    write_survey(file(*(json.dumps(RECORDS["flat"](*scan)) for scan in SCANS)), tmp_path / name)
    assert_is_the_survey(read_survey(tmp_path / name))


ROWS = {
    "in turn": ("x,y,mac1,rssi1,mac2,rssi2", "{x},{y},{pairs}", "{},{}", ","),
    "in one cell": ("x,y,wifi,note", '{x},{y},"{pairs}",fine', "{}:{}", ";"),
    "in a first cell": ("wifi;x;y", "{pairs};{x};{y}", "{}={}", " "),
    "a dict": ("x,y,scan", '{x},{y},"{{{pairs}}}"', "'{}': {}", ", "),
    "keys": ("# trace", "t=17;id=02:ff:00:00:00:01;pos={x},{y},0.0;degree=-90;{pairs}", "{}={},2412000000,3", ";"),
    "spaced keys": ("", "x={x} y={y} {pairs}", "{}={}", " "),
}


@pytest.mark.parametrize(("form", "names"), [*((form, (A, B)) for form in ROWS), *((f, "ab") for f in list(ROWS)[1:4])])
def test_names_beside_readings(file, form, names):
    header, row, pair, separator = ROWS[form]
    rows = [row.format(x=x, y=y, pairs=separator.join(map(pair.format, names, r.values()))) for x, y, r in SCANS]
    assert_is_the_survey(survey := read_survey(file(header, *rows)))
    assert survey.aps == tuple(names)


def test_positions_row_by_row_or_by_id(file):
    positions = file(*(f"{x},{y},1.2" for x, y in XY), name="positions.csv")
    assert_is_the_survey(read_survey(file("-50,-60", "-51,100", "-52,-62"), positions=positions))
    assert_is_the_survey(read_survey(file("1:-50,2:-60", "1:-51", "1:-52,2:-62"), positions=positions))
    points = file("id,x,y", "q,-3,4", "p,1.5,2", name="points.csv")
    assert_is_the_survey(read_survey(file("id,a,b", "p,-50,-60", "p,-51,", "q,-52,-62"), positions=points))
    with pytest.raises(InputError, match=r"has 2 scans and .* has 3 positions"):
        read_survey(file("-50,-60", "-51,100"), positions=positions)


def test_storeys_in_a_file_of_positions(file):
    readings, positions = file("-50,-60", "-51,-61"), file("1,2,0", "1,2,3.7", name="positions.csv")
    with pytest.raises(InputError, match="floor_column= z"):
        read_survey(readings, positions=positions)
    assert len(read_survey(readings, positions=positions, floor_column="z").floors()[1]) == 2
    assert len(read_survey(readings, positions=positions, ignore_columns="z").floors()[1]) == 1


def test_a_getsensordata_log_is_placed_between_its_marks(file):
    log = file(
        "% WIFI data: 'WIFI;AppTimestamp(s);SensorTimeStamp(s);Name_SSID;MAC_BSSID;Frequency;RSS(dBm);'",
        "POSI;1.000;1;45.0000;7.0000;2;10",
        "ACCE;1.100;900.1;0.1;0.2;9.8;3",
        f"WIFI;3.000;902.0;semi;colon;{A};2412;-50",
        f"WIFI;3.002;901.5;;{B};-60",
        "BLE4;3.500;iBeacon;02:00:00:00:00:0C;-70;-59;7;1;b9407f30-f5f8-466e-aff9-25556b57fe6d",
        "POSI;9.000;2;45.0004;7.0000;2;10",
        f"WIFI;7.000;906.0;net;{A};2412;-52",
        f"WIFI;12.000;911.0;net;{A};2412;-53",
        "WIFI;13.0",
    )
    survey = read_survey(log)
    np.testing.assert_array_equal(survey.dense(), [[-50, -60, -70], [-52, NAN, NAN]])
    np.testing.assert_allclose(survey.scans[["latitude", "floor", "time"]], [[45.0001, 2, 3], [45.0003, 2, 7]], 1e-9)
    assert read_survey(log, radio="wifi").aps == (A, B)
