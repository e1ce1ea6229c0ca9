import gpfp
from gpfp.cli import main


def test_naming_a_floor_or_building_that_the_survey_had_not_is_pointed_out(one_floor_map, two_floor_map, caplog):
    assert two_floor_map.floor(1) is two_floor_map.floors[1] and one_floor_map.floor() is one_floor_map.floors[0]
    assert not caplog.messages
    assert one_floor_map.floor(2) is one_floor_map.floors[0]
    assert two_floor_map.floor(1, "B") is two_floor_map.floors[1]
    assert caplog.messages == [
        "The map's survey had no floors, so all of it is taken to be floor 2.",
        "The map's survey had no buildings, so all of it is taken to be building B.",
    ]


def test_a_map_sent_to_standard_output_opens(building, tmp_path, capsysbinary):
    building(30).to_csv(survey := tmp_path / "survey.csv", index=False)
    assert main(["fit", str(survey), "--no-calibrate", "--cell", "2", "-o", "-"]) == 0
    (tmp_path / "map.nc").write_bytes(capsysbinary.readouterr().out)
    assert gpfp.load(tmp_path / "map.nc").cell == 2
