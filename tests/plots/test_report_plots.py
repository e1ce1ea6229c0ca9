import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure

import gpfp
from gpfp.analysis.reliability import spread_table
from gpfp.cli import main
from gpfp.core.errors import InputError
from gpfp.core.floor_plan import Room
from gpfp.datasets.chessboard import simulate_chessboard
from gpfp.datasets.office import simulate_office
from gpfp.plots.kinds import Picks, figure_of


@pytest.fixture(scope="module")
def office():
    return simulate_office()


@pytest.fixture(scope="module")
def folder(office, tmp_path_factory):
    folder = tmp_path_factory.mktemp("office")
    office.write(folder)
    gpfp.write_survey(office.test.take(slice(150)), folder / "test.csv")
    office.test.to_frame()[:20].drop(columns=["x", "y"]).to_csv(folder / "scans.csv", index=False)
    return folder


@pytest.fixture
def ax():
    return Figure().subplots()


def test_a_map_lies_over_its_plan_in_metres(office, ax):
    assert gpfp.plot_map(office.true_map, "ap_3", "variance", ax=ax) is ax
    plan, cells = ax.images
    assert plan.get_extent() == [0, 45, 0, 14] and plan.get_zorder() < cells.get_zorder()
    expected = office.true_map.to_xarray()["variance"].sel(ap="ap_3")
    np.testing.assert_allclose(cells.get_array().filled(np.nan), expected)
    assert cells.get_extent()[0] == expected["x"][0] - 0.25
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_aspect()) == ("x (m)", "y (m)", 1)


def test_a_plans_rooms_are_outlined_over_the_map(office, ax):
    floor = office.true_map.floors[0]
    plan = replace(floor.plan, rooms=(Room("shop", "POLYGON ((1 1, 9 1, 9 5, 1 1))"),))
    gpfp.plot_map(replace(office.true_map, floors=(replace(floor, plan=plan),)), "ap_3", ax=ax)
    outlines = ax.collections[0]
    assert outlines.get_segments()[0].tolist() == [[1, 1], [9, 1], [9, 5], [1, 1]]
    assert outlines.get_zorder() > ax.images[1].get_zorder()


def test_maps_side_by_side_share_their_colour_scales(office):
    floor = office.true_map.floors[0]
    louder = replace(office.true_map, floors=(replace(floor, mean=floor.mean + 10),))
    left, right = (ax.images[-1] for ax in gpfp.plot_maps({"a": office.true_map, "b": louder}, "ap_corridor").axes[:2])
    assert left.get_clim() == right.get_clim() == pytest.approx((floor.mean[0].min(), floor.mean[0].max() + 10))


def test_two_loud_readings_do_not_make_the_most_heard_ap(building, ax):
    radio_map = gpfp.fit(building(60).assign(rare=[-20.0, -21] + [np.nan] * 58), "gp", cell=2, calibrate=False)
    assert gpfp.plot_map(radio_map, ax=ax).get_title().startswith("ap_")


def test_a_stray_cell_does_not_shrink_the_picture(office, ax):
    floor = office.true_map.floors[0]
    strayed = replace(floor, cells=np.vstack([floor.cells[:-1], [4e6, 4e6]]))
    assert gpfp.plot_map(replace(office.true_map, floors=(strayed,)), ax=ax).get_xlim()[1] < 46


@pytest.mark.parametrize("name", ["$x_$", r"\$\frac$", "<b>&", "_first"])
def test_names_stay_plain_text(name, ax):
    board = simulate_chessboard(test_scans=1)
    gpfp.plot_levene(replace(board.train, aps=(name, *board.train.aps[1:])), name, ax)
    figures = [ax.figure, gpfp.plot_error_cdf({name: np.ones(3)}, Figure().subplots()).figure]
    figures.append(gpfp.plot_maps({name: replace(board.true_map, aps=(name, *board.train.aps[1:]))}, name, ["mean"]))
    for figure in figures:
        with rc_context({"svg.fonttype": "none"}):
            figure.savefig(svg := io.StringIO(), format="svg")
        assert name.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") in svg.getvalue()


def test_a_track_is_drawn_in_the_order_of_time_with_its_radii(office, ax):
    shuffled = office.test.take(np.random.default_rng(0).permutation(len(office.test)))
    fixes = shuffled.scans.assign(x=shuffled.scans["x"] + 1, radius90=2.0)
    gpfp.plot_track(office.true_map, fixes, shuffled, "test_2", ax)
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    np.testing.assert_allclose(lines["truth"], office.test.xy[office.test.scans["trajectory"] == "test_2"])
    np.testing.assert_allclose(lines["fixes"], lines["truth"] + (1, 0))
    assert "mean error 1.00 m" in ax.get_title()
    assert ax.patches[0].get_path().get_extents().width == pytest.approx(np.ptp(lines["fixes"][:, 0]) + 4, abs=0.01)
    with pytest.raises(InputError, match="no trajectory test_9"):
        gpfp.plot_track(office.true_map, fixes, trajectory="test_9", ax=ax)


def test_a_posterior_is_a_density(office, ax):
    density = gpfp.plot_posterior(office.true_map, office.test, 5, ax).images[-1].get_array()
    assert density.sum() * office.true_map.cell**2 == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("words", "name", "start"),
    [
        ("--kind detection --ap ap_2", "a.pdf", b"%PDF"),
        ("--kind posterior --scans scans.csv --scan 3", "a.svg", b"<?xml"),
        ("--kind track --scans scans.csv --live", "a.png", b"\x89PNG"),
        *(
            (f"--kind {kind} --scans test.csv", "a.png", b"\x89PNG")
            for kind in ("errors", "cdf", "calibration", "levene")
        ),
    ],
)
def test_each_kind_is_written(words, name, start, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    assert main(["plot", "true_map.nc", *words.split(), "-o", str(tmp_path / name)]) == 0
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_picture_has_the_size_and_font_asked_for_and_no_type_3_font(folder, tmp_path):
    words = [
        "plot",
        str(folder / "true_map.nc"),
        "--size",
        "17.78x5.08cm",
        "--font",
        "DejaVu Serif",
        "--font-size",
        "7",
    ]
    assert main([*words, "-o", str(tmp_path / "a.pdf")]) == 0
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 504 144 ]" in pdf and b"DejaVuSerif" in pdf
    assert b"/Type3" not in pdf and b"DejaVuSans" not in pdf


def test_scores_are_of_the_ap_floor_and_walk_asked_for(office):
    upstairs = np.arange(len(office.test)) % 2
    scans = replace(office.test, scans=office.test.scans.assign(floor=upstairs))
    figure = figure_of("spread", {"true": office.true_map}, scans, Picks("ap_2", "1", None, 0, "test_3", False))
    part = scans.take((upstairs == 1) & (scans.scans["trajectory"] == "test_3"))
    expected = spread_table(gpfp.score_readings(office.true_map, part).query("ap == 'ap_2'"))
    np.testing.assert_allclose(figure.axes[0].lines[-1].get_xydata(), expected)


def test_no_variance_is_beyond_its_colour_scale(office):
    floor = office.true_map.floors[0]
    maps = {"a": office.true_map, "b": replace(office.true_map, floors=(replace(floor, variance=floor.variance * 50),))}
    for ax in gpfp.plot_maps(maps, "ap_corridor", ["variance"]).axes[:2]:
        assert ax.images[-1].get_clim() == pytest.approx((floor.variance[0].min(), 50 * floor.variance[0].max()))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--ap nobody", "no AP named nobody"),
        ("-o true_map.nc", "also an input"),
        ("-o a.txt", "must end in"),
        ("--kind track", "needs it"),
        ("--live", "--live does nothing for --kind maps"),
        ("--scale 2", "--scale does nothing"),
        ("--kind cdf --scans test.csv --ap ap_2", "--ap does nothing"),
        ("--kind spread --scans test.csv --ap nobody", "no AP named nobody"),
        ("--kind spread --scans test.csv --floor 2", "no floor column"),
        ("--kind cdf --scans test.csv --trajectory none", "no trajectory none"),
        ("--font Unheard-of", "no font named"),
        ("--size big", "a width and a height"),
        ("--size 1x1 --font-size 30", "no room"),
        ("--dpi 100000", "at most"),
        ("--kind posterior --scans scans.csv --scan 21", "no such scan"),
    ],
)
def test_bad_requests_are_refused(words, message, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert main(["plot", "true_map.nc", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert not list(folder.glob("*.png"))
