"""Shapes that public files have, each of which invites a wrong result."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gpfp.core.errors import InputError
from gpfp.readers import read_scans, read_survey

NAN = np.nan
RNG = np.random.default_rng(0)
RSS = RNG.integers(-90, -40, (40, 3)).astype(float)
WIDE = pd.DataFrame(RSS, columns=["rssi_A", "rssi_B", "rssi_C"]).assign(x=np.arange(40.0), y=np.arange(40) % 7)
APS = tuple(WIDE.columns[:3])


@pytest.mark.parametrize("glitch", [0, -1, 27, 110, -127, -32768])
def test_what_cannot_be_a_reading_is_neither_kept_nor_averaged(glitch):
    table = WIDE.copy()
    table.loc[3, "rssi_A"], table.loc[5, "rssi_B"] = glitch, NAN
    survey = read_survey(table)
    np.testing.assert_array_equal(survey.dense(), table[list(APS)].replace(glitch, NAN))
    assert glitch == -127 or ("Dropped 1 value" in survey.notes[1] and not survey.conventions.missing)
    stream = pd.DataFrame({"time": [0, 0.4, 0.8, 1.2], "mac": "a", "rssi": [-50, glitch, -52, -54]})
    assert read_scans(stream, scan_seconds=2).readings.data.tolist() == [-52]


def test_uncalibrated_readings_on_both_sides_of_zero_are_kept():
    survey = read_survey(WIDE.assign(**{name: WIDE[name] + 55 for name in APS}))
    np.testing.assert_array_equal(survey.dense(), RSS + 55)
    assert read_scans(pd.DataFrame({"rssi_A": [4]}), survey.conventions).readings.data.tolist() == [4]


@pytest.mark.parametrize("marker", [-100, -105, -120, -127])
def test_scans_read_alike_together_and_one_by_one(marker):
    like, scans = read_survey(WIDE).conventions, WIDE.mask(WIDE < -70, marker)
    alone = np.vstack([read_scans(scans[row : row + 1], like).dense() for row in range(10)])
    np.testing.assert_array_equal(read_scans(scans, like).dense(), np.where(RSS < -70, NAN, RSS))
    np.testing.assert_array_equal(alone, np.where(RSS < -70, NAN, RSS)[:10])


def test_statistics_of_readings_are_not_aps():
    table = WIDE.assign(best=RSS.max(axis=1), **{"LOS APs": NAN})
    for ap in APS:
        noise = RNG.normal(0, 2, 40)
        table[[f"{ap}_p10", f"denoised {ap}", f"{ap}_lost"]] = np.c_[WIDE[ap] - 3 + noise, WIDE[ap] + noise, noise**2]
    assert read_survey(table).aps == APS
    assert read_survey(WIDE[["x", "y"]].assign(rssi=RSS[:, 0], esp=RSS[:, 0] - 4.7)).aps == ("rssi",)
    means = WIDE.rename(columns=lambda name: name + "_mean" * (name in APS)).assign(rssi_A_q1=RSS[:, 0] - 2)
    assert read_survey(means).aps == tuple(f"{ap}_mean" for ap in APS)
    levels = {f"{ap}_{figure}": WIDE[ap] + step for ap in APS for figure, step in (("lo", -4), ("mid", 0), ("hi", 4))}
    assert read_survey(WIDE[["x", "y"]].assign(**levels)).aps == tuple(f"{ap}_mid" for ap in APS)
    assert read_survey(WIDE.assign(lowest=RSS.min(axis=1), mu=RSS.mean(axis=1))).aps == APS


def test_aps_whose_names_extend_anothers_stay():
    table = WIDE[["x", "y"]].assign(home=RSS[:, 0], home_5G=RSS[:, 0] - 6, home_office=RSS[:, 1])
    assert read_survey(table).aps == ("home", "home_5G", "home_office")


def test_ranks_are_refused():
    ranks = WIDE[["x", "y"]].join(pd.DataFrame(-np.sort(-RSS), columns=["RSRP 1", "RSRP 2", "RSRP 3"]))
    cells = ranks[:6].assign(**{"PCI 1": [7, 7, 9, 9, 7, 9], "PCI 2": [9, 9, 7, 7, 9, 7]})
    for table in (ranks, cells):
        with pytest.raises(InputError, match="ranks and not transmitters"):
            read_survey(table)
    assert len(read_survey(ranks, ap_columns="RSRP*").aps) == 3


def test_an_empty_column_takes_no_role(file):
    survey = read_survey(file("x,y,CellID,LAC,RSRP,RSSI", "1,2,5,70,-78,-", "3,4,5,71,-88,-"))
    assert (survey.aps, survey.readings.data.tolist()) == (("5/70", "5/71"), [-78, -88])


def test_an_ibeacon_has_three_parts(file):
    uuid = "0a1b2c3d-0000-4000-8000-00000000f00d"
    rows = [f"1,{uuid},7,1,-50", f"1,{uuid},7,2,-60", f"2,{uuid.upper()},7,1,-51"]
    scans = read_scans(file("time,proximityUUID,major_id,minor_id,rssi", *rows))
    assert scans.aps == (f"{uuid}/7/1", f"{uuid}/7/2")
    np.testing.assert_array_equal(scans.dense(), [[-50, -60], [-51, NAN]])


@pytest.mark.parametrize("address", ["<redacted>", "(null)", "00:00:00:00:00:00", "02:00:00:00:00:00", ""])
def test_a_placeholder_address_merges_no_radios(file, address):
    scans = read_scans(file("time,ssid,bssid,rssi", f"1,attic,{address},-50", f"1,shed,{address},-60"))
    assert scans.to_frame().iloc[0].to_dict() == {"time": 1, "attic": -50, "shed": -60}


def test_a_name_that_two_radios_share_splits_no_scan(file):
    rows = [f"{time},{name},{rss}" for time in (0, 5) for name, rss in (("mesh", -50), ("mesh", -60), ("shed", -70))]
    scans = read_scans(file("time,ssid,rssi", *rows))
    assert len(scans) == 2 and "two or more radios: mesh" in scans.notes[1]


def test_storeys_are_never_merged():
    for z in ([1.0, 4.2], [0, 1]):
        with pytest.raises(InputError, match="floor_column= z"):
            read_survey(table := WIDE.assign(z=np.repeat(z, 20)))
        assert len(read_survey(table, floor_column="z").floors()[1]) == 2
    assert len(read_survey(WIDE.assign(z=np.repeat([0.8, 1.5], 20)))) == 40


def test_one_row_at_zero_does_not_hide_degrees():
    table = WIDE.assign(x=7 + WIDE["x"] * 1e-5, y=45 + WIDE["y"] * 1e-5)
    table.loc[0, ["x", "y"]] = 0
    with pytest.raises(InputError, match='coordinates="degrees"'):
        read_survey(table)
    assert np.ptp(read_survey(table, coordinates="degrees").xy[:, 1]) == pytest.approx(6.67, abs=0.01)


def test_coordinates_go_by_their_pair_and_pixels_yield_to_degrees():
    sketch = WIDE.rename(columns={"x": "Sketch X", "y": "Sketch Y"}).assign(mag_x=-20.0, mag_y=-30.0)
    np.testing.assert_array_equal(read_survey(sketch).xy, WIDE[["x", "y"]])
    pixels = WIDE.rename(columns={"x": "Pixel_X", "y": "Pixel_Y"}).assign(lat=45 + WIDE["y"] * 1e-5, lon=7.0)
    assert np.ptp(read_survey(pixels).xy[:, 1]) == pytest.approx(6.67, abs=0.01)


@pytest.mark.parametrize(
    "time",
    ["Fri Mar 01 10:00:00 GMT+01:00 2024", "Fri Mar 01 2024 04:00:00 GMT-0500 (EST)", "2024.03.01_09.00.00"],
)
def test_more_spellings_of_times(file, time):
    assert read_scans(file("time,a", f"{time},-50")).scans["time"][0] == 1709283600


def test_androids_microseconds(file):
    rows = [f"{5_400_000_000 + 3_000_000 * scan + 20_000 * ap},{'ab'[ap]},-50" for scan in range(3) for ap in range(2)]
    assert read_scans(file("timestamp,BSSID,level", *rows)).scans["time"].tolist() == [5400, 5403, 5406]


def test_a_stray_byte_spoils_only_its_own_name(tmp_path):
    (path := tmp_path / "table.csv").write_bytes("ssid,rssi\nBüro,-50\nCafé,-60\n".encode() + b"a\xe9b,-70\n")
    assert read_scans(path).aps == ("Büro", "Café", "a\\xe9b")


def test_merged_cells_are_filled_and_times_may_be_mixed(tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    for row in (["Survey"], ["time", "x", "y", "a"], [0.375, 1, 2, -50], [" 9:00:08", None, None, -51]):
        sheet.append(row)
    for cells in ("A1:D1", "B3:B4", "C3:C4"):
        sheet.merge_cells(cells)
    book.save(tmp_path / "book.xlsx")
    assert read_survey(tmp_path / "book.xlsx").to_frame().to_numpy().tolist() == [
        [1, 2, 32400, -50],
        [1, 2, 32408, -51],
    ]


def test_wigle_has_no_silence_several_kinds_and_unquoted_commas(file):
    kinds = ["WIFI", "WIFI", "BLE", "LTE", "GSM", "WIFI"]
    rows = [f"n{n},net,[ESS],2023-03-04 09:05:00,-5{n},48.1,7.3,{kind}" for n, kind in enumerate(kinds)]
    header = "MAC,SSID,AuthMode,FirstSeen,RSSI,CurrentLatitude,CurrentLongitude,Type"
    path = file("WigleWifi-1.4,appRelease=2.26,model=Pixel", header, *rows[:5], rows[5].replace("net", "Cafe, up"))
    survey = read_survey(path)
    assert not survey.conventions.absence_is_silence and read_survey(WIDE).conventions.absence_is_silence
    assert "2 WIFI, 1 BLE, 1 LTE, 1 GSM" in " ".join(survey.notes) and "1 line, first line 8" in " ".join(survey.notes)
    assert read_survey(path, radio="cell").aps == ("n3", "n4")
    assert read_survey(path, radio=["wifi", "BLE"]).aps == ("n0", "n1", "n2")
    with pytest.raises(InputError, match="it has 2 WIFI"):
        read_survey(path, radio="lora")


def test_refusals_offer_only_what_works(file):
    for path in (file("-50,-60,100", "-51,100,-70"), file("ap_1,ap_2,ap_3", "-50,-60,-70", name="named.csv")):
        with pytest.raises(InputError, match="positions=") as refusal:
            read_survey(path)
        assert "x_column" not in str(refusal.value)
    with pytest.raises(InputError, match="positions="):
        read_survey(path, x_column=1, y_column=2)
    with pytest.raises(InputError, match="the header has fewer names"):
        read_survey(file("x y a", "1 1 -48 0.0", "1 5 -60 0.0"))
    assert read_survey(file("-46,-63,1.5,2,Annex", "-58,-64,1.5,5,Annex"), x_column=3, y_column=4).dense().shape == (
        2,
        2,
    )


def test_receivers_that_hear_one_tag_are_the_aps(file):
    rows = [f"1,02:00:00:00:00:07,{gateway},-5{n}" for n, gateway in enumerate(["hall", "lobby"])]
    assert read_scans(file("time,mac,gateway,rssi", *rows)).aps == ("hall", "lobby")
