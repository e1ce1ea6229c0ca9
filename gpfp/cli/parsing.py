"""What the commands' parsers share."""

import argparse
from collections.abc import Callable
from typing import Any

Commands = Any  # argparse does not name the type of add_subparsers()
Run = Callable[[argparse.Namespace], None]


def add_command(commands: Commands, name: str, run: Run) -> argparse.ArgumentParser:
    """A command whose help is the docstring of `run`."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def add_output(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument(
        "-o", "--out", required=True, metavar=example, help="the file to write, or - for standard output"
    )


def output_names(*outputs: str | None) -> str:
    """For a message, the outputs that were given."""
    return " and ".join("standard output" if output == "-" else output for output in outputs if output)
