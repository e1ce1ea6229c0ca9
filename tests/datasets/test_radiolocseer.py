import numpy as np
import pytest
from PIL import Image

from gpfp.core.errors import InputError
from gpfp.datasets.radiolocseer import city_numbers, read_city, read_radiolocseer


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels)).save(path)


def write_folder(root, under=""):
    """City 3, four pixels wide and two high, with a building in row 0, column 3."""
    save(root / "buildings/3.png", np.uint8([[0, 0, 0, 255], [0, 0, 0, 0]]))
    for simulation, transmitters, grey in [
        ("DPM/true", [2, 10], 51),
        ("DPM/estimate", [2, 10], 60),
        ("IRT2cars/true", [10], 70),
    ]:
        for number in transmitters:
            save(root / under / simulation / f"3_{number}.png", np.uint8([[0, 255, grey, 9], [number] * 4]))
    return root


@pytest.mark.parametrize(("top", "under"), [("", ""), ("", "gain"), ("dataset", "")])
def test_reads_each_layout(tmp_path, top, under):
    write_folder(tmp_path / top, under)
    grid = read_radiolocseer(tmp_path, city=3)
    assert grid.dims == ("ap", "y", "x")
    assert grid.ap.values.tolist() == ["tx2", "tx10"]
    assert grid.x.values.tolist() == [0, 1, 2, 3] and grid.y.values.tolist() == [0, 1]
    np.testing.assert_allclose(grid.sel(ap="tx2", y=0), [np.nan, -47, -111, np.nan])
    assert grid.free.values.tolist() == [[True, True, True, False], [True] * 4]
    assert city_numbers(tmp_path) == [3]


def test_scale_and_simulation_are_parameters(tmp_path):
    grid = read_radiolocseer(write_folder(tmp_path), 3, "IRT2cars/true", floor_db=-300, range_db=255)
    np.testing.assert_allclose(grid.sel(ap="tx10", y=0), [np.nan, -45, -230, np.nan])


def test_robustness_pairs_estimates_with_ray_tracing(tmp_path):
    city = read_city(write_folder(tmp_path), 3, "robustness")
    assert city.aps == ("tx10",)
    assert (city.maps[0, 0, 2], city.truth[0, 0, 2]) == (60, 70)


def test_grey_saved_as_colour_reads_the_same(tmp_path):
    before = read_radiolocseer(write_folder(tmp_path), 3)
    path = tmp_path / "DPM/true/3_2.png"
    Image.open(path).convert("RGBA").save(path)
    assert read_radiolocseer(tmp_path, 3).equals(before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"city": 0}, "no city 0; its cities are: 3"),
        ({"city": 3, "simulation": "IRT4"}, "simulations are: DPM/estimate, DPM/true, IRT2cars/true"),
        ({"city": 3, "range_db": 0}, "positive range"),
        ({"city": 3, "floor_db": float("nan")}, "finite floor"),
    ],
)
def test_bad_options(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        read_radiolocseer(write_folder(tmp_path), **options)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("buildings/3.png", lambda path: path.unlink(), "3.png is missing"),
        ("DPM/true/3_2.png", lambda path: path.write_bytes(path.read_bytes()[:45]), "not a readable PNG"),
        ("DPM/true/3_2.png", lambda path: save(path, np.zeros((5, 6), np.uint8)), "is 6 x 5 pixels"),
        ("DPM/true/3_2.png", lambda path: save(path, np.zeros((2, 4), np.uint16)), "more than 8 bits"),
    ],
)
def test_damaged_files(tmp_path, name, damage, message):
    damage(write_folder(tmp_path) / name)
    with pytest.raises(InputError, match=message):
        read_radiolocseer(tmp_path, 3)


def test_wrong_folder(tmp_path):
    with pytest.raises(InputError, match="no folder"):
        read_radiolocseer(tmp_path / "absent")
    with pytest.raises(InputError, match="no buildings folder"):
        read_radiolocseer(tmp_path)
