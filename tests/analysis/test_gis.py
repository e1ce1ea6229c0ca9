"""Georeferencing and exports, checked with GDAL and with geodesics."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import rasterio.warp
import xarray as xr

import gpfp
from gpfp.cli import main
from gpfp.readers import to_degrees

CORNERS = np.array([[0, 0], [30, 0], [30, 20], [0, 20]], float)


def on_earth(xy, bearing=90.0, mirrored=False):
    """Longitudes and latitudes of a frame whose x points at this bearing from 11°E, 48°N."""
    x, y = np.asarray(xy, float).T
    azimuth = bearing + np.degrees(np.arctan2(y, x)) * (1 if mirrored else -1)
    return np.column_stack(pyproj.Geod(ellps="WGS84").fwd(0 * x + 11, 0 * x + 48, azimuth, np.hypot(x, y))[:2])


def control_points(xy=CORNERS, **frame):
    return pd.DataFrame(np.hstack([xy, on_earth(xy, **frame)]), columns=["x", "y", "longitude", "latitude"])


def write_plan(path, bearing=90.0):
    def feature(corners, **properties):
        ring = on_earth([*corners, corners[0]], bearing).tolist()
        return {"type": "Feature", "properties": properties, "geometry": {"type": "Polygon", "coordinates": [ring]}}

    features = [feature(CORNERS, type="floor"), feature(CORNERS * (0.5, 1), name="West")]
    Path(path).write_text(json.dumps({"type": "FeatureCollection", "features": features}))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("count, frame", [(2, {"bearing": 200}), (3, {"bearing": 35, "mirrored": True}), (4, {})])
def test_control_points_put_fixes_on_earth_and_stay_with_the_map(one_floor_map, building, count, frame):
    gpfp.georeference(one_floor_map, control_points(CORNERS[:count], **frame)).save("map.nc")
    scans = building(20, seed=1)
    fixes = gpfp.locate("map.nc", scans)
    np.testing.assert_array_equal(fixes[["x", "y"]], gpfp.locate(one_floor_map, scans)[["x", "y"]])
    np.testing.assert_allclose(fixes[["longitude", "latitude"]], on_earth(fixes[["x", "y"]], **frame), 0, 1e-8)
    gpfp.write_survey(gpfp.georeference(scans, control_points(**frame)), "both.csv")
    in_degrees = pd.read_csv("both.csv").drop(columns=["x", "y"])
    for source in (in_degrees, "both.csv"):
        np.testing.assert_allclose(
            gpfp.read_survey(source, gpfp.load("map.nc").conventions).xy, scans[["x", "y"]], 0, 1e-3
        )
    assert gpfp.evaluate(fixes, scans)["mean"] == pytest.approx(gpfp.evaluate(fixes, "both.csv")["mean"], abs=1e-3)


def test_bad_control_points_are_named(one_floor_map):
    good = control_points()
    for cause, points in {
        "two control points": good[:1],
        "latitude and longitude": good[["x", "y"]],
        "each other's column": good.rename(columns={"latitude": "longitude", "longitude": "latitude"}),
        "most of all point 3": good.assign(x=[0, 30, 3, 0]),
    }.items():
        with pytest.raises(gpfp.InputError, match=cause):
            gpfp.georeference(one_floor_map, points)


def test_a_survey_in_a_projected_system_is_placed_by_its_name(building):
    survey = building(10).eval("x = x + 1224500\ny = y + 6106800")
    placed = gpfp.georeference(survey, crs="EPSG:3857").scans
    expected = pyproj.Transformer.from_crs(3857, 4326).transform(survey["x"], survey["y"])
    np.testing.assert_allclose(placed[["latitude", "longitude"]].T, expected, 0, 1e-8)


def test_fit_takes_its_place_from_a_plan_or_places_the_plan_by_control_points(building, capsys):
    building(40).to_csv("survey.csv", index=False)
    write_plan("square.geojson")
    write_plan("turned.geojson", bearing=120)
    control_points(bearing=120).to_csv("points.csv", index=False)
    for bearing, options in {
        90: ["--floor-plan", "square.geojson", "--extent", "0,0,30,20"],
        120: ["--floor-plan", "turned.geojson", "--control-points", "points.csv"],
    }.items():
        assert main(["fit", "survey.csv", "-o", "map.nc", "--cell", "1", "--no-calibrate", *options]) == 0
        radio_map = gpfp.load("map.nc")
        degrees = np.column_stack(to_degrees(CORNERS, radio_map.conventions)[::-1])
        np.testing.assert_allclose(degrees, on_earth(CORNERS, bearing), 0, 1e-7)
        np.testing.assert_allclose(radio_map.floors[0].plan.rooms[0].shape.bounds, (0, 0, 15, 20), atol=0.01)
    assert main(["inspect", "map.nc"]) == 0
    assert "x points 120° from north" in capsys.readouterr().out
    assert main(["inspect", "map.nc", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["floors"][0]["zones"] == 1
    with pytest.raises(gpfp.InputError, match="stretches the floor plan"):
        gpfp.georeference("map.nc", floor_plan="turned.geojson", extent=(0, 0, 30, 20))


@pytest.mark.parametrize("name", ["out.tif", "out.nc"])
@pytest.mark.parametrize("frame", [None, {}, {"bearing": 180, "mirrored": True}, {"bearing": 50}])
def test_gdal_reads_each_cell_in_its_place(two_floor_map, name, frame):
    floor = two_floor_map.floor(1)
    marked = replace(floor, mean=floor.mean * 0 + floor.cells[:, 0], variance=floor.mean * 0 + floor.cells[:, 1])
    radio_map = replace(two_floor_map, floors=(two_floor_map.floors[0], marked))
    radio_map = radio_map if frame is None else gpfp.georeference(radio_map, control_points(**frame))
    places = np.array([[3.0, 4], [25, 6], [14, 17]])
    for axis, layer in enumerate(["mean", "variance"]):
        gpfp.export(radio_map, name, floor=1, layer=layer)
        with rasterio.open(name) as raster:
            assert raster.count == len(floor.aps) and (raster.crs is None) == (frame is None)
            at = places.T
            if frame is not None:
                at = rasterio.warp.transform("OGC:CRS84", raster.crs, *on_earth(places, **frame).T)
            values = [bands[0] for bands in raster.sample(zip(*at, strict=True))]
        # A turned grid is resampled to the nearest cell.
        np.testing.assert_allclose(values, places[:, axis], atol=1 if frame == {"bearing": 50} else 0)


def test_rasters_name_their_aps_and_to_xarray_has_the_maps_frame(one_floor_map):
    radio_map = gpfp.georeference(one_floor_map, control_points(bearing=50))
    grid = radio_map.to_xarray()
    system = pyproj.CRS.from_cf(grid[grid["mean"].attrs["grid_mapping"]].attrs)
    degrees = pyproj.Transformer.from_crs(system, "OGC:CRS84", always_xy=True).transform(*CORNERS.T)
    np.testing.assert_allclose(np.transpose(degrees), on_earth(CORNERS, 50), 0, 1e-8)
    assert gpfp.import_map(grid).conventions.alignment == radio_map.conventions.alignment
    gpfp.export(one_floor_map, "two.tif", aps=["ap_07", "ap_02"])
    gpfp.export(one_floor_map, "all.nc")
    with rasterio.open("two.tif") as raster, xr.open_dataset("all.nc") as dataset:
        assert raster.descriptions == ("ap_07", "ap_02")
        np.testing.assert_array_equal(raster.read(1)[::-1], dataset["mean"].sel(ap="ap_07"))
        xr.testing.assert_allclose(dataset, one_floor_map.to_xarray())


def test_aps_are_found_and_one_beyond_the_survey_is_marked():
    random, truth = np.random.default_rng(0), np.array([[7.3, 6.1], [21, 13], [15, 3], [26, 5], [48, 10]])
    xy = np.mgrid[0:31:3, 0:22:3].reshape(2, -1).T.repeat(3, axis=0)
    distance = np.hypot(np.linalg.norm(xy[:, None] - truth, axis=2), 1.5)
    survey = pd.DataFrame(-35 - 25 * np.log10(distance) + random.normal(0, 2, distance.shape)).add_prefix("ap_")
    radio_map = gpfp.fit(survey.assign(x=xy[:, 0], y=xy[:, 1]), cell=1, calibrate=False)
    for source in (radio_map, gpfp.import_map(radio_map.to_xarray())):
        table = gpfp.ap_positions(source)
        error = np.hypot(*(table[["x", "y"]].to_numpy() - truth).T)
        assert table["outside"].tolist() == [False] * 4 + [True]
        assert error[:4].max() < 2 and (error < table["radius"]).all() and table["x"][4] > 30


def test_tracks_and_aps_as_geojson_and_what_is_refused(two_floor_map, building, capsys):
    two_floor_map.save("local.nc")
    control_points().to_csv("points.csv", index=False)
    walks = building([(step, 10) for step in range(3, 23, 2)]).assign(trajectory=[*"aaaaabbbbb"], time=-np.arange(10))
    walks.to_csv("walks.csv", index=False)
    assert main(["georeference", "local.nc", "--control-points", "points.csv", "-o", "map.nc"]) == 0
    assert main(["track", "map.nc", "walks.csv", "--prior", "floor:1", "-o", "walks.geojson"]) == 0
    *points, _, line = json.loads(Path("walks.geojson").read_text())["features"]
    xy = [[point["properties"][axis] for axis in "xy"] for point in points]
    np.testing.assert_allclose(places := [point["geometry"]["coordinates"] for point in points], on_earth(xy), 0, 1e-8)
    assert line["properties"] == {"trajectory": "a", "floor": 1} and line["geometry"]["coordinates"] == places[4::-1]
    gpfp.write_geojson(gpfp.locate("map.nc", pd.DataFrame({"ap_00": [np.nan, -50]})), "none.geojson")
    assert json.loads(Path("none.geojson").read_text(), parse_constant=pytest.fail)["features"][0]["geometry"] is None
    assert main(["export", "map.nc", "--floor", "1", "-o", "aps.geojson"]) == 0
    aps = [feature["properties"]["ap"] for feature in json.loads(Path("aps.geojson").read_text())["features"]]
    assert aps == list(two_floor_map.aps[1::2])
    for command, cause in {
        "locate local.nc walks.csv -o bad.geojson": "no place on Earth",
        "export local.nc -o bad.geojson": "no place on Earth",
        "export map.nc -o bad.tif": "give the floor",
        "export map.nc -o bad.png": ".tif or .nc",
        "export map.nc -o bad.csv --ap nobody": "no AP nobody",
        "export map.nc -o map.nc --floor 1": "also an input",
    }.items():
        assert main(command.split()) == 1 and cause in capsys.readouterr().err
    assert not list(Path().glob("bad.*"))


@pytest.mark.parametrize("output", ["aps.csv", "map.tif"])
@pytest.mark.parametrize("label", ["floor", "building"])
def test_export_refuses_a_floor_or_building_of_a_map_without_them(one_floor_map, label, output):
    with pytest.raises(gpfp.InputError, match=f"had no {label}s"):
        gpfp.export(one_floor_map, output, **{label: 2})
    assert not Path(output).exists()
