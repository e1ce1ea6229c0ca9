"""Later visits: several files, update and changes."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpfp
from gpfp.cli import main

REPLACED = {f"ap_{n:02}": f"new_{n:02}" for n in range(0, 16, 2)}
SWAPPED = {"ap_01": "ap_05", "ap_05": "ap_01"}


def error(radio_map, scans):
    return gpfp.evaluate(gpfp.locate(radio_map, scans), scans)["mean"]


def unlabelled(scans):
    return scans.filter(regex="^(ap|new)_")


@pytest.fixture(scope="module")
def old(building):
    return building(150, 3)


@pytest.fixture(scope="module")
def test(building):
    return building(500, seed=7)


@pytest.fixture(scope="module")
def revisit(building):
    return building(30, 3, seed=4).rename(columns=REPLACED)


@pytest.fixture(scope="module")
def updated(one_floor_map, revisit):
    return gpfp.update(one_floor_map, revisit)


def test_a_short_visit_makes_up_for_replaced_aps(one_floor_map, updated, test):
    later = test.rename(columns=REPLACED)
    assert error(updated, later) < 0.85 * error(one_floor_map, later)
    assert error(updated, later) < 1.1 * error(one_floor_map, test)
    assert set(updated.aps) == set(unlabelled(later)) and set(one_floor_map.aps) == set(unlabelled(test))
    assert 0.83 < gpfp.evaluate(gpfp.locate(updated, later), later)["inside_radius90"] < 0.98


def test_update_gives_what_fitting_both_files_gives(old, revisit, updated, test):
    both, later = gpfp.fit([old, revisit], cell=1), test.rename(columns=REPLACED)
    pd.testing.assert_frame_equal(gpfp.locate(both, later), gpfp.locate(updated, later), rtol=1e-3)


def test_times_decide_the_order_of_files_and_find_a_visit_within_one(old, revisit, updated, test):
    first, second = old.assign(time=1.6e9), revisit.assign(time=1.7e9)
    later = test.rename(columns=REPLACED)
    assert set(gpfp.fit([second, first], calibrate=False).aps) == set(updated.aps)
    assert error(gpfp.fit(pd.concat([second, first]), calibrate=False), later) < 1.1 * error(updated, later)


def test_an_ap_that_was_off_for_one_day_of_a_file_keeps_its_old_readings(building, old):
    off, on = building(40, 3, seed=4).drop(columns="ap_03"), building(10, 3, seed=5)
    radio_map = gpfp.fit([old, pd.concat([off.assign(time=1.6e9), on.assign(time=1.7e9)])], calibrate=False)
    heard_at = pd.concat([old, on]).dropna(subset="ap_03").groupby(["x", "y"]).ngroups
    assert gpfp.hyperparameters(radio_map).set_index("ap")["points"]["ap_03"] > 0.9 * heard_at


def test_old_scans_are_no_silence_for_an_ap_that_came_later(building, old, one_floor_map):
    radio_map = gpfp.fit([old.drop(columns="ap_03"), building(40, 3, seed=4)], cell=1, calibrate=False)
    ours, true = (m.to_xarray()["detection"].sel(ap="ap_03") for m in (radio_map, one_floor_map))
    assert float(ours.where(true > 0.9).mean()) > 0.85
    assert radio_map.trust[radio_map.aps.index("ap_03")] < 0.5


def test_newer_readings_overrule_those_of_an_ap_that_moved_or_got_louder(building, one_floor_map):
    def changed(scans):
        return scans.assign(ap_02=scans["ap_02"] + 9).rename(columns=SWAPPED)

    radio_map = gpfp.update(one_floor_map, changed(building(50, 3, seed=4)))
    rows = changed(building(200, seed=8)).melt(["x", "y"], [*SWAPPED, "ap_02"], "ap").dropna()
    rows = rows.merge(gpfp.predict(radio_map, rows[["x", "y"]].drop_duplicates()))
    assert (rows["value"] - rows["mean"]).abs().groupby(rows["ap"]).mean().max() < 3.5


def test_two_files_of_different_wings_are_one_survey(old, one_floor_map, test):
    radio_map = gpfp.fit([old[old["x"] < 15], old[old["x"] >= 15]], cell=1, calibrate=False)
    assert set(radio_map.aps) == set(one_floor_map.aps)
    assert error(radio_map, test) == pytest.approx(error(one_floor_map, test), rel=0.03)


def test_a_new_floor_leaves_the_others_as_they_are(building, tmp_path):
    survey, test = building(300, 2, floors=3), building(300, seed=7, floors=3)
    gpfp.fit(survey[survey["floor"] != 1].replace({"floor": {0: "00", 2: "G"}}), cell=1).save(tmp_path / "two.nc")
    two = gpfp.load(tmp_path / "two.nc")
    gpfp.update(tmp_path / "two.nc", survey[survey["floor"] == 1]).save(tmp_path / "three.nc")
    three = gpfp.load(tmp_path / "three.nc")
    assert [floor.label["floor"] for floor in three.floors] == ["00", "1", "G"]
    assert three.to_xarray("G").equals(two.to_xarray("G"))
    assert len(three.survey) == len(gpfp.fit(survey, calibrate=False).survey)
    assert (gpfp.locate(three, test)["floor"] == test["floor"].map({0: "00", 1: "1", 2: "G"})).mean() > 0.97


def test_scans_without_positions_teach_new_aps_and_retire_dead_ones(building, old, test, tmp_path):
    before = gpfp.fit(old.drop(columns=["ap_03", "ap_07"]), cell=1)
    gpfp.update(before, unlabelled(building(400, seed=5)).drop(columns="ap_00")).save(tmp_path / "map.nc")
    after, later = gpfp.load(tmp_path / "map.nc"), test.drop(columns="ap_00")
    assert set(after.aps) == set(unlabelled(later))
    figures = gpfp.evaluate(gpfp.locate(after, later), later)
    assert figures["mean"] < error(before, later) and figures["inside_radius90"] > 0.83
    np.testing.assert_array_equal(after.floors[0].cells, before.floors[0].cells)
    assert "ap_07" in gpfp.update(after, building(12, seed=6).query("x < 8").drop(columns="ap_07")).aps


def test_a_map_keeps_no_name_and_no_date(old, tmp_path):
    survey = old.assign(device="Ana's phone", trajectory=np.arange(450) // 30, time=1.7e9 + np.arange(450))
    gpfp.fit(survey, calibrate=False).save(tmp_path / "map.nc")
    assert b"Ana" not in (tmp_path / "map.nc").read_bytes()
    assert gpfp.load(tmp_path / "map.nc").survey.scans["time"].max() == 449


@pytest.mark.parametrize("with_positions", [True, False])
def test_changes_names_what_changed_and_nothing_else(one_floor_map, test, with_positions):
    scans = test.rename(columns=SWAPPED | {"ap_08": "new_08"})
    table = gpfp.changes(one_floor_map, scans if with_positions else unlabelled(scans))
    found = table[table["change"] != "same"].set_index("ap")["change"].to_dict()
    assert found == {"ap_08": "gone", "new_08": "new", "ap_01": "moved", "ap_05": "moved"}
    assert len(table) == 17 and table.attrs["advice"].startswith("Survey again")
    at = table.set_index("ap")[["x", "y"]]
    assert not with_positions or np.hypot(*(at.loc["ap_08"] - at.loc["new_08"])) < 5
    assert "up to date" in gpfp.changes(one_floor_map, test).attrs["advice"]


def test_locate_mentions_an_ap_that_is_never_heard(one_floor_map, test, caplog):
    with caplog.at_level(logging.WARNING, "gpfp"):
        gpfp.locate(one_floor_map, test)
        assert not caplog.text
        gpfp.locate(one_floor_map, test.drop(columns="ap_04"))
    assert "1 AP that should be heard" in caplog.text and "ap_04" in caplog.text


def test_a_log_of_only_new_or_stronger_networks_is_not_learned_as_silence(building, one_floor_map):
    table = building(np.column_stack([np.linspace(0, 30, 300), 10 + 9 * np.sin(np.arange(300) / 8)]))
    rss = unlabelled(table)
    survey = gpfp.read_survey(table.assign(**rss.where(rss > rss.ffill().cummax().shift().fillna(-100))))
    partial = replace(survey, conventions=replace(survey.conventions, absence_is_silence=False))
    naive, aware = (gpfp.fit(s, calibrate=False).floors[0].detection.mean() for s in (survey, partial))
    assert naive < 0.3 and aware > 0.7 * one_floor_map.floors[0].detection.mean()


def test_the_commands(one_floor_map, old, revisit, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    one_floor_map.save("map.nc")
    old.to_csv("old.csv", index=False)
    revisit.to_csv("later.csv", index=False)
    assert main(["changes", "map.nc", "later.csv", "-o", "changes.csv"]) == 0
    assert "8 gone, 0 moved, 8 new, 8 same" in capsys.readouterr().out and len(pd.read_csv("changes.csv")) == 24
    assert main(["update", "map.nc", "later.csv", "-o", "new.nc"]) == 0
    assert main(["fit", "old.csv", "later.csv", "-o", "both.nc", "--no-calibrate"]) == 0
    assert gpfp.load("new.nc").aps == gpfp.load("both.nc").aps
    saved, first_release = Path("map.nc").read_bytes(), Path(__file__).parents[1] / "maps" / "v1_hgp.nc"
    capsys.readouterr()
    for arguments, cause in (
        (["map.nc", "later.csv", "-o", "map.nc"], "input"),
        (["map.nc", "old.csv", "-o", "x.nc"], "add nothing"),
        ([str(first_release), "later.csv", "-o", "x.nc"], "0.1.0"),
    ):
        assert main(["update", *arguments]) == 1 and cause in capsys.readouterr().err
    assert Path("map.nc").read_bytes() == saved and not Path("x.nc").exists()
