"""gp and hgp against stock GPflow."""

import gc

import gpflow
import numpy as np
import pandas as pd
import pytest

import gpfp
from gpfp.analysis.metrics import Z90, reading_scores
from gpfp.core.repeats import PointStatistics
from gpfp.models.batches import split_floor
from gpfp.models.kernels import Kernel
from gpfp.models.posterior import Regression
from gpfp.models.scoring import Problems

PLACES = np.random.default_rng(1).random((25, 2)) * (30, 20)


@pytest.fixture(scope="module")
def fitted(building):
    table = building(40, 4).sample(frac=0.8, random_state=0)
    return table, gpfp.fit(table, "gp", calibrate=False)


def stock_model(table, radio_map, row):
    parameters, heard = radio_map.floors[0].parameters, table.dropna(subset=radio_map.aps[row])
    length, signal, _, noise, level = parameters["hyperparameters"][row]
    data = heard[["x", "y"]].to_numpy(), heard[[radio_map.aps[row]]].to_numpy()
    mean = gpflow.mean_functions.Constant(level)
    return gpflow.models.GPR(data, gpflow.kernels.SquaredExponential(signal, length), mean, noise)


@pytest.mark.parametrize("row", [0, 5, 11])
def test_gp_equals_stock_gpflow_on_the_raw_scans(fitted, row):
    table, radio_map = fitted
    stock, ours = stock_model(table, radio_map, row), gpfp.predict(radio_map, PLACES)
    ours = ours[ours["ap"] == radio_map.aps[row]]
    mean, variance = stock.predict_y(PLACES)
    np.testing.assert_allclose(ours["mean"], mean[:, 0], atol=1e-5)
    np.testing.assert_allclose(ours["variance"], variance[:, 0], rtol=1e-5)
    np.testing.assert_allclose(ours["survey_variance"], stock.predict_f(PLACES)[1][:, 0], rtol=1e-5)
    evidences = gpfp.GP().log_marginal_likelihoods(radio_map.floors[0].parameters)
    assert evidences[row] == pytest.approx(float(stock.log_marginal_likelihood()), abs=1e-4)


def test_an_ap_comes_back_as_a_stock_model_that_predicts_the_same(fitted):
    table, radio_map = fitted
    given, stock = gpfp.as_gpflow(radio_map, radio_map.aps[3]), stock_model(table, radio_map, 3)
    assert type(given) is gpflow.models.GPR
    np.testing.assert_allclose(given.predict_y(PLACES), stock.predict_y(PLACES), rtol=1e-8)
    assert float(given.log_marginal_likelihood()) == pytest.approx(float(stock.log_marginal_likelihood()))


def test_scoring_reaches_the_optimum_of_gpflows_optimiser(fitted):
    table, radio_map = fitted
    for row in (0, 5):
        stock = stock_model(table, radio_map, row)
        gpflow.set_trainable(stock.mean_function, False)
        before = float(stock.log_marginal_likelihood())
        gpflow.optimizers.Scipy().minimize(stock.training_loss, stock.trainable_variables, compile=False)
        assert float(stock.log_marginal_likelihood()) - before < 0.1


def statistics_of(table):
    survey = gpfp.read_survey(table)
    return PointStatistics.of(survey.xy, survey.readings)


@pytest.mark.parametrize(
    "kernel",
    [
        gpflow.kernels.SquaredExponential(60, 6),
        gpflow.kernels.Matern12(60, 6),
        gpflow.kernels.Matern32(9, [3, 5]) * gpflow.kernels.RationalQuadratic(7, 8) + gpflow.kernels.Linear(0.01),
    ],
)
def test_the_gradient_equals_finite_differences(building, kernel):
    problems = Problems.of([statistics_of(building(25, 3))], [np.zeros(25, int)])
    scoring, active = gpfp.GP(kernel, gpfp.PathLoss((9, 4))).scoring, np.arange(16) == 2
    rows = np.tile([*scoring.kernel.given, np.log(2), np.log(9), *scoring.mean.given], (16, 1))
    steps = [
        scoring.evidence(problems, rows + h, active).value[2] - scoring.evidence(problems, rows - h, active).value[2]
        for h in np.eye(rows.shape[1]) * 1e-5
    ]
    np.testing.assert_allclose(scoring.evidence(problems, rows, active).gradient[2], np.ravel(steps) / 2e-5, rtol=1e-4)


def regression(floor, usual_size):
    noise = 2 + 9 * np.random.default_rng(0).random(len(floor.ap)) / floor.count
    kernel, rows = Kernel(gpflow.kernels.Matern12()), np.log([[30.0, 200.0]] * floor.ap_count)
    return Regression(kernel, rows, floor, split_floor(floor, usual_size), floor.mean + 80, noise)


def test_the_heteroscedastic_posterior_and_its_held_out_residuals_equal_gpflows(building):
    model = regression(floor := statistics_of(building(30, 2)), 1000)
    ours, own = model.posterior(PLACES), np.flatnonzero(floor.ap == 2)

    def stock(entries, at):
        x, kernel = floor.points[floor.point[entries]], gpflow.kernels.Matern12(200.0, 30.0)
        covariance = kernel(x).numpy() + np.diag(model.noise[entries])
        moments = gpflow.conditionals.base_conditional(
            kernel(x, at), covariance, kernel(at, full_cov=False), model.y[entries, None]
        )
        return [moment.numpy()[:, 0] for moment in moments]

    np.testing.assert_allclose([ours.mean[2], ours.variance[2]], stock(own, PLACES), atol=2e-3)
    mean, variance = stock(own[1:], floor.points[floor.point[own[:1]]])
    assert ours.residual[own[0]] == pytest.approx(model.y[own[0]] - mean[0], abs=1e-4)
    assert ours.residual_variance[own[0]] == pytest.approx(variance[0] + model.noise[own[0]], rel=1e-4)


def test_a_dense_floor_in_regions_is_close_to_exact(building):
    floor = statistics_of(building(700))
    exact, split = regression(floor, 10_000), regression(floor, 150)
    assert split.region.max() >= 3
    exact, split = exact.posterior(PLACES), split.posterior(PLACES)
    covered = exact.variance < 15
    assert np.abs(split.mean - exact.mean)[covered].mean() < 0.1  # dB, of about 4 that the maps are unsure by
    assert np.abs(split.variance / exact.variance - 1)[covered].mean() < 0.01


def test_hgp_follows_noise_that_varies_and_its_intervals_hold():
    def survey(seed):
        random = np.random.default_rng(seed)
        xy = np.repeat(random.random((120, 2)) * 20, 8, axis=0)
        readings = {f"ap_{n}": -60 - xy[:, n % 2] + random.normal(0, np.where(xy[:, 0] < 10, 1, 5)) for n in range(4)}
        return pd.DataFrame({"x": xy[:, 0], "y": xy[:, 1], **readings})

    maps = {model: gpfp.fit(survey(0), model, calibrate=False) for model in ("gp", "hgp")}
    quiet, loud = gpfp.predict(maps["hgp"], [[3, 10], [17, 10]]).groupby("x")["variance"].mean()
    assert loud > 2.5 * quiet
    scores = {model: reading_scores(radio_map, survey(1)) for model, radio_map in maps.items()}
    assert scores["hgp"]["log_density"].mean() > scores["gp"]["log_density"].mean() + 0.1
    assert 0.86 < (scores["hgp"]["z"].abs() < Z90).mean() < 0.95


def awkward_surveys():
    random = np.random.default_rng(0)
    line = pd.DataFrame({"x": np.arange(12.0), "y": 3.0, "a": -50 - np.arange(12.0), "b": -70.0, "c": np.nan})
    line.loc[4, "c"] = -80
    cloud = pd.DataFrame({"x": random.random(40) * 9, "y": random.random(40) * 9, "a": random.normal(-60, 4, 40)})
    return {
        "a line, a constant AP and one heard once": line,
        "duplicate and nearly duplicate points": pd.concat([line, line, line.assign(x=line["x"] + 1e-9)]),
        "coordinates in the millions": cloud.assign(x=cloud["x"] + 5e5, y=cloud["y"] + 4.9e6),
        "one point": cloud.assign(x=1.0, y=2.0),
        "one scan": line[:1],
        "constant readings": cloud.assign(a=-60.0),
        "a stray point": pd.concat([cloud, cloud[:1].assign(x=3e6)]),
    }


@pytest.mark.parametrize("model", ["gp", "hgp", "dgp"])
@pytest.mark.parametrize("name", awkward_surveys())
def test_awkward_surveys_give_finite_maps_and_fixes(name, model, monkeypatch):
    table = awkward_surveys()[name]
    radio_map = gpfp.fit(table, model)
    floor = radio_map.floors[0]
    assert np.isfinite(floor.mean).all() and (floor.variance > 0).all() and np.isfinite(floor.variance).all()
    assert len(floor.cells) < 10_000
    assert gpfp.locate(radio_map, table)[["x", "y", "radius90"]].notna().all(axis=None)


def test_a_shift_of_the_coordinates_changes_no_prediction(building):
    table, shift = building(40, 2), np.array([-7000.0, 4.9e6])
    here, there = (
        gpfp.predict(
            gpfp.fit(table.assign(x=table["x"] + dx, y=table["y"] + dy), "gp", calibrate=False),
            np.add(PLACES, (dx, dy)),
        )
        for dx, dy in (0 * shift, shift)
    )
    np.testing.assert_allclose(there[["mean", "variance"]], here[["mean", "variance"]], rtol=1e-5)


@pytest.mark.parametrize("model", ["gp", "hgp", "dgp"])
def test_later_fits_trace_nothing_and_keep_no_tensors(building, model, monkeypatch):
    import tensorflow as tf

    def live_after(points):
        gpfp.fit(building(points, 2), model, calibrate=False)
        gc.collect()
        return sum(issubclass(type(thing), tf.Graph | tf.Variable | tf.Tensor) for thing in gc.get_objects())

    first = live_after(20)
    assert live_after(45) <= first


@pytest.mark.parametrize("model", ["gp", "hgp", "dgp"])
def test_equal_repeats_of_a_weak_ap_do_not_make_its_variance_vanish(building, model, monkeypatch):
    table = building(12, 15).iloc[:, :6].assign(weak=lambda scans: np.where(scans.index < 45, -91.0, np.nan))
    assert gpfp.fit(table, model, calibrate=False).floors[0].noise_variance[-1].min() > 0.1
