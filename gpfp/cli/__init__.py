"""Thin commands over the Python API.

Each module of COMMANDS has `add_commands(commands)`. They import the API inside their functions,
so that `--help` starts at once.
"""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from gpfp.core import process
from gpfp.core.errors import InputError, command_line

COMMANDS = ("simulations", "surveys", "fitting", "updates", "maps", "fixes", "evaluation", "reports", "gis", "serving")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpfp", description="Gaussian-process radio maps and positioning.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in COMMANDS:
        import_module(f"gpfp.cli.{module}").add_commands(commands)
    return parser


@command_line()
def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    log = logging.getLogger("gpfp")
    log.addHandler(handler := logging.StreamHandler(sys.stderr))
    log.setLevel(logging.INFO)
    try:
        options.run(options)
    except BrokenPipeError:  # whoever read our output, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f"gpfp: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("gpfp: interrupted", file=sys.stderr)
        return 130
    except MemoryError:
        print("gpfp: error: out of memory; try a larger --cell, or fewer scans at once", file=sys.stderr)
        return 1
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
    return 0


def run() -> None:
    """The program. Searching the imports for cycles, while they load and again at exit, would cost a short command
    a tenth of its time."""
    process.take_over()
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    sys.exit(status)
