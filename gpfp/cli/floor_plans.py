"""The options that give floor plans to a command that fits."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpfp.core.errors import InputError

if TYPE_CHECKING:
    from gpfp.core.radio_map import RadioMap
    from gpfp.core.survey import Survey


def add_plan_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--floor-plan",
        action="append",
        default=[],
        metavar="[FLOOR=]FILE",
        help="GeoJSON, IMDF, a ROS map's YAML or an image; for several floors, repeat as [BUILDING/]FLOOR=FILE",
    )
    parser.add_argument(
        "--extent", type=extent, metavar="X0,Y0,X1,Y1", help="what the plan spans; --extent=-5,... if negative"
    )


def extent(text: str) -> tuple[float, ...]:
    if len(corners := tuple(map(float, text.split(",")))) != 4:
        raise ValueError(text)
    return corners


def plan_files(options: argparse.Namespace) -> dict[tuple[str, ...], str]:
    """Each --floor-plan's file, under the floor that it names, if any."""
    files: dict[tuple[str, ...], str] = {}
    for text in options.floor_plan:
        floor, named, path = text.partition("=")
        files.update({tuple(floor.split("/")): path} if named and not Path(text).exists() else {(): text})
    if len(files) < len(options.floor_plan) or (() in files and len(files) > 1):
        raise InputError("with several floor plans, give each its own floor: --floor-plan FLOOR=FILE")
    return files


def read_plans(options: argparse.Namespace, survey: "Survey | RadioMap") -> Any:
    from gpfp.readers.floor_plans import read_plans

    return read_plans(plan_files(options), survey.conventions, options.extent)
