import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

import gpfp
from gpfp.cli import main
from gpfp.datasets.chessboard import simulate_chessboard
from gpfp.datasets.office import in_unsurveyed_aisle, simulate_office


@pytest.fixture(scope="module")
def office():
    return simulate_office()


@pytest.fixture(scope="module")
def fitted(office):
    return gpfp.fit(office.train, cell=0.5, floor_plan=office.true_map.floors[0].plan)


@pytest.fixture(scope="module")
def plan(fitted):
    return gpfp.plan(fitted, 10)


def test_the_next_points_are_spread_over_the_unsurveyed_aisles(plan):
    xy = plan.points[["x", "y"]].to_numpy()
    assert plan.points["rank"].tolist() == list(range(1, 11))
    assert in_unsurveyed_aisle(xy).all()
    assert pdist(xy).min() > 2


def test_without_a_floor_plan_they_go_to_the_middle_of_the_gaps(office):
    points = gpfp.plan(gpfp.fit(office.train, cell=1, calibrate=False), 5).points
    assert KDTree(office.train.xy).query(points[["x", "y"]])[0].min() > 1.5


def test_more_error_is_expected_and_removable_where_nobody_surveyed(plan, office, fitted):
    cells = plan.cells
    gaps = in_unsurveyed_aisle(cells[["x", "y"]].to_numpy())
    assert (cells["removable_error"] >= 0).all() and (cells["removable_error"] < cells["expected_error"]).all()
    assert cells["removable_error"][gaps].mean() > 3 * cells["removable_error"][~gaps].mean()
    real = np.hypot(*(gpfp.locate(fitted, office.test)[["x", "y"]].to_numpy() - office.test.xy).T)
    expected = plan.at(office.test)["expected_error"]
    assert np.corrcoef(expected, real)[0, 1] > 0.15
    assert 0.6 < expected.mean() / real.mean() < 1.6


def test_only_candidates_are_picked_and_none_twice_or_where_already_surveyed(fitted, office):
    wanted = [[22.5, 4.0], [6.5, 10.0]]
    candidates = pd.DataFrame([*wanted, wanted[0], office.train.xy[0]], columns=["x", "y"])
    assert sorted(gpfp.plan(fitted, 9, candidates).points[["x", "y"]].to_numpy().tolist()) == sorted(wanted)


def test_points_go_to_the_thinly_surveyed_floor(office):
    frame = office.test.to_frame().drop(columns=["trajectory", "time"])
    upstairs = frame[::25].rename(columns=lambda name: name.replace("ap_", "up_"))
    two_floors = gpfp.fit(pd.concat([frame.assign(floor=0), upstairs.assign(floor=1)]), cell=1, calibrate=False)
    plan = gpfp.plan(two_floors, 4)
    assert (plan.points["floor"] == 1).all()
    assert plan.neediest_floors(1) == [two_floors.floors[1]]
    assert len(gpfp.plan(two_floors, 0).neediest_floors(6)) == 2
    assert "not calibrated" in plan.summary()


def test_on_a_true_map_the_expected_error_is_the_real_one():
    world = simulate_chessboard()
    plan = gpfp.plan(world.true_map)
    real = gpfp.evaluate(gpfp.locate(world.true_map, world.test), world.test)["mean"]
    assert plan.cells["expected_error"].mean() == pytest.approx(real, rel=0.08)
    assert plan.points.empty and "no survey" in plan.summary()


def test_plan_and_plot_need_no_arguments_and_no_tensorflow(fitted, office, tmp_path):
    fitted.save(tmp_path / "map.nc")
    gpfp.write_survey(office.test.take(slice(50)), tmp_path / "test.csv")
    code = (
        "import sys; from gpfp.cli import build_parser, main\n"
        "build_parser().format_help(); assert not {'pandas', 'matplotlib'} & set(sys.modules)\n"
        "for words in ('plan', 'plot', 'plot --kind spread --scans test.csv'):\n"
        "    assert not main([*words.split(), 'map.nc'])\n"
        "assert not {'tensorflow', 'matplotlib.pyplot'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert len(pd.read_csv(tmp_path / "map-plan.csv")) == 20
    assert {path.name for path in tmp_path.glob("*.png")} == {"map-plan.png", "map-maps.png", "map-spread.png"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o map.nc", "also an input"),
        ("--candidates map-plan.csv", "also an input"),
        ("-o a.csv --cells a.csv", "name of their own"),
        ("--picture a.gif", "must end in"),
        ("-n -1", "0 or more"),
    ],
)
def test_bad_requests_are_refused_and_write_nothing(words, message, fitted, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fitted.save("map.nc")
    (tmp_path / "map-plan.csv").write_text("x,y\n1,1\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["plan", "map.nc", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
