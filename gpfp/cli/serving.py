"""The command that runs the service."""

import argparse
import os
import sys
from contextlib import suppress
from pathlib import Path

from gpfp.cli.fixes import add_positioning_options
from gpfp.cli.parsing import Commands, add_command
from gpfp.core.choices import IDLE_SECONDS, MOST_WALKERS, PORT
from gpfp.core.errors import InputError


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "serve", serve)
    add_positioning_options(parser)
    usual = "default: %(default)s"
    parser.add_argument("--speed", type=float, metavar="M/S", help="the usual speed (default: learned)")
    parser.add_argument("--host", default="127.0.0.1", metavar="ADDRESS", help=f"any other needs a token ({usual})")
    parser.add_argument("--port", type=int, default=PORT, metavar="N", help=f"0 takes any that is free ({usual})")
    parser.add_argument("--token-file", metavar="FILE", help="holds what clients must send (default: $GPFP_TOKEN)")
    parser.add_argument("--max-walkers", type=int, default=MOST_WALKERS, metavar="N", help=usual)
    parser.add_argument("--idle-seconds", type=float, default=IDLE_SECONDS, metavar="S", help=f"a walker's ({usual})")


def serve(options: argparse.Namespace) -> None:
    """Locate scans and follow walkers over HTTP."""
    try:
        from gpfp.service import serve
    except ImportError as error:
        raise InputError(str(error)) from None

    _allow_many_connections()
    chosen = ("host", "port", "max_walkers", "idle_seconds", "speed", "likelihood", "estimator", "zones")
    serve(options.map, token=_token(options), priors=options.prior, **{name: vars(options)[name] for name in chosen})


def _token(options: argparse.Namespace) -> str | None:
    """It is never an argument, which other users of the machine could read."""
    if options.token_file is None:
        return os.environ.get("GPFP_TOKEN")
    try:
        return Path(options.token_file).read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise InputError(f"cannot read the --token-file: {error.strerror}") from None


def _allow_many_connections() -> None:
    """Each walker may keep one open, and a shell's usual limit is 1,024 files."""
    if sys.platform != "win32":
        import resource

        with suppress(ValueError):  # macOS allows fewer than it says
            resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
