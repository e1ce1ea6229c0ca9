from types import SimpleNamespace

import numpy as np

from experiments.priors_paper.__main__ import train_network
from experiments.priors_paper.tables import TABLES
from gpfp.datasets.city_maps import City
from gpfp.datasets.city_scans import draw_scans


def test_the_command_trains_a_network_and_caches_it(tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.priors_paper.locunet.WIDTHS", (8, 8))
    rows, columns = np.indices((16, 16))
    maps = np.uint8([200 - 5 * np.hypot(rows - 3 * n, columns - 8) for n in range(5)])
    city = City(np.zeros((16, 16), bool), maps, maps, tuple("abcde"), cell=16.0)
    cities = SimpleNamespace(
        cache=tmp_path, load=lambda *_: city, split=lambda: ([0], []), training_digest=lambda: "square"
    )
    locate = train_network(TABLES[1], cities, coarsen=1, steps=1)
    fixes, _ = locate(draw_scans(city, np.random.default_rng(0), 4, 5, "random", 5))
    assert fixes.shape == (4, 2) and np.isfinite(fixes).all()
    assert len(list(tmp_path.glob("locunet-*.npz"))) == 1
