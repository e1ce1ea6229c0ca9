"""What the numbers in AP columns mean: their sign, and which of them stand for "not heard"."""

from dataclasses import dataclass, replace

import numpy as np

from gpfp.core.errors import InputError
from gpfp.core.survey import Conventions
from gpfp.readers.options import Options

NEVER_READINGS = (100.0, 110.0, 127.0, 200.0, 255.0, 999.0, 9999.0, -200.0, -255.0, -999.0, -1000.0, -9999.0, -32768.0)
USUAL_MARKERS = (0.0, -100.0, -110.0)
RARE_MARKERS = (-105.0, -120.0, -127.0, -128.0, -130.0, -140.0, -150.0)
ANY_MARKER = np.array([*NEVER_READINGS, *USUAL_MARKERS, -np.inf])
POSSIBLE_DBM = (-160.0, 0.0)
LARGEST_READING = 1000.0
NOT_A_READING = 'cannot be a reading; if it means "not heard", give it to --missing'
_NEIGHBOURHOOD_DB = 5.0


@dataclass(frozen=True)
class Scale:
    """How to turn a file's numbers into readings."""

    unit: str
    markers: tuple[float, ...]
    """After the sign is restored."""
    doubt: str | None = None

    def signed(self, values: np.ndarray) -> np.ndarray:
        return -np.abs(values) + 0.0 if self.unit == "negated" else values

    def heard(self, values: np.ndarray) -> np.ndarray:
        """Which of the signed values are readings."""
        heard = values > -np.inf
        for marker in self.markers:
            heard &= values != marker
        return heard

    def describe(self) -> str:
        unit = {"dbm": "", "negated": "minus signs restored; ", "as-is": "readings not in dBm, kept as they are; "}
        shown = [abs(marker) if self.unit == "negated" else marker for marker in self.markers]
        return f"{unit[self.unit]}not heard is {' or '.join(f'{marker:g}' for marker in shown) or 'empty'}"


def tally(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values other than NaN, in order, and how often each occurs."""
    values = values.ravel("K")
    # Setting aside what is probably the commonest value first saves sorting most of a sparse table.
    usual = values[len(values) // 2] if len(values) else np.nan
    distinct, counts = np.unique(values[(values > -np.inf) & (values != usual)], return_counts=True)
    if not usual > -np.inf:
        return distinct, counts
    place = np.searchsorted(distinct, usual)
    return np.insert(distinct, place, usual), np.insert(counts, place, np.count_nonzero(values == usual))


def find_scale(name: str, values: np.ndarray, blanks: int, options: Options, like: Conventions | None) -> Scale:
    """The scale of a file with these values in its AP cells, of which `blanks` are empty or left out."""
    distinct, counts = tally(values)
    unit = options.rss_unit or _unit(name, distinct, options, like)
    if unit == "negated":
        distinct, counts = tally(Scale(unit, ()).signed(values))
    if options.missing is not None:
        return Scale(unit, tuple(Scale(unit, ()).signed(np.array(options.missing, float)).tolist()))

    def count(value: float) -> int:
        place = distinct.searchsorted(value)
        return int(counts[place]) if place < len(distinct) and distinct[place] == value else 0

    remembered = like.missing if like and (like.rss_unit == "as-is") == (unit == "as-is") else ()
    impossible = [value for value in NEVER_READINGS if count(value) and (value < 0 or unit != "as-is")]
    markers = [*remembered, *(value for value in impossible if value not in remembered)]
    marked = blanks + sum(map(count, markers))
    real = ~np.isin(distinct, markers)
    weakest = like.weakest if like else None
    doubt = None
    for value in sorted((*USUAL_MARKERS, *RARE_MARKERS), key=count, reverse=True):
        if not count(value) or value in markers:
            continue
        others = real & (distinct != value)
        heaped = _is_heaped(value, count(value), distinct[others], counts[others])
        # A few stray empty cells do not amount to another way of marking.
        # And no survey has 0 dBm in one reading of twenty.
        common = count(value) > 5 * marked or (value == 0 and count(value) > 10 + counts[others].sum() / 20)
        if (heaped and common and others.any()) or (
            not marked and value in USUAL_MARKERS and _stands_apart(value, distinct[others], weakest)
        ):
            markers.append(value)
            marked += count(value)
            real = others
        elif heaped and others.any() and 20 * count(value) > counts[real].sum():
            doubt = doubt or _doubt(value, count(value))
    if not marked and real.sum() > 5:
        top = int(counts.argmax())
        if top in (0, len(counts) - 1) and counts[top] > 10 + 5 * np.delete(counts, top).max():
            doubt = doubt or _doubt(distinct[top], counts[top])
    return Scale(unit, tuple(markers), doubt)


def _unit(name: str, distinct: np.ndarray, options: Options, like: Conventions | None) -> str:
    readings = distinct[~np.isin(distinct, [*ANY_MARKER, *(options.missing or (like.missing if like else ()))])]
    remembered = like.rss_unit if like else "dbm"
    if remembered == "as-is" or (remembered == "negated" and not (readings < 0).any()):
        return remembered
    if len(readings) and readings.min() > 0:
        raise InputError(
            f"{name}: every reading is positive ({readings.min():g} to {readings.max():g}), so the minus sign was "
            "dropped or the scale is not dBm; say which with --rss-unit negated or --rss-unit as-is"
        )
    return "dbm"


def _is_heaped(value: float, count: int, others: np.ndarray, counts: np.ndarray) -> bool:
    """Whether a value at the edge of the readings is far commoner than those next to it."""
    neighbour = counts[np.abs(others - value) <= _NEIGHBOURHOOD_DB].max(initial=0)
    weaker = counts[others < value].sum() if value < 0 else 0
    return count > 3 * neighbour + 3 * np.sqrt(neighbour) + 3 and count > (
        weaker if value in USUAL_MARKERS else 50 * weaker
    )


def _stands_apart(value: float, others: np.ndarray, weakest: float | None) -> bool:
    """Whether a gap parts a value from all readings, both the file's and those of the map's survey."""
    known = others if weakest is None else np.append(others, weakest)
    if not len(known):
        return value == 0
    return bool(known.min() >= value + _NEIGHBOURHOOD_DB or (value == 0 and known.max() <= -_NEIGHBOURHOOD_DB))


def _doubt(value: float, count: int) -> str:
    return (
        f'{value:g} occurs {count:,} times and is kept as a reading; if it means "not heard", use --missing={value:g}.'
    )


def with_impossible(scale: Scale, readings: np.ndarray) -> Scale:
    """The scale with any marker that can never be a reading and first shows among these."""
    suspects = readings[(readings <= -200) | ((readings >= 100) & (scale.unit != "as-is"))]
    if not len(suspects):
        return scale
    return replace(scale, markers=(*scale.markers, *np.intersect1d(suspects, NEVER_READINGS).tolist()))
