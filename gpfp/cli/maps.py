"""The commands that take in and query maps: import and predict."""

import argparse
import logging
from pathlib import Path

from gpfp.cli.parsing import Commands, add_command, add_output, output_names
from gpfp.cli.reading import add_reading_options, reading_options

log = logging.getLogger("gpfp")


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "import", import_)
    parser.add_argument("grid", metavar="GRID", help="the plain layout with a row a cell, or a RadioLocSeer folder")
    add_output(parser, "MAP.nc")
    parser.add_argument("--noise-variance", type=float, metavar="V", help="of a reading, in dB²")
    parser.add_argument("--variance", metavar="GRID", help="a variance for each AP and cell, laid out like the means")
    parser.add_argument("--labelled", metavar="SCANS", help="scans with true positions, to learn the mismatch from")
    parser.add_argument("--noise-floor", type=float, metavar="DBM", help="what empty cells read (default: the lowest)")
    group = parser.add_argument_group("a RadioLocSeer folder")
    group.add_argument("--city", type=int, default=0, metavar="N", help="default: %(default)s")
    group.add_argument("--simulation", default="DPM/true", metavar="FOLDER", help="default: %(default)s")
    group.add_argument("--range-db", type=float, default=80.0, metavar="DB", help="from grey 0 to 255 (default: 80)")
    add_reading_options(parser)

    parser = add_command(commands, "predict", predict)
    parser.add_argument("map", metavar="MAP")
    parser.add_argument("points", metavar="POINTS")
    add_output(parser, "OUT.csv")
    parser.add_argument("--split-variance", action="store_true", help="add noise_variance and survey_variance")
    add_reading_options(parser)


def import_(options: argparse.Namespace) -> None:
    """Take a map that was made elsewhere, such as by a ray tracer."""
    from gpfp.core.outputs import check_map_output
    from gpfp.mapping.importing import import_map

    check_map_output(options.out, [options.grid, options.labelled, options.variance])
    source, floor = options.grid, options.noise_floor
    if Path(source).is_dir():
        from gpfp.datasets.city_maps import FLOOR_DB
        from gpfp.datasets.radiolocseer import read_radiolocseer

        floor = FLOOR_DB if floor is None else floor
        source = read_radiolocseer(source, options.city, options.simulation, floor, options.range_db)
        log.info(
            "Took grey 0 for %g dBm and 255 for %g; see --noise-floor, --range-db.", floor, floor + options.range_db
        )
    radio_map = import_map(
        source, options.noise_variance, options.labelled, floor, options.variance, **reading_options(options)
    )
    radio_map.save(options.out)
    log.info("Wrote %s: %r, with a noise floor of %g dBm.", output_names(options.out), radio_map, radio_map.weak)


def predict(options: argparse.Namespace) -> None:
    """Give each AP's mean and variance at some points."""
    from gpfp.core.outputs import check_table_output, write_table
    from gpfp.core.radio_map import load
    from gpfp.mapping import prediction

    check_table_output(options.out, [options.map, options.points, options.positions])
    table = prediction.predict(load(options.map), options.points, **reading_options(options))
    write_table(
        table if options.split_variance else table.drop(columns=["noise_variance", "survey_variance"]), options.out
    )
    log.info("Wrote %s.", output_names(options.out))
