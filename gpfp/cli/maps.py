"""The commands that make and query maps: fit, import and predict."""

import argparse
import logging
from pathlib import Path

from gpfp.cli.floor_plans import add_plan_options, plan_files, read_plans
from gpfp.cli.parsing import Commands, add_command, add_output
from gpfp.cli.reading import add_reading_options, reading_options
from gpfp.core.choices import KERNELS, MEANS, MODELS, NOISES
from gpfp.core.errors import InputError

log = logging.getLogger("gpfp")


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "fit", fit)
    parser.add_argument("survey", metavar="SURVEY")
    add_output(parser, "MAP.nc")
    parser.add_argument("--model", choices=MODELS, default=MODELS[0], help="default: %(default)s")
    kernels = f"{', '.join(KERNELS)}; add -ard for a length along x and one along y, and join with + for a sum"
    parser.add_argument("--kernel", metavar="K", help=f"{kernels} (default: the model's own)")
    parser.add_argument("--mean", choices=MEANS, help="the mean function (default: the model's own)")
    parser.add_argument("--cell", type=float, metavar="METRES", help="the side of a cell (default: from the survey)")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--layers", type=int, default=2, metavar="N", help="of dgp: 1, 2 (default) or 3")
    parser.add_argument("--noise", choices=NOISES, default=NOISES[0], help="dgp's output noise (default: %(default)s)")
    parser.add_argument("--no-calibrate", action="store_true", help="skip the held-out fits; use cautious settings")
    parser.add_argument("--hyperparameters", metavar="TABLE.csv", help="also write each AP's fitted hyperparameters")
    add_plan_options(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="fit the floors on this Dask cluster")
    add_reading_options(parser)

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


def fit(options: argparse.Namespace) -> None:
    """Fit radio maps for all APs and floors of a survey."""
    from gpfp.core.outputs import check_output, write_csv
    from gpfp.mapping import fitting, prediction
    from gpfp.readers import read_survey

    check_output(options.out, inputs := [options.survey, options.positions, *plan_files(options).values()])
    if options.hyperparameters:
        check_output(options.hyperparameters, inputs)
        if Path(options.hyperparameters).resolve() == Path(options.out).resolve():
            raise InputError("the map and the hyperparameters each need a file name of their own")
    survey = read_survey(options.survey, **reading_options(options))
    radio_map = fitting.fit(
        survey,
        options.model,
        kernel=options.kernel,
        mean=options.mean,
        cell=options.cell,
        seed=options.seed,
        layers=options.layers,
        noise=options.noise,
        calibrate=not options.no_calibrate,
        floor_plan=read_plans(options, survey),
        scheduler=options.scheduler,
    )
    radio_map.save(options.out)
    if options.hyperparameters:
        write_csv(prediction.hyperparameters(radio_map), options.hyperparameters)
    log.info("Wrote %s.", " and ".join(filter(None, [options.out, options.hyperparameters])))


def import_(options: argparse.Namespace) -> None:
    """Take a map that was made elsewhere, such as by a ray tracer."""
    from gpfp.core.outputs import check_output
    from gpfp.mapping.importing import import_map

    check_output(options.out, [options.grid, options.labelled, options.variance])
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
    log.info("Wrote %s: %r, with a noise floor of %g dBm.", options.out, radio_map, radio_map.weak)


def predict(options: argparse.Namespace) -> None:
    """Give each AP's mean and variance at some points."""
    from gpfp.core.outputs import check_output, write_csv
    from gpfp.core.radio_map import load
    from gpfp.mapping import prediction

    check_output(options.out, [options.map, options.points, options.positions])
    table = prediction.predict(load(options.map), options.points, **reading_options(options))
    write_csv(
        table if options.split_variance else table.drop(columns=["noise_variance", "survey_variance"]), options.out
    )
    log.info("Wrote %s.", options.out)
