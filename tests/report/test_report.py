import base64
import json
import re
import zlib
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import gpfp
from gpfp.analysis.bootstrap import Share, paired_difference, share_of
from gpfp.analysis.comparison import Outcome
from gpfp.analysis.controls import controls_of, pair_of
from gpfp.analysis.evidence import judged, recommended
from gpfp.analysis.figures import figures
from gpfp.analysis.reliability import CLAIMS, coverage, spread_table, with_variance
from gpfp.analysis.verdict import verdict
from gpfp.cli import main
from gpfp.datasets.chessboard import simulate_chessboard
from gpfp.datasets.office import simulate_office
from gpfp.positioning.heard import Matcher
from gpfp.positioning.knn import Fingerprints
from gpfp.report import atlas
from gpfp.report.charts import charts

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


def test_a_shares_interval_is_the_binomials_for_lone_scans_and_holds_beside_a_parked_robot():
    held = np.arange(400) % 10 > 0
    assert share_of(held, np.arange(400))[1:] == pytest.approx(stats.binomtest(360, 400).proportion_ci(), abs=0.001)
    assert share_of(np.ones(1000, bool), np.arange(1000) % 10).low < 0.7
    random, groups = np.random.default_rng(0), np.repeat(np.arange(31), [300] + [20] * 30)
    shares = [share_of(random.random(900) < random.beta(9, 1, 31)[groups], groups) for _ in range(400)]
    assert np.mean([share.low < 0.9 < share.high for share in shares]) > 0.92
    words = [judged(Share(0.9, *ends)) for ends in ((0.6, 0.8), (0.85, 0.95), (0.5, 0.95), (0.95, 1), (np.nan, np.nan))]
    assert words == ["fails", "holds", "unproven", "cautious", "unproven"]


def test_knn_is_tuned_on_the_fixes_that_it_gives(building):
    survey, scans = (gpfp.read_survey(building(60, seed=seed, floors=2)) for seed in (0, 1))
    fingerprints = Fingerprints(survey, "sorensen", None)
    rows, distances = fingerprints.nearest(Matcher(survey.aps).split(scans)[0], 51)
    for k in (1, 21):
        expected = gpfp.knn(survey, scans, k, "sorensen")[["x", "y"]]
        np.testing.assert_allclose(fingerprints.voted(rows[:, :k], distances[:, :k]).xy, expected, atol=1e-3)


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
    def with_errors(radius=99.0, **shifts):
        usual = comparison.outcomes["default"]["hgp"]
        outcomes = {
            name: Outcome(
                usual.fixes.assign(radius90=radius),
                usual.errors + shift,
                usual.figures | {"mean": usual.errors.mean() + shift},
            )
            for name, shift in ({"flat": 0} | shifts).items()
        }
        return replace(comparison, outcomes={"default": outcomes})

    assert "is heteroscedastic" in verdict(comparison)["noise"].headline
    assert recommended(with_errors(gp=0, hgp=0, kNN=0)) == "hgp"  # its variance breaks the tie
    said = {topic: str(finding) for topic, finding in verdict(with_errors(gp=0, hgp=1, kNN=-0.5)).items()}
    assert said["model"].startswith("Use gp to position.") and "kNN is more accurate" in said["model"]
    assert "beats hgp by 1.00 m" in said["others"] and "loses to kNN by 0.50 m" in said["others"]
    assert "not set against" in said["uncertainty"] and "loses to hgp" in said["uncertainty"]
    skipping = with_errors(gp=-0.5, hgp=0, kNN=0)
    skipping.outcomes["default"]["gp"].figures["without_fix"] = 9
    assert recommended(skipping) == "hgp" and "gp gave no fix for 9 scans" in verdict(skipping)["others"].detail
    assert "do not trust its radius. Its mean error" in str(
        failing := verdict(with_errors(0.3, gp=0, hgp=0, kNN=0))["model"]
    )
    assert "radius90 fails" in failing.detail


def test_the_controls_differ_from_the_deep_gp_in_one_thing_each():
    models = {"plain": gpfp.GP(), "mine": gpfp.DeepGP(layers=3, inducing=7, steps=5)}
    assert {
        name: (c.layers, c.noise, c.inducing) for name, c in controls_of(pair_of(models, True), models).items()
    } == {
        "mine without varying noise": (3, "constant", 7),
        "mine without hidden layer": (1, "varying", 7),
        "mine without hidden layer or varying noise": (1, "constant", 7),
    }
    assert (models["mine"].layers, controls_of(pair_of(models, False), models)) == (3, {})
    models["mine"] = gpfp.DeepGP(layers=1)
    assert list(controls_of(pair_of(models, True), models)) == ["mine without varying noise"]


@pytest.mark.parametrize(
    ("widened", "depth"), [(1, "worth less than 0.01"), (3, "Depth helps"), (None, "better without")]
)
def test_the_gain_is_shared_out_and_depth_gets_no_more_than_its_due(widened, depth, comparison):
    pair = pair_of({"gp": gpfp.GP(), "hgp": gpfp.DeepGP()}, True)  # hgp's scores stand in for a deep GP's
    varying = comparison.readings["hgp"]
    constant = with_variance(varying, varying["variance"].mean())
    shallow = with_variance(varying, varying["variance"] * (widened or 1))
    deep = varying if widened else with_variance(varying, varying["variance"] * 3)
    controls = {
        pair.variants[False, True]: shallow,
        pair.variants[True, False]: constant,
        pair.variants[False, False]: constant,
    }
    data = figures(replace(comparison, pair=pair, controls=controls, readings=comparison.readings | {"hgp": deep}))
    gain, owed = data["uncertainty"]["gain"], data["uncertainty"]["owed_to"]
    assert gain["mean"] == pytest.approx((deep["log_density"] - comparison.readings["gp"]["log_density"]).mean())
    assert sum(part["mean"] for part in owed.values()) == pytest.approx(gain["mean"])
    assert owed["varying_noise"]["mean"] == pytest.approx((shallow["log_density"] - constant["log_density"]).mean())
    assert depth in data["findings"]["owed"]["headline"]
    assert ("uncertainty beats the GP's" in data["verdict"][0]) == (gain["low"] > 0)


def test_a_positive_gain_is_better_in_every_table(comparison):
    data = figures(comparison)
    for rows, figure, sign in ((data["readings"], "log_density", 1), (data["positions"]["paper"], "mean", -1)):
        for row in rows.values():
            assert row["gain"]["mean"] == pytest.approx(sign * (row[figure] - rows["gp"][figure]))


def test_the_report_names_the_worst_place_and_new_aps_and_counts_fitted_ones(building):
    survey, test = building(40, 2).assign(never=np.nan), building([(5, 5), (15, 10), (25, 15), (2, 18)], 3, seed=1)
    test.loc[9:, ["x", "y"]] = 29.0, 1.0
    data = figures(gpfp.compare(survey, test.assign(never=[-50.0] * 2 + [np.nan] * 10, new=-60.0), "hgp", cell=1))
    assert data["train"]["aps"] == 16 and data["test"]["unsurveyed_aps"] == {"new": 12, "never": 2}
    assert [data["worst_places"][0][key] for key in ("x", "y", "scans")] == [29, 1, 3]


def test_a_survey_with_nothing_for_levene_to_test_has_no_box_plots(building):
    survey = building(12, 5)[["x", "y"]].assign(ap=-50.0)
    result = gpfp.compare(survey, survey, "gp", cell=2)
    assert len(result.levene_groups.values) and not any("boxes" in name for name in charts(result, figures(result)))


def test_barely_surveyed_aps_are_not_scored_and_long_walks_are_tracked_in_part(monkeypatch, tmp_path):
    monkeypatch.setattr("gpfp.analysis.trials.TRACKED_VALUES", 0)
    office = simulate_office()
    survey = office.train.to_frame().assign(rare=[-70.0] * 3 + [np.nan] * (len(office.train) - 3))
    result = gpfp.compare(survey, office.test.to_frame().assign(rare=-50.0), "gp", cell=1)
    assert result.unscored == len(office.test) and "rare" not in set(result.readings["gp"]["ap"])
    tracked = result.outcomes["track"]["gp"]
    scans = result.test.take(tracked.errors.index.to_numpy())
    np.testing.assert_allclose(
        tracked.errors, gpfp.evaluate(gpfp.track(result.maps["gp"], scans), scans, per_scan=True)["error"]
    )
    assert gpfp.write_report(result, tmp_path / "r.html")["positions"]["track"]["gp"]["scans"] == 150


def test_a_warning_about_the_test_scans_is_given_once_and_not_for_every_map(board, caplog):
    gpfp.compare(board.train, board.test.to_frame().drop(columns="ap_centre")[::20], "gp", cell=1)
    assert caplog.text.count("should be heard where these scans were taken") == 1


def test_cross_validation_tests_every_point_on_maps_that_never_saw_it(building):
    survey = building(np.mgrid[1:30:7, 1:20:6].reshape(2, -1).T, 3)
    result = gpfp.compare(survey, models="gp", cell=1, seed=1)
    assert (result.folds, len(result.test), result.groups.size, len(result.maps["gp"].floors[0].points)) == (
        5,
        60,
        20,
        20,
    )
    last = result.test.take(slice(48, 60))
    rest = survey[~survey.set_index(["x", "y"]).index.isin(list(map(tuple, last.xy)))]
    alone = gpfp.fit(rest, "gp", cell=1, seed=1)
    np.testing.assert_allclose(result.outcomes["default"]["gp"].fixes["x"][48:], gpfp.locate(alone, last)["x"])
    np.testing.assert_allclose(result.readings["gp"].query("scan >= 48")["z"], gpfp.score_readings(alone, last)["z"])


def test_the_command_keeps_its_maps_and_writes_a_page_that_stands_alone(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    office = simulate_office()
    for name, scans in (("walks.csv", office.train), ("later.csv", office.test.take(slice(150)))):
        gpfp.write_survey(replace(scans, aps=(HOSTILE, *scans.aps[1:])), name)
    assert (
        main(["compare", "walks.csv", "later.csv", "--models", "hgp", "--cell", "1", "--maps", "kept", "-o", "r.html"])
        == 0
    )
    page, data = (tmp_path / "r.html").read_text(encoding="utf-8"), json.loads((tmp_path / "r.json").read_text())
    assert "Use hgp" in capsys.readouterr().out and data["findings"]["model"]["detail"] in page
    assert "<code>walks.csv" in page and "<code>later.csv" in page
    error = gpfp.evaluate(gpfp.track("kept/hgp.nc", "later.csv"), "later.csv")["mean"]
    assert data["positions"]["track"]["hgp"]["mean"] == pytest.approx(error, abs=0.01) and f"<td>{error:.1f}" in page
    assert HOSTILE in [row["ap"] for row in data["levene"]] and HOSTILE not in page
    assert page.count("data-ap=") == sum(row["heteroscedastic"] for row in data["levene"]) > 10
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page))


def test_a_tiny_survey_and_a_test_floor_that_it_lacks_still_give_a_report(board, tmp_path):
    frame = board.train.to_frame()[::130]
    result = gpfp.compare(frame.assign(floor=1), frame[:4].assign(floor=[1, 1, 1, 7]), "hgp", cell=1)
    data = gpfp.write_report(result, tmp_path / "r.html")
    assert data["positions"]["default"]["hgp"]["floor_hit_rate"] == 0.75
    assert "No AP has enough" in data["verdict"][-1] and "too few" in data["findings"]["others"]["detail"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.csv -o a.csv", "also an input"),
        ("a.csv r.json -o r.html", "also an input"),
        ("a.csv -o r.txt", "must end in .html"),
        ("a.csv -o r.html --models gp,svm", "must be one of"),
        ("a.csv -o r.html --maps r.json", "takes a folder"),
        ("a.csv -o r.html --maps no/such", "no folder"),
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


def test_the_atlas_holds_each_map_within_a_step_and_saturates_none(comparison):
    packed = atlas.atlas(comparison.maps, {})
    picture = next(ap for ap in packed["aps"] if ap["name"] == "ap_south_east")["pictures"][0]
    codes = np.frombuffer(zlib.decompress(base64.b64decode(picture["codes"])), np.uint8).cumsum(dtype=np.uint8)
    low, high = np.array(picture["limits"]).T[:, :, None]
    mean, noise, survey = (low + codes.reshape(6, 81) / 255 * (high - low)).reshape(2, 3, 9, 9)[1]
    expected = comparison.maps["hgp"].to_xarray().sel(ap="ap_south_east")
    np.testing.assert_allclose(mean, expected["mean"], atol=0.1)
    np.testing.assert_allclose(np.exp(noise) + np.exp(survey), expected["variance"], rtol=0.02)


def test_an_atlas_of_a_thousand_aps_on_thirteen_floors_is_small_and_has_every_ap(board):
    random, cells = np.random.default_rng(0), np.mgrid[:30, :25].reshape(2, -1).T.astype(float)
    floors = []
    for floor_index in range(13):
        distance = np.linalg.norm(random.uniform(0, 30, (1000, 1, 2)) - cells, axis=2).astype(np.float32)
        maps = {
            "mean": -40 - distance - floor_index,
            "variance": 5 + distance,
            "noise_variance": 4 + distance / 2,
            "detection": np.ones_like(distance),
        }
        floors.append(
            replace(board.true_map.floors[0], label={"floor": floor_index}, cells=cells, aps=np.arange(1000), **maps)
        )
    campus = replace(board.true_map, aps=tuple(f"ap{n}" for n in range(1000)), floors=tuple(floors))
    packed = atlas.atlas(dict.fromkeys(("gp", "dgp", "hgp"), campus), {})
    assert len(packed["aps"]) == 1000 and packed["left_out"] == 13_000 - atlas.MOST_PICTURES
    assert len(json.dumps(packed)) < 6_000_000
