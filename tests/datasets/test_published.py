"""The adapters, on made-up files in the published formats."""

import zipfile

import numpy as np
import pytest

from gpfp.cli import main, surveys
from gpfp.core.errors import InputError
from gpfp.datasets import published, read_published

RSS = "-50,100\n100,-100\n"
UJI = "WAP001,WAP002,LONGITUDE,LATITUDE,FLOOR,BUILDINGID,USERID,PHONEID,TIMESTAMP\n"
SOD = "MAC1,MAC2,ECoord,NCoord,FloorID,BuildingID,PhoneID\n-50,100,1,2,3,1,4\n100,-100,5,6,5,1,4\n"
DOWNLOADS = {
    "uji-indoorloc": {"UJI/trainingData.csv": UJI + "-50,100,1,2,3,0,9,4,60\n100,-100,5,6,5,0,9,4,61\n"},
    "sod": {"HCXY/Training_HCXY_AP_30.csv": SOD},
    "tampere": {
        "Training_rss_21Aug17.csv": RSS,
        "Training_coordinates_21Aug17.csv": "1,2,11.1\n5,6,18.5\n",
        "Training_date_21Aug17.csv": "1970-01-01 00:01:00\n1970-01-01 00:01:01\n",
        "Training_device_21Aug17.csv": "a phone\na phone\n",
    },
    "uji-library": {
        "db/01/trn01rss.csv": RSS + "-1,-1\n",
        "db/01/trn01crd.csv": "1,2,3\n5,6,5\n0,0,0\n",
        "db/01/trn01tms.csv": "19700101000100000\n19700101000101000\n19700101000102000\n",
        "db/02/trn01rss.csv": "another month",
    },
}


def unpacked(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("name", DOWNLOADS)
def test_tables_from_a_folder_and_from_an_archive(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for member, text in DOWNLOADS[name].items():
            archive.writestr(member, text)
    for source in (tmp_path / "set.zip", unpacked(tmp_path / "set", DOWNLOADS[name])):
        survey = read_published(source)
        assert f"as {name}" in survey.notes[0]
        assert survey.aps == ("ap_0001", "ap_0002")
        assert survey.scans[["x", "y", "floor"]].to_numpy().tolist() == [[1, 2, 3], [5, 6, 5]]
        np.testing.assert_array_equal(survey.dense(), [[-50, np.nan], [np.nan, -100]])
        assert name == "sod" or survey.scans["time"].tolist() == [60, 61]


def test_walks_keep_fresh_entries_between_waypoints(tmp_path):
    rows = [
        "# SiteID:s FloorName:B1",
        "10000 TYPE_WAYPOINT 0 0",
        "9000 TYPE_WIFI early 02:00:00:00:00:01 -40 2412 8900",
        "13000 TYPE_WIFI  02:00:00:00:00:01 -50 2412 11000",
        "13000 TYPE_WIFI lab 02:00:00:00:00:02 -60 2412 13000",
        "13000 TYPE_WIFI stale 02:00:00:00:00:03 -70 2412 10000",
        "14000 TYPE_GYROSCOPE 0.1 0.2 0.3",
        "15000 TYPE_WIFI lab 02:00:00:00:00:01 -51 2412 15000",
        "15000 TYPE_WIFI repeat 02:00:00:00:00:02 -60 2412 13000",
        "20000 TYPE_WAYPOINT 10 20",
    ]
    survey = read_published(unpacked(tmp_path, {"ab" * 12 + ".txt": "\n".join(rows).replace(" ", "\t")}))
    assert survey.scans.to_numpy().tolist() == [[2, 4, "ab" * 12, 12], [5, 10, "ab" * 12, 15]]
    np.testing.assert_array_equal(survey.dense(), [[-50, -60], [-51, np.nan]])
    assert "Kept 3 of 6" in survey.notes[1]


def test_what_is_unclear_or_damaged_is_refused(tmp_path):
    folder = unpacked(tmp_path / "sod", {"Training_HCXY.csv": SOD, "Training_SYL.csv": SOD})
    with pytest.raises(InputError, match="select="):
        read_published(folder)
    assert len(read_published(folder, select="SYL")) == 2
    with pytest.raises(InputError, match="no SODIndoorLoc test file"):
        read_published(folder, split="test")
    with pytest.raises(InputError, match="no column LONGITUDE"):
        read_published(folder / "Training_SYL.csv", "uji-indoorloc")
    short = DOWNLOADS["tampere"] | {"Training_coordinates_21Aug17.csv": "1,2,0\n"}
    with pytest.raises(InputError, match="has 1 rows"):
        read_published(unpacked(tmp_path / "tut", short))


def test_convert_reaches_the_adapters_and_spares_their_files(tmp_path):
    assert tuple(published.FORMATS) == surveys.FORMATS
    folder = unpacked(tmp_path, DOWNLOADS["sod"])
    assert main(["convert", str(folder), "--format", "sod", "-o", str(tmp_path / "out.csv")]) == 0
    assert (tmp_path / "out.csv").read_text().splitlines()[0] == "x,y,floor,device,ap_0001,ap_0002"
    assert main(["convert", str(folder), "-o", str(folder / "HCXY/Training_HCXY_AP_30.csv")]) == 1
    assert (folder / "HCXY/Training_HCXY_AP_30.csv").read_text() == SOD
