import importlib
from dataclasses import replace

import numpy as np
import pytest

from gpfp.datasets.office import in_unsurveyed_aisle, simulate_office


@pytest.fixture
def experiment():
    return importlib.import_module


def test_holes_take_a_quarter_of_the_survey_and_nothing_else(experiment):
    train = simulate_office().train
    rest, in_hole = experiment("experiments.dgp_paper.pull").cut_holes(train, 2.0, seed=0)
    np.testing.assert_array_equal(rest.xy, train.xy[~in_hole(train.xy)])
    assert 0.25 <= 1 - len(rest) / len(train) < 0.32


def test_the_measure_of_pull_sees_a_variance_that_is_large_in_the_gaps(experiment):
    office = simulate_office()
    floor = office.true_map.floors[0]
    swollen = replace(floor, variance=floor.variance + np.float32(200) * in_unsurveyed_aisle(floor.cells))
    maps = {"true": office.true_map, "swollen": replace(office.true_map, floors=(swollen,))}
    placed = experiment("experiments.dgp_paper.pull").pull(maps, office.test, in_unsurveyed_aisle)[
        "Scans in gaps placed in a gap"
    ]
    assert placed["swollen"] < placed["true"] / 2


def test_in_the_planning_experiment_added_points_lower_the_error(experiment):
    office = simulate_office()
    errors = experiment("experiments.accuracy.planning").errors_after_adding(
        office.test, office.train.take(slice(0, None, 4)), seed=0
    )
    assert errors["added"] > 30
    assert max(errors["plan"], errors["random"]) < errors["before"]
