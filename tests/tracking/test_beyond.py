import json

import numpy as np
import pandas as pd
import pytest

import gpfp
from gpfp.datasets.office import simulate_office

BEYOND = "may be beyond the survey"


@pytest.fixture(scope="module")
def office():
    """A map of the west of the office alone, and walks through all of it."""
    whole = simulate_office()
    return gpfp.fit(whole.train.take(whole.train.xy[:, 0] < 28)), whole.test


@pytest.mark.parametrize("live", [False, True])
def test_a_walk_is_flagged_while_it_is_far_beyond_the_survey(office, live):
    radio_map, walks = office
    x, flagged = walks.xy[:, 0], gpfp.track(radio_map, walks, live=live)["status"] == BEYOND
    assert flagged[x > 33].mean() > 0.8 and flagged[x < 26].mean() < 0.02


def test_a_first_scan_has_the_status_of_locate_and_a_saved_state_keeps_it(office):
    radio_map, walks = office
    scans = [pd.Series(row, walks.aps).dropna().to_dict() for row in walks.dense()[::5]]
    expected = gpfp.locate(radio_map, pd.DataFrame(scans))["status"].tolist()
    assert [gpfp.Tracker(radio_map).update(scan, 0)["status"] for scan in scans] == expected
    tracker, other = gpfp.Tracker(radio_map), gpfp.Tracker(radio_map)
    tracker.update(scan := scans[expected.index(BEYOND)], 0)
    other.restore(json.loads(json.dumps(tracker.state(), allow_nan=False)))
    assert other.update(scan, 2)["status"] == BEYOND  # a cached copy, which is not weighed


def test_one_stray_scan_does_not_flag_a_walk(office):
    radio_map, walks = office
    far = np.flatnonzero(gpfp.locate(radio_map, walks)["status"] == BEYOND)
    rows = np.insert(np.flatnonzero(walks.xy[:, 0] < 26)[:30], 15, far[walks.xy[far, 0].argmax()])
    scans = pd.DataFrame(walks.dense()[rows], columns=walks.aps).assign(time=2.0 * np.arange(len(rows)))
    assert (gpfp.track(radio_map, scans)["status"] == BEYOND).sum() <= 1
