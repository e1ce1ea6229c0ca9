"""The commands that keep a map alive: update and changes."""

import argparse
import logging

from gpfp.cli.floor_plans import add_plan_options, plan_files, read_plans
from gpfp.cli.parsing import Commands, add_command, add_output, output_names
from gpfp.cli.reading import add_reading_options, reading_options

log = logging.getLogger("gpfp")

APS_LISTED = 15
"""Of each kind of change."""


def add_commands(commands: Commands) -> None:
    updating, comparing = (add_command(commands, run.__name__, run) for run in (update, changes))
    for parser in (updating, comparing):
        parser.add_argument("map", metavar="MAP")
        parser.add_argument("scans", metavar="SCANS", nargs="+", help="with or without positions; the oldest first")
        add_reading_options(parser)
    add_output(updating, "NEW.nc")
    add_plan_options(updating)
    comparing.add_argument("-o", "--out", metavar="CHANGES.csv", help="also write a row for every AP")


def update(options: argparse.Namespace) -> None:
    """Fold later scans, or a new floor, into a map."""
    from gpfp.core.outputs import check_map_output
    from gpfp.core.radio_map import load
    from gpfp.mapping.updating import update

    check_map_output(options.out, [options.map, *options.scans, options.positions, *plan_files(options).values()])
    plans = read_plans(options, radio_map := load(options.map))
    update(radio_map, options.scans, plans, **reading_options(options)).save(options.out)
    log.info("Wrote %s.", output_names(options.out))


def changes(options: argparse.Namespace) -> None:
    """List the APs that are new, gone or moved, and say whether to survey again."""
    from gpfp.analysis.changes import KINDS, changes
    from gpfp.core.outputs import check_table_output, write_table
    from gpfp.readers.names import some

    if options.out:
        check_table_output(options.out, [options.map, *options.scans, options.positions])
    table = changes(options.map, options.scans, **reading_options(options))
    counts = table["change"].value_counts()
    lines = ["APs: " + ", ".join(f"{counts.get(kind, 0):,} {kind}" for kind in KINDS) + "."]
    if len(shown := table[table["change"] != "same"].groupby("change").head(APS_LISTED)):
        lines += ["", shown.assign(ap=[some([name]) for name in shown["ap"]]).to_string(index=False)]
        if more := len(table) - counts.get("same", 0) - len(shown):
            lines.append(f"... and {more:,} more, which -o lists.")
    if options.out:
        write_table(table, options.out)
    (log.info if options.out == "-" else print)("\n".join([*lines, "", table.attrs["advice"]]))
