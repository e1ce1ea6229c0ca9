import json

import numpy as np
import pytest
from PIL import Image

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
