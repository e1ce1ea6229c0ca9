import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpfp
from gpfp.core.repeats import cached_copies


def levene(table):
    return gpfp.levene_table(gpfp.read_survey(table)).set_index("ap")


@pytest.fixture
def repeats():
    random, x = np.random.default_rng(0), np.repeat(np.arange(9.0), 15)
    readings = {
        "varied": random.normal(-60, 1 + x / 2),
        "even": random.normal(-70, 3, 135),
        "third": random.normal(-50, 2, 135),
    }
    return pd.DataFrame({"x": x, "y": 0.0, **readings})


def test_levene_equals_scipys_and_is_corrected_for_many_tests(repeats):
    table = levene(repeats)
    for ap in table.index:
        expected = stats.levene(*(group for _, group in repeats.groupby("x")[ap]), center="median")
        assert table.loc[ap, ["statistic", "p_value"]].tolist() == pytest.approx(list(expected))
    assert table["p_adjusted"].min() == pytest.approx(3 * table["p_value"].min())
    assert table["heteroscedastic"].to_dict() == {"varied": True, "even": False, "third": False}


def test_cached_copies_do_not_fool_it(repeats):
    copied = repeats.loc[repeats.index.repeat(np.where(repeats["x"] < 4, 6, 1))]
    pd.testing.assert_frame_equal(levene(copied), levene(repeats))


def test_a_path_survey_is_tested_on_residuals_and_says_so():
    random = np.random.default_rng(0)
    x, y = random.random((2, 600)) * 30
    even = {f"even_{n}": random.normal(-50 - x / 2, 3) for n in range(10)}
    table = levene(pd.DataFrame({"x": x, "y": y, "varied": random.normal(-50 - x / 2, 0.5 + x / 4), **even}))
    assert "residuals" in table.attrs["method"]
    assert table.index[table["heteroscedastic"]].tolist() == ["varied"]


def test_copies_are_found_within_each_device():
    scans = [[-50, -60, -70], [-51, -60, -70], [-50, -60, -70], [-50, -60, -70]]
    table = pd.DataFrame(scans, columns=["a", "b", "c"]).assign(x=0.5, y=0.5, device=["p", "q", "p", "q"])
    assert cached_copies(gpfp.read_survey(table)).tolist() == [False, False, True, False]
