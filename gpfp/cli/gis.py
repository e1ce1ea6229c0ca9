"""The commands for GIS: export and georeference."""

import argparse
import logging

from gpfp.cli.floor_plans import extent
from gpfp.cli.parsing import Commands, add_command, add_output, output_names
from gpfp.core.choices import LAYERS

log = logging.getLogger("gpfp")


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "export", export)
    parser.add_argument("map", metavar="MAP")
    endings = ".tif or .nc for a floor's maps; .csv, .json or .geojson for the APs' positions"
    parser.add_argument("-o", "--out", required=True, metavar="FILE", help=endings)
    parser.add_argument("--floor", help="the floor, if the map has several")
    parser.add_argument("--building", help="and its building")
    parser.add_argument("--ap", action="append", metavar="NAME", help="repeatable (default: all)")
    parser.add_argument("--layer", choices=LAYERS, help="default: the mean in GeoTIFF, and all in NetCDF")

    parser = add_command(commands, "georeference", georeference)
    parser.add_argument("map", metavar="MAP")
    add_output(parser, "NEW.nc")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--control-points", metavar="TABLE", help="x, y, latitude and longitude of two places or more")
    source.add_argument("--floor-plan", metavar="FILE", help="GeoJSON in degrees")
    source.add_argument("--crs", metavar="EPSG:N", help="the projected system that x and y are in already")
    parser.add_argument("--extent", type=extent, metavar="X0,Y0,X1,Y1", help="what the plan spans, in the map's metres")


def export(options: argparse.Namespace) -> None:
    """Write a floor's maps as GeoTIFF or NetCDF, or the APs' estimated positions."""
    from gpfp.analysis.export import export

    export(
        options.map, options.out, floor=options.floor, building=options.building, aps=options.ap, layer=options.layer
    )
    log.info("Wrote %s.", output_names(options.out))


def georeference(options: argparse.Namespace) -> None:
    """Give a map in metres a place on Earth, so that fixes get a latitude and a longitude."""
    from gpfp.core.outputs import check_map_output
    from gpfp.core.radio_map import load
    from gpfp.readers.georeferencing import georeference

    check_map_output(options.out, [options.map, options.control_points, options.floor_plan])
    georeference(
        load(options.map), options.control_points, floor_plan=options.floor_plan, extent=options.extent, crs=options.crs
    ).save(options.out)
    log.info("Wrote %s.", output_names(options.out))
