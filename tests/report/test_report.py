import base64
import io
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gpfp
from gpfp.analysis.bootstrap import paired_difference
from gpfp.analysis.comparison import Outcome
from gpfp.analysis.reliability import CLAIMS, coverage, spread_table
from gpfp.analysis.verdict import recommended, verdict
from gpfp.cli import main
from gpfp.datasets.chessboard import simulate_chessboard
from gpfp.datasets.office import simulate_office
from gpfp.report import atlas

HOSTILE = "</script><b>$x_$"


@pytest.fixture(scope="module")
def board():
    return simulate_chessboard(test_scans=15)


@pytest.fixture(scope="module")
def comparison(board):
    return gpfp.compare(board.train, board.test, "gp,hgp", cell=1)


def test_the_bootstrap_counts_groups_and_not_their_repeats():
    effect = np.random.default_rng(0).normal(size=40)
    effect += 0.1 - effect.mean()
    groups = np.repeat(np.arange(40), 100)
    grouped = paired_difference(effect[groups], np.zeros(4000), groups)
    assert grouped.mean == pytest.approx(0.1) and not grouped.beyond_chance
    assert grouped.high - grouped.low == pytest.approx(2 * 1.96 * effect.std() / np.sqrt(40), rel=0.1)
    assert paired_difference(effect[groups], np.zeros(4000), np.arange(4000)).beyond_chance
    assert not paired_difference(np.ones(4), np.zeros(4), np.arange(4)).beyond_chance


def test_the_true_map_is_calibrated_and_one_that_is_too_sure_is_not(board):
    floor = board.true_map.floors[0]
    narrow = replace(floor, variance=floor.variance / 9, noise_variance=floor.variance / 9)
    too_sure = replace(board.true_map, floors=(narrow,))
    for score in (gpfp.score_readings, lambda radio_map, test: gpfp.score_posteriors(gpfp.Positioner(radio_map), test)):
        np.testing.assert_allclose(coverage(score(board.true_map, board.test)), CLAIMS, atol=0.04)
        assert coverage(score(too_sure, board.test))[0.9] < 0.75
    bins = spread_table(gpfp.score_readings(board.true_map, board.test))
    np.testing.assert_allclose(bins["observed"], bins["predicted"], rtol=0.15)


def test_the_figures_are_those_of_locate_and_knn(comparison, board):
    table = comparison.table()
    assert list(table.index) == ["gp", "hgp", "flat", "kNN"]
    for name, fixes in {
        "hgp": gpfp.locate(comparison.maps["hgp"], board.test),
        "kNN": gpfp.knn(board.train, board.test, *comparison.knn_setting),
    }.items():
        assert table.loc[name, "mean"] == pytest.approx(gpfp.evaluate(fixes, board.test)["mean"])
    flat = gpfp.evaluate(gpfp.locate(comparison.maps["gp"], board.test, "flat", "map"), board.test)
    assert comparison.table("paper").loc["flat", "mean"] == pytest.approx(flat["mean"], abs=0.01)
    assert comparison.readings["flat"]["variance"].nunique() == 1


def test_the_verdict_follows_the_evidence(comparison):
    def with_errors(**shifts):
        usual = comparison.outcomes["default"]["hgp"]
        outcomes = {
            name: Outcome(usual.fixes, usual.errors + shift, usual.figures | {"mean": usual.errors.mean() + shift})
            for name, shift in ({"flat": 0} | shifts).items()
        }
        return replace(comparison, outcomes={"default": outcomes})

    assert "is heteroscedastic" in verdict(comparison)[0]
    assert recommended(with_errors(gp=0, hgp=0, kNN=0)) == "hgp"  # its variance breaks the tie
    _, choice, positions, readings = verdict(with_errors(gp=0, hgp=1, kNN=-0.5))
    assert choice.startswith("Use gp.") and "kNN is more accurate" in choice
    assert "beats hgp by 1.00 m" in positions and "loses to kNN by 0.50 m" in positions
    assert "loses to hgp" in readings
    skipping = with_errors(gp=-0.5, hgp=0, kNN=0)
    skipping.outcomes["default"]["gp"].figures["without_fix"] = 9
    assert recommended(skipping) == "hgp" and "gp gave no fix for 9 scans" in verdict(skipping)[2]


def test_the_command_holds_out_walks_and_writes_a_page_that_stands_alone(tmp_path, capsys):
    office = simulate_office()
    gpfp.write_survey(replace(office.test, aps=(HOSTILE, *office.test.aps[1:])), tmp_path / "walks.csv")
    words = ["compare", str(tmp_path / "walks.csv"), "--models", "hgp", "--cell", "1", "-o", str(tmp_path / "r.html")]
    assert main(words) == 0
    page, data = (tmp_path / "r.html").read_text(encoding="utf-8"), json.loads((tmp_path / "r.json").read_text())
    assert "Use hgp" in capsys.readouterr().out and data["verdict"][1] in page
    assert data["test"]["held_out_from_survey"]
    assert data["test"]["scans"] in office.test.scans["trajectory"].value_counts().tolist()
    assert f"{data['positions']['track']['hgp']['mean']:.2f}" in page
    assert HOSTILE in [row["ap"] for row in data["levene"]] and HOSTILE not in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))


def test_a_tiny_survey_and_a_test_floor_that_it_lacks_still_give_a_report(board, tmp_path):
    frame = board.train.to_frame()[::130]
    result = gpfp.compare(frame.assign(floor=1), frame[:4].assign(floor=[1, 1, 1, 7]), "hgp", cell=1)
    data = gpfp.write_report(result, tmp_path / "r.html")
    assert data["positions"]["default"]["hgp"]["floor_hit_rate"] == 0.75
    assert "No AP has enough" in data["verdict"][0] and "too few" in data["verdict"][2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.csv -o a.csv", "also an input"),
        ("a.csv r.json -o r.html", "also an input"),
        ("a.csv -o r.txt", "must end in .html"),
        ("a.csv -o r.html --models gp,svm", "must be one of"),
        ("a.csv other.csv -o r.html", "share no AP"),
        ("a.csv no_floor.csv -o r.html", "need their floor"),
    ],
)
def test_bad_requests_are_refused_before_fitting(words, message, board, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = board.train.to_frame()[::10]
    frame.assign(floor=np.arange(len(frame)) % 2).to_csv("a.csv", index=False)
    frame.to_csv("no_floor.csv", index=False)
    frame.rename(columns=lambda name: name.replace("ap_", "other_")).to_csv("other.csv", index=False)
    (tmp_path / "r.json").write_text("mine")
    assert main(["compare", *words.split()]) == 1
    error = capsys.readouterr().err
    assert message in error and "Fitting" not in error
    assert (tmp_path / "r.json").read_text() == "mine" and not (tmp_path / "r.html").exists()


def test_the_atlas_holds_each_map_the_right_way_up(comparison):
    packed = atlas.atlas(comparison.maps, comparison.levene)
    (picture,) = next(ap for ap in packed["aps"] if ap["name"] == "ap_south_east")["pictures"]
    codes = np.array(Image.open(io.BytesIO(base64.b64decode(picture["image"].partition(",")[2])))).reshape(2, 2, 9, 9)
    low, high = picture["limits"][0]
    decoded = low + (codes[0, 1, ::-1] - 0.5) / atlas.SHADES * (high - low)
    expected = comparison.maps["hgp"].to_xarray()["mean"].sel(ap="ap_south_east")
    np.testing.assert_allclose(decoded, expected, atol=(high - low) / atlas.SHADES)


def test_an_atlas_of_a_thousand_aps_on_thirteen_floors_is_small_and_has_every_ap(board):
    random, cells = np.random.default_rng(0), np.mgrid[:30, :25].reshape(2, -1).T.astype(float)
    floors = []
    for floor_index in range(13):
        distance = np.linalg.norm(random.uniform(0, 30, (1000, 1, 2)) - cells, axis=2).astype(np.float32)
        maps = {"mean": -40 - distance - floor_index, "variance": 5 + distance, "detection": np.ones_like(distance)}
        floors.append(
            replace(board.true_map.floors[0], label={"floor": floor_index}, cells=cells, aps=np.arange(1000), **maps)
        )
    campus = replace(board.true_map, aps=tuple(f"ap{n}" for n in range(1000)), floors=tuple(floors))
    packed = atlas.atlas(dict.fromkeys(("gp", "dgp", "hgp"), campus), pd.DataFrame(columns=["ap", "p_adjusted"]))
    assert len(packed["aps"]) == 1000 and packed["left_out"] == 13_000 - atlas.MOST_PICTURES
    assert len(json.dumps(packed)) < 6_000_000
