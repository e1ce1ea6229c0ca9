from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import gpfp
from gpfp.core.errors import InputError
from gpfp.datasets.city import make_city, simulate_city
from gpfp.datasets.city_layout import SIZE, Layout, indices, random_layout
from gpfp.datasets.city_maps import City
from gpfp.datasets.city_propagation import DOMINANT, MULTIPATH, Paths, dominant_path_loss, multipath_loss
from gpfp.datasets.city_scans import draw_scans


@pytest.fixture(scope="module")
def city():
    return make_city(2, "robustness")


@pytest.fixture(scope="module")
def one_house():
    """A transmitter at (60, 128), west of a house that spans x 100 to 120 and y 108 to 148."""
    buildings = np.zeros((SIZE, SIZE), bool)
    buildings[108:149, 100:121] = True
    corners = np.array([99 + 107j, 121 + 107j, 99 + 149j, 121 + 149j])
    return Layout(buildings, -1.0 * buildings + 0j, corners, np.zeros_like(buildings), np.array([60 + 128j]))


@pytest.mark.parametrize("seed", range(5))
def test_transmitters_are_outdoors_central_and_apart(seed):
    layout = random_layout(np.random.default_rng(seed))
    xy = np.column_stack([layout.transmitters.real, layout.transmitters.imag])
    assert len(xy) == 80
    assert not layout.buildings[indices(layout.transmitters)].any()
    assert np.abs(xy - 127.5).max() < 75
    assert pdist(xy).min() >= 10
    assert layout.cars.any() and not (layout.cars & layout.buildings).any()


def test_the_seed_decides_the_town():
    first, again, other = (random_layout(np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert np.array_equal(first.buildings, again.buildings) and np.array_equal(first.transmitters, again.transmitters)
    assert not np.array_equal(first.buildings, other.buildings)


def test_dominant_path_goes_straight_or_round_the_corners(one_house):
    loss = dominant_path_loss(Paths(one_house))[0]
    assert loss[28, 60] == pytest.approx(26 * 2, abs=0.01)
    assert np.isinf(loss[one_house.buildings]).all()

    legs = np.diff([60 + 128j, 99 + 107j, 121 + 107j, 140 + 128j])
    turns = np.abs(np.diff(np.angle(legs)))
    assert loss[128, 140] == pytest.approx(
        DOMINANT.spreading(np.abs(legs).sum()) + DOMINANT.turn(turns).sum(), abs=0.01
    )


def test_a_wall_adds_the_power_of_the_mirror_image(one_house):
    loss = multipath_loss(Paths(replace(one_house, corners=np.array([121 + 107j]))))[0]
    direct, mirrored = MULTIPATH.spreading(np.array([30.0, 49.0]))
    reflected = 10 ** (-loss[128, 90] / 10) - 10 ** (-direct / 10)
    assert -10 * np.log10(reflected) == pytest.approx(mirrored + 7, abs=1)


def test_cars_shade_the_multipath_model_only(one_house):
    cars = np.zeros((SIZE, SIZE), bool)
    cars[98:103, 59:62] = True
    empty, parked = Paths(one_house), Paths(replace(one_house, cars=cars))
    assert np.array_equal(dominant_path_loss(empty), dominant_path_loss(parked))
    shade = multipath_loss(parked)[0, [80, 110], 60] - multipath_loss(empty)[0, [80, 110], 60]
    assert shade == pytest.approx([5, 0], abs=0.5)


def test_levels_are_8_bit_and_the_models_differ_by_a_few_db(city):
    assert city.maps.shape == city.truth.shape == (80, 256, 256)
    assert city.maps.dtype == city.truth.dtype == np.uint8
    assert (city.maps.max(axis=(1, 2)) == 255).all()
    assert not city.maps[:, city.buildings].any() and not city.truth[:, city.buildings].any()
    assert 0.01 < (city.maps[:, ~city.buildings] == 0).mean() < 0.3
    assert 1 < draw_scans(city, np.random.default_rng(0), 500, 5, "random").residuals().std() < 5


def test_window_and_coarse_city(city):
    assert np.flatnonzero(city.window.any(axis=0)).tolist() == list(range(46, 210))
    coarse = city.coarsened(4)
    assert np.array_equal(coarse.window, city.window[::4, ::4])
    assert coarse.grid().equals(city.grid()[:, ::4, ::4])


@pytest.mark.parametrize("assignment", ["random", "strongest", "deployed"])
@pytest.mark.parametrize("transmitters", [1, 3, 5])
def test_scans_read_the_truth_outdoors_in_the_window(city, assignment, transmitters):
    survey = draw_scans(city, np.random.default_rng(0), 200, transmitters, assignment).survey()
    columns, rows = survey.xy.astype(int).T
    assert (city.window & ~city.buildings)[rows, columns].all()
    assert (survey.heard_counts == transmitters).all()

    truth, rss = city.dbm(city.truth[:, rows, columns].T), survey.dense()
    heard = ~np.isnan(rss)
    assert np.array_equal(rss[heard], truth[heard])
    assert (np.nanmax(rss, axis=1) > city.floor_db).all()
    assert (np.nanmin(rss) > city.floor_db) or assignment == "deployed"
    none_louder = np.nanmin(rss, axis=1) >= np.where(heard, -np.inf, truth).max(axis=1)
    assert none_louder.all() == (assignment == "strongest")


def test_noise_is_in_db_squared_and_can_change_the_strongest(city):
    known = replace(city, truth=city.maps)
    assert draw_scans(known, np.random.default_rng(0), 2000, 5, "random", 8).residuals().var() == pytest.approx(8, 0.05)
    scans = draw_scans(known, np.random.default_rng(0), 500, 1, "strongest", 8)
    assert 0.5 < (scans.transmitters[:, 0] == city.maps[:, scans.rows, scans.columns].argmax(axis=0)).mean() < 0.95


def test_impossible_requests_are_refused(city):
    rng, silent = np.random.default_rng(0), np.zeros((2, 8, 8), np.uint8)
    with pytest.raises(InputError, match="from 1 to 80"):
        draw_scans(city, rng, 1, 81, "random")
    with pytest.raises(InputError, match="unknown assignment"):
        draw_scans(city, rng, 1, 1, "nearest")
    with pytest.raises(InputError, match="no outdoor cell"):
        draw_scans(City(np.zeros((8, 8), bool), silent, silent, ("a", "b")), rng, 1, 1, "deployed")
    with pytest.raises(InputError, match="unknown scenario"):
        make_city(0, "cars")


@pytest.mark.parametrize("scenario", ["gaussian", "robustness"])
def test_a_simulation_can_be_located_on_its_own_map(city, scenario, monkeypatch):
    town = city if scenario == "robustness" else replace(city, truth=city.maps)
    monkeypatch.setattr("gpfp.datasets.city.make_city", lambda seed, scenario: town)
    simulation = simulate_city(transmitters=3, scenario=scenario)
    assert set(simulation.train.heard_counts) == set(simulation.test.heard_counts) == {3}
    assert (simulation.true_map.mismatch is not None) == (scenario == "robustness")
    scans = simulation.test.take(slice(50))
    fixes = gpfp.locate(simulation.true_map, scans, estimator="mean")
    assert np.linalg.norm(fixes[["x", "y"]].to_numpy() - scans.xy, axis=1).mean() < 8
