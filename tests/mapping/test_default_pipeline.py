"""fit then locate, with no options."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import special, stats

import gpfp
from gpfp.calibration.holdout import scan_groups
from gpfp.mapping.receivers import scan_gains, twin_radios
from gpfp.positioning import calibrated


@pytest.fixture(scope="module")
def scans(building):
    return building(400, seed=7, floors=2)


def error(radio_map, scans):
    return gpfp.evaluate(gpfp.locate(radio_map, scans), scans)["mean"]


def test_it_beats_knn_and_its_error_bars_and_forecast_hold(two_floor_map, building, scans):
    ours = gpfp.evaluate(gpfp.locate(two_floor_map, scans), scans)
    train = building(260, 3, floors=2)
    assert ours["mean"] < min(gpfp.evaluate(gpfp.knn(train, scans, k), scans)["mean"] for k in (1, 5, 15))
    assert ours["floor_hit_rate"] > 0.99
    assert 0.83 < ours["inside_radius90"] < 0.97
    assert two_floor_map.calibration.held_out["mean_error"] == pytest.approx(ours["mean"], rel=0.3)


def test_a_fix_depends_on_its_own_scan_alone(two_floor_map, scans):
    together = gpfp.locate(two_floor_map, scans)
    shuffled = gpfp.locate(two_floor_map, scans.iloc[::-3, ::-1])
    pd.testing.assert_frame_equal(shuffled, together[::-3], rtol=1e-6)
    pd.testing.assert_frame_equal(gpfp.locate(two_floor_map, scans[:1]), together[:1], rtol=1e-5)


def test_ruling_out_floors_moves_no_fix(two_floor_map, scans, monkeypatch):
    pruned = gpfp.locate(two_floor_map, scans)
    monkeypatch.setattr(calibrated, "RULED_OUT_NATS", 1e9)
    np.testing.assert_allclose(gpfp.locate(two_floor_map, scans)[["x", "y"]], pruned[["x", "y"]], atol=0.01)


def test_the_likelihood_equals_its_equation_in_scipys_terms(one_floor_map, building):
    tuning = replace(one_floor_map.tuning.scan, strong_bonus=0)
    radio_map = replace(one_floor_map, twins=None, tuning=gpfp.Tuning(scan=tuning))
    positioner, floor = gpfp.Positioner(radio_map), radio_map.floors[0].places
    heard = positioner.read(building(1, seed=3))[1]
    ours = positioner.log_likelihood(heard)[0].values[0] * np.sqrt(len(heard.ap) + 1) / tuning.sharpness
    survey_variance = floor.variance - floor.noise_variance
    variance = (
        floor.noise_variance
        - radio_map.gain_variance
        - radio_map.drift_variance
        + tuning.survey_weight * survey_variance
    )
    variance, count = variance + tuning.least_variance, len(heard.ap)

    def log_probability(place):
        mean, rate, phones = floor.mean[:, place], floor.detection[:, place], []
        for gain_variance in ((1 + radio_map.gain_variance) / 2, tuning.other_gain_variance):
            shape = np.diag(variance[heard.ap, place].astype(float)) + gain_variance
            gain = gain_variance * np.linalg.solve(shape, heard.rss - mean[heard.ap]).sum()
            expected = rate @ special.expit((mean + gain - heard.rss.min()) / tuning.threshold_softness)
            # A Poisson process whose rate has a Gamma factor: a negative binomial count, and then which APs.
            of_count = stats.nbinom.logpmf(count, tuning.count_shape, 1 / (1 + expected / tuning.count_shape))
            of_aps = np.log((rate[heard.ap] + tuning.stray_rate) / expected).sum()
            levels = stats.multivariate_t(mean[heard.ap], shape, df=tuning.tail_freedom).logpdf(heard.rss)
            phones.append(of_count + of_aps + levels)
        return special.logsumexp(phones)

    places = np.argsort(-ours)[:400:25]
    difference = ours[places] - [log_probability(place) for place in places]
    assert np.ptp(ours[places]) > 5 and np.ptp(difference) < 0.5  # the tables round levels to a dB or two


def test_posterior_and_floor_probabilities_agree_with_the_fixes(two_floor_map, scans):
    positioner, few = gpfp.Positioner(two_floor_map), scans[:20]
    floors, posterior = positioner.floor_probabilities(few), positioner.posterior(few)
    np.testing.assert_allclose(posterior.groupby("floor").sum().transpose("scan", "floor"), floors, atol=1e-4)
    assert floors.idxmax(axis=1).tolist() == positioner.locate(few)["floor"].tolist()


def test_another_phone_and_changed_aps_cost_little(two_floor_map, scans):
    aps, usual = list(two_floor_map.aps), error(two_floor_map, scans)
    louder = scans.assign(**{ap: scans[ap] + 5 for ap in aps})
    papers_rule = gpfp.evaluate(gpfp.locate(two_floor_map, louder, "gaussian"), louder)["mean"]
    assert error(two_floor_map, louder) < min(1.5 * usual, 0.7 * papers_rule)
    assert error(two_floor_map, scans.drop(columns=aps[:2])) < 1.35 * usual
    assert error(two_floor_map, scans.assign(ap_new=-60.0)) == usual


def test_an_ap_that_was_absent_for_half_the_survey_costs_little(building, one_floor_map):
    train, test = building(150, 3), building(300, seed=7)
    train.loc[train["x"] < 15, ["ap_00", "ap_01"]] = np.nan
    assert error(gpfp.fit(train, cell=1), test) < 1.35 * error(one_floor_map, test)


def test_scans_without_a_fix_or_a_fit_say_why(two_floor_map, scans):
    aps = list(two_floor_map.aps)
    table = pd.DataFrame(np.nan, range(5), [*aps, *(f"other_{n}" for n in range(9))]).assign(id=list("pqrst"))
    table.loc[0, aps], table.loc[2, "other_0"] = scans.loc[0, aps], -50
    table.loc[3, "ap_00"], table.loc[3, "other_0":"other_8"] = -81, -55
    table.loc[4, aps] = np.tile([-35, -36, -81, -80], 4)
    fixes = gpfp.locate(two_floor_map, table)
    assert fixes["status"].tolist() == ["ok", "heard no AP", "heard no AP of the map", *["fits nowhere on the map"] * 2]
    assert fixes["x"].isna().tolist() == fixes["floor"].isna().tolist() == [False, True, True, False, False]
    assert fixes["aps_unknown"].tolist() == [0, 0, 1, 9, 0] and fixes["id"].tolist() == list("pqrst")
    assert (gpfp.locate(two_floor_map, scans)["status"] != "fits nowhere on the map").mean() > 0.99


def test_scans_that_share_no_ap_are_refused_with_names_from_both_sides(two_floor_map):
    with pytest.raises(gpfp.InputError, match=r"share no AP.*WAP1.*ap_00"):
        gpfp.locate(two_floor_map, pd.DataFrame({"WAP1": [-50.0], "WAP2": [-60.0]}))


@pytest.mark.parametrize("model", ["gp", "hgp"])
def test_cached_copies_do_not_shrink_the_variance(building, model):
    table = building(40, 3)
    clean, copied = (gpfp.fit(t, model, calibrate=False).floors[0] for t in (table, table.loc[table.index.repeat(4)]))
    np.testing.assert_array_equal(copied.variance, clean.variance)


def test_a_tiny_survey_gets_cautious_settings_and_is_told(building, caplog):
    with caplog.at_level(logging.INFO, "gpfp"):
        radio_map = gpfp.fit(building(7, 2))
    assert "too small to calibrate" in caplog.text
    test = building(200, seed=1)
    assert gpfp.evaluate(gpfp.locate(radio_map, test), test)["inside_radius90"] > 0.75


def test_gains_of_devices_and_twin_bssids_are_found(building):
    table = building(60, 4).assign(device=["p", "q"] * 120)
    table.loc[table["device"] == "q", "ap_00":"ap_15"] += 6
    survey = gpfp.read_survey(table.assign(twin=table["ap_03"] + 1))
    gains = scan_gains(survey, survey.xy)[0]
    assert gains[1::2].mean() - gains[::2].mean() == pytest.approx(6, abs=0.4)
    twins = twin_radios(survey, 25).toarray()[survey.aps.index("twin")]
    assert twins[3] > 0.9 and np.sort(twins)[-2] < 0.6


def test_splits_keep_points_and_walks_whole(building):
    points = gpfp.read_survey(building(50, 4))
    train, test = gpfp.split(points)
    assert not set(train.scans["x"]) & set(test.scans["x"]) and len(train) + len(test) == 200 > len(test) > 0
    walks = gpfp.read_survey(building(120).assign(trajectory=np.arange(120) // 10))
    train, test = gpfp.split(walks)
    assert not set(train.scans["trajectory"]) & set(test.scans["trajectory"])
    assert scan_groups(walks).kind == "walks"


def test_the_grid_is_on_multiples_covers_gaps_and_is_limited(building):
    angle = np.linspace(0, 2 * np.pi, 80, endpoint=False)
    ring = building(np.column_stack([15.3 + 9 * np.cos(angle), 10.1 + 9 * np.sin(angle)]))
    cells = gpfp.fit(ring, cell=0.75, calibrate=False).floors[0].cells
    np.testing.assert_allclose(cells / 0.75, np.round(cells / 0.75), atol=1e-9)
    assert np.linalg.norm(cells - (15.3, 10.1), axis=1).min() < 0.75
    with pytest.raises(gpfp.InputError, match="larger cell="):
        gpfp.fit(ring, cell=1e-4)


def test_predict_gives_scaled_points_back_as_they_came(building):
    table = building(30)
    in_metres = gpfp.predict(gpfp.fit(table, calibrate=False), [[3, 2]])
    table[["x", "y"]] *= 10
    in_pixels = gpfp.predict(gpfp.fit(table, calibrate=False, scale=0.1), [[30, 20]])
    pd.testing.assert_frame_equal(in_pixels, in_metres.assign(x=30.0, y=20.0), rtol=1e-3)


def test_no_two_maps_of_a_fit_query_one_geometry(building, monkeypatch):
    """They are made in threads, and GEOS corrupts memory if two of those index a geometry at once."""
    queried, contains_xy = [], shapely.contains_xy
    monkeypatch.setattr(shapely, "contains_xy", lambda area, *xy: queried.append(area) or contains_xy(area, *xy))
    assert gpfp.fit(building(40, 3), cell=2).calibration.held_out
    assert len(queried) == len(set(map(id, queried))) > 5
