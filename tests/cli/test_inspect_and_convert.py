import argparse
import json
from dataclasses import fields

import numpy as np
import pandas as pd

from gpfp.analysis.diagnosis import diagnose
from gpfp.cli import main
from gpfp.cli.reading import add_reading_options, reading_options
from gpfp.readers import Options, read_survey, write_survey, writing


def healthy(passes=6):
    """Several passes over a grid of 60 points, with an AP in each corner."""
    xy = np.tile(2.0 * np.argwhere(np.ones((10, 6))), (passes, 1))
    corners = np.array([[0, 0], [18, 0], [0, 10], [18, 10]])
    rss = (
        -35 - 2.5 * np.linalg.norm(xy[:, None] - corners, axis=2) + np.random.default_rng(0).normal(0, 2, (len(xy), 4))
    )
    return pd.DataFrame(np.hstack([xy, rss]), columns=["x", "y", "a", "b", "c", "d"])


def findings(frame):
    return {finding.kind: finding for finding in diagnose(read_survey(frame))}


def test_a_healthy_survey_has_no_findings():
    assert not findings(healthy())


def test_each_fault_is_found_where_it_is():
    frame = healthy().assign(once=np.nan, never=np.nan)
    frame.loc[10, "a":"d"] = frame.loc[9, "a":"d"]
    frame.loc[20, "a":"d"] = np.nan
    frame.loc[30, "b"], frame.loc[40, "x"], frame.loc[50, "once"] = -170, 5000, -80
    found = findings(frame)
    assert {kind: finding.scans for kind, finding in found.items() if finding.scans} == {
        "cached_scans": [11],
        "silent_scans": [21],
        "impossible_readings": [31],
        "stray_positions": [41],
        "thin_coverage": [41],
    }
    assert (found["rare_aps"].aps, found["unheard_aps"].aps) == (["once"], ["never"])


def test_a_moved_ap_is_told_from_one_that_was_switched_off():
    frame = healthy()
    frame.loc[180:, "a"] = frame.loc[180:, "d"]
    frame.loc[180:, "b"] = np.nan
    assert findings(frame)["moving_aps"].aps == ["a"]


def test_inspect_prints_text_or_only_json(tmp_path, capsys):
    frame = healthy()
    frame.loc[frame["x"] > 9, "c"] += np.random.default_rng(1).normal(0, 12, 180)
    frame.to_csv(path := tmp_path / "survey.csv", index=False)
    assert main(["inspect", str(path), "--json"]) == 0
    out, err = capsys.readouterr()
    report = json.loads(out)
    assert (report["scans"], report["points"], report["aps"]) == (360, 60, 4)
    assert [row["ap"] for row in report["levene"] if row["heteroscedastic"]] == ["c"]
    assert "taken as metres" in err
    assert main(["inspect", str(path)]) == 0
    assert "for 1 of 4 tested APs" in capsys.readouterr().out


def test_inspect_copes_with_one_silent_scan(tmp_path, capsys):
    (path := tmp_path / "survey.csv").write_text("x,y,a\n1,2,\n")
    assert main(["inspect", str(path)]) == 0
    assert "heard nothing" in capsys.readouterr().out


def test_convert_writes_the_plain_columns_and_no_others(tmp_path, capsys):
    (source := tmp_path / "in.csv").write_text("id;PosX;PosY;battery;=lab;b\n1;10;20;55;-44;-95\n")
    assert main(["convert", str(source), "-o", str(tmp_path / "out.csv"), "--scale", "0.5", "--missing", "-95"]) == 0
    assert (tmp_path / "out.csv").read_text() == "x,y,'=lab,b\n5.0,10.0,-44.0,\n"
    assert main(["convert", str(source), "-o", str(source)]) == 1
    assert "also an input" in capsys.readouterr().err


def test_a_large_survey_is_written_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_PART_CELLS", 100)
    write_survey(read_survey(healthy(1)), tmp_path / "out.csv.gz")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv.gz"), healthy(1))


def test_the_command_line_has_every_option_of_the_readers():
    add_reading_options(parser := argparse.ArgumentParser())
    assert set(vars(parser.parse_args([]))) == {field.name for field in fields(Options)}
    assert reading_options(parser.parse_args(["--x-column", "-2", "--no-header"])) == {
        "x_column": "-2",
        "no_header": True,
    }
