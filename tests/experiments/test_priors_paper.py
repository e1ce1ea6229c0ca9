import importlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from gpfp.core.errors import InputError
from gpfp.datasets.city_scans import draw_scans
from gpfp.datasets.radiolocseer import read_city


@pytest.fixture
def experiment():
    return importlib.import_module


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three open squares of 32 m with eight transmitters each, laid out like RadioLocSeer."""
    root, rng = tmp_path_factory.mktemp("radiolocseer"), np.random.default_rng(0)
    rows, columns = np.indices((32, 32))
    for city in range(3):
        images = {f"buildings/{city}.png": 255 * ((rows < 3) & (columns < 9))}
        for number, (y, x) in enumerate(rng.uniform(4, 28, (8, 2))):
            grey = 250 - 7 * np.hypot(rows - y, columns - x)
            images[f"DPM/true/{city}_{number}.png"] = images[f"DPM/estimate/{city}_{number}.png"] = grey
            images[f"IRT2cars/true/{city}_{number}.png"] = grey - rng.choice([2, 20], grey.shape, p=[0.8, 0.2])
        for name, image in images.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(root / name)
    return root


def test_all_tables_from_a_folder(experiment, folder, tmp_path, capsys):
    options = ["--test-cities=2", "--scans=30", "--steps=0", "--coarsen=1", f"--csv={tmp_path}/errors.csv"]
    experiment("experiments.priors_paper.__main__").main(
        ["--cache", str(tmp_path), "--radiolocseer", str(folder), *options]
    )
    results, printed = pd.read_csv(tmp_path / "errors.csv"), capsys.readouterr().out
    assert set(results.city) == {1, 2} and results.mae.between(0, 32).all()
    for table in experiment("experiments.priors_paper.tables").TABLES:
        assert set(results[results.table == table.name].method) == set(table.published) - {"LocUNet", "LocUNet win"}
        assert {len(figures) for figures in table.published.values()} <= {0, 2 * len(table.kinds)}
    errors = results.groupby(["table", "method"]).mae.mean()
    assert errors["III", "PME perfect"] < errors["III", "PME"]
    assert errors["IV", "PME_H"] < errors["IV", "PME_G"]
    assert "| PME appr | 7.50 / 10.38 | " in printed


def test_training_and_test_cities_are_separate(experiment, folder, tmp_path):
    cities = experiment("experiments.priors_paper.cities").Cities
    assert cities(tmp_path, 3, 2).split() == ([0, 1, 2], [3, 4])
    assert cities(tmp_path, 40, 2, folder).split() == ([0], [1, 2])
    assert cities(tmp_path, 1, 2).training_digest() != cities(tmp_path, 1, 2, folder).training_digest()
    with pytest.raises(InputError, match="too few"):
        cities(tmp_path, 40, 3, folder).split()


def test_the_perfect_prior_is_equation_4_over_the_true_cluster(experiment, folder):
    methods, city = experiment("experiments.priors_paper.methods"), read_city(folder, 0).coarsened(2)
    scans = draw_scans(city, np.random.default_rng(0), 10, 3, "strongest", 5)
    fixes = methods.Trial(scans, "strongest", methods.radio_map_of(city, 5)).fixes("PME perfect")
    order = np.argsort(-city.truth.astype(int), axis=0, kind="stable")[:3]
    for fix, row, column, reported, rss in zip(
        fixes, scans.rows, scans.columns, scans.transmitters, scans.readings, strict=True
    ):
        rows, columns = ((order == order[:, row, column, None, None]).all(axis=0) & city.window).nonzero()
        squares = ((city.dbm(city.maps[reported][:, rows, columns]).T - rss) ** 2).sum(axis=1)
        assert fix == pytest.approx(2 * np.average([columns, rows], 1, np.exp(-squares / 10)), abs=1e-3)


def test_findings_are_judged_on_paired_differences(experiment):
    report, by_city = experiment("experiments.priors_paper.report"), np.arange(10.0, 30.0)
    shifts = {"base": 0, "better": -0.1, "noisy": np.resize([1, -1], 20)}
    results = pd.concat(
        pd.DataFrame({"method": method, "city": range(20), "mae": by_city + shift, "mse": (by_city + shift) ** 2})
        for method, shift in shifts.items()
    ).assign(table="I", variance=0, transmitters=5)
    assert report.tally(results, [("I", "better", "base")]).tolist() == [[1, 0, 0]] * 2
    assert report.tally(results, [("I", "noisy", "base")]).tolist() == [[0, 1, 0]] * 2
    assert report.tally(results, [("I", "base", "better")]).tolist() == [[0, 0, 1]] * 2
    low, high = report.interval(report.resampled(results[results.method == "base"]))[:, 0]
    assert (high - low) / 2 == pytest.approx(1.96 * by_city.std() / np.sqrt(20), rel=0.1)


def test_the_benchmark_compares_equal_fixes(experiment, folder):
    scans = draw_scans(read_city(folder, 0), np.random.default_rng(0), 20, 5, "random", 5)
    assert experiment("experiments.speed.pme").compare(scans, repeats=1)["gap"] < 0.01
