"""A dict, a Series and a table's row follow the same rules; and walkers and clocks are told apart."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from gpfp.core.errors import InputError
from gpfp.core.survey import Conventions
from gpfp.readers import read_scan, read_scans

LIKE = Conventions(missing=(100.0,), weakest=-95.0)
MARCH_14 = 1710406800.0


@pytest.mark.parametrize("unheard", [100, 0, -1, 17, -100, -120, -127, -9999, 2**31 - 1, None, np.nan, "n/a", ""])
def test_what_is_no_reading_is_left_out_of_a_dict_a_series_and_a_table(unheard):
    scan = {"ap_1": -50, "ap_2": unheard, "lobby": "-61 dBm", "heading": -90, "x": -30, "note": "hall", "steps": 12}
    for given in (scan, pd.Series(scan)):
        one = read_scan(given, LIKE)
        assert dict(zip(one.aps, one.rss, strict=True)) == {"ap_1": -50, "lobby": -61}
    table = read_scans(pd.DataFrame([scan]), LIKE).to_frame().dropna(axis=1)
    assert table.iloc[0].to_dict() == {"ap_1": -50, "lobby": -61}


def test_a_scan_follows_its_map():
    negated = Conventions(missing=(-100.0,), rss_unit="negated", weakest=-95.0)
    assert read_scan({"a": 50, "b": 100}, negated).rss.tolist() == [-50]
    assert read_scan({"phone": -50, "02-00-00-00-00-0A": -60}, LIKE, known={"phone"}).aps == (
        "phone",
        "02:00:00:00:00:0a",
    )
    assert read_scan({"a": -120, "b": -90}, Conventions(weakest=-130.0)).rss.tolist() == [-120, -90]
    assert read_scan({}, LIKE).aps == ()


@pytest.mark.parametrize(
    ("scan", "message"),
    [({"ap_1": "strong"}, "ap_1, 'strong'"), ({"lobby": "-6o"}, "not a number"), ({"a": 50, "b": 61}, "positive")],
)
def test_a_bad_scan_is_refused(scan, message):
    with pytest.raises(InputError, match=message):
        read_scan(scan, LIKE)


@pytest.mark.parametrize(
    "time",
    [
        MARCH_14,
        int(MARCH_14) * 1000,
        datetime(2024, 3, 14, 9),
        datetime(2024, 3, 14, 9, tzinfo=UTC),
        pd.Timestamp("2024-03-14 10:00+01:00"),
        np.datetime64("2024-03-14T09:00"),
        "2024-03-14T09:00:00Z",
    ],
)
def test_a_time_may_be_a_timestamp(time):
    assert read_scan({"a": -50}, LIKE, time).time == read_scan({"a": -50, "timestamp": time}, LIKE).time == MARCH_14


@pytest.mark.parametrize("name", ["tag_id", "user", "Participant"])
def test_walkers_are_separate_walks(name):
    table = pd.DataFrame({name: ["p", "q", "p", "q"], "time": [0, 0, 2, 2], "ap_1": -50})
    assert read_scans(table).scans["device"].tolist() == ["p", "q", "p", "q"]
    assert read_scans(table.assign(device="Pixel")).scans["trajectory"].tolist() == ["p", "q", "p", "q"]
    assert read_scans(table.assign(device="Pixel", walk=1)).scans["trajectory"].tolist() == ["p/1", "q/1"] * 2


@pytest.mark.parametrize("per_second", [1, 1e3, 1e6, 1e9])
@pytest.mark.parametrize("uptime", [0, 500, 5400, 200_000])
def test_a_clock_since_boot_is_read_by_the_pace_of_the_scans(per_second, uptime):
    seconds = uptime + np.array([0, 2.1, 4, 6.2, 60])
    scans = read_scans(pd.DataFrame({"time": seconds * per_second, "ap_1": -50})).scans
    np.testing.assert_allclose(scans["time"], seconds)


def test_slow_scans_stay_seconds():
    for seconds in (600 * np.arange(5), MARCH_14 + 3001 * np.arange(5)):
        assert read_scans(pd.DataFrame({"time": seconds, "ap_1": -50})).scans["time"].tolist() == seconds.tolist()
