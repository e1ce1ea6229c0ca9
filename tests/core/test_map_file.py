import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gpfp
from gpfp.core import chunks, map_file
from gpfp.core.outputs import whole_file, write_table

SAVED = Path(__file__).parents[1] / "maps"


@pytest.fixture
def saved(two_floor_map, tmp_path):
    two_floor_map.save(tmp_path / "map.nc")
    return tmp_path / "map.nc"


@pytest.mark.parametrize("model", ["gp", "hgp", "dgp"])
def test_a_loaded_map_predicts_and_locates_as_before(model, building, tmp_path):
    table = building(50, 2, floors=2).replace({"floor": {0: "B1", 1: "=G"}})
    (fitted := gpfp.fit(table, model, cell=2)).save(tmp_path / "map.nc")
    loaded = gpfp.load(tmp_path / "map.nc")
    for use in (gpfp.predict, gpfp.locate):
        pd.testing.assert_frame_equal(use(loaded, table), use(fitted, table))
    assert (loaded.calibration, loaded.settings, loaded.mismatch) == (
        fitted.calibration,
        fitted.settings,
        fitted.mismatch,
    )
    floor = loaded.floor("B1")
    again = gpfp.predict(loaded, pd.DataFrame(floor.cells, columns=["x", "y"]).assign(floor="B1"))
    np.testing.assert_allclose(again["mean"], floor.mean.T.ravel(), atol=0.01)
    np.testing.assert_allclose(again["variance"], floor.variance.T.ravel(), rtol=3e-3)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("model", ["gp", "hgp", "dgp"])
def test_maps_of_every_format_version_still_open_and_give_the_same(model, version, tmp_path):
    gpfp.load(SAVED / f"v{version}_{model}.nc").save(tmp_path / "again.nc")
    radio_map, expected = (
        gpfp.load(tmp_path / "again.nc"),
        pd.read_csv(SAVED / f"v{version}_expected.csv").query("model == @model"),
    )
    predicted = gpfp.predict(radio_map, expected[["x", "y"]].drop_duplicates())
    np.testing.assert_allclose(predicted[["mean", "variance"]], expected[["mean", "variance"]], rtol=1e-3)
    scans = expected.pivot(index=["x", "y"], columns="ap", values="mean").reset_index()
    assert gpfp.evaluate(gpfp.locate(radio_map, scans), scans)["mean"] < max(1.5, 1.2 * radio_map.cell)


@pytest.mark.parametrize("version", [1, 2])
def test_every_format_version_has_its_points_detection_rates_out_of_255(version):
    floor = gpfp.load(SAVED / f"v{version}_gp.nc").floors[0]
    fit = floor.parameters
    rates = fit["count"] / fit["scans"][fit["point"]]
    np.testing.assert_allclose(floor.point_detection[fit["ap"], fit["point"]], 255 * rates, atol=0.51)


def test_xarray_opens_it_as_the_docs_say(saved, two_floor_map):
    with xr.open_dataset(saved) as file:
        aps, cells, grid = (int(file[name][0]) for name in ("ap_count", "cell_count", "grid_count"))
        np.testing.assert_array_equal(
            file["mean"][: aps * cells].to_numpy().reshape(aps, cells)[:, :grid], two_floor_map.floors[0].mean
        )
        assert file.attrs["format_version"] == 2 and tuple(file["ap"].to_numpy()) == two_floor_map.aps
    floor, grid = two_floor_map.floor(1), two_floor_map.to_xarray(floor=1)
    assert grid["variance"].sel(x=floor.cells[40, 0], y=floor.cells[40, 1])[2] == floor.variance[2, 40]


def test_only_the_aps_heard_on_a_floor_are_stored(building):
    floors = [building(20).rename(columns=lambda c, n=n: c.replace("ap", f"ap{n}")).assign(floor=n) for n in range(3)]
    radio_map = gpfp.fit(pd.concat(floors), calibrate=False)
    assert len(radio_map.aps) == 48 and [len(floor.mean) for floor in radio_map.floors] == [16] * 3
    with pytest.raises(gpfp.InputError, match="give the floor"):
        gpfp.predict(radio_map, [[1, 1]])
    with pytest.raises(gpfp.InputError, match="has no floor 7"):
        radio_map.floor(7)


def test_arrays_that_are_compressed_in_chunks_read_back_in_any_netcdf_reader(tmp_path):
    random = np.random.default_rng(0)
    parts = {
        "value": [random.random(shape, np.float32) for shape in ((3, 5), (70, 16_001), (0, 4), (9, 999))],
        "count": [np.arange(200, dtype=np.uint8), np.arange(2 * map_file.CHUNK - 200, dtype=np.uint32)],
    }
    variables = [(f"{name}s", (name,), arrays, "") for name, arrays in parts.items()]
    map_file.write(path := tmp_path / "map.nc", variables, {})
    with xr.open_dataset(path, engine="h5netcdf") as file:
        for name, arrays in parts.items():
            assert file[f"{name}s"].encoding["zlib"]
            np.testing.assert_array_equal(file[f"{name}s"], np.concatenate([part.ravel() for part in arrays]))
    with h5py.File(path) as file:
        for start, stop in ((0, len(file["values"])), (5, 9), (8000, 600_000), (1_100_000, 1_120_015)):
            ours = chunks.read_into(np.empty(stop - start, np.float32), file["values"], start)
            np.testing.assert_array_equal(ours, file["values"][start:stop])


def test_threads_read_and_write_maps_at_once(two_floor_map, tmp_path, monkeypatch):
    monkeypatch.setattr(map_file, "CHUNK", 2**6)
    monkeypatch.setattr(chunks, "CHUNKS_A_TASK", 2)

    def saved_and_loaded(number):
        two_floor_map.save(path := tmp_path / f"{number}.nc")
        return gpfp.load(path).floors[1].mean

    with ThreadPoolExecutor(4) as pool:
        for mean in pool.map(saved_and_loaded, range(8)):
            np.testing.assert_array_equal(mean, two_floor_map.floors[1].mean)


def test_broken_foreign_and_newer_files_get_clear_errors(saved):
    whole = saved.read_bytes()
    with h5py.File(saved, "r+") as file:
        file.attrs["format_version"] = 3
        start = file["mean"].id.get_offset()
    xr.Dataset({"t": ("n", [1.0])}).to_netcdf(foreign := saved.with_name("foreign.nc"), engine="h5netcdf")
    cases = [
        (saved.read_bytes(), "upgrade gpfp"),
        (whole[: len(whole) // 2], "cut short"),
        (b"x,y\n", "not a gpfp map"),
    ]
    cases += [(foreign.read_bytes(), "not a gpfp map"), (whole[:start] + b"junk" + whole[start + 4 :], "damaged")]
    for content, message in cases:
        saved.write_bytes(content)
        with pytest.raises(gpfp.InputError, match=message):
            gpfp.load(saved)


@pytest.mark.parametrize("share", [0.01, 0.7, 0.99, 0.99999])
def test_a_full_disk_leaves_the_earlier_map(saved, two_floor_map, monkeypatch, share):
    monkeypatch.setattr(map_file, "CHUNK", 2**10)
    two_floor_map.save(saved)
    before, limits, handler = (
        saved.read_bytes(),
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * len(before)), limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            two_floor_map.save(saved)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as scratch:
        scratch.write_text("half")
        assert path.read_text() == "earlier"  # what a kill would leave
        raise KeyboardInterrupt
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_text_is_never_written_as_a_formula(tmp_path):
    write_table(pd.DataFrame({"=a": [-1.5, 2], "b": ["@SUM(A1)", "-1"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["'=a,b", "-1.5,'@SUM(A1)", "2.0,-1"]
