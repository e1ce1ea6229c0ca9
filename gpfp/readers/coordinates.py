"""A file's coordinates as metres in the map's frame."""

from typing import NamedTuple

import numpy as np

from gpfp.core.errors import InputError
from gpfp.core.survey import Conventions
from gpfp.readers.cells import Table
from gpfp.readers.names import counted
from gpfp.readers.options import Options
from gpfp.readers.projection import Origin, centre, from_degrees, recover_origin
from gpfp.readers.scan_columns import Columns
from gpfp.readers.vocabulary import METRES_PER_UNIT, UNITS, unit_of, words

_LARGEST_METRES = 1e9
_WIDEST_DEGREES = 5.0


class Frame(NamedTuple):
    """Where a file's coordinates are, and the words that say so."""

    origin: Origin | None = None
    scale: float = 1.0
    account: str = "no positions"

    def conventions(self, like: Conventions | None) -> Conventions:
        """A file that is read like a georeferenced map has that map's frame."""
        return Conventions(origin=self.origin, scale=self.scale, alignment=like.alignment if like else None)


def place(
    columns: Columns, names: dict[str, str], table: Table, options: Options, like: Conventions | None, needed: bool
) -> Frame:
    """Put `x` and `y` in `columns` into metres. Latitude and longitude stay only if they are degrees."""

    def take(*roles: str) -> np.ndarray | None:
        pair = [columns.pop(role) for role in roles if role in columns]
        return np.column_stack(pair) if len(pair) == 2 else None

    xy, degrees = take("x", "y"), take("longitude", "latitude")
    xy_names, degree_names = ([names.get(role, "") for role in p] for p in (("x", "y"), ("longitude", "latitude")))
    in_pixels = "px" in map(UNITS.get, words(xy_names[0])) and not options.scale and (not like or like.scale == 1)
    if xy is not None and degrees is not None and np.isnan(xy).all():
        xy = None
    if degrees is None and options.coordinates == "degrees":
        xy, degrees, degree_names = None, xy, xy_names
    if degrees is not None and not _are_degrees(degrees, columns["line"], xy is not None, table, options):
        table.notes += ["The latitude and longitude columns do not hold degrees."] * (options.coordinates is None)
        xy, xy_names, degrees = (degrees, degree_names, None) if xy is None else (xy, xy_names, None)
    origin, scale = (like.origin, like.scale) if like else (None, 1.0)
    if degrees is not None:
        columns["longitude"], columns["latitude"] = degrees.T
        degrees = None if like and not origin and (xy is not None or not needed) else degrees
    if xy is not None:
        unit = METRES_PER_UNIT.get(unit_of(xy_names[0]) or unit_of(xy_names[1]) or "")
        # Fixes are always in metres, whatever the survey's file had.
        factor = options.scale or unit or (1.0 if "radius90" in columns else scale)
        columns["x"], columns["y"] = (xy := xy * factor).T
        if (far := (np.abs(xy) > _LARGEST_METRES).any(axis=1)).any():
            raise InputError(
                f"{table.name}, {table.row_word} {columns['line'][far.argmax()]}: position {xy[far][0, 0]:g}, "
                f"{xy[far][0, 1]:g} is beyond the limit of {_LARGEST_METRES:g} m; mend it, or check --scale"
            )
        own = None if degrees is None else recover_origin(xy, degrees)
        # A file that was converted apart from the survey has its metres around another centre.
        apart = origin and own and len(np.unique(xy[:1000], axis=0)) > 1 and not np.allclose(own, origin, 0, 1e-6)
        if degrees is None or np.isnan(degrees).all() or not (apart or in_pixels):
            table.notes += ["The coordinates seem to be pixels; give the metres a pixel with --scale."] * in_pixels
            how = "taken as metres" if factor == 1 else f"at {factor:g} m a unit"
            return Frame(origin or own, options.scale or scale, f"{', '.join(xy_names)} {how}")
    if degrees is None:
        return Frame(origin, scale, "the map has no degrees" if "latitude" in columns else "no positions")
    if options.scale:
        raise InputError(f"{table.name} has degrees, which --scale does not apply to; see --coordinates metres")
    if like and origin is None:
        raise InputError(f"{table.name} has latitude and longitude, but the map's survey had none; give x and y")
    origin = origin or centre(degrees)
    columns["x"], columns["y"] = from_degrees(degrees[:, 1], degrees[:, 0], like or Conventions(origin=origin)).T
    around = f"{origin[0]:.6f}, {origin[1]:.6f}"
    return Frame(origin, 1.0, f"{', '.join(degree_names[::-1])} projected to metres around {around}")


def _are_degrees(degrees: np.ndarray, lines: np.ndarray, has_xy: bool, table: Table, options: Options) -> bool:
    """Whether longitude and latitude are what they say; some data sets have metres there. 0, 0 becomes NaN."""
    if options.coordinates == "metres":
        return False
    outside, known = (np.abs(degrees) > (360, 90)).any(axis=1), ~np.isnan(degrees).any(axis=1)
    if outside.any():
        swapped = np.nanmax(np.abs(degrees[:, 1])) <= 180 and np.ptp(degrees[outside, 1]) < 0.1 and outside[known].all()
        if has_xy or (2 * outside.sum() > known.sum() and not swapped and options.coordinates is None):
            return False
        raise InputError(
            f"{table.name}, {table.row_word} {lines[outside.argmax()]}: latitude {degrees[outside][0, 1]:g}, longitude "
            f"{degrees[outside][0, 0]:g} is not on Earth; mend it, swap --latitude-column and --longitude-column, "
            "or say --coordinates metres"
        )
    no_fix = (degrees == 0).all(axis=1)
    fixed = degrees[known & ~no_fix]
    spread = _spread((fixed - fixed[:1] + 180) % 360 - 180)
    if spread > _WIDEST_DEGREES and options.coordinates is None:
        if has_xy:
            return False
        raise InputError(
            f"{table.name}: latitude and longitude spread over {spread:.0f} degrees, hundreds of kilometres; "
            "say what they are with --coordinates metres or --coordinates degrees"
        )
    if no_fix.any() and np.hypot(*fixed.T).min(initial=90) > 1:
        table.notes.append(f"Latitude and longitude 0, 0 is taken as no GPS fix in {counted(no_fix.sum(), 'scan')}.")
        degrees[no_fix] = np.nan
    return True


def _spread(points: np.ndarray) -> float:
    """The extent of most of the points, which a few strays do not change."""
    return float(np.ptp(np.quantile(points, [0.1, 0.9], axis=0), axis=0).max()) if len(points) else 0.0


def check_not_degrees(xy: np.ndarray, name: str) -> None:
    """Refuse a survey whose places, taken as metres, would nearly all fit on a beer mat."""
    places = np.unique(xy[xy.any(axis=1)][:: len(xy) // 5000 + 1], axis=0)
    if len(places) > 2 and (spread := _spread(places)) < 0.05 and 1 < np.abs(np.median(places, axis=0)).max() <= 180:
        raise InputError(
            f"{name}: most positions are within {spread:.2g} of each other, so x and y may be longitude and "
            "latitude; say which with --coordinates degrees or --coordinates metres"
        )
