import numpy as np
import pandas as pd
import pytest

import gpfp


def test_evaluate_gives_the_textbook_figures():
    truth = pd.DataFrame({"x": [0.5] * 5, "y": 0.5, "floor": [1, 1, 2, 2, 2]})
    fixes = pd.DataFrame(
        {"x": [3.5, 0.5, 0.5, 2.5, np.nan], "y": [4.5, 1.5, 0.5, 0.5, np.nan], "floor": [1, 2, 2, 2, None]}
    )
    figures = gpfp.evaluate(fixes.assign(radius90=[4, 2, 1, 3, np.nan]), truth)
    expected = {"scans": 5, "without_fix": 1, "mean": 2, "median": 1.5, "rmse": 7.5**0.5, "p75": 2.75, "p95": 4.55}
    expected |= {"floor_hit_rate": 0.6, "inside_radius90": 0.75, "median_radius90": 2.5, "radius90_rank_correlation": 1}
    covariance = np.cov([[3, 0, 0, 2], [4, 1, 0, 0]], bias=True)
    expected |= {
        "covariance_xx": covariance[0, 0],
        "covariance_xy": covariance[0, 1],
        "covariance_yy": covariance[1, 1],
    }
    expected |= {"cep": 1.5, "ce95": 4.55, "bias_x": 1.25, "bias_y": 1.25, "bias": 1.25 * 2**0.5, "error_variance": 3.5}
    assert figures == pytest.approx(expected | {"ipin_score": np.percentile([5, 1 + 15, 0, 2], 75)})
    table = gpfp.evaluate(
        fixes.assign(floor=[4, 1, 2, 2, 2], building="b"), truth.assign(building=list("bbbcb")), per_scan=True
    )
    np.testing.assert_allclose(table[["error", "ipin_error"]].T, [[5, 1, 0, 2, np.nan], [50, 1, 0, 52, np.nan]])


def test_evaluate_pairs_by_id_and_refuses_tables_of_other_lengths():
    truth = pd.DataFrame({"id": ["p", "q", "r"], "x": [1.5, 20, 300], "y": 0.5})
    assert gpfp.evaluate(truth[::-1], truth)["mean"] == 0
    with pytest.raises(gpfp.InputError, match="2 fixes and 3 true"):
        gpfp.evaluate(truth[:2], truth)


def test_floors_match_whether_they_were_read_as_names_or_numbers():
    truth = pd.DataFrame({"x": [1.5, 20, 300, 4], "y": 0.5, "floor": [1, 1, 10, 0]})
    assert gpfp.evaluate(truth.assign(floor=["01", "G", "10", "00"]), truth)["floor_hit_rate"] == 0.75


def test_a_truth_in_pixels_is_not_compared_with_metres():
    pixels = pd.DataFrame(np.random.default_rng(0).random((20, 2)) * 500, columns=["x", "y"])
    fixes = (pixels / 10 + 1).assign(radius90=3.0)
    with pytest.raises(gpfp.InputError, match="scale="):
        gpfp.evaluate(fixes, pixels)
    assert gpfp.evaluate(fixes, pixels, scale=0.1)["mean"] == pytest.approx(2**0.5)
