"""Tables and floor plans as users bring them."""

from gpfp.readers.floor_plans import read_floor_plan
from gpfp.readers.names import ap_key
from gpfp.readers.one_scan import OneScan, read_scan
from gpfp.readers.options import Options
from gpfp.readers.projection import to_degrees
from gpfp.readers.surveys import Source, read_points, read_scans, read_survey
from gpfp.readers.writing import write_survey

__all__ = [
    "OneScan",
    "Options",
    "Source",
    "ap_key",
    "read_floor_plan",
    "read_points",
    "read_scan",
    "read_scans",
    "read_survey",
    "to_degrees",
    "write_survey",
]
