"""Compiled and uncompiled kernels agree, and so do a map that is read in part and one that is read whole."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gpfp
from gpfp.core import kernels, radio_map
from gpfp.core.kernels import compiling


@pytest.fixture
def large_map_file(two_floor_map, tmp_path, monkeypatch):
    monkeypatch.setattr(radio_map, "FEWEST_APS", 0)
    two_floor_map.save(path := tmp_path / "map.nc")
    return path


def test_log_and_exp_are_as_exact_as_float32():
    x = np.geomspace(1e-30, 1e30, 100_001, dtype=np.float32)
    np.testing.assert_allclose(kernels.log(x), np.log(x.astype(float)), rtol=3e-7, atol=1e-7)
    x = np.linspace(-60, 0, 100_001, dtype=np.float32)
    np.testing.assert_allclose(kernels.exp(x), np.exp(x.astype(float)), rtol=3e-6)
    assert 0 < kernels.exp(np.float32(-np.inf)) < 1e-25


@pytest.mark.parametrize("likelihood", ["calibrated", "gaussian"])
@pytest.mark.parametrize("estimator", ["median", "mean", "map"])
def test_compiling_changes_no_fix(two_floor_map, building, likelihood, estimator):
    positioner, scans = gpfp.Positioner(two_floor_map, likelihood, estimator, "window:0,0,25,99"), building(30, seed=4)
    with compiling(False):
        plain = positioner.locate(scans)
    pd.testing.assert_frame_equal(plain, positioner.locate(scans), rtol=1e-7)


@pytest.mark.parametrize(
    "choices", [{}, {"likelihood": "gaussian"}, {"likelihood": "histogram"}, {"priors": "strongest-soft"}]
)
def test_a_file_that_is_read_in_part_gives_the_same_fixes(large_map_file, building, choices):
    scans, whole = building(30, seed=4), gpfp.load(large_map_file)
    pd.testing.assert_frame_equal(gpfp.locate(large_map_file, scans, **choices), gpfp.locate(whole, scans, **choices))
    assert whole.survey is not None and whole.floors[0].parameters


def test_a_scan_reads_only_its_own_rows(large_map_file):
    with radio_map.opened_for_locating(large_map_file) as opened:
        gpfp.locate(opened, {opened.aps[0]: -60})
        read = [np.count_nonzero(~floor.mean._missing) for floor in opened.floors]
    assert 1 <= max(read) <= 2 < len(opened.floors[0].aps)  # the last row stands in where a floor lacks the AP


def test_a_few_scans_do_not_load_numba(large_map_file):
    code = "import gpfp, sys; gpfp.locate(sys.argv[1], {sys.argv[2]: -60}); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, large_map_file, gpfp.load(large_map_file).aps[0]], check=True)


def test_an_ap_without_a_vote_does_not_flag_a_fix(one_floor_map, building):
    scan = building(1, seed=3).iloc[0].reindex(one_floor_map.aps).dropna()
    scan[odd := scan.idxmin()] = -20
    trust = np.where(np.array(one_floor_map.aps) == odd, 1e-3, 1)
    misfits = []
    for positioner in map(gpfp.Positioner, (one_floor_map, replace(one_floor_map, trust=trust))):
        heard = positioner.read_one(scan)[1]
        misfits.append(positioner.error_bars.at_fix(heard, positioner.fixes(heard)).misfit[0])
    assert misfits[1] < misfits[0] / 3
