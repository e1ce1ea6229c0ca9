"""A researcher's own kernels, means and models, against stock GPflow."""

import pickle

import gpflow
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from gpflow import functions, kernels

import gpfp
from gpfp.cli import main

PLACES = np.random.default_rng(1).random((25, 2)) * (30, 20)


class Cauchy(kernels.IsotropicStationary):
    traces = 0

    def K_r2(self, r2):
        type(self).traces += not tf.executing_eagerly()
        return self.variance / (1 + r2)


@pytest.fixture(scope="module")
def table(building):
    return building(45, 2).iloc[:, :6]


def readings_of(table, ap):
    heard = table.dropna(subset=ap)
    return heard[["x", "y"]].to_numpy(), heard[[ap]].to_numpy()


def moments(radio_map, ap, places=PLACES):
    return gpfp.predict(radio_map, places).query("ap == @ap")[["mean", "variance"]].to_numpy().T


def test_a_sum_kernel_with_ard_and_a_linear_mean_reaches_stock_gpflows_marginal_likelihood(building):
    def parts():
        kernel = kernels.Matern32(9, [3, 3]) + kernels.SquaredExponential(40, [12, 12])
        return kernel, functions.Linear(np.zeros((2, 1)), -70.0)

    table = building(70, 2).iloc[:, :5]
    radio_map = gpfp.fit(table, gpfp.GP(*parts()), calibrate=False)
    for ap in radio_map.aps:
        stock = gpflow.models.GPR(readings_of(table, ap), *parts(), noise_variance=9)
        gpflow.optimizers.Scipy().minimize(stock.training_loss, stock.trainable_variables)
        ours = gpfp.as_gpflow(radio_map, ap)
        on_raw_scans = gpflow.models.GPR(stock.data, ours.kernel, ours.mean_function, likelihood=ours.likelihood)
        # Our weak priors keep lengths finite that stock GPflow sends to infinity, at the price of about a nat.
        assert float(on_raw_scans.log_marginal_likelihood()) > float(stock.log_marginal_likelihood()) - 1.5
        np.testing.assert_allclose(moments(radio_map, ap), np.squeeze(on_raw_scans.predict_y(PLACES)), rtol=1e-5)


@pytest.mark.parametrize("model", [gpfp.GP, gpfp.HeteroscedasticGP])
@pytest.mark.parametrize("kind", [kernels.Matern32, Cauchy])
def test_a_prior_moves_a_length_scale_and_a_fixed_parameter_stays(table, model, kind):
    kernel = kind(variance=33.0)
    free = gpfp.hyperparameters(gpfp.fit(table, model(kernel), calibrate=False))
    kernel.lengthscales.prior = tfp.distributions.LogNormal(np.log(2.0), 0.02)
    gpflow.set_trainable(kernel.variance, False)
    held = gpfp.hyperparameters(gpfp.fit(table, model(kernel), calibrate=False))
    assert free["kernel.lengthscales"].min() > 4
    np.testing.assert_allclose(held["kernel.lengthscales"], 2, rtol=0.2)
    np.testing.assert_allclose(held["kernel.variance"], 33)
    assert float(kernel.lengthscales.numpy()) == pytest.approx(1) and kernel.lengthscales.trainable


def test_with_priors_the_fit_is_gpflows_most_probable_one(table):
    kernel, mean = kernels.Matern52(30, 5), functions.Constant(-70.0)
    kernel.lengthscales.prior, kernel.variance.prior = tfp.distributions.Gamma(np.float64(20), 4), None
    mean.c.prior = tfp.distributions.Normal(np.float64(-60), 1)
    ours = gpfp.as_gpflow(gpfp.fit(table, gpfp.GP(kernel, mean), calibrate=False), "ap_00")
    before = float(ours.log_posterior_density())
    gpflow.optimizers.Scipy().minimize(ours.training_loss, ours.trainable_variables)
    assert float(ours.log_posterior_density()) - before < 0.1


def test_a_kernel_of_ones_own_is_traced_as_often_for_many_aps_as_for_few(building):
    def traces(aps):
        Cauchy.traces = 0
        gpfp.fit(building(25).iloc[:, : 2 + aps], gpfp.GP(Cauchy()), calibrate=False)
        return Cauchy.traces

    assert 0 < traces(2) == traces(16)


@pytest.mark.parametrize(
    "model",
    [
        "gp",
        "hgp",
        gpfp.DeepGP(),
        gpfp.DeepGP(kernels.Matern12() + kernels.RBF(lengthscales=[9, 9]), layers=3, steps=20),
        gpfp.DeepGP(kernels.Matern32(), gpfp.PathLoss(), 1, 8, "constant", 30),
    ],
    ids=repr,
)
def test_as_gpflow_predicts_as_the_map_does_after_saving(table, model, tmp_path):
    (fitted := gpfp.fit(table, model, calibrate=False)).save(tmp_path / "map.nc")
    given, places = gpfp.as_gpflow(tmp_path / "map.nc", "ap_01"), np.vstack([PLACES, table[["x", "y"]][:9] + 0.1])
    assert isinstance(given, gpflow.models.GPModel) and np.isfinite(given.training_loss())
    np.testing.assert_allclose(np.squeeze(given.predict_y(places)), moments(fitted, "ap_01", places), rtol=0.002)
    with tf.GradientTape() as tape:
        tape.watch(at := tf.constant(PLACES))
        mean = given.predict_f(at)[0]
    slope = (
        moments(fitted, "ap_01", np.add(PLACES, (0.01, 0)))[0] - moments(fitted, "ap_01", PLACES - (0.01, 0))[0]
    ) / 0.02
    assert np.quantile(np.abs(tape.gradient(mean, at)[:, 0] - slope), 0.9) < 0.01  # an offset ends in a small step


def test_as_gpflow_follows_a_dense_floors_regions(building):
    radio_map = gpfp.fit(building(500).iloc[:, :5], calibrate=False)
    assert radio_map.floors[0].parameters["region"].max() > 2
    given = gpfp.as_gpflow(radio_map, "ap_00")
    np.testing.assert_allclose(np.squeeze(given.predict_y(PLACES)), moments(radio_map, "ap_00"), rtol=0.002)


@pytest.mark.parametrize(
    ("kernel", "mean", "rebuilt"),
    [
        (kernels.Matern12(active_dims=[0]) * kernels.RationalQuadratic() + kernels.White(), functions.Linear(), True),
        (Cauchy(), functions.Constant(), False),
    ],
)
def test_a_saved_map_rebuilds_gpflows_classes_and_else_predicts_from_its_grid(table, tmp_path, kernel, mean, rebuilt):
    model = pickle.loads(pickle.dumps(gpfp.HeteroscedasticGP(kernel, mean)))  # as Dask and joblib send it
    (fitted := gpfp.fit(table, model, calibrate=False)).save(tmp_path / "map.nc")
    loaded, inside = gpfp.load(tmp_path / "map.nc"), table[["x", "y"]].to_numpy()[::3] * 0.5 + (7, 5)
    np.testing.assert_allclose(*(moments(m, "ap_00", inside) for m in (loaded, fitted)), rtol=1e-9 if rebuilt else 0.1)
    pd.testing.assert_frame_equal(gpfp.hyperparameters(loaded), gpfp.hyperparameters(fitted))
    if not rebuilt:
        with pytest.raises(gpfp.InputError, match="your own code"):
            gpfp.as_gpflow(loaded, "ap_00")


def test_a_custom_model_gets_the_heard_readings_and_a_calibrated_map(building, tmp_path):
    table, test, seen = building(60, 2).iloc[:, :7], building(200, seed=4).iloc[:, :7], []
    kernel = kernels.Matern32(50, 10)

    def build(X, Y):
        seen.append((X, Y))
        model = gpflow.models.SGPR((X, Y), kernel, X[::6], mean_function=functions.Constant(-75), noise_variance=9)
        gpflow.set_trainable(model.inducing_variable, False)
        return model

    (custom := gpfp.fit(table, gpfp.CustomModel(build, steps=15))).save(tmp_path / "map.nc")
    np.testing.assert_array_equal(np.hstack(seen[0]), np.hstack(readings_of(table, "ap_00")))
    assert float(kernel.variance.numpy()) == pytest.approx(50) and custom.calibration.held_out
    assert type(gpfp.as_gpflow(custom, "ap_00")) is gpflow.models.SGPR
    np.testing.assert_allclose(np.squeeze(gpfp.as_gpflow(custom, "ap_00").predict_y(PLACES)), moments(custom, "ap_00"))
    pd.testing.assert_frame_equal(gpfp.locate(tmp_path / "map.nc", test), fixes := gpfp.locate(custom, test))
    assert gpfp.evaluate(fixes, test)["mean"] < 1.15 * gpfp.evaluate(gpfp.locate(gpfp.fit(table), test), test)["mean"]
    assert gpfp.hyperparameters(tmp_path / "map.nc")["kernel.lengthscales"].nunique() == 5


def test_models_that_take_their_data_from_outside_are_trained_and_reported(table, tmp_path):
    def build(X, Y):
        parts = kernels.RBF(50, 10), gpflow.likelihoods.Gaussian(9), X[::12]
        return gpflow.models.SVGP(*parts, mean_function=functions.Constant(Y.mean()), num_data=len(X))

    result = gpfp.compare(
        *gpfp.split(table.iloc[:, :4]), models={"<b>svgp": gpfp.CustomModel(build, 20), "usual": "hgp"}
    )
    assert result.readings["<b>svgp"]["log_density"].mean() > result.readings["usual"]["log_density"].mean() - 0.5
    assert gpfp.write_report(result, tmp_path / "report.html")["recommended"] in result.maps
    assert "<b>svgp" not in (tmp_path / "report.html").read_text()


def test_the_command_line_offers_kernels_and_means(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("s.csv", index=False)
    options = "--model gp --kernel Matern12+rbf-ard --mean path-loss --no-calibrate --hyperparameters h.csv"
    assert main(f"fit s.csv -o m.nc {options}".split()) == 0
    found = pd.read_csv("h.csv")
    assert {"kernel.kernels[1].lengthscales[1]", "mean_function.exponent"} <= set(found) and len(found) == 4
    truth = np.random.default_rng(99).random((4, 2)) * (30, 20)
    assert np.median(np.hypot(*(found.filter(like="position").to_numpy() - truth).T)) < 3
    assert main(["fit", "s.csv", "-o", "n.nc", "--kernel", "matern"]) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda table: gpfp.GP("rbf"), "must be a GPflow kernel"),
        (lambda table: gpfp.GP(kernels.RBF(lengthscales=[1, 1, 1])), "must take positions"),
        (lambda table: gpfp.DeepGP(inducing=5000), "at most 200"),
        (lambda table: gpfp.fit(table, gpfp.GP(), kernel="rbf"), "goes with a model's name"),
        (lambda table: gpfp.fit(table, gpfp.CustomModel(lambda X, Y: X)), "must return a GPflow model"),
        (lambda table: gpfp.fit(table, gpfp.CustomModel(lambda X, Y: X[999])), "failed for an AP"),
        (lambda table: gpfp.compare(table, models=[gpfp.GP(), gpfp.GP()]), "its own name"),
    ],
)
def test_a_wrong_model_is_refused_with_its_cause(table, call, message):
    with pytest.raises(gpfp.InputError, match=message):
        call(table)
