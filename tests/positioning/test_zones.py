import json

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import optimize, stats

import gpfp
from gpfp.cli import main
from gpfp.positioning.fixes import Fixes
from gpfp.positioning.zones import Zones

ROOMS = {f"{i}-{j}": shapely.box(6 * i, 5 * j, 6 * i + 6, 5 * j + 5) for i in range(5) for j in range(4)}


def fix_at(x, y, radius):
    fix = Fixes.empty(1)
    fix.xy[:], fix.radius[:], fix.floor_index[:], fix.floor_probability[:] = (x, y), radius, 0, 1
    return fix


def true_zones(table, rooms=ROOMS):
    inside = np.array([shapely.contains_xy(room, table["x"], table["y"]) for room in rooms.values()])
    return np.where(inside.any(axis=0), np.array(list(rooms))[inside.argmax(axis=0)], "")


def write_zones(path, *zones):
    features = [{"type": "Feature", "properties": given, "geometry": shape.__geo_interface__} for shape, given in zones]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def test_without_a_survey_the_probability_is_that_of_students_t(one_floor_map):
    imported = gpfp.import_map(one_floor_map.to_xarray())
    zones = Zones(imported, {"west": shapely.box(-99, -99, 15, 99), "east": shapely.box(15, -99, 99, 99)})
    radius = optimize.brentq(lambda r: stats.f.cdf(r * r / 2, 2, 4) - 0.9, 1, 9)
    for x in (11, 14, 15.5):
        expected = {"zone": "west" if x < 15 else "east", "zone_probability": stats.t.cdf(abs(x - 15), 4)}
        assert zones.record(fix_at(x, 10, radius)) == pytest.approx(expected, abs=0.015)


def test_the_probability_is_calibrated(one_floor_map, building):
    scans = building(1500, seed=4)
    fixes = gpfp.locate(one_floor_map, scans, zones=ROOMS)
    right, claim = fixes["zone"].fillna("") == true_zones(scans), fixes["zone_probability"]
    assert right.mean() >= (true_zones(fixes) == true_zones(scans)).mean() - 0.01
    assert abs(right.mean() - claim.mean()) < 0.07
    assert right[claim > claim.median()].mean() > right[claim < claim.median()].mean() + 0.1


def test_shops_that_the_survey_only_passed_are_unlikely(building):
    corridor = np.random.default_rng(0).random((400, 2)) * (30, 2) + (0, 9)
    shops = {name: room.difference(shapely.box(0, 9, 30, 11)) for name, room in ROOMS.items()}
    fixes = gpfp.locate(gpfp.fit(building(corridor[:200]), cell=1), building(corridor[200:], seed=1), zones=shops)
    assert fixes["zone"].isna().all() and fixes["zone_probability"].mean() > 0.95


def test_a_file_names_zones_by_floor_and_the_smallest_counts(two_floor_map, building, tmp_path):
    everywhere = shapely.box(-50, -50, 80, 70)
    (tmp_path / "floor_info.json").write_text('{"map_info": {"width": 300, "height": 200}}')  # of some floor plan
    path = write_zones(
        tmp_path / "zones.geojson",
        (shapely.box(-40, -40, 15, 60), {"Zone": "entrance", "floor": 0}),
        (everywhere, {"name": "=hall", "level": "00"}),
        (everywhere, {"name": 101, "floor": 1}),
    )
    scans = building(60, seed=5, floors=2).assign(time=np.arange(60))
    fixes = gpfp.locate(two_floor_map, scans, zones=path)
    clear = (fixes["x"] - 15).abs() > 1
    expected = np.where(fixes["floor"] == 1, "101", np.where(fixes["x"] < 15, "entrance", "=hall"))
    assert (fixes["zone"] == expected)[clear].all() and (fixes["zone_probability"] <= fixes["floor_probability"]).all()
    tracker, live = gpfp.Tracker(two_floor_map, zones=path), gpfp.track(two_floor_map, scans[:5], live=True, zones=path)
    records = pd.DataFrame(tracker.update(row) for _, row in scans[:5].iterrows())
    pd.testing.assert_frame_equal(records[["zone", "zone_probability"]], live[["zone", "zone_probability"]])

    two_floor_map.save(radio_map := tmp_path / "map.nc")
    scans.to_csv(table := tmp_path / "scans.csv", index=False)
    assert main(list(map(str, ["locate", radio_map, table, "--zones", path, "-o", tmp_path / "fixes.csv"]))) == 0
    assert "'=hall" in set(pd.read_csv(tmp_path / "fixes.csv")["zone"])
    assert gpfp.evaluate(tmp_path / "fixes.csv", table)["mean"] < 5


def test_zones_that_cannot_be_meant_are_refused(two_floor_map, tmp_path):
    for cause, zones in {
        "no zones": write_zones(tmp_path / "unnamed.json", (ROOMS["0-0"], {})),
        "no zone is on the map": {"far": shapely.box(900, 900, 910, 910)},
        "on the floors 7": {(7, "attic"): ROOMS["0-0"]},
        "not a polygon": {"line": [(0, 0), (1, 1)]},
        "missing.json": tmp_path / "missing.json",
    }.items():
        with pytest.raises(gpfp.InputError, match=cause):
            gpfp.Positioner(two_floor_map, zones=zones)


def test_a_known_floor_is_a_prior(two_floor_map, building):
    scans = building(40, seed=6, floors=2)
    free, known = gpfp.locate(two_floor_map, scans), gpfp.locate(two_floor_map, scans, priors="floor:01")
    assert (known["floor"] == 1).all() and (known["floor_probability"] == 1).all()
    np.testing.assert_allclose(known["x"][free["floor"] == 1], free["x"][free["floor"] == 1], atol=1e-3)
    for prior, cause in {"floor:1,5": "no floor 5; it has 0, 1", "building:1": "had no buildings"}.items():
        with pytest.raises(gpfp.InputError, match=cause):
            gpfp.Positioner(two_floor_map, priors=prior)
