"""The commands that only read a file: convert and inspect."""

import argparse
import json
import logging
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpfp.cli.levene import levene_lines
from gpfp.cli.map_facts import inspect_map
from gpfp.cli.parsing import Commands, add_command, add_output, output_names
from gpfp.cli.reading import add_reading_options, reading_options
from gpfp.core.errors import InputError

if TYPE_CHECKING:
    from gpfp.core.survey import Survey

FORMATS = ("uji-indoorloc", "uji-library", "tampere", "sod", "location-competition")


def add_commands(commands: Commands) -> None:
    inspecting = add_command(commands, "inspect", inspect)
    inspecting.add_argument("--json", action="store_true", help="print JSON, with every tested AP")
    converting = add_command(commands, "convert", convert)
    add_output(converting, "OUT.csv")
    converting.add_argument("--odometry", metavar="STEPS.csv", help="also write the location competition's steps")
    for parser in (inspecting, converting):
        parser.add_argument(
            "survey",
            metavar="SURVEY|MAP" if parser is inspecting else "SURVEY",
            help="a table, - for standard input, or the folder or zip of a published data set"
            + "; or a map" * (parser is inspecting),
        )
        group = parser.add_argument_group("published data sets")
        group.add_argument("--format", choices=FORMATS, help="which data set it is (default: by its files' names)")
        group.add_argument("--split", choices=("train", "test"), help="which part to read (default: train)")
        group.add_argument("--select", metavar="TEXT", help="only files with this in their path, such as /12/ or HCXY")
        add_reading_options(parser)


def convert(options: argparse.Namespace) -> None:
    """Write any readable survey in the plain layout."""
    from gpfp.core.outputs import check_table_output, write_table
    from gpfp.readers import write_survey

    source = Path(options.survey)
    for output in (outputs := list(filter(None, [options.out, options.odometry]))):
        if source.is_dir() or options.format:
            _check_not_published(source, Path(output))
        check_table_output(output, [options.survey, options.positions])
    if options.odometry and Path(options.odometry).resolve() == Path(options.out).resolve():
        raise InputError("the scans and the steps each need a file name of their own")
    survey = _read(options)
    if options.odometry:
        from gpfp.datasets import read_published_odometry

        write_table(read_published_odometry(source, options.select), options.odometry)
    write_survey(survey, options.out)
    logging.getLogger("gpfp").info("Wrote %s.", output_names(*outputs))


def inspect(options: argparse.Namespace) -> None:
    """Describe a map, or a survey: how it was read, what may be wrong, and whose noise differs from place to place."""
    from gpfp.core.map_file import is_map

    if not is_map(options.survey):
        _inspect_survey(options)
    elif given := [*reading_options(options), *(n for n in ("format", "split", "select") if vars(options)[n])]:
        raise InputError(f"--{given[0].replace('_', '-')} does not apply to a map")
    else:
        inspect_map(options.survey, options.json)


def _inspect_survey(options: argparse.Namespace) -> None:
    from gpfp.analysis.diagnosis import describe, diagnose
    from gpfp.analysis.levene import levene_table

    survey = _read(options)
    facts, findings, levene = describe(survey), diagnose(survey), levene_table(survey)
    if options.json:
        report = {
            **facts,
            "reading": list(survey.notes),
            "conventions": asdict(survey.conventions),
            "ap_names": list(survey.aps),
            "findings": [asdict(finding) for finding in findings],
            "levene_method": levene.attrs["method"],
            "levene": levene.replace([math.inf, math.nan], None).to_dict("records"),
        }
        print(json.dumps(report, indent=2))
        return
    lines = [*_fact_lines(facts), "", "Findings" if findings else "Found nothing wrong."]
    lines += [f"- {finding.message}" for finding in findings]
    print("\n".join([*lines, "", *levene_lines(levene)]))


def _read(options: argparse.Namespace) -> "Survey":
    source, given = Path(options.survey), reading_options(options)
    if not (options.format or options.split or options.select or source.is_dir() or source.suffix.lower() == ".zip"):
        from gpfp.readers import read_survey

        return read_survey(options.survey, **given)
    if given:
        raise InputError(f"--{next(iter(given)).replace('_', '-')} does not apply to a published data set")
    from gpfp.datasets import read_published

    return read_published(source, options.format, options.split or "train", options.select)


def _check_not_published(source: Path, out: Path) -> None:
    """A data set is many files, and the output must be none of them."""
    from gpfp.datasets.published import is_published_name

    folder = source if source.is_dir() else source.parent
    if out.exists() and is_published_name(out.name) and out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{out} is a file of the data set; choose another output name")


def _fact_lines(facts: dict[str, Any]) -> list[str]:
    rows = {
        "Scans": f"{facts['scans']:,} at {facts['points']:,} points",
        "APs": f"{facts['aps']:,}, {facts['aps_heard']:,} heard, a median of {facts['median_aps_per_scan']:g} a scan",
        "Readings": f"{facts['readings']:,}"
        + (", {:g} to {:g} dBm".format(*facts["rss_range"]) if facts["readings"] else ""),
        "Extent": "x {:.1f} to {:.1f} m, y {:.1f} to {:.1f} m".format(*facts["x_range"], *facts["y_range"]),
    }
    rows |= {
        key.title(): f"{facts[key]:,}" for key in ("floors", "buildings", "devices", "trajectories") if key in facts
    }
    if (seconds := facts.get("duration_seconds")) is not None:
        length, unit = next(
            ((n, u) for n, u in ((86400, "days"), (3600, "hours")) if seconds >= 2 * n), (60, "minutes")
        )
        rows["Duration"] = f"{seconds / length:.1f} {unit}"
    return [f"{name:<13}{text}" for name, text in rows.items()]
