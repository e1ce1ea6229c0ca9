import numpy as np
import pytest
from scipy.spatial import KDTree

import gpfp
from gpfp.cli import main
from gpfp.datasets.office import AISLES, CORRIDOR, in_unsurveyed_aisle, simulate_office


@pytest.fixture(scope="module")
def office():
    return simulate_office()


def test_two_training_walks_leave_out_aisles_that_four_test_walks_cover(office):
    assert office.train.scans["trajectory"].nunique() == 2
    assert office.test.scans["trajectory"].nunique() == 4
    assert not in_unsurveyed_aisle(office.train.xy).any()
    assert in_unsurveyed_aisle(office.test.xy).mean() > 0.15
    assert KDTree(office.test.xy).query([(x, y) for x in AISLES for y in (4, 10)])[0].max() < 1


def test_walks_keep_to_free_space_at_a_walking_pace(office):
    plan = office.true_map.floors[0].plan
    assert plan.extent == (0, 0, 45, 14)
    assert not plan.free.all()
    for survey in (office.train, office.test):
        assert plan.is_free(survey.xy).all()
        steps = survey.scans.groupby("trajectory")[["x", "y", "time"]].diff().dropna()
        assert (np.hypot(steps["x"], steps["y"]) / steps["time"]).max() < 1.5


def test_readings_follow_the_true_map_and_the_corridor_is_noisy(office):
    scores = gpfp.score_readings(office.true_map, office.test)
    assert abs(scores["z"].mean()) < 0.05
    assert scores["z"].std() == pytest.approx(1, abs=0.06)
    residual, off_corridor = scores["rss"] - scores["mean"], np.abs(office.test.xy[scores["scan"], 1] - CORRIDOR)
    assert residual[off_corridor < 1].std() > 2 * residual[off_corridor > 5].std()


def test_the_command_writes_the_seeds_world_with_its_walls(office, tmp_path):
    assert main(["simulate", "office", "--out", str(tmp_path)]) == 0
    np.testing.assert_array_equal(gpfp.read_survey(tmp_path / "train.csv").dense(), office.train.dense())
    assert gpfp.load(tmp_path / "true_map.nc").floors[0].plan is not None
    assert not np.array_equal(simulate_office(1).train.dense(), office.train.dense())
