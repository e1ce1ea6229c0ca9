from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import gpfp
from gpfp.core.repeats import cached_copies
from gpfp.datasets.office import simulate_office


def survey_of(scans, rss):
    return gpfp.Survey.from_dense(scans, rss, [f"ap_{n}" for n in range(rss.shape[1])])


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


def test_the_statistic_is_that_of_its_definition_and_is_corrected_for_many_tests(repeats):
    small = repeats.groupby("x").head(6)
    groups = [group.to_numpy() for _, group in small.groupby("x")["varied"]]
    fours = np.array([list(permutations(group, 4)) for group in groups]).T
    first, sharing, apart = abs(fours[0] - fours[1]), abs(fours[0] - fours[2]), abs(fours[2] - fours[3])
    one, both = (np.mean(first * other) - np.mean(first * apart) for other in (sharing, first))
    row = levene(small).loc["varied"]
    assert row["statistic"] == pytest.approx(first.mean(axis=0).var(ddof=1) / ((4 * 4 * one + 2 * both) / 30))
    assert row["spread"] == pytest.approx(first.mean() * np.sqrt(np.pi) / 2)
    table = levene(repeats)
    assert table["p_adjusted"].min() == pytest.approx(3 * table["p_value"].min())
    assert table["heteroscedastic"].to_dict() == {"varied": True, "even": False, "third": False}


def test_with_large_groups_it_agrees_with_scipys_and_finds_the_effect_size():
    random, point = np.random.default_rng(0), np.repeat(np.arange(40), 100)
    spread = 3 * 2 ** (stats.norm.ppf((point + 0.5) / 40) / (2 * stats.norm.ppf(0.9)))
    rss = random.normal(-60, np.column_stack([spread, np.full((len(point), 30), 3)]))
    table = levene(survey_of(pd.DataFrame({"x": point * 1.0, "y": 0.0}), rss))
    scipys = stats.levene(*rss.reshape(40, 100, -1), center="median")
    np.testing.assert_allclose(table["statistic"], scipys.statistic, rtol=0.3)
    assert np.corrcoef(table["statistic"][1:], scipys.statistic[1:])[0, 1] > 0.9
    assert table["spread_ratio"].iloc[0] == pytest.approx(2, rel=0.1) and table["spread_ratio"][1:].max() < 1.2


@pytest.mark.parametrize(("points", "fewest", "most"), [(9, 5, 5), (40, 5, 10)])
@pytest.mark.parametrize("fading", [False, True])
def test_it_has_its_stated_size_with_repeats(points, fewest, most, fading):
    random = np.random.default_rng(0)
    point = np.repeat(np.arange(points), random.integers(fewest, most + 1, points))
    shape = len(point), 2000
    noise = 10 * np.log10(random.exponential(size=shape)) if fading else random.normal(0, 2, shape)
    rss = (random.uniform(-80, -40, (points, 2000))[point] + noise).round()
    assert 0.03 < (levene(survey_of(pd.DataFrame({"x": point * 1.0, "y": 0.0}), rss))["p_value"] < 0.05).mean() < 0.07


def test_it_has_its_stated_size_along_walks_and_finds_the_offices_corridor():
    office, random = simulate_office(), np.random.default_rng(0)
    assert levene(office.train)["heteroscedastic"].all()
    walk = office.train.take(slice(250))
    distance = np.linalg.norm(walk.xy[:, None] - random.random((600, 2)) * (45, 14), axis=2)
    shadowing = np.linalg.cholesky(16 * np.exp(-cdist(walk.xy, walk.xy) / 6) + 1e-6 * np.eye(250))
    rss = random.normal(-35 - 25 * np.log10(np.hypot(distance, 1)), 2) + shadowing @ random.normal(size=(250, 600))
    assert 0.03 < (levene(survey_of(walk.scans, rss.round()))["p_value"] < 0.05).mean() < 0.07


@pytest.mark.parametrize("layout", ["walks", "untimed walks", "lattice", "copies"])
def test_mirroring_and_shuffling_change_nothing(layout, building, repeats):
    walks = simulate_office().train.to_frame()
    table = {
        "walks": walks,
        "untimed walks": walks.drop(columns=["time", "trajectory"]),
        "lattice": building(np.mgrid[:30:2, :20:2].reshape(2, -1).T),
        "copies": repeats.loc[repeats.index.repeat(3)],
    }[layout]
    for changed in (table.assign(x=100.3 - table["x"]), table.assign(y=-table["y"]).sample(frac=1, random_state=0)):
        pd.testing.assert_frame_equal(levene(changed), levene(table))


def test_a_long_stop_is_one_place():
    random, walks = np.random.default_rng(0), simulate_office().train.to_frame()
    parked = walks.iloc[[-1] * 600].assign(time=walks["time"].max() + 1 + np.arange(600))
    parked.iloc[:, 4:] += random.integers(-1, 2, (600, 11))
    pd.testing.assert_frame_equal(levene(pd.concat([walks, parked])), levene(walks))


def test_each_floor_is_tested_alone(repeats):
    upstairs = repeats.assign(floor=2, varied=repeats["even"], even=3 * repeats["even"] + 150)
    table = levene(pd.concat([repeats.assign(floor=1), upstairs]))
    assert table.loc[table["heteroscedastic"], "floor"].to_dict() == {"varied": 1}
    assert table[table["floor"] == 1]["p_value"].tolist() == pytest.approx(levene(repeats)["p_value"].tolist())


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
