import json
import re
import zipfile

import numpy as np
import pyproj
import pytest
from PIL import Image

import gpfp
from gpfp.core.errors import InputError
from gpfp.core.floor_plan import FloorPlan
from gpfp.core.survey import Conventions
from gpfp.readers import read_floor_plan, to_degrees

# Free, in the obstacle, on the wall, beside the wall, and outside.
PROBES = np.array([[1, 1], [3, 3], [7, 4], [7.3, 4], [11, 1]])
EXPECTED = [True, False, False, True, False]


def box(x0, y0, x1, y1):
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]], float)


def write_outline(path, move=lambda xy: xy):
    shapes = [
        {"type": "Polygon", "coordinates": [move(box(2, 2, 4, 4)).tolist()]},
        {"type": "MultiPolygon", "coordinates": [[move(box(0, 0, 10, 6)).tolist()]]},
        {"type": "LineString", "coordinates": move(np.array([[7.0, 2], [7, 6]])).tolist()},
        {"type": "Point", "coordinates": [50, 50]},
        None,
    ]
    path.write_text(json.dumps({"features": [{"geometry": shape, "properties": None} for shape in shapes]}))
    return path


def test_outside_the_raster_is_not_free():
    plan = FloorPlan(np.array([[True, False], [True, True]]), (10.0, 20.0), 0.5)
    assert plan.extent == (10, 20, 11, 21)
    xy = [[10.1, 20.1], [10.6, 20.1], [10.6, 20.6], [9.9, 20.1], [10.1, 21.1], [np.nan, 20]]
    assert plan.is_free(xy).tolist() == [True, False, True, False, False, False]


def test_an_outline_in_metres_in_degrees_and_stretched(tmp_path):
    path, conventions = tmp_path / "plan.geojson", Conventions(origin=(45.0, 7.0))
    assert read_floor_plan(write_outline(path)).is_free(PROBES).tolist() == EXPECTED
    write_outline(path, lambda xy: np.column_stack(to_degrees(xy, conventions)[::-1]))
    assert read_floor_plan(path, conventions=conventions).is_free(PROBES).tolist() == EXPECTED
    assert read_floor_plan(path, "100,0,120,12").is_free(PROBES * 2 + [100, 0]).tolist() == EXPECTED
    with pytest.raises(InputError, match=r"in degrees.*extent"):
        read_floor_plan(path)
    (tmp_path / "floor_info.json").write_text('{"map_info": {"width": 10, "height": 6}}')
    assert read_floor_plan(path).is_free(PROBES).tolist() == EXPECTED


@pytest.mark.parametrize("negate", [0, 1])
def test_a_ros_map_with_its_origin_yaw_and_thresholds(tmp_path, negate):
    grey = np.array([[254, 0, 205], [254, 254, 150]], np.uint8)
    Image.fromarray(255 - grey if negate else grey).save(tmp_path / "map.pgm")

    def read(yaw):
        text = f"image: /robot/map.pgm\nresolution: 2\norigin: [10, 20, {yaw}]\nnegate: {negate}\nfree_thresh: 0.25\n"
        (tmp_path / "map.yaml").write_text(text)
        return read_floor_plan(tmp_path / "map.yaml")

    assert read(0).free.tolist() == [[True, True, False], [True, False, False]]
    assert read(0).extent == (10, 20, 16, 24)
    turned = read(np.pi / 2)
    assert turned.extent == pytest.approx((6, 20, 10, 26))
    assert turned.is_free([[9, 21], [9, 23], [7, 21], [7, 23], [9, 25]]).tolist() == [True, True, True, False, False]


def test_an_image_needs_its_extent(tmp_path):
    Image.fromarray(np.array([[0, 255], [255, 255]], np.uint8)).save(path := tmp_path / "plan.png")
    assert read_floor_plan(path, (0, 0, 4, 2)).is_free([[1, 1.5], [1, 0.5], [3, 1.5]]).tolist() == [False, True, True]
    assert read_floor_plan(path, (0, 2, 4, 0)).is_free([[1, 1.5], [1, 0.5]]).tolist() == [True, False]
    for extent in (None, (0, 0, 0, 2), "1,2,3"):
        with pytest.raises(InputError, match="extent"):
            read_floor_plan(path, extent)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", "{"),
        ("a.json", "[]"),
        ("a.json", '{"type": "Polygon", "coordinates": [[[0, 0], [1]]]}'),
        ("a.json", '{"type": "Point", "coordinates": [0, 0]}'),
        ("a.yaml", "image: [a"),
        ("a.yaml", "image: none.pgm\nresolution: 1\norigin: [0, 0, 0]"),
        ("a.png", "not an image"),
    ],
)
def test_bad_plans_are_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"floor plan .*{name}"):
        read_floor_plan(tmp_path / name)


def feature(shape, properties, **members):
    kind = {1: "Point", 2: "LineString"}[np.ndim(shape)] if len(shape) < 5 else "Polygon"
    coordinates = [shape.tolist()] if kind == "Polygon" else shape
    return {"geometry": {"type": kind, "coordinates": coordinates}, "properties": properties, **members}


def written(path, features, **members):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **members}))
    return path


def osm_plan(folder):
    features = [
        feature(box(0, 0, 10, 14), {"indoor": "level"}),
        feature(box(-9, -9, 30, 30), {"@id": "way/1", "building": "retail", "name": "Mall"}),
        feature(box(4, 0, 10, 7), {"tags": {"indoor": "room", "name": "Office"}}),
        feature(box(4, 7, 10, 14), {"indoor": "area", "name": "Lounge"}),
        feature(box(1, 1, 2, 2), {"indoor": "column"}),
        feature([[3, 0], [3, 14]], {"highway": "footway"}),
        feature([4, 3], {"door": "no"}),
    ]
    return written(folder / "plan.geojson", features)


def imdf_plan(folder):
    files = {
        "venue": [feature(box(-9, -9, 30, 30), {"name": {"en": "Mall"}})],
        "level": [feature(box(0, 0, 10, 14), {"ordinal": 0})],
        "unit": [
            feature(box(4, 0, 10, 7), {"category": "room", "name": None}, id="u"),
            feature(box(4, 7, 10, 14), {"category": "unenclosedarea", "name": {"de": "Lounge"}}),
            feature(box(1, 1, 2, 2), {"category": "column"}),
        ],
        "opening": [feature([[4, 2.5], [4, 3.5]], {"category": "pedestrian"})],
        "anchor": [feature([5, 5], {"unit_id": "u"}, id="a")],
        "occupant": [{"geometry": None, "properties": {"anchor_id": "a", "name": {"en": "Office"}}}],
    }
    with zipfile.ZipFile(folder / "plan.zip", "w") as archive:
        for kind, features in files.items():
            archive.writestr(
                f"{kind}.geojson", json.dumps({"features": [f | {"feature_type": kind} for f in features]})
            )
    return folder / "plan.zip"


@pytest.mark.parametrize("write", [osm_plan, imdf_plan])
def test_a_room_is_entered_by_its_door_and_an_area_has_no_walls(tmp_path, write):
    plan = read_floor_plan(write(tmp_path))
    assert plan.extent == pytest.approx((0, 0, 10, 14)) and plan.free.mean() > 0.97
    assert plan.is_free([[7, 3], [4, 3], [4, 10], [3, 5]]).all() and not plan.is_free([[4, 5], [1.5, 1.5]]).any()
    assert {room.name: room.shape.bounds for room in plan.rooms} == {"Office": (4, 0, 10, 7), "Lounge": (4, 7, 10, 14)}


def test_shops_without_doors_are_open_and_surveyed_ground_is_freed_aloud(building, tmp_path, caplog):
    features = [
        feature(box(0, 0, 28, 20), {}),
        feature(box(2, 2, 9, 9), {"name": "<Tea>"}),
        feature(box(12, 8, 18, 14), {}),
    ]
    survey = building(150)
    path = written(tmp_path / "plan.json", features)
    assert read_floor_plan(path).is_free([[5, 5], [2, 5], [15, 11]]).tolist() == [True, True, False]
    gpfp.fit(survey, cell=1, calibrate=False, floor_plan=path).save(tmp_path / "map.nc")
    blocked = (~read_floor_plan(path).is_free(survey[["x", "y"]])).sum()
    assert re.search(rf"{blocked} of the \d+ survey points lie in the floor plan's obstacles", caplog.text)
    plan = gpfp.load(tmp_path / "map.nc").floors[0].plan
    assert plan.is_free(survey[["x", "y"]]).all()
    assert [(room.name, room.shape.area) for room in plan.rooms] == [("<Tea>", 49)]


def test_the_levels_of_one_file_go_to_their_floors(building, tmp_path):
    features = [feature(box(0, 0, 30 + n, 20), {"indoor": "level", "level": str(n)}) for n in range(3)]
    path = written(tmp_path / "plan.json", [*features, feature(box(-2, 0, 0, 2), {"indoor": "room", "level": "1-2"})])
    radio_map = gpfp.fit(building(60, floors=2), cell=2, calibrate=False, floor_plan=path)
    assert [floor.plan.extent[::2] for floor in radio_map.floors] == [(0, 30), (-2, 31)]
    assert read_floor_plan(path, level="02").extent[2] == 32
    for level, message in ((None, "has the levels"), (5, "no level 5")):
        with pytest.raises(InputError, match=message):
            read_floor_plan(path, level=level)


def test_the_old_crs_member_places_a_plan(tmp_path):
    conventions, project = Conventions(origin=(45.0, 7.0)), pyproj.Transformer.from_crs(4326, 3857).transform
    path = write_outline(tmp_path / "plan.json", lambda xy: np.column_stack(project(*to_degrees(xy, conventions))))

    def read(name):
        written(path, json.loads(path.read_text())["features"], crs={"type": "name", "properties": {"name": name}})
        return read_floor_plan(path, conventions=conventions)

    assert read("urn:ogc:def:crs:EPSG::3857").is_free(PROBES).tolist() == EXPECTED
    with pytest.raises(InputError, match="crs"):
        read("the moon")


@pytest.mark.parametrize(("mode", "clear"), [("Trinary", 254), ("SCALE", 205), ("Raw", 0)])
def test_a_nav2_map_s_mode_in_any_case_and_its_transparent_unknown_cells(tmp_path, mode, clear):
    Image.fromarray(np.array([[[clear, 255], [clear, 0], [100, 255]]], np.uint8)).save(tmp_path / "map.png")
    text = f"image: map.png\nmode: {mode}\nresolution: 1\norigin: [0, 0, 0]\nnegate: false\nfree_thresh: 0.25\n"
    (tmp_path / "map.yaml").write_text(text)
    assert read_floor_plan(tmp_path / "map.yaml").free.tolist() == [[True, False, False]]


def test_a_photograph_is_turned_upright(tmp_path):
    grey, exif = np.full((16, 32), 255, np.uint8), Image.Exif()
    grey[:8, :16], exif[0x0112] = 0, 6  # shown turned clockwise, so the dark corner is at the upper right
    Image.fromarray(grey).save(tmp_path / "plan.jpg", exif=exif)
    plan = read_floor_plan(tmp_path / "plan.jpg", (0, 0, 2, 4))
    assert plan.is_free([[0.5, 3], [1.5, 3], [0.5, 1], [1.5, 1]]).tolist() == [True, False, True, True]
