import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpfp
from gpfp.cli import main


def run(line):
    return main(line.split())


@pytest.fixture
def folder(tmp_path, monkeypatch, building, two_floor_map):
    monkeypatch.chdir(tmp_path)
    building(60, 2, floors=2).to_csv("train.csv", index=False)
    building(30, seed=1, floors=2).assign(id=range(30), time=np.arange(30.0), device="p").to_csv(
        "test.csv", index=False
    )
    two_floor_map.save("map.nc")


def test_fit_predict_locate_track_knn_and_evaluate(folder, capsys):
    assert run("fit train.csv -o fitted.nc --cell 2") == 0
    assert "Expect a mean error" in capsys.readouterr().err
    assert run("predict fitted.nc test.csv -o predicted.csv") == 0
    assert list(pd.read_csv("predicted.csv")) == ["x", "y", "floor", "ap", "mean", "variance"]
    for command in ("locate fitted.nc", "track fitted.nc", "track --live fitted.nc", "knn train.csv", "knn fitted.nc"):
        assert run(f"{command} test.csv -o fixes.csv") == 0
        assert list(pd.read_csv("fixes.csv"))[:7] == ["x", "y", "floor", "radius90", "id", "time", "device"]
        assert run("evaluate fixes.csv test.csv --json") == 0
        assert json.loads(capsys.readouterr().out)["mean"] < (14 if "track" in command else 4)  # these are no walks


def test_simulate_import_and_locate(folder, capsys):
    assert run("simulate chessboard --out board --seed 2") == 0
    assert pd.read_csv("board/train.csv").shape == (810, 7)
    assert run("import board/true_mean.csv --labelled board/train.csv -o imported.nc") == 0
    for options, error in (("board/true_map.nc --estimator map", 1.19), ("imported.nc --likelihood mismatch", 1.39)):
        assert run(f"locate {options} board/test.csv -o fixes.csv --prior window:0,0,8,8") == 0
        assert run("evaluate fixes.csv board/test.csv --json") == 0
        assert json.loads(capsys.readouterr().out)["mean"] == pytest.approx(error, abs=0.08)


def test_degrees_come_back_and_the_marker_is_remembered(folder):
    train = pd.read_csv("train.csv").fillna(-110)
    train = train.assign(lat=45 + train.pop("y") / 111_132, lon=7 + train.pop("x") / 78_847)
    train.to_csv("degrees.csv", index=False)
    train[:1].drop(columns=["lat", "lon"]).to_csv("one.csv", index=False)
    assert run("fit degrees.csv -o fitted.nc") == run("locate fitted.nc one.csv -o fixes.csv") == 0
    fix = pd.read_csv("fixes.csv").iloc[0]
    assert [fix["latitude"], fix["longitude"]] == pytest.approx(train.loc[0, ["lat", "lon"]].tolist(), abs=6e-5)
    assert fix["aps_used"] == (train.filter(like="ap_").iloc[0] > -110).sum()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit train.csv -o train.csv", "also an input"),
        ("locate map.nc test.csv -o ./map.nc", "also an input"),
        ("fit nothing.csv -o map.nc", "nothing.csv"),
        ("fit train.csv -o nowhere/map.nc", "no folder"),
        ("fit train.csv -o map.nc --cell 0", "positive"),
        ("fit train.csv -o map.nc --cell 0.0001", "larger --cell"),
        ("fit train.csv -o map.nc --layers 3", "--model dgp"),
        ("locate train.csv test.csv -o out.csv", "not a gpfp map"),
        ("track map.nc test.csv -o out.csv --speed -1", "positive"),
        ("knn train.csv test.csv -o out.csv -k 0", "1 or more"),
        ("import train.csv -o out.nc", "--noise-variance"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(folder, capsys, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(line) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("gpfp: error: ") and message in last
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_commands_on_a_grid_load_no_tensorflow(folder):
    lines = ["locate map.nc test.csv -o a.csv", "track map.nc test.csv -o b.csv", "evaluate a.csv test.csv"]
    code = (
        "import sys, gpfp; from gpfp.cli import build_parser, main; build_parser(); assert 'pandas' not in sys.modules;"
        f"assert not any(main(line.split()) for line in {lines}); assert 'tensorflow' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_tensorflow_says_nothing(folder):
    done = subprocess.run(
        [sys.executable, "-m", "gpfp", "fit", "train.csv", "-o", "out.nc"], capture_output=True, text=True
    )
    assert done.returncode == 0 and done.stdout == ""
    assert {line.split()[0] for line in done.stderr.splitlines()} <= {"Read", "Fitted", "Expect", "Left", "Wrote"}


def test_messages_name_standard_output_and_count_one_floor(folder, one_floor_map, capsys):
    for command in ("locate map.nc", "predict map.nc", "convert"):
        assert run(f"{command} test.csv -o -") == 0
        assert "Wrote standard output" in capsys.readouterr().err
    assert "1 floor," in repr(one_floor_map) and "2 floors," in repr(gpfp.load("map.nc"))


def test_fit_reads_its_odometry_once(folder, capsys):
    pd.read_csv("test.csv").drop(columns="floor").to_csv("walk.csv", index=False)
    pd.DataFrame({"time": np.arange(30.0), "dx": 0.5, "dy": 0.1}).to_csv("steps.csv", index=False)
    assert run("fit walk.csv --odometry steps.csv --time-unit s --model gp --cell 3 -o fitted.nc") == 0
    read = [line.split()[1] for line in capsys.readouterr().err.splitlines() if line.startswith("Read ")]
    assert read == ["walk.csv:", "steps.csv:"]
