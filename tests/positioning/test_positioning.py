"""Likelihoods, priors and estimators against brute force."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import optimize, stats
from scipy.spatial.distance import cdist
from scipy.special import softmax

import gpfp
from gpfp.positioning.priors import Mask, PerScan

NAMES = [f"tx{n}" for n in range(6)]


def grid(side):
    axis, random = np.arange(float(side)), np.random.default_rng(0)
    x, y = np.meshgrid(axis, axis)
    mean = [-40 - 30 * np.log10(1 + np.hypot(x - a, y - b)) for a, b in random.random((6, 2)) * side]
    return xr.DataArray(
        np.round(mean + random.normal(0, 1, np.shape(mean))), {"ap": NAMES, "y": axis, "x": axis}, ("ap", "y", "x")
    )


def draw(radio_map, count, noise=2.0, bias=0.0):
    floor, random = radio_map.floors[0], np.random.default_rng(1)
    cell = random.integers(len(floor.cells), size=count)
    rss = np.round(floor.mean.T[cell] + random.normal(bias, noise, (count, 6)))
    rss[:, 1:][random.random((count, 5)) < 0.3] = np.nan
    return pd.DataFrame(rss.astype(float), columns=NAMES).assign(x=floor.cells[cell, 0], y=floor.cells[cell, 1])


@pytest.fixture(scope="module")
def imported():
    return gpfp.import_map(grid(15), labelled=draw(gpfp.import_map(grid(15), 5), 300, bias=1.5), noise_variance=5)


def log_likelihood(radio_map, scans, name="gaussian"):
    floor, mismatch = radio_map.floors[0], radio_map.mismatch
    z = scans[list(radio_map.aps)].to_numpy()[:, :, None] - floor.mean
    if name == "histogram":
        table = mismatch.log_histogram(200)
        return np.where(np.isnan(z), 0, table[np.nan_to_num(z - mismatch.first_bin + 200).round().astype(int)]).sum(1)
    mean, variance = (mismatch.mean, mismatch.variance) if name == "mismatch" else (0, floor.variance)
    return np.nansum(stats.norm(mean, np.sqrt(variance, dtype=float)).logpdf(z), axis=1)


def xy(fixes):
    return fixes[["x", "y"]].to_numpy()


@pytest.mark.parametrize("name", ["gaussian", "mismatch", "histogram"])
def test_the_posterior_mean_equals_equation_3(imported, name):
    scans, cells = draw(imported, 30), imported.floors[0].cells
    inside = (cells >= (2, 3)).all(1) & (cells <= (11, 14)).all(1)
    posterior = softmax(np.where(inside, log_likelihood(imported, scans, name), -np.inf), axis=1)
    positioner = gpfp.Positioner(imported, name, "mean", "window:2,3,11,14")
    np.testing.assert_allclose(xy(positioner.locate(scans)), posterior @ cells, atol=1e-3)
    np.testing.assert_allclose(positioner.posterior(scans), posterior, atol=1e-4)


@pytest.mark.parametrize("priors", [[], ["window:10,20,90,70"]])
def test_skipping_tiles_changes_no_fix(priors):
    radio_map = gpfp.import_map(grid(110), 5)
    scans, cells = draw(radio_map, 40), radio_map.floors[0].cells
    inside = (cells >= (10, 20)).all(1) & (cells <= (90, 70)).all(1) | (not priors)
    expected = softmax(np.where(inside, log_likelihood(radio_map, scans), -np.inf), axis=1) @ cells
    np.testing.assert_allclose(xy(gpfp.locate(radio_map, scans, "gaussian", "mean", priors)), expected, atol=5e-3)


def test_map_is_the_dgp_papers_equation_4_and_flat_is_least_squares(one_floor_map, building):
    scans, floor = building(40, seed=5), one_floor_map.floors[0]
    expected = floor.cells[log_likelihood(one_floor_map, scans).argmax(axis=1)]
    np.testing.assert_array_equal(xy(gpfp.locate(one_floor_map, scans, "gaussian", "map")), expected)
    squares = np.nansum((scans[list(one_floor_map.aps)].to_numpy()[:, :, None] - floor.mean) ** 2, axis=1)
    np.testing.assert_array_equal(xy(gpfp.locate(one_floor_map, scans, "flat", "map")), floor.cells[squares.argmin(1)])


def test_the_median_minimises_the_expected_distance_and_the_radius_holds_90_percent(imported):
    scans, cells = draw(imported, 15), imported.floors[0].cells
    fixes = gpfp.locate(imported, scans, "gaussian", "median")
    for posterior, fix, radius in zip(
        softmax(log_likelihood(imported, scans), axis=1), xy(fixes), fixes["radius90"], strict=True
    ):

        def cost(at, posterior=posterior):
            return posterior @ np.sqrt(np.square(cells - at).sum(axis=1) + 0.25)

        assert cost(fix) < optimize.minimize(cost, posterior @ cells).fun * 1.005
        away = np.sqrt(np.square(cells - fix).sum(axis=1) + 0.25)
        assert posterior[away <= radius].sum() >= 0.895 > posterior[away <= 0.97 * radius].sum() - 0.01


def test_the_mismatch_is_learned_and_an_unseen_one_leaves_a_posterior(imported):
    assert imported.mismatch.mean == pytest.approx(1.5, abs=0.2)
    assert imported.mismatch.variance == pytest.approx(4.1, rel=0.15)
    scan = draw(imported, 1).assign(tx0=-5.0)
    assert gpfp.Positioner(imported, "histogram").posterior(scan).sum() == pytest.approx(1, abs=1e-4)


def test_priors_combine_by_product(imported):
    scans, cells = draw(imported, 3)[["tx0"]], imported.floors[0].cells
    priors = ["polygon:0,0,14,0,0,14", Mask(lambda at: at[:, 1] >= 2), PerScan(lambda scan, at: at[:, 0] >= scan)]
    posterior = gpfp.Positioner(imported, "histogram", priors=priors).posterior(scans).to_numpy()
    allowed = (cells.sum(axis=1) <= 14) & (cells[:, 1] >= 2) & (cells[:, 0] >= np.arange(3)[:, None])
    np.testing.assert_array_equal(posterior > 0, allowed)


def test_the_strongest_prior_keeps_the_cells_with_that_set_or_else_the_nearest_to_it():
    radio_map = gpfp.import_map(grid(15) + np.arange(6)[:, None, None] / 10, 1e6)
    ranks = np.argsort(-radio_map.floors[0].mean, axis=0)[:2].T
    positioner = gpfp.Positioner(radio_map, priors="strongest")
    pairs = [(a, b) for a in range(6) for b in range(a)]
    overlaps = [np.isin(ranks, pair).sum(axis=1) for pair in pairs]
    assert {overlap.max() for overlap in overlaps} == {1, 2}
    for pair, overlap in zip(pairs, overlaps, strict=True):
        posterior = positioner.posterior(pd.DataFrame({NAMES[ap]: [-60.0] for ap in pair}))[0]
        np.testing.assert_array_equal(posterior > 0, overlap == overlap.max())


def test_the_soft_strongest_prior_helps_when_only_the_strongest_is_reported(imported):
    scans = draw(imported, 300)
    rss = imported.floors[0].mean.T[(15 * scans["x"] + scans["y"]).astype(int)] + np.random.default_rng(0).normal(
        0, 2.2, (300, 6)
    )
    scans[NAMES] = np.where(rss == rss.max(axis=1, keepdims=True), rss, np.nan)
    plain, soft = (
        gpfp.evaluate(gpfp.locate(imported, scans, "gaussian", "mean", p), scans)["rmse"]
        for p in ([], ["strongest-soft"])
    )
    assert soft < 0.95 * plain


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"priors": "window:1,2,3"}, "cannot read the prior"),
        ({"priors": "window:100,100,200,200"}, "allow no cell"),
        ({"estimator": "mode"}, "median, mean, map"),
    ],
)
def test_bad_choices_are_named(imported, choices, message):
    with pytest.raises(gpfp.InputError, match=message):
        gpfp.Positioner(imported, **choices)
    with pytest.raises(gpfp.InputError, match="labelled="):
        gpfp.Positioner(replace(imported, mismatch=None), "histogram")


def test_an_imported_grid_fills_the_noise_floor_and_interpolates():
    table = pd.DataFrame({"x": [0.0, 2, 0, 2], "y": [0.0, 0, 2, 2], "a": [-50, -60, -70, np.nan], "b": -90.0})
    radio_map = gpfp.import_map(table, 4)
    predicted = gpfp.predict(radio_map, [[2, 2], [1, 0], [1, 1], [-5, 0]]).query("ap == 'a'")
    assert predicted["mean"].tolist() == [-90, -55, -67.5, -50]
    assert (predicted["variance"] == 4).all() and radio_map.cell == 2
    with pytest.raises(gpfp.InputError, match="several rows"):
        gpfp.import_map(pd.concat([table, table]), 4)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "sorensen", "sorensen-powed"])
def test_knn_equals_brute_force(building, metric):
    train, test = building(80), building(20, seed=1)
    train.iloc[:, 2:] += np.random.default_rng(0).random((80, 16)) / 2  # no ties
    zero, power = train.iloc[:, 2:].min(axis=None) - 1, np.e if metric.endswith("powed") else 1
    a, b = (np.nan_to_num(np.maximum(part.iloc[:, 2:].to_numpy() - zero, 0)) ** power for part in (test, train))
    distance = cdist(a, b, {"euclidean": "euclidean", "manhattan": "cityblock"}.get(metric, "braycurtis"))
    distance[:, train["x"] > 20] = np.inf
    near = np.argsort(distance, axis=1)[:, :3]
    weight = 1 / np.take_along_axis(distance, near, 1)
    expected = (xy(train)[near] * weight[..., None]).sum(1) / weight.sum(1)[:, None]
    np.testing.assert_allclose(xy(gpfp.knn(train, test, 3, metric, (0, 0, 20, 20))), expected, atol=1e-3)


def test_knn_on_an_imported_map_compares_only_the_reported_transmitters(imported):
    scans, floor = draw(imported, 20), imported.floors[0]
    scans[NAMES] = scans[NAMES].clip(lower=imported.weak)
    squares = np.nansum((scans[NAMES].to_numpy()[:, :, None] - floor.mean) ** 2, axis=1)
    np.testing.assert_allclose(xy(gpfp.knn(imported, scans, 1, "euclidean")), floor.cells[squares.argmin(axis=1)])
