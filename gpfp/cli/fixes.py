"""The commands that make fixes: locate, track and knn."""

import argparse
import logging
from typing import TYPE_CHECKING

from gpfp.cli.parsing import Commands, add_command, add_output, output_names
from gpfp.cli.reading import add_reading_options, reading_options
from gpfp.core.choices import ESTIMATORS, LIKELIHOODS, METRICS, PRIORS

if TYPE_CHECKING:
    import pandas as pd

    from gpfp.core.radio_map import RadioMap

log = logging.getLogger("gpfp")

DECIMALS = dict.fromkeys(("x", "y", "radius90", "floor_probability", "zone_probability"), 4)
DECIMALS |= {"latitude": 9, "longitude": 9}


def add_commands(commands: Commands) -> None:
    locating, tracking, baseline = (add_command(commands, run.__name__, run) for run in (locate, track, knn))
    for parser in (locating, tracking):
        add_positioning_options(parser)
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


def add_positioning_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("map", metavar="MAP")
    parser.add_argument("--likelihood", choices=LIKELIHOODS, help="default: calibrated, on a fitted map")
    parser.add_argument("--estimator", choices=ESTIMATORS, default=ESTIMATORS[0], help="default: %(default)s")
    parser.add_argument("--prior", action="append", default=[], help=f"repeatable: {PRIORS}")
    parser.add_argument("--zones", metavar="FILE", help="GeoJSON of named polygons (default: the floor plan's rooms)")


def locate(options: argparse.Namespace) -> None:
    """Position each scan on a map."""
    from gpfp.core.radio_map import opened_for_locating
    from gpfp.positioning.positioner import locate

    _check(options, options.prior, options.zones)
    choices = options.likelihood, options.estimator, options.prior, options.zones
    with opened_for_locating(options.map) as radio_map:
        fixes = locate(_fit_for(options.out, radio_map), options.scans, *choices, **reading_options(options))
    _write(fixes, options.out)


def track(options: argparse.Namespace) -> None:
    """Position scans along each trajectory."""
    from gpfp.core.radio_map import load
    from gpfp.tracking.walks import track

    _check(options, options.prior, options.odometry, options.zones)
    choices = options.live, options.speed, options.likelihood, options.estimator, options.prior, options.odometry
    radio_map = _fit_for(options.out, load(options.map))
    fixes = track(radio_map, options.scans, *choices, options.zones, **reading_options(options))
    _write(fixes, options.out, lines=True)


def knn(options: argparse.Namespace) -> None:
    """Position each scan by its k nearest neighbours."""
    from gpfp.positioning.knn import knn

    _check(options, [])
    choices = options.k, options.metric, options.prior, not options.unweighted
    _write(knn(options.map, options.scans, *choices, **reading_options(options)), options.out)


def _check(options: argparse.Namespace, priors: list[str], *more_inputs: str | None) -> None:
    from gpfp.core.outputs import check_output, check_table_output
    from gpfp.readers.geojson import is_geojson

    masks = [prior.partition(":")[2] for prior in priors]
    check = check_output if is_geojson(options.out) else check_table_output
    check(options.out, [options.map, options.scans, options.positions, *more_inputs, *masks])


def _fit_for(output: str, radio_map: "RadioMap") -> "RadioMap":
    from gpfp.readers.geojson import check_on_earth, is_geojson

    if is_geojson(output):
        check_on_earth(radio_map.conventions.origin is not None)
    return radio_map


def _write(fixes: "pd.DataFrame", path: str, lines: bool = False) -> None:
    from gpfp.core.outputs import write_table
    from gpfp.readers.geojson import is_geojson, write_geojson

    if is_geojson(path):
        write_geojson(fixes.round(DECIMALS), path, lines)
    else:
        write_table(fixes.round(DECIMALS), path)
    counts = ", ".join(f"{count:,} {status}" for status, count in fixes["status"].value_counts().items())
    unknown = fixes["aps_unknown"].sum()
    ignored = f" Ignored {unknown:,} readings of unknown APs." if unknown else ""
    log.info("Wrote %s: %s.%s", output_names(path), counts, ignored)
