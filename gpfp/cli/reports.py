"""The commands that show things: compare, plot and plan."""

import argparse
import logging
import textwrap
from dataclasses import replace
from pathlib import Path

from gpfp.cli.floor_plans import add_plan_options, plan_files, read_plans
from gpfp.cli.parsing import Commands, add_command
from gpfp.cli.plotting import add_plot_command
from gpfp.cli.reading import add_reading_options, reading_options
from gpfp.core.errors import InputError

log = logging.getLogger("gpfp")

FLOORS_DRAWN, POINTS_LISTED = 6, 30


def add_commands(commands: Commands) -> None:
    comparing = add_command(commands, "compare", compare)
    add_plot_command(commands)
    planning = add_command(commands, "plan", plan)
    comparing.add_argument("train", metavar="TRAIN")
    comparing.add_argument("test", metavar="TEST", nargs="?", help="default: cross-validate on TRAIN")
    comparing.add_argument("-o", "--out", required=True, metavar="REPORT.html", help="REPORT.json goes beside it")
    comparing.add_argument("--models", default="gp,dgp,hgp", help="default: %(default)s")
    comparing.add_argument("--cell", type=float, metavar="METRES", help="the side of a cell (default: from the survey)")
    comparing.add_argument("--maps", metavar="FOLDER", help="keep each model's map there, as MODEL.nc")
    comparing.add_argument("--no-controls", action="store_true", help="skip the fits that explain dgp's gain")
    add_plan_options(comparing)

    planning.add_argument("map", metavar="MAP")
    planning.add_argument("-n", "--count", type=int, default=20, metavar="N", help="of points (default: %(default)s)")
    planning.add_argument("-o", "--out", metavar="POINTS.csv", help="default: MAP-plan.csv, here")
    planning.add_argument("--picture", metavar="PICTURE", help=".png, .svg or .pdf (default: POINTS.png)")
    planning.add_argument("--cells", metavar="CELLS.csv", help="also write each cell's expected error")
    planning.add_argument("--candidates", metavar="PLACES.csv", help="where one can survey (default: the map's cells)")
    planning.add_argument("--floor", help="the floor to draw")
    planning.add_argument("--building", help="and its building")
    for parser in (comparing, planning):
        parser.add_argument("--seed", type=int, default=0, metavar="N")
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
    kept = _map_files(options, inputs)
    survey = read_survey(options.train, **(reading := reading_options(options)))
    choices = {"cell": options.cell, "seed": options.seed, "floor_plan": read_plans(options, survey)}
    result = comparison.compare(
        survey, options.test, options.models, controls=not options.no_controls, **choices, **reading
    )
    for name, path in kept.items():
        path.parent.mkdir(exist_ok=True)
        result.maps[name].save(path)
    log.info("Drawing...")
    verdict = write_report(replace(result, files=comparison.file_names(options.train, options.test)), options.out)[
        "verdict"
    ]
    print("\n\n".join(textwrap.fill(sentence, 100) for sentence in verdict))
    log.info("Wrote %s.", ", ".join(map(str, [options.out, beside, *kept.values()])))


def _map_files(options: argparse.Namespace, inputs: list[str | None]) -> dict[str, Path]:
    """Where each model's map is to be kept. They are checked before the fits."""
    from gpfp.core.outputs import check_output
    from gpfp.report.page import json_beside

    if options.maps is None:
        return {}
    folder = Path(options.maps)
    files = {name: folder / f"{name}.nc" for name in map(str.strip, options.models.split(","))}
    if folder.is_file() or folder.resolve() in (Path(options.out).resolve(), json_beside(options.out).resolve()):
        raise InputError(f"--maps takes a folder, and {folder} is a file")
    for path in files.values() if folder.is_dir() else [folder]:
        check_output(path, inputs)
    return files


def plan(options: argparse.Namespace) -> None:
    """Map the positioning error to expect, and list where to survey next."""
    from gpfp.analysis import planning
    from gpfp.core.outputs import check_output, check_table_output, write_table
    from gpfp.core.radio_map import load
    from gpfp.plots import drawing
    from gpfp.plots.map_plots import plan_figure

    out = Path(options.out or f"{Path(options.map).stem}-plan.csv")
    if out.suffix.lower() in drawing.FORMATS:  # -o was taken for the picture's name, as in `plot`
        out, options.picture = out.with_suffix(".csv"), options.picture or out
    check_table_output(out, inputs := [options.map, options.candidates, options.positions])
    outputs = [out, options.picture or out.with_suffix(".png"), *filter(None, [options.cells])]
    check_output(outputs[1], inputs)
    if options.cells:
        check_table_output(options.cells, inputs)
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
    write_table(result.points.round(decimals), out)
    if options.cells:
        write_table(result.cells.round(decimals), options.cells)
    print(result.summary())
    if len(result.points):
        print(result.points.round(decimals).head(POINTS_LISTED).to_string(index=False))
    some = f" The picture has {len(floors)} of {len(radio_map.floors)} floors; see --floor."
    log.info("Wrote %s.%s", ", ".join(map(str, outputs)), some if len(floors) < len(radio_map.floors) else "")
