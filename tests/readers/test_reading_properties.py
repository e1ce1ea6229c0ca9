"""Write-then-read in both layouts, and a fuzz run of the reader."""

import os
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpfp.core.errors import InputError
from gpfp.core.survey import Survey
from gpfp.readers import ap_key, read_points, read_scans, read_survey, write_survey
from gpfp.readers.names import PLACEHOLDER
from gpfp.readers.vocabulary import roles_of

EFFORT = int(os.environ.get("GPFP_FUZZ_EFFORT", "1"))
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60 * EFFORT)

names = st.one_of(
    st.text("bcdfk019 ,;|\"'=@+-<$é#", min_size=1, max_size=6).map(str.strip).filter(lambda name: name[:1] not in "'#"),
    st.binary(min_size=6, max_size=6).map(lambda octets: octets.hex(":")),
).filter(lambda name: not roles_of(name) and not PLACEHOLDER.fullmatch(name))


@st.composite
def surveys(draw):
    aps = draw(st.lists(names, min_size=1, max_size=5, unique_by=ap_key))
    count, rng = draw(st.integers(1, 25)), np.random.default_rng(draw(st.integers(0, 1000)))
    rss = rng.uniform(-95, -25, (count, len(aps))).round(draw(st.sampled_from([0, 2, 12])))
    rss[1:][rng.random(rss[1:].shape) < draw(st.sampled_from([0, 0.5, 1]))] = np.nan
    scans = pd.DataFrame(
        rng.uniform(-50, 50, (count, 2)).round(2) + draw(st.sampled_from([0, 4.9e6])), columns=["x", "y"]
    )
    extras = {
        "floor": rng.integers(-1, 3, count),
        "device": rng.choice(["Pixel 7", "=SUM(1)", 'a "b", c', "007 b"], count),
        "time": 1.7e9 + 2.5 * np.arange(count),
    }
    return Survey.from_dense(scans.assign(**{k: v for k, v in extras.items() if draw(st.booleans())}), rss, aps)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "survey.csv"


def assert_same(read, survey):
    assert sorted(read.aps) == sorted(survey.aps)
    assert read.readings.dtype == float and read.readings.has_sorted_indices
    pd.testing.assert_frame_equal(read.to_frame(), survey.to_frame(), check_like=True, rtol=1e-14, atol=0)


@seeded
@given(surveys())
def test_the_plain_layout_comes_back(path, survey):
    write_survey(survey, path)
    assert_same(read_survey(path), survey)
    assert_same(read_survey(survey.to_frame()), survey)


@seeded
@given(surveys(), st.sampled_from([",.", ";,", "\t.", "\t,"]), st.sampled_from([np.nan, 100, 0, -110, -200]))
def test_wide_tables_come_back_in_any_dialect_and_with_any_marker(path, survey, dialect, marker):
    survey.to_frame().fillna(marker).to_csv(path, index=False, sep=dialect[0], decimal=dialect[1])
    assert_same(read_survey(path), survey)


@seeded
@given(surveys(), st.sampled_from([",.", ";,"]), st.booleans())
def test_long_tables_come_back(path, survey, dialect, by_ap):
    rows = survey.to_frame().melt(list(survey.scans), var_name="BSSID", value_name="RSSI", ignore_index=False)
    if not by_ap:  # leave out what was not heard, but for one row of each scan
        rows = rows[rows["RSSI"].notna() | (rows["BSSID"] == survey.aps[0])].sort_index(kind="stable")
    rows.to_csv(path, index=False, sep=dialect[0], decimal=dialect[1])
    assert_same(read_survey(path), survey)


SEEDS = [
    b"x,y,floor,time,ap_1,lobby\n1,2,0,2024-03-14 09:00:00,-50,\n3,4.5,1,2024-03-14 09:00:05,-60,-70\n",
    b"# t, lat, lon, mac, rssi\n1 45.0 7.0 a -50\n1 45.0 7.0 b -60\n2 45.001 7.0 a -55\n",
    b'Title\n\nid;X;Y;date;time;"a";b\n1;0,5;1,5;01/02/2024;09:00;100;-60\n2;1,5;2;13/02/2024;09:01;-50;100\n',
    b"scan,time,x,y,latitude,longitude,bssid,level\n1,5,0,0,45,7,a,-50\n1,6,0,0,45,7,b,0\n2,9,1,1,45,7,a,-51\n",
    b'{"t":1,"pose":{"x":1,"y":2},"aps":[{"mac":"a","rssi":-50}]}\n{"t":2,"pose":{"x":3,"y":2},"aps":{"b":-60}}\n',
    b"x,y,scan\n1,2,a:-50;b:-60\n3,4,a:-51;b:-61\n5,6,b:-62\n",
    b"t=1;pos=1,2,0;02:00:00:00:00:0a=-50;02:00:00:00:00:0b=-60\nt=2;pos=3,4,0;02:00:00:00:00:0a=-51\n",
    b"POSI;0.1;1;45.0;7.0;0;1\nWIFI;2.0;9;n;02:00:00:00:00:0a;2412;-46\nBLE4;2.1;7;1;-60\nPOSI;4.1;2;45.1;7.0;0;1\n",
]
SCRAPS = [
    b"",
    b",",
    b";",
    b"\t",
    b" ",
    b'"',
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"#",
    b"-",
    b"inf",
    b"nan",
    b"1e999",
    b"9" * 400,
]
SCRAPS += [b"x", b"time", b"rssi", b"True", b"\n,,,,,\n", b"\xff\xfe", b"\x1f\x8b", b"99/99/9999", b"20240314090000"]
edits = st.tuples(st.integers(0, 130), st.sampled_from([0, 0, 1, 2, 5, 30, 200]), st.sampled_from(SCRAPS))


@pytest.mark.filterwarnings("error")
@settings(seeded, max_examples=300 * EFFORT)
@given(st.sampled_from(SEEDS), st.lists(edits, min_size=1, max_size=4))
def test_damaged_files_end_in_a_survey_or_a_clear_error(path, content, damage):
    for start, length, scrap in damage:
        content = content[:start] + scrap + content[start + length :]
    path.write_bytes(content)
    with suppress(InputError):
        survey = read_survey(path)
        assert survey.readings.shape == (len(survey), len(survey.aps)) and len(survey)
        assert np.isfinite(survey.xy).all() and np.isfinite(survey.readings.data).all()
    for reader in (read_scans, read_points):
        with suppress(InputError):
            reader(path)
