"""A file's coordinates as metres in the map's frame."""

from dataclasses import dataclass

import numpy as np

from gpfp.core.errors import InputError
from gpfp.core.survey import Conventions
from gpfp.readers.cells import Table
from gpfp.readers.names import counted
from gpfp.readers.options import Options
from gpfp.readers.projection import Origin, centre, recover_origin, to_metres
from gpfp.readers.scan_columns import Columns
from gpfp.readers.vocabulary import METRES_PER_UNIT, unit_of

_LARGEST_METRES = 1e9
_WIDEST_DEGREES = 5.0


@dataclass(frozen=True)
class Frame:
    """Where a file's coordinates are, and the words that say so."""

    origin: Origin | None = None
    scale: float = 1.0
    account: str = "no positions"


def place(
    columns: Columns, names: dict[str, str], table: Table, options: Options, like: Conventions | None, needed: bool
) -> Frame:
    """Put `x` and `y` in `columns` into metres. Latitude and longitude stay only if they are degrees."""
    for pair in (("x", "y"), ("latitude", "longitude")):
        if not all(role in columns for role in pair):
            for role in pair:
                columns.pop(role, None)
    if "x" in columns and "latitude" in columns and np.isnan(columns["x"]).all():
        del columns["x"], columns["y"]
    names = dict(names)
    if "x" in columns and "latitude" not in columns and options.coordinates == "degrees":
        _rename(columns, names, {"x": "longitude", "y": "latitude"})
    not_degrees = "latitude" in columns and not _are_degrees(columns, table, options)
    if not_degrees and "x" in columns:
        del columns["latitude"], columns["longitude"]
    elif not_degrees:
        _rename(columns, names, {"longitude": "x", "latitude": "y"})
    if "x" in columns:
        frame = _from_metres(columns, names, table, options, like)
        if not_degrees and options.coordinates is None:
            table.notes.append("The latitude and longitude columns do not hold degrees.")
        return frame
    if "latitude" not in columns:
        return Frame(like.origin, like.scale) if like else Frame()
    if options.scale:
        raise InputError(f"{table.name} has degrees, which --scale does not apply to; see --coordinates metres")
    if like and like.origin is None:
        if needed:
            raise InputError(f"{table.name} has latitude and longitude, but the map's survey had none; give x and y")
        return Frame(scale=like.scale, account="degrees not used, since the map has none")
    known = ~np.isnan(columns["latitude"] + columns["longitude"])
    origin = (
        like.origin
        if like
        else centre(columns["latitude"][known], columns["longitude"][known])
        if known.any()
        else None
    )
    return _from_degrees(columns, names, origin)


def _rename(columns: Columns, names: dict[str, str], roles: dict[str, str]) -> None:
    for old, new in roles.items():
        columns[new], names[new] = columns.pop(old), names[old]


def _are_degrees(columns: Columns, table: Table, options: Options) -> bool:
    """Whether latitude and longitude are what they say. Some data sets put projected coordinates under these names."""
    if options.coordinates == "metres":
        return False
    latitude, longitude = columns["latitude"], columns["longitude"]
    outside = (np.abs(latitude) > 90) | (np.abs(longitude) > 360)
    known = ~np.isnan(latitude + longitude)
    if outside.any():
        row = int(outside.argmax())
        swapped = np.nanmax(np.abs(latitude)) <= 180 and np.ptp(latitude[outside]) < 0.1 and outside[known].all()
        if "x" in columns or (2 * outside.sum() > known.sum() and not swapped and options.coordinates is None):
            return False
        raise InputError(
            f"{table.name}, {table.row_word} {columns['line'][row]}: latitude {latitude[row]:g}, longitude "
            f"{longitude[row]:g} is not on Earth; mend it, swap --latitude-column and --longitude-column, "
            "or say --coordinates metres"
        )
    no_fix = (latitude == 0) & (longitude == 0)
    fixed = known & ~no_fix
    if not fixed.any():
        return True
    east = (longitude[fixed] - longitude[fixed][0] + 180) % 360 - 180
    spread = max(np.ptp(np.quantile(values, [0.1, 0.9])) for values in (latitude[fixed], east))
    if spread > _WIDEST_DEGREES and options.coordinates is None:
        if "x" in columns:
            return False
        raise InputError(
            f"{table.name}: latitude and longitude spread over {spread:.0f} degrees, hundreds of kilometres; "
            "say what they are with --coordinates metres or --coordinates degrees"
        )
    if no_fix.any() and np.hypot(latitude[fixed], longitude[fixed]).min() > 1:
        table.notes.append(f"Latitude and longitude 0, 0 is taken as no GPS fix in {counted(no_fix.sum(), 'scan')}.")
        columns["latitude"], columns["longitude"] = (np.where(no_fix, np.nan, v) for v in (latitude, longitude))
    return True


def _from_degrees(columns: Columns, names: dict[str, str], origin: Origin | None) -> Frame:
    if origin is None:
        columns["x"], columns["y"] = np.full((2, len(columns["line"])), np.nan)
        return Frame()
    columns["x"], columns["y"] = to_metres(columns["latitude"], columns["longitude"], origin).T
    around = f"{origin[0]:.6f}, {origin[1]:.6f}"
    return Frame(origin, 1.0, f"{names['latitude']}, {names['longitude']} projected to metres around {around}")


def _from_metres(
    columns: Columns, names: dict[str, str], table: Table, options: Options, like: Conventions | None
) -> Frame:
    unit = unit_of(names["x"]) or unit_of(names["y"])
    # Fixes are always in metres, whatever the survey's file had.
    remembered = like.scale if like and "radius90" not in columns else 1.0
    factor = options.scale or METRES_PER_UNIT.get(unit or "") or remembered
    columns["x"], columns["y"] = columns["x"] * factor, columns["y"] * factor
    if (far := np.fmax(np.abs(columns["x"]), np.abs(columns["y"])) > _LARGEST_METRES).any():
        row = int(far.argmax())
        raise InputError(
            f"{table.name}, {table.row_word} {columns['line'][row]}: position {columns['x'][row]:g}, "
            f"{columns['y'][row]:g} is beyond the limit of {_LARGEST_METRES:g} m; mend it, or check --scale"
        )
    account = f"{names['x']}, {names['y']} " + ("taken as metres" if factor == 1 else f"at {factor:g} m a unit")
    if unit == "px" and factor == 1:
        table.notes.append("The coordinates seem to be pixels; give the metres a pixel with --scale.")
    origin = like.origin if like else None
    if "latitude" in columns and (like is None or origin):
        known = ~np.isnan(columns["x"] + columns["y"] + columns["latitude"] + columns["longitude"])
        xy = np.column_stack([columns["x"], columns["y"]])[known]
        own = recover_origin(xy, columns["latitude"][known], columns["longitude"][known]) if known.any() else None
        if origin and own and len(np.unique(xy[:1000], axis=0)) > 1 and not np.allclose(own, origin, 0, 1e-6):
            # Converted apart from the survey, so its metres are around another centre.
            return _from_degrees(columns, names, origin)
        origin = origin or own
    return Frame(origin, options.scale or (like.scale if like else 1.0), account)


def check_not_degrees(xy: np.ndarray, name: str) -> None:
    """Refuse a survey whose x and y, taken as metres, would fit on a beer mat."""
    if not len(xy):
        return
    span, size = np.ptp(xy, axis=0), np.abs(xy).max(axis=0)
    if 0 < span.min() <= span.max() < 0.05 and 1 < size.max() <= 180 and len(np.unique(xy, axis=0)) > 2:
        raise InputError(
            f"{name}: all positions are within {span.max():.2g} of each other, so x and y may be longitude and "
            "latitude; say which with --coordinates degrees or --coordinates metres"
        )
