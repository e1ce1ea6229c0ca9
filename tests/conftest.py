import numpy as np
import pandas as pd
import pytest

import gpfp

AP_COUNT = 16


def _building(points, repeats=1, seed=0, floors=1):
    """Scans in a 30 x 20 m building with path loss, smooth shadowing, noise and a limit of hearing."""
    world, random = np.random.default_rng(99), np.random.default_rng(seed)
    places, waves = world.random((AP_COUNT, 2)) * (30, 20), world.normal(0, 0.3, (2, AP_COUNT))
    xy = random.random((points, 2)) * (30, 20) if np.isscalar(points) else np.asarray(points, float)
    floor = np.repeat(random.integers(floors, size=len(xy)), repeats)
    xy = np.repeat(xy, repeats, axis=0)
    rss = -35 - 35 * np.log10(np.hypot(np.linalg.norm(xy[:, None] - places, axis=2), 2)) + 3 * np.sin(xy @ waves)
    rss += random.normal(0, 3, rss.shape) - 14 * np.abs(floor[:, None] - np.arange(AP_COUNT) % floors)
    table = pd.DataFrame(np.where(rss > -82, rss.round(), np.nan), columns=[f"ap_{n:02}" for n in range(AP_COUNT)])
    table.insert(0, "x", xy[:, 0])
    table.insert(1, "y", xy[:, 1])
    if floors > 1:
        table.insert(2, "floor", floor)
    return table


@pytest.fixture(scope="session")
def building():
    return _building


@pytest.fixture(scope="session")
def two_floor_map():
    return gpfp.fit(_building(260, 3, floors=2), cell=1)


@pytest.fixture(scope="session")
def one_floor_map():
    return gpfp.fit(_building(150, 3), cell=1)
