import numpy as np
import pandas as pd
import pytest

import gpfp
from gpfp.cli import main
from gpfp.datasets.published.walks import read_published_odometry
from tests.tracking.walking import errors, walk


def steps_of(scans, gain=1.0, drift=0.0):
    """Odometry that has to be multiplied by `gain`, and that turns by `drift` radians a row."""
    moved = np.diff(scans["x"] + 1j * scans["y"], prepend=complex(*scans[["x", "y"]].iloc[0])) / gain
    moved *= np.exp(1j * drift * np.arange(len(moved)))
    return scans.filter(["trajectory", "time"]).assign(dx=moved.real, dy=moved.imag)


@pytest.fixture(scope="module")
def scans(building):
    """They hear few APs, so that odometry has something to add."""
    return walk(building, 0.7, 90).filter(regex="^(x|y|time|ap_0[0-3])$")


@pytest.mark.parametrize("live", [False, True])
def test_odometry_of_unknown_scale_heading_and_drift_helps(one_floor_map, scans, live):
    steps = steps_of(scans, 0.8 * np.exp(2j), drift=0.004)
    plain, stepped = (gpfp.track(one_floor_map, scans, live, odometry=given) for given in (None, steps))
    assert errors(stepped, scans).mean() < 0.9 * errors(plain, scans).mean()
    assert (errors(stepped, scans) < stepped["radius90"]).mean() > 0.8


@pytest.mark.parametrize("live", [False, True])
def test_bad_odometry_does_no_harm(one_floor_map, building, live):
    scans = walk(building, count=60)
    good, noise = steps_of(scans), np.random.default_rng(0).normal(0, 2, (2, 60))
    plain = errors(gpfp.track(one_floor_map, scans, live), scans).mean()
    for bad in ({"dx": 0, "dy": 0}, {"dx": noise[0], "dy": noise[1]}, {"dy": -good["dy"]}, {"dx": 1e4 * good["dx"]}):
        assert errors(gpfp.track(one_floor_map, scans, live, odometry=good.assign(**bad)), scans).mean() < 1.1 * plain


def test_the_tracker_takes_displacements_as_a_live_track_does(one_floor_map, scans):
    steps, tracker = steps_of(scans := scans[:20], 1.2), gpfp.Tracker(one_floor_map)
    rows = zip(scans.to_dict("records"), steps[["dx", "dy"]].to_numpy(), strict=True)
    fixes = pd.DataFrame([tracker.update(scan, odometry=moved) for scan, moved in rows])
    assert errors(fixes, gpfp.track(one_floor_map, scans, live=True, odometry=steps)).max() < 1e-3


def test_the_commands_learn_the_survey_s_odometry_and_ignore_other_walks(building, tmp_path, caplog):
    walks = [walk(building, 0.7, 40, seed).assign(trajectory=seed) for seed in range(13)]
    steps = [steps_of(scans, 0.8 * np.exp(0.5j)) for scans in walks]
    survey, test, odometry, radio_map, out = (str(tmp_path / n) for n in ("a.csv", "b.csv", "c.csv", "m.nc", "f.csv"))
    pd.concat(walks[:12]).to_csv(survey, index=False)
    walks[12].to_csv(test, index=False)
    pd.concat([*steps, steps[0].assign(trajectory="another", dx=9)]).to_csv(odometry, index=False)
    assert not main(["fit", survey, "--cell", "1", "--odometry", odometry, "-o", radio_map])
    learned = gpfp.load(radio_map).calibration.walks
    assert (learned.odometry.scale, learned.odometry.heading) == pytest.approx((0.8, 0.5), abs=0.01)
    assert learned.speed == pytest.approx(0.7, rel=0.15)
    assert not main(["track", radio_map, test, "--odometry", odometry, "-o", out])
    assert errors(pd.read_csv(out), walks[12]).mean() < errors(gpfp.track(radio_map, test), walks[12]).mean()
    assert main(["track", radio_map, test, "--odometry", odometry, "-o", odometry])
    gpfp.track(radio_map, test, odometry=steps[0])
    assert "40 of 40 scans are tracked without odometry" in caplog.text


def test_a_table_that_is_no_odometry_is_refused(one_floor_map, scans):
    for wrong in (scans, steps_of(scans).drop(columns="time"), 5):
        with pytest.raises(gpfp.InputError, match="odometry"):
            gpfp.track(one_floor_map, scans, odometry=wrong)


def test_steps_are_found_in_a_competition_walk_s_sensors(tmp_path):
    lines = []
    for millisecond in range(0, 20_000, 20):  # two steps a second: north, then west, then none
        bounce = 2 * np.sin(4 * np.pi * millisecond / 1000) * (millisecond < 16_000)
        lines.append(f"{millisecond}\tTYPE_ACCELEROMETER\t0\t0\t{9.8 + bounce}\t3")
        lines.append(f"{millisecond}\tTYPE_ROTATION_VECTOR\t0\t0\t{np.sin(np.pi / 4) * (millisecond > 10_000)}\t3")
    (tmp_path / f"{'a' * 24}.txt").write_text("\n".join(lines))
    steps = read_published_odometry(tmp_path)
    np.testing.assert_allclose(steps["time"], 0.125 + np.arange(32) / 2, atol=0.05)
    np.testing.assert_allclose(np.degrees(np.arctan2(steps["dy"], steps["dx"])) % 360, [90] * 20 + [180] * 12, atol=1)
    assert np.hypot(steps["dx"], steps["dy"]).between(0.4, 0.8).all()
