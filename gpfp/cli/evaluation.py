"""The command that judges fixes: evaluate."""

import argparse
import json
import math
import sys

from gpfp.cli.parsing import Commands, add_command
from gpfp.cli.reading import add_reading_options, reading_options
from gpfp.core.errors import InputError

FIGURES = {
    "scans": ("Scans", "{:,}"),
    "without_fix": ("Without a fix", "{:,}"),
    "mean": ("Mean error", "{:.2f} m"),
    "median": ("Median error", "{:.2f} m"),
    "rmse": ("RMSE", "{:.2f} m"),
    "p75": ("75th percentile", "{:.2f} m"),
    "p95": ("95th percentile", "{:.2f} m"),
    "ipin_score": ("IPIN score", "{:.2f} m"),
    "cep": ("ISO 18305 CEP", "{:.2f} m"),
    "ce95": ("ISO 18305 CE95", "{:.2f} m"),
    "bias_x": ("Mean error along x", "{:.2f} m"),
    "bias_y": ("Mean error along y", "{:.2f} m"),
    "bias": ("Length of the mean error vector", "{:.2f} m"),
    "covariance_xx": ("Variance along x", "{:.2f} m2"),
    "covariance_xy": ("Covariance of x and y", "{:.2f} m2"),
    "covariance_yy": ("Variance along y", "{:.2f} m2"),
    "error_variance": ("Variance of the error's length", "{:.2f} m2"),
    "floor_hit_rate": ("Floor hit rate", "{:.1%}"),
    "inside_radius90": ("Inside radius90", "{:.1%}"),
    "median_radius90": ("Median radius90", "{:.2f} m"),
    "radius90_rank_correlation": ("Its rank correlation with the error", "{:.2f}"),
}


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "evaluate", evaluate)
    parser.add_argument("fixes", metavar="FIXES")
    parser.add_argument("truth", metavar="TRUTH", help="the same scans with their true positions")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("-o", "--per-scan", metavar="ERRORS.csv", help="also write each scan's error")
    add_reading_options(parser)


def evaluate(options: argparse.Namespace) -> None:
    """Compare fixes with the true positions."""
    from gpfp.analysis.metrics import figures_of, fix_errors
    from gpfp.core.outputs import check_table_output, is_standard_output, write_table

    if options.per_scan:
        check_table_output(options.per_scan, [options.fixes, options.truth, options.positions])
    figures = figures_of(table := fix_errors(options.fixes, options.truth, **reading_options(options)))
    if figures["without_fix"] == figures["scans"]:
        raise InputError(f"{options.fixes} has no fix")
    if options.per_scan:
        write_table(table.round(4), options.per_scan)
    if options.json:
        text = json.dumps({name: None if math.isnan(value) else value for name, value in figures.items()}, indent=2)
    else:
        text = "\n".join(f"{FIGURES[name][0]:<37}{FIGURES[name][1].format(value)}" for name, value in figures.items())
    print(text, file=sys.stderr if options.per_scan and is_standard_output(options.per_scan) else sys.stdout)
