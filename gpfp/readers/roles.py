"""Which column is x, which is the time, and which may be APs, going by names and options."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache

from gpfp.core.errors import InputError
from gpfp.readers import vocabulary as words
from gpfp.readers.cells import Table
from gpfp.readers.names import some
from gpfp.readers.options import Named, Options

_MUST_BE_UNIQUE = (*words.COORDINATES, "bssid", "rss")


@dataclass(frozen=True, eq=False)
class Layout:
    """Columns by position. Whether the `others` are APs is left to their values."""

    names: tuple[str, ...]
    roles: dict[str, int]
    guessed: frozenset[str]
    """The roles that rest on a name other than the plain layout's."""
    aps: tuple[int, ...]
    others: tuple[int, ...]
    identities: tuple[tuple[int, ...], ...] = ()
    """In a long table, the columns that together name an AP, and then those that stand in where these do not."""

    @property
    def is_long(self) -> bool:
        return "rss" in self.roles


def find_layout(table: Table, options: Options, not_roles: frozenset[int] = frozenset()) -> Layout:
    """The layout of a table. The columns `not_roles` have a role's name but hold readings."""
    try:
        return _layout(table.columns, table.has_header, table.named, replace(options, positions=None), not_roles)
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None


@lru_cache(maxsize=8)
def _layout(names: tuple[str, ...], has_header: bool, fixed: Named, options: Options, not_roles: frozenset) -> Layout:
    roles = {role: _find(names, column, f"--{role}-column") for role, column in (*fixed, *options.named)}
    if len(set(roles.values())) < len(roles):
        raise InputError("one column is named for two roles")
    taken = set(roles.values()) | _matching(names, options.ignore_columns, "--ignore-columns")
    chosen = _matching(names, ap_patterns := options.ap_columns, "--ap-columns")
    free = [column for column in range(len(names)) if column not in taken]
    # A pattern such as * does not take x and y for APs, but a full name does.
    spelled_out = ",".join(ap_patterns).split(",")
    able = [c for c in free if c not in not_roles and names[c] not in spelled_out and words.roles_of(names[c])]
    many_aps = bool(ap_patterns) or sum(words.is_numbered_ap(names[column]) for column in free) > 1
    guesses = _guess_roles(names, able, roles, many_aps)
    pairs = [axes for stem, axes in _axes(names, free).items() if not words.is_measure(" ".join(stem))]
    if len(pairs) == 1 and not (roles | guesses).keys() & set(words.COORDINATES):  # such as Sketch X and Sketch Y
        guesses |= pairs[0]
    roles |= guesses
    guessed = frozenset(role for role, column in guesses.items() if names[column] != role or role == "rss")
    free = [column for column in free if column not in guesses.values()]
    names = tuple(name or ("" if has_header else f"column {column + 1}") for column, name in enumerate(names))
    if "rss" in roles:
        spare = [c for c in able if c in free and re.fullmatch("e?ssid|.*uuid", "".join(words.words(names[c])))]
        return Layout(names, roles, guessed, (), (), tuple(_identity(names, c, free) for c in (roles["bssid"], *spare)))
    if ap_patterns:
        return Layout(names, roles, guessed, tuple(column for column in free if column in chosen), ())
    sure = tuple(column for column in free if words.is_numbered_ap(names[column]))
    free = sorted(set(free) - set(sure) - {c for axes in _axes(names, free).values() for c in axes.values()})
    # Beside a column an AP, "ssid" and "rssi" describe the network that the phone was connected to.
    connected = many_aps and any("bssid" in words.roles_of(names[column]) for column in able)
    free = [column for column in free if not connected or words.roles_of(names[column]).get("rss", 9) > 3]
    beside_aps = bool(sure) or any(words.suggests_ap(names[c]) and not words.is_measure(names[c]) for c in free)
    return Layout(names, roles, guessed, sure, tuple(c for c in free if not words.is_measure(names[c], beside_aps)))


def _identity(names: tuple[str, ...], column: int, free: list[int]) -> tuple[int, ...]:
    plain = ["".join(words.words(name)) for name in names]
    patterns = [parts for whole, parts in words.NAME_PARTS.items() if re.fullmatch(whole, plain[column])]
    return column, *sorted((c for c in free if any(re.fullmatch(p, plain[c]) for p in patterns)), key=plain.__getitem__)


def _axes(names: tuple[str, ...], columns: Iterable[int]) -> dict[tuple[str, ...], dict[str, int]]:
    """The sets of columns whose names differ only in a word x, y or z, by what the names share."""
    found: dict[tuple[str, ...], dict[str, int]] = {}
    for column in columns:
        own = words.words(names[column])
        if len(axes := [word for word in own if word in ("x", "y", "z")]) == 1 and not words.suggests_ap(names[column]):
            found.setdefault(tuple(word for word in own if word != axes[0]), {})[axes[0]] = column
    return {stem: axes for stem, axes in found.items() if len(axes) > 1}


def _guess_roles(names: tuple[str, ...], able: list[int], named: dict[str, int], many_aps: bool) -> dict[str, int]:
    def best(role: str) -> list[int]:
        ranks = {c: words.roles_of(names[c]).get(role) for c in able if c not in found.values()}
        least = min((rank for rank in ranks.values() if rank is not None), default=-1)
        return [column for column, rank in ranks.items() if rank == least]

    found: dict[str, int] = {}
    wanted = {"bssid", "rss"} & named.keys()
    is_long = bool(wanted) or (not many_aps and bool(best("bssid")) and bool(best("rss")))
    # Naming one kind of coordinates sets the other kind aside.
    unwanted = {"x", "y"} if {"latitude", "longitude"} & named.keys() else set()
    for role in words.ROLES:
        if role in named or role in unwanted or (role in ("bssid", "rss", "kind") and not is_long):
            continue
        columns = best(role)
        if len(columns) > 1 and role in _MUST_BE_UNIQUE:
            raise InputError(f"{role} could be any of {some([names[c] for c in columns])}; choose with --{role}-column")
        if columns:
            found[role] = columns[0]
        elif role in ("bssid", "rss"):
            raise InputError(f"found no {role} column among {some(names)}; name it with --{role}-column")
    if "date" in found and "time" not in found and "time" not in named:
        found["time"] = found.pop("date")
    return found


def find_column(names: tuple[str, ...], column: str) -> int | None:
    """A column by its name, exact or in any case, or else by its number."""
    for spelling in (str, lambda name: "".join(words.words(name))):
        if matches := [place for place, name in enumerate(names) if name and spelling(name) == spelling(column)]:
            return matches[0]
    if re.fullmatch(r"-?[1-9][0-9]{0,6}", column) and abs(int(column)) <= len(names):
        return int(column) - 1 if int(column) > 0 else len(names) + int(column)
    return None


def _find(names: tuple[str, ...], column: str, option: str) -> int:
    if (place := find_column(names, column)) is not None:
        return place
    found = some(names, 12) if any(names) else f"numbered 1 to {len(names)}"
    raise InputError(f"{option} {column}: there is no such column; the columns are {found}")


def _matching(names: tuple[str, ...], patterns: Iterable[str], option: str) -> set[int]:
    """The columns picked by names, numbers, ranges of numbers and shell patterns, in lists with commas."""
    picked: set[int] = set()
    for pattern in (item.strip() for given in patterns for item in ([given] if given in names else given.split(","))):
        if pattern in names:
            picked.update(place for place, name in enumerate(names) if name == pattern)
        elif span := re.fullmatch(r"([0-9]+)-([0-9]+)", pattern):
            picked.update(range(_find(names, span[1], option), _find(names, span[2], option) + 1))
        elif matches := [place for place, name in enumerate(names) if fnmatchcase(name.lower(), pattern.lower())]:
            picked.update(matches)
        else:
            picked.add(_find(names, pattern, option))
    return picked
