"""The commands that show things: compare, plot and plan."""

import argparse
import logging
import textwrap
from pathlib import Path

from gpfp.cli.floor_plans import add_plan_options, plan_files, read_plans
from gpfp.cli.parsing import Commands, add_command
from gpfp.cli.reading import add_reading_options, reading_options
from gpfp.core.errors import InputError

log = logging.getLogger("gpfp")

OF_MAPS = ("maps", "mean", "variance", "noise_variance", "survey_variance", "detection")
OF_SCANS = ("posterior", "track", "errors", "cdf", "calibration", "spread", "levene")
FLOORS_DRAWN, POINTS_LISTED = 6, 30


def add_commands(commands: Commands) -> None:
    comparing, plotting, planning = (add_command(commands, run.__name__, run) for run in (compare, plot, plan))
    comparing.add_argument("train", metavar="TRAIN")
    comparing.add_argument("test", metavar="TEST", nargs="?", help="default: a fifth of TRAIN's points or walks")
    comparing.add_argument("-o", "--out", required=True, metavar="REPORT.html", help="REPORT.json goes beside it")
    comparing.add_argument("--models", default="gp,dgp,hgp", help="default: %(default)s; dgp is the slow one")
    comparing.add_argument("--cell", type=float, metavar="METRES", help="the side of a cell (default: from the survey)")
    add_plan_options(comparing)

    plotting.add_argument("maps", metavar="MAP", nargs="+", help="several are drawn side by side")
    plotting.add_argument("-o", "--out", metavar="PICTURE", help=".png, .svg or .pdf (default: MAP-KIND.png, here)")
    kinds = f"{', '.join(OF_MAPS)}; with --scans, {', '.join(OF_SCANS)} (default: maps, the mean and the variance)"
    plotting.add_argument("--kind", choices=OF_MAPS + OF_SCANS, default="maps", metavar="KIND", help=kinds)
    plotting.add_argument("--ap", metavar="NAME", help="default: the most heard")
    plotting.add_argument("--scans", metavar="SCANS", help="with their true positions, but for posterior and track")
    plotting.add_argument("--scan", type=int, default=1, metavar="N", help="whose posterior to draw, from 1")
    plotting.add_argument("--trajectory", metavar="NAME", help="the walk to track (default: the longest)")
    plotting.add_argument("--live", action="store_true", help="track with no later scan")

    planning.add_argument("map", metavar="MAP")
    planning.add_argument("-n", "--count", type=int, default=20, metavar="N", help="of points (default: %(default)s)")
    planning.add_argument("-o", "--out", metavar="POINTS.csv", help="default: MAP-plan.csv, here")
    planning.add_argument("--picture", metavar="PICTURE", help=".png, .svg or .pdf (default: POINTS.png)")
    planning.add_argument("--cells", metavar="CELLS.csv", help="also write each cell's expected error")
    planning.add_argument("--candidates", metavar="PLACES.csv", help="where one can survey (default: the map's cells)")
    for parser in (plotting, planning):
        parser.add_argument("--floor", help="the floor to draw")
        parser.add_argument("--building", help="and its building")
    for parser in (comparing, planning):
        parser.add_argument("--seed", type=int, default=0, metavar="N")
    for parser in (comparing, plotting, planning):
        add_reading_options(parser)


def compare(options: argparse.Namespace) -> None:
    """Compare the models on a survey, in one HTML page: maps, uncertainty and positioning."""
    from gpfp.analysis import comparison
    from gpfp.core.outputs import check_output
    from gpfp.readers import read_survey
    from gpfp.report.page import json_beside, write_report

    plans = plan_files(options)
    check_output(options.out, inputs := [options.train, options.test, options.positions, *plans.values()])
    check_output(beside := json_beside(options.out), inputs)
    survey = read_survey(options.train, **(reading := reading_options(options)))
    choices = {"cell": options.cell, "seed": options.seed, "floor_plan": read_plans(options, survey)}
    result = comparison.compare(survey, options.test, options.models, **choices, **reading)
    log.info("Drawing...")
    verdict = write_report(result, options.out, Path(options.train).name)["verdict"]
    print("\n\n".join(textwrap.fill(sentence, 100) for sentence in verdict))
    log.info("Wrote %s and %s.", options.out, beside)


def plot(options: argparse.Namespace) -> None:
    """Draw an AP's maps, a scan's posterior, a track, or a map's errors and calibration."""
    from gpfp.core.outputs import check_output
    from gpfp.core.radio_map import load
    from gpfp.plots import drawing, kinds
    from gpfp.readers import read_scans, read_survey

    out = options.out or f"{Path(options.maps[0]).stem}-{options.kind}.png"
    check_output(out, [*options.maps, options.scans, options.positions])
    drawing.check_format(out)
    if (options.kind in OF_SCANS) != bool(options.scans):
        raise InputError(f"--scans goes with --kind {', '.join(OF_SCANS)}, and each of those needs it")
    stems = [Path(path).stem for path in options.maps]
    names = stems if len(set(stems)) == len(stems) else options.maps
    maps = {name: load(path) for name, path in zip(names, options.maps, strict=True)}
    scans, read = None, read_scans if options.kind in ("posterior", "track") else read_survey
    if options.scans:
        scans = read(options.scans, maps[names[0]].conventions, **reading_options(options))
    picks = kinds.Picks(options.ap, options.floor, options.building, options.scan - 1, options.trajectory, options.live)
    drawing.save(kinds.figure_of(options.kind, maps, scans, picks), out)
    log.info("Wrote %s.", out)


def plan(options: argparse.Namespace) -> None:
    """Map the positioning error to expect, and list where to survey next."""
    from gpfp.analysis import planning
    from gpfp.core.outputs import check_output, write_csv
    from gpfp.core.radio_map import load
    from gpfp.plots import drawing
    from gpfp.plots.map_plots import plan_figure

    out = Path(options.out or f"{Path(options.map).stem}-plan.csv")
    if out.suffix.lower() in drawing.FORMATS:  # -o was taken for the picture's name, as in `plot`
        out, options.picture = out.with_suffix(".csv"), options.picture or out
    check_output(out, inputs := [options.map, options.candidates, options.positions])
    outputs = [out, options.picture or out.with_suffix(".png"), *filter(None, [options.cells])]
    for path in outputs:
        check_output(path, inputs)
    if len({Path(path).resolve() for path in outputs}) < len(outputs):
        raise InputError("the points, the picture and the cells each need a file name of their own")
    drawing.check_format(outputs[1])
    radio_map = load(options.map)
    named = options.floor is not None or options.building is not None
    floors = [radio_map.floor(options.floor, options.building)] if named else None
    result = planning.plan(radio_map, options.count, options.candidates, options.seed, **reading_options(options))
    floors = floors or result.neediest_floors(FLOORS_DRAWN)
    drawing.save(plan_figure(result, floors), outputs[1])
    decimals = {"expected_error": 2, "removable_error": 2, "latitude": 9, "longitude": 9}
    write_csv(result.points.round(decimals), out)
    if options.cells:
        write_csv(result.cells.round(decimals), options.cells)
    print(result.summary())
    if len(result.points):
        print(result.points.round(decimals).head(POINTS_LISTED).to_string(index=False))
    some = f" The picture has {len(floors)} of {len(radio_map.floors)} floors; see --floor."
    log.info("Wrote %s.%s", ", ".join(map(str, outputs)), some if len(floors) < len(radio_map.floors) else "")
