import gpflow
import numpy as np
import pytest
import tensorflow as tf

import gpfp
from gpfp.datasets.chessboard import simulate_chessboard
from gpfp.models import deep_layers
from gpfp.models.deep_training import architecture, predictor
from gpfp.report.demo import variance_correlation


def random_gp(random, name, outputs, inducing=6):
    return {
        f"{name}_inducing": random.normal(size=(1, inducing, 2)),
        f"{name}_log_length": random.normal(0, 0.2, (1, 2)),
        f"{name}_log_scale": random.normal(-1, 0.2, (1, outputs)),
        f"{name}_q_mu": random.normal(size=(1, inducing, outputs)),
        f"{name}_q_log_sd": random.normal(-1, 0.2, (1, inducing, outputs)),
    }


def one_layer(random):
    return random_gp(random, "signal", 1) | {
        "signal_q_lower": random.normal(0, 0.2, (1, 6, 6)),
        "bias": np.array([[0.3, -0.8]]),
    }


def test_the_bound_with_one_layer_and_constant_noise_equals_svgps():
    random = np.random.default_rng(0)
    model, x, y = one_layer(random), random.normal(size=(9, 2)), random.normal(size=(9, 4))
    data = {"x": x, "mean": y.mean(1), "count": np.full(9, 4.0), "scatter": 4 * y.var(1), "weight": np.ones(9)}
    ours = deep_layers.bound(*tf.nest.map_structure(tf.constant, (model, {k: v[None] for k, v in data.items()})), None)
    variance = np.exp(2 * model["signal_log_scale"][0, 0])
    stock = gpflow.models.SVGP(
        gpflow.kernels.SquaredExponential(variance, np.exp(model["signal_log_length"][0])),
        gpflow.likelihoods.Gaussian(np.exp(-0.8)),
        model["signal_inducing"][0],
        mean_function=gpflow.mean_functions.Constant(0.3),
        q_mu=model["signal_q_mu"][0],
        q_sqrt=np.tril(model["signal_q_lower"], -1) + np.diag(np.exp(model["signal_q_log_sd"][0, :, 0])),
    )
    with gpflow.config.as_context(gpflow.config.Config(jitter=deep_layers.JITTER * variance)):
        expected = stock.elbo((np.repeat(x, 4, axis=0), y.reshape(-1, 1)))
    assert float(ours) == pytest.approx(float(expected), rel=1e-9)


def test_the_bound_with_sure_variances_is_the_density_of_correlated_repeats():
    from scipy.stats import multivariate_normal

    random = np.random.default_rng(1)
    model = one_layer(random) | random_gp(random, "noise", 2) | {"bias": np.array([[0.3, -0.8, -0.2]])}
    model["signal_log_scale"][:] = model["noise_log_scale"][:] = -30
    y = random.normal(size=5)
    data = {"x": [0.0, 0.0], "mean": y.mean(), "count": 5.0, "scatter": 5 * y.var(), "weight": 1.0}
    model, data = tf.nest.map_structure(tf.constant, (model, {k: np.array([[v]]) for k, v in data.items()}))
    expected = multivariate_normal(np.full(5, 0.3), np.exp(-0.8) * np.eye(5) + np.exp(-0.2)).logpdf(y)
    assert float(deep_layers.bound(model, data, None) + deep_layers.divergence(model)) == pytest.approx(expected)


def test_predictions_hold_the_hidden_layers_spread_as_sampling_finds_it():
    random = np.random.default_rng(2)
    model = one_layer(random) | random_gp(random, "hidden0", 2)
    model["signal_log_scale"][:], model["signal_q_log_sd"][:], model["signal_q_lower"][:] = 1, -3, 0
    model["hidden0_log_scale"][:], model["signal_q_mu"] = -2, 10 * model["signal_q_mu"]
    model, x = {name: values.astype("f4") for name, values in model.items()}, np.float32([[[0.2, -0.1]]])
    mean, variance, *_ = predictor(architecture(model))(model, x).numpy().ravel()
    draws = random.normal(size=(1, 1, 40_000, 2)).astype("f4")
    sampled = deep_layers.propagate(tf.nest.map_structure(tf.constant, model), tf.constant(x.repeat(40_000, 1)), draws)
    spread = sampled.signal.numpy().var()
    assert spread > 0.1 * variance
    assert mean == pytest.approx(sampled.signal.numpy().mean(), abs=0.05)
    assert variance == pytest.approx(spread + sampled.signal_variance.numpy().mean(), rel=0.05)


def test_on_the_chessboard_the_variance_follows_the_truth_and_positions_better_than_gp():
    board = simulate_chessboard(seed=3, test_scans=30)
    maps = {model: gpfp.fit(board.train, model, cell=1, calibrate=False) for model in ("gp", "dgp")}
    error = {
        name: gpfp.evaluate(gpfp.locate(m, board.test, "gaussian", "map"), board.test)["mean"]
        for name, m in maps.items()
    }
    assert len(maps["dgp"].floors[0].cells) == 81
    assert variance_correlation(maps["dgp"], board.true_map) > 0.9
    assert error["dgp"] < 1.35 < error["gp"]


def test_a_seed_repeats_and_the_architectures_differ(monkeypatch):
    monkeypatch.setattr("gpfp.models.dgp.MOST_STEPS", 40)
    train = simulate_chessboard().train

    def floor(**settings):
        return gpfp.fit(train, "dgp", cell=1, calibrate=False, **settings).floors[0]

    first, deeper = floor(seed=1), floor(layers=3, noise="constant")
    np.testing.assert_array_equal(first.variance, floor(seed=1).variance)
    assert not np.array_equal(first.variance, floor(seed=2).variance)
    assert "m32_hidden1_q_mu" in deeper.parameters and "m32_hidden1_q_mu" not in first.parameters
    assert np.ptp(deeper.noise_variance, axis=1).max() == 0 < np.ptp(first.noise_variance, axis=1).min()
