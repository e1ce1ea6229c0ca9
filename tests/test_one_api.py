"""What all public functions have in common."""

import inspect
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gpfp
from gpfp.cli import main

CALLS = {
    "fit": lambda m, table, **more: gpfp.fit(table, calibrate=False, **more).floors[0].mean,
    "split": lambda m, table, **more: gpfp.split(table, **more)[1].xy,
    "locate": lambda m, table, **more: gpfp.locate(m, table, **more)["x"],
    "track": lambda m, table, **more: gpfp.track(m, table, **more)["x"],
    "knn": lambda m, table, **more: gpfp.knn(table, table, **more)["x"],
    "predict": lambda m, table, **more: gpfp.predict(m, table, **more)["mean"],
    "sample": lambda m, table, **more: gpfp.sample(m, table, **more),
    "evaluate": lambda m, table, **more: gpfp.evaluate(gpfp.locate(m, table), table, **more)["mean"],
    "score_readings": lambda m, table, **more: gpfp.score_readings(m, table, **more)["z"],
    "score_posteriors": lambda m, table, **more: gpfp.score_posteriors(m, table, **more)["claim"],
    "levene_table": lambda m, table, **more: gpfp.levene_table(table, **more)["p_value"],
    "write_survey": lambda m, table, **more: gpfp.write_survey(table, "out.csv", **more) or pd.read_csv("out.csv"),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_path_a_frame_and_a_survey_are_alike_and_no_keyword_is_ignored(
    name, one_floor_map, building, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (table := building(8, 5).round(3)).to_csv("survey.csv", index=False)
    one_floor_map.save("map.nc")
    expected = CALLS[name](one_floor_map, table)
    for source in ("survey.csv", gpfp.read_survey(table)):
        np.testing.assert_allclose(CALLS[name]("map.nc", source), expected, atol=1e-4)
        with pytest.raises(gpfp.InputError, match="no keyword 'prior'"):
            CALLS[name](one_floor_map, source, prior="uniform")


def test_a_message_names_the_keyword_in_python_and_the_flag_on_the_command_line(tmp_path, capsys):
    (path := tmp_path / "--scale.csv").write_text("x,y,a,b\n0,0,50,60\n1,1,55,61\n")
    with pytest.raises(gpfp.InputError, match=r'/--scale\.csv.*rss_unit="negated"'):
        gpfp.fit(path)
    assert main(["fit", str(path), "-o", str(tmp_path / "map.nc")]) == 1
    assert "--rss-unit negated" in capsys.readouterr().err


def test_a_floor_plan_may_be_a_path_and_the_map_covers_all_its_free_space(building, tmp_path):
    Image.new("L", (50, 20), "white").save(tmp_path / "plan.png")
    (tmp_path / "plan.yaml").write_text("image: plan.png\nresolution: 1\norigin: [0, 0, 0]\n")
    table = building(30).assign(floor=1)
    floor = gpfp.fit(table, cell=1, calibrate=False, floor_plan={"01": tmp_path / "plan.yaml"}).floors[0]
    assert len(floor.cells) == 49 * 19
    with pytest.raises(gpfp.InputError, match=r"floor plan x\.yaml"):
        gpfp.fit(table, floor_plan="x.yaml")


def test_sampled_scans_have_the_maps_mean_variance_and_detection(one_floor_map):
    point = one_floor_map.floors[0].cells[[200]]
    scans, expected = gpfp.sample(one_floor_map, point.repeat(4000, axis=0), seed=1), gpfp.predict(one_floor_map, point)
    rss, detection = scans[list(one_floor_map.aps)], one_floor_map.floors[0].detection[:, 200]
    heard = detection > 0.3
    assert detection[detection < 0.9].max() > 0.05
    np.testing.assert_allclose(rss.notna().mean(), detection, atol=0.03)
    np.testing.assert_allclose(rss.var()[heard], expected["noise_variance"][heard], rtol=0.15)
    shifts = (rss.mean().to_numpy() - expected["mean"]) / np.sqrt(expected["survey_variance"])
    assert 0.4 < np.sqrt(np.mean(shifts[heard] ** 2)) < 1.8
    assert not scans.equals(gpfp.sample(one_floor_map, point.repeat(4000, axis=0), seed=2))


def test_import_map_takes_back_what_to_xarray_gave(two_floor_map, building):
    grid, floor, scans = two_floor_map.to_xarray(floor=1), two_floor_map.floor(1), building(20, seed=2)
    imported = gpfp.import_map(grid)
    assert imported.imported and not two_floor_map.imported and imported.floors[0].label == {"floor": 1}
    for name in ("cells", "mean", "variance", "noise_variance", "detection"):
        np.testing.assert_array_equal(getattr(imported.floors[0], name), getattr(floor, name))
    table = pd.DataFrame(np.hstack([floor.cells, floor.variance.T]), columns=["x", "y", *imported.aps]).assign(floor=1)
    apart = gpfp.import_map(grid["mean"], variance=table.iloc[::-1, ::-1])
    pd.testing.assert_frame_equal(gpfp.locate(apart, scans), gpfp.locate(imported, scans))
    with pytest.raises(gpfp.InputError, match=r"variance of ap_03 at x .* must be positive"):
        gpfp.import_map(grid["mean"], variance=table.assign(ap_03=0.0))


@pytest.mark.parametrize("name", [*gpfp.__all__, "sklearn.Localizer", "sklearn.SurveySplit"])
def test_every_parameter_is_described_and_has_an_example(name):
    thing = getattr(gpfp.sklearn, name.removeprefix("sklearn.")) if "." in name else getattr(gpfp, name)
    if name not in ("InputError", "RadioMap", "Survey"):  # users get these, and do not build them
        described = re.findall(
            r"^    \**(\w+): ", text := inspect.getdoc(thing).partition("Attributes:")[0], re.MULTILINE
        )
        assert set(described) == set(inspect.signature(thing).parameters), text
        assert ">>>" in thing.__doc__
