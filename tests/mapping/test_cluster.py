import os
import signal
import threading
import time

import numpy as np
import pytest

import gpfp
from gpfp.mapping.cluster import on_cluster

pytestmark = pytest.mark.slow


@pytest.fixture
def client():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def assert_same(found, expected):
    assert found.calibration == expected.calibration
    for a, b in zip(found.floors, expected.floors, strict=True):
        np.testing.assert_array_equal([a.mean, a.variance, a.detection], [b.mean, b.variance, b.detection])


def test_a_cluster_fits_the_same_map_also_when_a_worker_is_killed(client, building, monkeypatch):
    monkeypatch.setattr("gpfp.mapping.stages.READINGS_A_JOB", 1)
    table, address, killed = building(500, 2, floors=4), client.scheduler.address, []
    local, processes = gpfp.fit(table), client.run(os.getpid)

    def kill_a_busy_worker():
        for _ in range(3000):
            if busy := [worker for worker, jobs in client.processing().items() if jobs]:
                os.kill(processes[busy[0]], signal.SIGKILL)
                return killed.append(busy[0])
            time.sleep(0.01)

    (killer := threading.Thread(target=kill_a_busy_worker)).start()
    disturbed = gpfp.fit(table, scheduler=address)
    killer.join()
    assert killed
    assert_same(disturbed, local)
    assert_same(gpfp.fit(table, scheduler=client), local)


@pytest.mark.parametrize(("loss", "message"), [("scheduler", "no longer answers"), ("workers", "no workers for")])
def test_a_cluster_that_goes_away_gives_one_error(client, monkeypatch, loss, message):
    monkeypatch.setattr("gpfp.mapping.cluster.WORKERLESS_SECONDS", 1)
    monkeypatch.setattr("gpfp.mapping.cluster.ANSWER_SECONDS", 2)
    results = on_cluster(time.sleep, [0, 5, 5, 5, 5], client.scheduler.address)
    next(results)
    if loss == "workers":
        client.cluster.scale(0)
    else:
        client.close()
        client.cluster.sync(client.cluster.scheduler.close)
    with pytest.raises(gpfp.InputError, match=message):
        list(results)
