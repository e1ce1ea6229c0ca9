"""AP names: which spellings are the same AP."""

import re
import unicodedata
from functools import lru_cache

_PAIR = "[0-9a-f]{2}"
_SEPARATED = rf"{_PAIR}(?:[:\-._ ]{_PAIR}){{5}}"
# macOS leaves out leading zeros, Cisco writes groups of four, and R puts an X before a leading digit.
_BSSID = re.compile(
    rf"(?:rssi?[ _:.-]?|x)?({_SEPARATED}|[0-9a-f]{{1,2}}(?::[0-9a-f]{{1,2}}){{5}}"
    r"|[0-9a-f]{4}(?:[.-][0-9a-f]{4}){2}|[0-9a-f]{12})(?:[ _]rssi?)?(?: ?[(\[]dbm[)\]])?",
    re.IGNORECASE,
)
BSSID_WITHIN = re.compile(rf"(?<![0-9a-f]){_PAIR}(?:[:-]{_PAIR}){{5,}}(?![0-9a-f])", re.IGNORECASE)
_UUID = re.compile(r"\b[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}\b", re.IGNORECASE)
PLACEHOLDER = re.compile(
    r"(00|ff)(?:[:.-]?\1){5}|[<(](?:redacted|null|none|hidden|unknown)\b.*|null|none|nan|n/a|unknown|-", re.I
)
"""What systems write for an address or a name that they withhold."""
ANDROID_PLACEHOLDER = "02:00:00:00:00:00"


@lru_cache(maxsize=2**16)
def is_bssid(name: str) -> bool:
    return _BSSID.fullmatch(name) is not None


@lru_cache(maxsize=2**16)
def ap_key(name: str) -> str:
    """The key under which AP names match. BSSIDs and UUIDs match across letter case, other names as written.

    >>> ap_key("02-00-00-00-0A-0B"), ap_key("Lobby")
    ('02:00:00:00:0a:0b', 'Lobby')
    """
    name = unicodedata.normalize("NFC", str(name)).strip()
    if not (match := _BSSID.fullmatch(name)):
        name = _UUID.sub(lambda found: found[0].lower(), name)
        return BSSID_WITHIN.sub(lambda found: found[0].lower().replace("-", ":"), name)
    digits = "".join(group.zfill(2) for group in re.split(r"[:\-._ ]", match[1].lower()))
    return ":".join(digits[start : start + 2] for start in range(0, 12, 2))


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key that puts AP2 before AP10, and BSSIDs in the order of their digits."""
    pieces = [name] if is_bssid(name) else re.split(r"([0-9]+)", name)
    return [(len(piece) if place % 2 else 0, piece) for place, piece in enumerate(pieces)]


def some(names: list[str] | tuple[str, ...], limit: int = 8) -> str:
    """The first few names, for a message."""
    shown = [shorten(name) if name.isprintable() and name else repr(shorten(name)) for name in names[:limit]]
    return ", ".join(shown) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def shorten(text: str) -> str:
    return text if len(text) <= 40 else text[:37] + "..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
