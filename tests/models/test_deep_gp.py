import gpflow
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy import sparse, stats
from scipy.optimize import minimize

import gpfp
from gpfp.core.repeats import PointStatistics
from gpfp.datasets.chessboard import simulate_chessboard
from gpfp.models import hidden_layers
from gpfp.models.inducing import JITTER, Inducing
from gpfp.models.variance_fields import USUAL_SD, Design, Field
from gpfp.report.demo import variance_correlation

LATTICE = np.stack(np.meshgrid(np.arange(0.0, 24, 2), np.arange(0.0, 16, 2)), axis=-1).reshape(-1, 2)


def scans(mean, sd, repeats, seed=0):
    """Of APs whose means and standard deviations at the lattice's points are [APs, points]."""
    rss = np.random.default_rng(seed).normal(*(np.repeat(v.T, repeats, 0) for v in np.broadcast_arrays(mean, sd)))
    x, y = np.repeat(LATTICE, repeats, 0).T
    return pd.DataFrame(rss).add_prefix("ap_").assign(x=x, y=y)


def path_loss(count):
    places = np.random.default_rng(5).random((count, 1, 2)) * (24, 16)
    return -40 - 25 * np.log10(np.hypot(np.linalg.norm(places - LATTICE, axis=2), 2.5))


def test_a_hidden_layer_has_the_mean_of_gpflows_sparse_gp():
    random = np.random.default_rng(0)
    inducing, weights, x = Inducing.over(LATTICE, 12), random.normal(size=(1, 12, 2)), random.random((9, 2)) * 16
    kernel = gpflow.kernels.SquaredExponential(lengthscales=inducing.length)
    with gpflow.config.as_context(gpflow.config.Config(jitter=JITTER)):
        identity = gpflow.functions.Identity()
        layer = gpflow.models.SVGP(
            kernel, None, inducing.points, mean_function=identity, num_latent_gps=2, q_mu=weights[0]
        )
        np.testing.assert_allclose(hidden_layers.bent(inducing, weights, x), layer.predict_f(x)[0], atol=1e-8)


def test_the_bound_is_the_density_at_the_drawn_points_less_the_divergence():
    random, kernel = np.random.default_rng(1), gpflow.kernels.Matern32(9, 6)
    inducing, variational = Inducing.over(LATTICE, 5), tf.constant(random.normal(0, 0.3, (1, 11, 2)))
    x, y, draws = random.random((2, 7, 2)) * 16, random.normal(0, 3, (2, 7)), random.normal(size=(1, 2, 5, 2))
    real = np.arange(7) < np.array([[7], [4]])
    blocks = hidden_layers.Blocks(x, y * real, np.full((2, 7), 2.0), real.astype(float))
    mean, sd, scale = (part.numpy() for part in hidden_layers.parts(variational, inducing))
    density = 0
    for block in range(2):
        h = hidden_layers.bent(inducing, scale * (mean + sd * draws[:, block]), x[block, real[block]])
        density += stats.multivariate_normal(cov=kernel(h) + 2 * np.eye(len(h))).logpdf(y[block, real[block]])
    divergence = ((mean**2 + sd**2 - 1) / 2 - np.log(sd)).sum() + np.square(variational[:, 0]).sum() / 2
    expected = 3 * (density + real.sum() * np.log(2 * np.pi) / 2) - divergence
    assert float(hidden_layers.bound(variational, inducing, kernel, blocks, 3, draws)) == pytest.approx(expected)


def test_the_hidden_layer_finds_a_wall_that_all_aps_share():
    random, behind = np.random.default_rng(2), LATTICE[:, 0] > 11
    jumps = random.normal(0, 8, (30, 1)) * behind
    parameters = gpfp.fit(scans(-60 + jumps, 2, 3), "dgp", calibrate=False).floors[0].parameters
    inducing = Inducing(parameters["inducing_points"], parameters["inducing_length"])
    x = hidden_layers.bent(inducing, parameters["hidden"], np.array([[4.0, 8], [6, 8], [10, 8], [12, 8]]))[:, 0]
    assert x[3] - x[2] > 1.5 * (x[1] - x[0])


def test_scoring_a_field_reaches_the_mode_that_scipy_finds():
    random, count = np.random.default_rng(3), len(LATTICE)
    floor = PointStatistics.of(LATTICE, sparse.csr_array(np.ones((count, 1))))
    features = np.column_stack([np.ones(count), Inducing.over(LATTICE, 4).features(floor.points)])
    design, field = Design(floor, features, np.zeros(count)), Field.flat(1, 5)
    squares = (0.4 + floor.points[:, 0] / 15) * random.uniform(0.8, 1.2, count)  # with tails too light to be doubted

    def loss(values):
        factor = design.factor(field._replace(curve=np.append(values[0], np.zeros(5)), weights=values[None, 1:]))
        return (np.log(factor) + squares / factor).sum() / 2 + values @ values / USUAL_SD**2 / 2

    for _ in range(200):
        score = (squares / design.factor(field) - 1) / 2
        field = design.step(field, score, np.full(count, 0.5))._replace(prior_sd=field.prior_sd)
    np.testing.assert_allclose(np.append(field.curve[0], field.weights), minimize(loss, np.zeros(6)).x, atol=2e-3)


def test_on_the_chessboard_the_variance_follows_the_truth_and_positions_better_than_gp():
    board = simulate_chessboard(seed=3, test_scans=30)
    maps = {model: gpfp.fit(board.train, model, cell=1, calibrate=False) for model in ("gp", "dgp")}
    error = {
        name: gpfp.evaluate(gpfp.locate(m, board.test, "gaussian", "map"), board.test)["mean"]
        for name, m in maps.items()
    }
    assert len(maps["dgp"].floors[0].cells) == 81
    assert variance_correlation(maps["dgp"], board.true_map) > 0.93
    assert error["dgp"] < 1.35 < error["gp"]


def test_strong_multipath_and_constant_noise_give_a_flat_noise_variance():
    multipath = np.random.default_rng(4).normal(0, 5, (6, len(LATTICE)))
    noise = gpfp.fit(scans(path_loss(6) + multipath, 2, 10), "dgp", calibrate=False).floors[0].noise_variance
    assert (np.abs(noise / np.median(noise, axis=1, keepdims=True) - 1) < 0.25).mean() > 0.9


def test_a_bssid_that_was_missed_in_half_the_floor_borrows_from_its_twin():
    truth = path_loss(1) + 6 * np.sin(LATTICE[:, 0] / 4) * np.cos(LATTICE[:, 1] / 4)
    table = scans(np.vstack([truth, truth - 1]), 1, 4)
    table.loc[table["x"] > 14, "ap_1"] = np.nan
    radio_map, missed = gpfp.fit(table, "dgp", calibrate=False), LATTICE[:, 0] > 14
    alone = gpfp.fit(table.drop(columns="ap_0"), "dgp", calibrate=False)
    mean, without = (gpfp.predict(m, LATTICE[missed]).query("ap == 'ap_1'")["mean"] for m in (radio_map, alone))
    assert np.abs(mean - (truth[0, missed] - 1)).mean() < 0.7 * np.abs(without - (truth[0, missed] - 1)).mean()
    np.testing.assert_allclose(gpfp.as_gpflow(radio_map, "ap_1").predict_y(LATTICE[missed])[0][:, 0], mean, atol=0.01)


@pytest.mark.parametrize("model", ["hgp", "dgp"])
def test_the_interval_holds_on_a_day_that_draws_the_multipath_anew(model):
    random = np.random.default_rng(6)
    today, later = (scans(path_loss(6) + random.normal(0, 2, (6, len(LATTICE))), 1, 10, seed) for seed in range(2))
    rows = later.melt(["x", "y"], var_name="ap").merge(gpfp.predict(gpfp.fit(today, model, calibrate=False), LATTICE))
    assert 0.88 < (np.abs(rows["value"] - rows["mean"]) < 1.645 * np.sqrt(rows["variance"])).mean() < 0.995


def test_a_seed_repeats_and_each_control_takes_away_one_thing():
    train = simulate_chessboard().train

    def floor(**settings):
        return gpfp.fit(train, "dgp", cell=1, calibrate=False, **settings).floors[0]

    first, shallow, constant = floor(seed=1), floor(layers=1), floor(seed=1, noise="constant")
    np.testing.assert_array_equal(first.variance, floor(seed=1).variance)
    assert not np.array_equal(first.parameters["hidden"], floor(seed=2).parameters["hidden"])
    assert len(shallow.parameters["hidden"]) == 0 and np.ptp(shallow.noise_variance, axis=1).min() > 5
    np.testing.assert_array_equal(constant.parameters["hidden"], first.parameters["hidden"])
    assert np.ptp(constant.noise_variance, axis=1).max() == 0
