"""What the numbers in AP columns mean: their sign, and which of them are readings at all."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gpfp.core.errors import InputError
from gpfp.core.survey import Conventions
from gpfp.readers.names import counted
from gpfp.readers.options import Options

POSSIBLE = {"dbm": (-200.0, -1.0), "negated": (-200.0, -1.0), "db": (-200.0, 100.0), "as-is": (-np.inf, np.inf)}
"""For each unit, the limits that readings lie strictly between."""
USUAL_MARKERS = (0.0, -100.0, -110.0)
MARKERS = (*USUAL_MARKERS, -105.0, -120.0, -127.0, -128.0, -130.0, -140.0, -150.0, -200.0, -255.0, -999.0, -9999.0)
ANY_MARKER = np.array([*USUAL_MARKERS, -1, 100, 110, 127, 200, 255, 999, 9999, -200, -255, -999, -9999, -np.inf])
_LARGEST_READING = 1000.0
_NEIGHBOURHOOD_DB = 5.0


@dataclass(frozen=True)
class Scale:
    """How to turn a file's numbers into readings."""

    unit: str
    markers: tuple[float, ...]
    """After the sign is restored."""
    weakest: float | None = None
    """Of a map's survey. A common marker below it is one in all later scans, however few of them come at once."""
    doubtful: float | None = None
    """A value that is kept as a reading, but is as common as a marker."""

    @classmethod
    def of_map(cls, like: Conventions) -> Self:
        return cls(like.rss_unit, tuple(like.missing), like.weakest)

    def signed(self, values: np.ndarray) -> np.ndarray:
        return -np.abs(values) + 0.0 if self.unit == "negated" else values

    def heard(self, values: np.ndarray) -> np.ndarray:
        """Which of the signed values are readings."""
        low, high = POSSIBLE[self.unit]
        heard = (values > low) & (values < high)
        if self.weakest is not None and (weaker := heard & (values < self.weakest)).any():
            heard[weaker] = ~np.isin(values[weaker], MARKERS)
        for marker in self.markers:
            if low < marker < high:
                heard &= values != marker
        return heard

    def count_impossible(self, values: np.ndarray) -> int:
        """How many of the signed values are neither readings nor markers."""
        low, high = POSSIBLE[self.unit]
        unheard = ((values <= low) & (values > -np.inf)) | (values >= high)
        for marker in self.markers:
            unheard &= values != marker
        return int(np.count_nonzero(unheard))

    def notes(self, impossible: int) -> list[str]:
        low, high = POSSIBLE[self.unit]
        notes = [f"Dropped {counted(impossible, 'value')} that cannot be a reading (not between {low:g} and {high:g})."]
        advice = '{0:g} is very common; if it means "not heard", use --missing={0:g}.'
        return notes * bool(impossible) + ([] if self.doubtful is None else [advice.format(self.doubtful)])

    def describe(self) -> str:
        unit = {"dbm": "", "negated": "minus signs restored; "}.get(self.unit, "readings not in dBm, kept as is; ")
        shown = [abs(marker) if self.unit == "negated" else marker for marker in self.markers]
        return f"{unit}not heard is {' or '.join(f'{marker:g}' for marker in shown) or 'empty'}"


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
    unit = options.rss_unit or _unit(name, distinct, counts, options, like)
    if unit == "negated":
        distinct, counts = tally(Scale(unit, ()).signed(values))
    if options.missing is not None:
        scale = Scale(unit, tuple(Scale(unit, ()).signed(np.array(options.missing, float)).tolist()))
    else:
        alike = like and (like.rss_unit == "as-is") == (unit == "as-is")
        settled = replace(Scale.of_map(like), unit=unit) if like and alike else Scale(unit, ())
        scale = _with_markers(settled, distinct, counts, blanks)
    if len(huge := distinct[scale.heard(distinct) & (np.abs(distinct) > _LARGEST_READING)]):
        raise InputError(f'{name}: {huge[0]:g} cannot be a reading; if it means "not heard", give it to --missing')
    return scale


def _unit(name: str, distinct: np.ndarray, counts: np.ndarray, options: Options, like: Conventions | None) -> str:
    plain = ~np.isin(distinct, [*ANY_MARKER, *(options.missing or (like.missing if like else ()))])
    readings, counts = distinct[plain], counts[plain]
    remembered = like.rss_unit if like else "dbm"
    if remembered in ("as-is", "db") or (remembered == "negated" and not (readings < 0).any()):
        return remembered
    positive = readings > 0
    # Glitches land anywhere, but the readings of an uncalibrated receiver run on through zero.
    sides = [(sign * readings > 0) & (sign * readings <= 2 * _NEIGHBOURHOOD_DB) for sign in (-1, 1)]
    if all(side.sum() >= 3 and 100 * counts[side].sum() > counts.sum() for side in sides):
        return "db"
    if (positive.sum() > 5 and 4 * counts[positive].sum() > counts.sum()) or (positive.all() and positive.sum() > 1):
        raise InputError(
            f"{name}: {'every' if positive.all() else 'many a'} reading is positive ({readings[positive].min():g} to "
            f"{readings.max():g}), so the minus sign was dropped or the scale is not dBm; say which with "
            "--rss-unit negated or --rss-unit as-is"
        )
    return "dbm"


def _with_markers(scale: Scale, distinct: np.ndarray, counts: np.ndarray, blanks: int) -> Scale:
    """The scale with the markers that these values show."""
    markers, real = list(scale.markers), scale.heard(distinct)
    # What cannot be a reading is dropped anyway. It is the marker if it is as common as a marker is.
    impossible = np.where(real | np.isin(distinct, markers), 0, counts)
    common = 2 * impossible > max(impossible.sum(), counts.sum() / 10, blanks / 2)
    markers += distinct[common & np.isin(distinct, ANY_MARKER) & (distinct != -1)].tolist()
    marked = blanks + int(counts[np.isin(distinct, markers)].sum())
    suspects = real & np.isin(distinct, MARKERS)
    for count, value in sorted(zip(counts[suspects].tolist(), distinct[suspects].tolist(), strict=True), reverse=True):
        others = real & (distinct != value)
        heaped = others.any() and _is_heaped(value, distinct, counts * real)
        readings = distinct[others & ((distinct > value) | ~np.isin(distinct, MARKERS))]
        apart = scale.weakest is None and len(readings) > 0 and readings.min() >= value + _NEIGHBOURHOOD_DB
        # A few stray empty cells do not amount to another way of marking. Android's -127 needs no such support.
        if (heaped and (count > 5 * marked or value == -127)) or (apart and (not marked or value < -110)):
            markers.append(value)
            marked, real = marked + count, others
    common = real.sum() > 5 and 20 * counts[real][0] > counts[real].sum()
    doubtful = distinct[real][0] if common and _is_heaped(distinct[real][0], distinct, counts * real) else None
    return replace(scale, markers=tuple(markers), doubtful=doubtful)


def _is_heaped(value: float, distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whether a value at the edge of the readings is far commoner than those next to it."""
    count, near = counts[distinct == value].sum(), (np.abs(distinct - value) <= _NEIGHBOURHOOD_DB) & (distinct != value)
    neighbour, weaker = counts[near].max(initial=0), counts[distinct < value].sum() if value < 0 else 0
    return count > 3 * neighbour + 3 * np.sqrt(neighbour) + 3 and count > weaker * (1 if value in USUAL_MARKERS else 50)
