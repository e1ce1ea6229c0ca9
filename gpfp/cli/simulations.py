"""The commands that need no data: demo and simulate."""

import argparse
import logging
from importlib import import_module

from gpfp.cli.parsing import Commands, add_command
from gpfp.core.errors import InputError

WORLDS = ("chessboard", "office", "city")


def add_commands(commands: Commands) -> None:
    showing = add_command(commands, "demo", demo)
    showing.add_argument("--out", default="gpfp-demo", metavar="DIR", help="default: %(default)s")
    parser = add_command(commands, "simulate", simulate)
    parser.add_argument("world", choices=WORLDS)
    parser.add_argument("--out", required=True, metavar="DIR")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--overwrite", action="store_true", help="replace other files of the same names")
    group = parser.add_argument_group("the city")
    group.add_argument("--transmitters", type=int, metavar="N", help="that a scan reports (default: 5)")
    group.add_argument("--assignment", choices=("strongest", "random"), help="which ones (default: strongest)")
    group.add_argument("--scenario", choices=("gaussian", "robustness"), help="default: gaussian")


def demo(options: argparse.Namespace) -> None:
    """Compare the GP with the deep GP on the chessboard, with pictures."""
    from gpfp.report.demo import run_demo

    print(run_demo(options.out))


def simulate(options: argparse.Namespace) -> None:
    """Write a simulated survey, test scans and the true map."""
    given = {
        name: v for name in ("transmitters", "assignment", "scenario") if (v := getattr(options, name)) is not None
    }
    if given and options.world != "city":
        raise InputError(f"--{next(iter(given))} is an option of the city")
    if options.seed < 0:
        raise InputError(f"the seed must be 0 or more, not {options.seed}")
    simulator = getattr(import_module(f"gpfp.datasets.{options.world}"), f"simulate_{options.world}")
    paths = simulator(options.seed, **given).write(options.out, options.overwrite)
    logging.getLogger("gpfp").info("Wrote %s in %s.", ", ".join(path.name for path in paths), options.out)
