import importlib

import numpy as np
import pytest

from gpfp.datasets.city_maps import City
from gpfp.datasets.city_scans import draw_scans


@pytest.fixture
def locunet(monkeypatch):
    module = importlib.import_module("experiments.priors_paper.locunet")
    monkeypatch.setattr(module, "WIDTHS", (8, 8))
    return module


@pytest.fixture
def city():
    """An open square with five transmitters, at 16 m a cell."""
    rows, columns = np.indices((16, 16))
    maps = np.uint8(
        [200 - 10 * np.hypot(rows - y, columns - x) for y, x in [(3, 3), (3, 12), (12, 3), (12, 12), (7, 9)]]
    )
    return City(np.zeros((16, 16), bool), maps, maps, tuple("abcde"), cell=16.0)


def test_inputs_are_padded_to_five_transmitters(locunet, city):
    scans = draw_scans(city, np.random.default_rng(0), 6, 3, "random")
    maps, readings, _ = locunet.network_inputs(scans)
    np.testing.assert_allclose(maps[np.arange(6), :, scans.rows, scans.columns], readings)
    assert readings[:, :3].all() and not readings[:, 3:].any() and not maps[:, 3:].any()


def test_centre_of_mass_is_column_then_row(locunet):
    logits = np.full((1, 4, 8), -np.inf, np.float32)
    logits[0, 1, 2], logits[0, 3, 6] = np.log([3, 1])
    np.testing.assert_allclose(locunet.centre_of_mass(logits), [[3, 1.5]], rtol=1e-6)


def test_the_eight_symmetries_keep_the_window(locunet, city):
    marked = City(city.window, city.maps, city.truth, city.aps, cell=city.cell)
    turned = [locunet.turned(marked, symmetry) for symmetry in range(8)]
    assert all(np.array_equal(each.buildings, city.window) for each in turned)
    assert len({each.maps.tobytes() for each in turned}) == 8


def test_training_learns_and_the_weights_are_reused(locunet, city, tmp_path, monkeypatch):
    monkeypatch.setattr(locunet, "LEARNING_RATE", 0.03)
    recipe = tmp_path / "weights.npz", [city], "random", [(5, 1.0)]
    scans = draw_scans(city, np.random.default_rng(1), 50, 5, "random", 1.0)
    fixes, windowed = locunet.locate(locunet.trained_network(*recipe, steps=100), scans)
    guessing = np.linalg.norm(scans.xy - scans.xy.mean(axis=0), axis=1).mean()
    assert np.linalg.norm(fixes - scans.xy, axis=1).mean() < guessing / 3
    assert ((windowed > 47.9) & (windowed < 208.1)).all()
    assert np.array_equal(locunet.locate(locunet.trained_network(*recipe, steps=1), scans)[0], fixes)
