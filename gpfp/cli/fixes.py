"""The commands that make fixes: locate, track and knn."""

import argparse
import logging
from typing import TYPE_CHECKING

from gpfp.cli.parsing import Commands, add_command, add_output
from gpfp.cli.reading import add_reading_options, reading_options
from gpfp.core.choices import ESTIMATORS, LIKELIHOODS, METRICS, PRIORS

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("gpfp")

DECIMALS = {"x": 4, "y": 4, "radius90": 4, "floor_probability": 4, "latitude": 9, "longitude": 9}


def add_commands(commands: Commands) -> None:
    locating, tracking, baseline = (add_command(commands, run.__name__, run) for run in (locate, track, knn))
    for parser in (locating, tracking):
        parser.add_argument("map", metavar="MAP")
        parser.add_argument("--likelihood", choices=LIKELIHOODS, help="default: calibrated, on a fitted map")
        parser.add_argument("--estimator", choices=ESTIMATORS, default=ESTIMATORS[0], help="default: %(default)s")
        parser.add_argument("--prior", action="append", default=[], help=f"repeatable: {PRIORS}")
    tracking.add_argument("--live", action="store_true", help="use no later scan")
    tracking.add_argument("--speed", type=float, metavar="M/S", help="the usual speed (default: learned)")
    tracking.add_argument("--odometry", metavar="STEPS", help="a table of trajectory,time,dx,dy: metres moved")
    baseline.add_argument("map", metavar="SURVEY", help="a survey, or a map (.nc) to use its cells")
    baseline.add_argument("-k", type=int, default=5, help="default: %(default)s")
    baseline.add_argument("--metric", choices=METRICS, default=METRICS[0], help="default: %(default)s")
    baseline.add_argument("--unweighted", action="store_true", help="count the neighbours equally")
    baseline.add_argument("--prior", metavar="window:X0,Y0,X1,Y1", help="use only the fingerprints in a window")
    for parser in (locating, tracking, baseline):
        parser.add_argument("scans", metavar="SCANS")
        add_output(parser, "FIXES.csv")
        add_reading_options(parser)


def locate(options: argparse.Namespace) -> None:
    """Position each scan on a map."""
    from gpfp.core.radio_map import load
    from gpfp.positioning.positioner import locate

    _check(options, options.prior)
    choices = options.likelihood, options.estimator, options.prior
    _write(locate(load(options.map), options.scans, *choices, **reading_options(options)), options.out)


def track(options: argparse.Namespace) -> None:
    """Position scans along each trajectory."""
    from gpfp.core.radio_map import load
    from gpfp.tracking.walks import track

    _check(options, options.prior, options.odometry)
    choices = options.live, options.speed, options.likelihood, options.estimator, options.prior, options.odometry
    fixes = track(load(options.map), options.scans, *choices, **reading_options(options))
    _write(fixes, options.out)


def knn(options: argparse.Namespace) -> None:
    """Position each scan by its k nearest neighbours."""
    from gpfp.positioning.knn import knn

    _check(options, [])
    choices = options.k, options.metric, options.prior, not options.unweighted
    _write(knn(options.map, options.scans, *choices, **reading_options(options)), options.out)


def _check(options: argparse.Namespace, priors: list[str], odometry: str | None = None) -> None:
    from gpfp.core.outputs import check_table_output

    masks = [prior.partition(":")[2] for prior in priors]
    check_table_output(options.out, [options.map, options.scans, options.positions, odometry, *masks])


def _write(fixes: "pd.DataFrame", path: str) -> None:
    from gpfp.core.outputs import write_table

    write_table(fixes.round(DECIMALS), path)
    counts = ", ".join(f"{count:,} {status}" for status, count in fixes["status"].value_counts().items())
    unknown = fixes["aps_unknown"].sum()
    log.info("Wrote %s: %s.%s", path, counts, f" Ignored {unknown:,} readings of unknown APs." if unknown else "")
