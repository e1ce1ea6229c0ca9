"""Weighing from coarse to fine gives what weighing every place gives."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, softmax

import gpfp
from gpfp.core.kernels import LANES
from gpfp.positioning import search
from gpfp.positioning.patches import Patches


@pytest.mark.parametrize("count", [1, LANES, LANES + 1, 1000])
def test_patches_hold_each_place_and_its_weight_once(count):
    random = np.random.default_rng(count)
    xy, kind, weights = random.random((count, 2)), random.integers(0, 3, count), random.normal(size=count)
    patches = Patches(xy, kind)
    pooled, members = patches.pooled(weights), patches.places[patches.rows]
    assert (patches.places.ravel()[patches.column] == np.arange(count)).all()
    assert (kind[members] == kind[patches.places[patches.centre_rows].ravel()[: patches.count], None]).all()
    for rows in (patches.rows, patches.centre_rows):
        assert logsumexp(pooled[rows]) == pytest.approx(logsumexp(weights), abs=1e-5)


def brute_force(positioner, heard, fixes):
    """On a map of one floor: the posterior and its mean, and the open posterior's mean distance from the fixes."""
    (block,), places = positioner.log_likelihood(heard, with_patterns=True), positioner.places.floors[0]
    given = block.values + positioner.given_priors[0]
    posterior = softmax(given + places.prior, axis=1)
    open_ = softmax(given + positioner.error_bars.open_prior(0), axis=1)
    distance = np.hypot(np.linalg.norm(places.cells - fixes.xy[:, None], axis=2), positioner.map.cell / 4)
    return posterior, posterior @ places.cells, (open_ * distance).sum(axis=1)


@pytest.mark.parametrize("priors", [(), "window:0,0,12,99", "strongest"])
@pytest.mark.parametrize("aps", [1, 3, 99])
@pytest.mark.parametrize(("fine", "tolerance"), [(24, 0.05), (10**6, 1e-3)])
def test_the_search_agrees_with_brute_force(one_floor_map, building, monkeypatch, priors, aps, fine, tolerance):
    assert len(one_floor_map.floors[0].places.cells) > 3 * 24 * LANES
    monkeypatch.setattr(search, "FINE_PATCHES", fine)
    positioner = gpfp.Positioner(one_floor_map, estimator="mean", priors=priors)
    heard = positioner.read(building(40, seed=4)[list(one_floor_map.aps[:aps])].dropna(how="all"))[1]
    fixes = positioner.fixes(heard)
    posterior, mean, spread = brute_force(positioner, heard, fixes)
    assert (np.hypot(*(fixes.xy - mean).T) < tolerance * spread).all()
    np.testing.assert_allclose(fixes.open_spread, spread, rtol=tolerance)
    assert (np.log(posterior.max(axis=1) / posterior[np.arange(len(heard)), fixes.cell]) < 20 * tolerance).all()


@pytest.mark.parametrize("likelihood", ["calibrated", "gaussian"])
def test_a_floor_that_is_smaller_than_a_cell_gives_fixes(building, likelihood):
    survey = building(30)
    survey[["x", "y"]] += 40
    radio_map = gpfp.fit(survey, cell=500, calibrate=False)
    assert radio_map.floors[0].places.in_outskirts.all()
    fixes = gpfp.locate(radio_map, building(5, seed=1), likelihood)
    assert np.isfinite(fixes[["x", "y", "radius90"]]).all(axis=None)


def hangar(count, seed):
    """Three floors of 300 x 300 m that read much alike, with 150 APs and little noise."""
    aps, random = np.random.default_rng(1).random((150, 2)) * 300, np.random.default_rng(seed)
    xy, floor = random.random((count, 2)) * 300, random.integers(3, size=count)
    rss = -35 - 30 * np.log10(np.hypot(np.linalg.norm(xy[:, None] - aps, axis=2), 2))
    rss += random.normal(0, 2, rss.shape) - 4 * np.abs(floor[:, None] - np.arange(150) % 3)
    table = pd.DataFrame(np.where(rss > -90, rss.round(), np.nan)).add_prefix("ap_")
    return table.assign(x=xy[:, 0], y=xy[:, 1], floor=floor)


def test_no_likely_floor_is_dropped_where_patches_are_wider_than_the_posterior(monkeypatch):
    radio_map, scans = gpfp.fit(hangar(900, 0), cell=30, calibrate=False), hangar(400, 1)
    found = gpfp.locate(radio_map, scans)
    monkeypatch.setattr(search, "RULED_OUT_NATS", np.inf)
    np.testing.assert_allclose(
        found["floor_probability"], gpfp.locate(radio_map, scans)["floor_probability"], atol=0.01
    )
