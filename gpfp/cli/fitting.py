"""The command that fits a map."""

import argparse
import logging
from pathlib import Path

from gpfp.cli.floor_plans import add_plan_options, plan_files, read_plans
from gpfp.cli.parsing import Commands, add_command, add_output, output_names
from gpfp.cli.reading import add_reading_options, reading_options
from gpfp.core.choices import KERNELS, MEANS, MODELS, NOISES
from gpfp.core.errors import InputError

log = logging.getLogger("gpfp")


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "fit", fit)
    parser.add_argument(
        "survey", metavar="SURVEY", nargs="+", help="several are one survey; without times, the oldest first"
    )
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
    parser.add_argument("--control-points", metavar="TABLE", help="x, y, latitude and longitude of two places or more")
    parser.add_argument("--odometry", metavar="STEPS", help="learn the scale and heading of the survey walks' steps")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="fit the floors on this Dask cluster")
    add_reading_options(parser)


def fit(options: argparse.Namespace) -> None:
    """Fit radio maps for all APs and floors of a survey."""
    from gpfp.core.outputs import check_map_output, check_table_output, write_table
    from gpfp.mapping import fitting, prediction
    from gpfp.mapping.history import read_each
    from gpfp.readers import read_survey
    from gpfp.readers.georeferencing import georeference

    inputs = [*options.survey, options.positions, options.odometry, options.control_points]
    check_map_output(options.out, inputs := [*inputs, *plan_files(options).values()])
    if options.hyperparameters:
        check_table_output(options.hyperparameters, inputs)
        if Path(options.hyperparameters).resolve() == Path(options.out).resolve():
            raise InputError("the map and the hyperparameters each need a file name of their own")
    surveys = read_each(read_survey, options.survey, None, **(reading := reading_options(options)))
    if options.control_points:  # before the plans, which may be in degrees
        surveys[0] = georeference(surveys[0], options.control_points)
    radio_map = fitting.fit(
        surveys,
        options.model,
        kernel=options.kernel,
        mean=options.mean,
        cell=options.cell,
        seed=options.seed,
        layers=options.layers,
        noise=options.noise,
        calibrate=not options.no_calibrate,
        floor_plan=read_plans(options, surveys[0]),
        odometry=options.odometry,
        scheduler=options.scheduler,
        **reading,
    )
    radio_map.save(options.out)
    if options.hyperparameters:
        write_table(prediction.hyperparameters(radio_map), options.hyperparameters)
    log.info("Wrote %s.", output_names(options.out, options.hyperparameters))
