"""The command that draws one picture."""

import argparse
import logging
import re
from pathlib import Path

from gpfp.cli.parsing import Commands, add_command
from gpfp.cli.reading import add_reading_options, reading_options
from gpfp.core.choices import check_positive
from gpfp.core.errors import InputError

log = logging.getLogger("gpfp")

OF_MAPS = ("maps", "mean", "variance", "noise_variance", "survey_variance", "detection")
OF_SCORES = ("errors", "cdf", "calibration", "spread", "levene")
OF_SCANS = ("posterior", "track", *OF_SCORES)
KINDS_OF_OPTIONS = {
    "ap": (*OF_MAPS, "calibration", "spread", "levene"),
    "floor": OF_MAPS + OF_SCORES,
    "building": OF_MAPS + OF_SCORES,
    "scan": ("posterior",),
    "trajectory": ("track", *OF_SCORES),
    "live": ("track",),
    "scans": OF_SCANS,
}
INCHES = {"in": 1.0, "cm": 1 / 2.54, "mm": 1 / 25.4}


def add_plot_command(commands: Commands) -> None:
    parser = add_command(commands, "plot", plot)
    parser.add_argument("maps", metavar="MAP", nargs="+", help="several are drawn side by side")
    parser.add_argument("-o", "--out", metavar="PICTURE", help=".png, .svg or .pdf (default: MAP-KIND.png, here)")
    kinds = f"{', '.join(OF_MAPS)}; with --scans, {', '.join(OF_SCANS)} (default: maps, the mean and the variance)"
    parser.add_argument("--kind", choices=OF_MAPS + OF_SCANS, default="maps", metavar="KIND", help=kinds)
    parser.add_argument("--ap", metavar="NAME", help="the AP to draw (default: the most heard), or to score")
    parser.add_argument("--floor", help="the floor to draw or to score")
    parser.add_argument("--building", help="and its building")
    parser.add_argument("--scans", metavar="SCANS", help="with their true positions, but for posterior and track")
    parser.add_argument("--scan", type=int, metavar="N", help="whose posterior to draw, from 1 (default: 1)")
    parser.add_argument("--trajectory", metavar="NAME", help="the walk to track (default: the longest), or to score")
    parser.add_argument("--live", action="store_const", const=True, help="track with no later scan")
    parser.add_argument("--size", metavar="WxH", help="of the picture, in inches or with a unit: 7x3, 8.5x6cm, 90x60mm")
    parser.add_argument("--dpi", type=float, metavar="N", help="of a PNG, and of the images in an SVG or PDF")
    parser.add_argument("--font", metavar="NAME", help="an installed font, or serif, sans-serif or monospace")
    parser.add_argument("--font-size", type=float, metavar="POINTS", help="default: 10")
    add_reading_options(parser)


def plot(options: argparse.Namespace) -> None:
    """Draw an AP's maps, a scan's posterior, a track, or a map's errors and calibration."""
    from gpfp.core.outputs import check_output
    from gpfp.core.radio_map import load
    from gpfp.plots import drawing, kinds
    from gpfp.readers import read_scans, read_survey

    out = options.out or f"{Path(options.maps[0]).stem}-{options.kind}.png"
    check_output(out, [*options.maps, options.scans, options.positions])
    drawing.check_format(out)
    _check_options(options)
    inches = None if options.size is None else _inches(options.size)
    stems = [Path(path).stem for path in options.maps]
    names = stems if len(set(stems)) == len(stems) else options.maps
    with drawing.lettering(options.font, options.font_size):
        maps = {name: load(path) for name, path in zip(names, options.maps, strict=True)}
        scans, read = None, read_survey if options.kind in OF_SCORES else read_scans
        if options.scans:
            scans = read(options.scans, maps[names[0]].conventions, **reading_options(options))
        row = 0 if options.scan is None else options.scan - 1
        picks = kinds.Picks(options.ap, options.floor, options.building, row, options.trajectory, bool(options.live))
        drawing.save(kinds.figure_of(options.kind, maps, scans, picks), out, options.dpi or drawing.DPI, inches)
    log.info("Wrote %s.", out)


def _check_options(options: argparse.Namespace) -> None:
    """An option that this kind of picture has no use for is refused, lest the picture be taken to show it."""
    if options.kind in OF_SCANS and not options.scans:
        raise InputError(f"--scans is missing, and --kind {options.kind} needs it")
    for name, kinds in (KINDS_OF_OPTIONS | dict.fromkeys(reading_options(options), OF_SCANS)).items():
        if getattr(options, name) is not None and options.kind not in kinds:
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} does nothing for --kind {options.kind}; it goes with {', '.join(kinds)}")
    if options.kind == "levene" and len(options.maps) > 1:
        raise InputError("--kind levene draws the scans alone, so give one map")
    check_positive("--font-size", options.font_size)
    if options.dpi is not None and not options.dpi >= 10:
        raise InputError(f"--dpi must be 10 or more, not {options.dpi:g}")


def _inches(size: str) -> tuple[float, float]:
    number = r"\s*(\d*\.?\d+)\s*"
    if not (match := re.fullmatch(rf"{number}[x×,]{number}(in|cm|mm)?", size.strip().lower())):
        raise InputError(f"--size is a width and a height, such as 7x3 in inches or 8.5x6cm, not {size}")
    width, height = (float(side) * INCHES[match[3] or "in"] for side in match.groups()[:2])
    if not 0.5 <= min(width, height) <= max(width, height) <= 100:
        raise InputError(f"each side of --size must be from 0.5 to 100 inches, and {size} is not")
    return width, height
