"""What column names usually mean."""

import re
import unicodedata
from functools import lru_cache

from gpfp.core.survey import SCAN_COLUMNS
from gpfp.readers.names import BSSID_WITHIN, is_bssid

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048}
_UNIT_SPELLINGS = (
    "m meter meters metre metres, cm, mm, km, ft feet, px pixel pixels, deg degree degrees °, dbm db, "
    "s sec secs second seconds, ms msec millis milliseconds, us μs usec micros microseconds, ns nanos nanoseconds"
)
UNITS = {spelling: unit.split()[0] for unit in _UNIT_SPELLINGS.split(",") for spelling in unit.split()}

_PLACE = (
    "(?:pos|position|coords?|coordinates?|loc|location|ground|truth|gt|true|real|actual|ref|reference|rp|map|grid|point"
    "|pose|local|world|global|current|gps|gnss|wgs84|utm|user|robot|rx|receiver|label|axis|rel|pixel|px|img){0,3}"
)
_ID = "(?:id|no|nr|num|number|name|index|idx|label)?"

# For each role, patterns over a name's words run together. Earlier patterns win over later ones.
ROLES = {
    "x": ["x", f"{_PLACE}x{_PLACE}", f"{_PLACE}(?:easting|ecoord|eastm)|utme(?:ast)?"],
    "y": ["y", f"{_PLACE}y{_PLACE}", f"{_PLACE}(?:northing|ncoord|northm)|utmn(?:orth)?"],
    "z": ["z", f"{_PLACE}z{_PLACE}"],
    "latitude": ["latitude", f"{_PLACE}(?:latitude|lat|latitud|breitengrad){_PLACE}"],
    "longitude": ["longitude", f"{_PLACE}(?:longitude|lon|long|lng|longitud|längengrad){_PLACE}"],
    "bssid": [
        "(?:ap|wifi)?bssid",
        "(?:ap|beacon|wifi|ble|bt|anchor|gateway)(?:mac|macaddress|address)(?:ofap)?|mac(?:address)?ofap",
        "mac(?:address|addr|id)?",
        f"(?:ap|wap|accesspoint|beacon|anchor|gateway|gw|router|transmitter|tx|basestation|bs){_ID}",
        "(?:device)?(?:address|addr)|devicemac|(?:proximity|beacon)?uuid|instanceid|id1|cellid|cid|pci",
        f"(?:node|sensor|receiver|station|source){_ID}",
        f"e?ssid|(?:network|wifi){_ID}",
        "minor(?:id)?",
    ],
    "rss": [
        "(?:ss)?rsrp",
        "rssi?",
        "(?:wifi|ble|ap|beacon|raw)?(?:rssi?|rsrp)(?:value|val|level|raw)?(?:dbm)?",
        "(?:received)?signal(?:strength|level)?(?:dbm)?|dbm|strength|rxpower|rxlev|rxlevel",
        "(?:mean|avg|average|median)rssi?|rssi?(?:mean|avg|average|median)",
        "level|power|pwr|value|reading",
    ],
    "floor": [
        "floor",
        f"{_PLACE}(?:floor|floorlevel|storey|story|etage|étage|stockwerk|piso|planta){_ID}",
        f"level{_ID}",
    ],
    "building": ["building", f"(?:building|bldg|gebäude|edificio|bâtiment){_ID}"],
    "device": ["device", f"(?:device|phone|smartphone|handset)(?:model|type|{_ID})", "model"],
    "walker": [
        f"(?:tag|user|person|subject|participant|volunteer|walker|pedestrian|surveyor|client|asset|badge|robot|ue){_ID}"
        "|(?:tag|client|phone|user|badge)(?:mac|address|addr)|imei|tracker(?:id)?"
    ],
    "trajectory": ["trajectory", f"(?:trajectory|traj|walk|path|track|trace|route|trip|run){_ID}"],
    "time": [
        "time",
        "(?:scan|unix|epoch|utc|local|system|app|rx|gps|wall)?(?:timestamp|date(?:and)?time|time)(?:utc|unix|epoch)?",
        "t|ts|stamp|epoch|unix|utc|firstseen|(?:created|recorded|scanned|measured)at|elapsed(?:time)?|(?:uhr)?zeit|zeitstempel|hora|heure|.+timestamp|timestamplocal|timelocal|headerstamp",
    ],
    "date": ["date|datum|fecha"],
    "id": ["id", f"(?:scan|fingerprint|fp){_ID}", f"(?:sample|measurement|observation|query){_ID}"],
    "kind": ["kind|type|(?:network|radio|signal)?(?:type|tech|technology)|radio|rat"],
    "radius90": ["radius90"],
    "survey_scale": ["surveyscale"],
}
COORDINATES = ("x", "y", "latitude", "longitude")
LABELS = ("id", "floor", "building", "device", "walker", "trajectory")


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


KINDS = {"cell": "cell gsm cdma wcdma umts lte nr 2g 3g 4g 5g", "wifi": "wifi wi-fi wlan", "ble": "ble bt bluetooth"}
NAME_PARTS = {"cellid|cid": "lac|tac|node|enb(?:id)?", "(?!.*(?:mac|ssid|addr)).*": ".*m(?:aj|in)or.*|id[23]"}
"""Names that tell a transmitter only together with other columns: an iBeacon's UUID, and a cell's number."""

# Quantities whose values can pass for readings, so only the name tells them apart.
MEASURES = _set(
    "heading bearing azimuth yaw pitch roll orientation angle theta compass direction rotation rot quat quaternion "
    "mag magn magnetic magnetometer acc accel acceleration accelerometer gyro gyroscope gravity imu battery "
    "temperature temp humidity pressure altitude alt elevation height speed velocity accuracy noise snr sinr rsrq "
    "txpower gain offset threshold frequency freq channel distance dist error quality age rtt "
    "std stdev stddev sd var variance min max count sum total diff delta lag norm normalized strongest weakest"
)
AVERAGES = _set("mean avg average median rolling moving smooth smoothed filtered filt kalman ema ewma sma ma")
QUALIFIERS = _set("x y z w raw phone device sensor gps level floor field value rss rssi signal tx power pct percent of")
_SENSOR_AXES = re.compile(r"(?:acc|accel|mag|gyro?|rot|ori|[amgqv])[xyzw]|(?:tx|measured)power")
BAND = re.compile(r"[\d.]*(?:[gm](?:hz)?)?|ch(?:annel)?\d+|guest")
"""What a name adds to another's if it is another radio of the same box."""
IDENTITY = re.compile(r"(?i)identity|ssid|(?<![a-z])(?:id|mac|pci|psc|cid|cellid)(?![a-z])")
# These may hold anything, or nothing; they are APs only if they hold readings.
REMARKS = _set(
    "note notes comment comments remark remarks description label name status type room zone location place point "
    "user userid space spaceid scene sceneid index unnamed flag ssid used unknown"
)

_NUMBERED_AP = re.compile(r"(?:w?ap|mac|b?ssid|beacon|gw|gateway|anchor|router|bs|ble|wifi|rssi?)[ _.-]?\d+", re.I)
_AP_WORDS = _set("rss rssi rsrp ap wap beacon")
_WORD_BREAK = re.compile(r"[\s_.,:/()\[\]-]+|(?<=[a-z])(?=[A-Z])(?!(?<=d)Bm?(?![a-z]))")


@lru_cache(maxsize=2**16)
def words(name: str) -> tuple[str, ...]:
    return tuple(word.casefold() for word in _WORD_BREAK.split(unicodedata.normalize("NFKC", name)) if word)


def unit_of(name: str) -> str | None:
    """The unit at the end of a name such as `x_cm` or `Time (ms)`."""
    return UNITS.get(words(name)[-1]) if len(words(name)) > 1 else None


@lru_cache(maxsize=2**16)
def roles_of(name: str) -> dict[str, int]:
    """The roles that a name suggests, each with its rank: the lower, the surer."""
    # The plain layout needs none of the patterns, which take 10 ms to compile.
    if name in SCAN_COLUMNS or is_numbered_ap(name):
        return {name: 0} if name in SCAN_COLUMNS else {}
    spellings = {"".join(words(name)), "".join(words(re.sub(r"\s*[(\[].*[)\]]$", "", name)))}
    if unit_of(name):
        spellings.add("".join(words(name)[:-1]))
    found: dict[str, int] = {}
    for role, patterns in ROLES.items():
        for rank, pattern in enumerate(patterns, 1):
            if any(re.fullmatch(pattern, spelling) for spelling in spellings):
                found.setdefault(role, 0 if name == role else rank)
    return found


@lru_cache(maxsize=2**16)
def is_numbered_ap(name: str) -> bool:
    """A name that can only be an AP's: WAP001, ap_7 or a BSSID."""
    return bool(_NUMBERED_AP.fullmatch(name)) or is_bssid(name)


@lru_cache(maxsize=2**16)
def suggests_ap(name: str) -> bool:
    among_words = len(words(name)) > 1 and any(_NUMBERED_AP.fullmatch(w) or w in _AP_WORDS for w in words(name))
    return is_numbered_ap(name) or among_words or unit_of(name) == "dbm" or bool(BSSID_WITHIN.search(name))


def is_measure(name: str, beside_aps: bool = True) -> bool:
    """Whether a name is that of a sensor or a statistic. Among names like "lobby", "speed lab" is an AP's too."""
    own = {word.rstrip("0123456789") for word in words(name)} - {""}
    if _SENSOR_AXES.fullmatch("".join(words(name))) or roles_of(name).keys() & {*COORDINATES, "z"}:
        return True
    plain = own - MEASURES - AVERAGES - UNITS.keys() <= QUALIFIERS
    if suggests_ap(name):  # one AP's average stands in for its readings where a file has nothing else
        return bool(own & MEASURES or (beside_aps and own & AVERAGES and plain and not slot_of(name)))
    return bool(own & (MEASURES | AVERAGES)) and (beside_aps or plain)


@lru_cache(maxsize=2**16)
def kind_of(name: str) -> str:
    """What a name says that it is: a role, "ap", "other" or, if it may be an AP's, "unsure"."""
    if roles := roles_of(name):
        return min(roles, key=roles.__getitem__)
    return "ap" if is_numbered_ap(name) else "other" if is_measure(name) else "unsure"


def is_ordinary(name: str) -> bool:
    """That a name is not blank, a remark's, or one that a role can have."""
    own = [word for word in words(name) if not word.isdigit()]
    return bool(name) and not (own and REMARKS.issuperset(own)) and not roles_of(name).keys() - {"rss", "bssid"}


def cuts(name: str) -> list[tuple[str, str]]:
    """Each way to cut a name in two between its words."""
    parts = [word for word in words(name) if word not in UNITS] if suggests_ap(name) else words(name)
    return [("".join(parts[:cut]), "".join(parts[cut:])) for cut in range(1, len(parts))]


def stem_of(name: str) -> str:
    return "".join(word for word in words(name) if word not in AVERAGES and not (word in UNITS and suggests_ap(name)))


def slot_of(name: str) -> str:
    """The number in a name such as `RSRP - 2`."""
    return "".join(re.findall(r"\d+", name)[-1:])
