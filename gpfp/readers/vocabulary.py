"""What column names usually mean."""

import re
import unicodedata
from functools import cache, lru_cache

from gpfp.core.survey import SCAN_COLUMNS
from gpfp.readers.names import BSSID_WITHIN, is_bssid

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048}
UNIT_SPELLINGS = {
    "m": "m meter meters metre metres",
    "cm": "cm",
    "mm": "mm",
    "km": "km",
    "ft": "ft feet",
    "px": "px pixel pixels",
    "deg": "deg degree degrees °",
    "s": "s sec secs second seconds",
    "ms": "ms msec millis milliseconds",
    "us": "us μs usec micros microseconds",
    "ns": "ns nanos nanoseconds",
    "dbm": "dbm db",
}
UNITS = {spelling: unit for unit, spellings in UNIT_SPELLINGS.items() for spelling in spellings.split()}

_PLACE = (
    "(?:pos|position|coord|coords|coordinate|coordinates|loc|location|ground|truth|gt|true|real|actual|ref|reference"
    "|rp|map|grid|point|pose|local|world|global|current|gps|gnss|wgs84|utm|user|robot|rx|receiver|label|axis|rel"
    "|relative|pixel|px|img|image|value|koordinate|slam|amcl){0,3}"
)
_ID = "(?:id|no|nr|num|number|name|index|idx|label)?"

# For each role, patterns over a name's words run together. Earlier patterns win over later ones.
ROLES = {
    "x": ["x", f"{_PLACE}x{_PLACE}", f"{_PLACE}(?:easting|ecoord|eastm)|utme(?:ast)?"],
    "y": ["y", f"{_PLACE}y{_PLACE}", f"{_PLACE}(?:northing|ncoord|northm)|utmn(?:orth)?"],
    "latitude": ["latitude", f"{_PLACE}(?:latitude|lat|latitud|breitengrad){_PLACE}"],
    "longitude": ["longitude", f"{_PLACE}(?:longitude|lon|long|lng|longitud|längengrad){_PLACE}"],
    "bssid": [
        "(?:ap|wifi)?bssid",
        "(?:ap|beacon|wifi|ble|bt|anchor|gateway)(?:mac|macaddress|address)(?:ofap)?|mac(?:address)?ofap",
        "mac(?:address|addr|id)?",
        f"(?:ap|wap|accesspoint|beacon|anchor|gateway|gw|router|transmitter|tx|basestation|bs){_ID}",
        "(?:device)?(?:address|addr)|devicemac|uuid|cellid|cid|pci",
        f"(?:node|sensor|receiver|station|source){_ID}",
        f"e?ssid|(?:network|wifi){_ID}",
    ],
    "rss": [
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
        "(?:scan|unix|epoch|utc|local|system|app|rx|gps)?(?:timestamp|datetime|dateandtime|time)(?:utc|unix|epoch|local)?",
        "t|ts|stamp|epoch|unix|utc|firstseen|(?:created|recorded|scanned|measured)at|elapsed(?:time)?|(?:uhr)?zeit|zeitstempel|hora|heure",
    ],
    "date": ["date|datum|fecha"],
    "id": ["id", f"(?:scan|fingerprint|fp){_ID}", f"(?:sample|measurement|observation|query){_ID}"],
    "radius90": ["radius90"],
    "survey_scale": ["surveyscale"],
}
COORDINATES = ("x", "y", "latitude", "longitude")
LABELS = ("id", "floor", "building", "device", "walker", "trajectory")


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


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
SENSOR_AXES = re.compile(
    r"z|(?:pos|position|coord)z|(?:acc|accel|mag|gyro?|rot|ori|[amgqv])[xyzw]|(?:tx|measured)power"
)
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
    if name in SCAN_COLUMNS:
        return {name: 0}
    if is_numbered_ap(name):
        return {}
    spellings = {"".join(words(name)), "".join(words(re.sub(r"\s*[(\[].*[)\]]$", "", name)))}
    if unit_of(name):
        spellings.add("".join(words(name)[:-1]))
    if not any(map(_any_role().fullmatch, spellings)):
        return {}
    found: dict[str, int] = {}
    for role, patterns in ROLES.items():
        for rank, pattern in enumerate(patterns, 1):
            if any(re.fullmatch(pattern, spelling) for spelling in spellings):
                found.setdefault(role, 0 if name == role else rank)
    return found


@cache
def _any_role() -> re.Pattern[str]:
    return re.compile("|".join(pattern for patterns in ROLES.values() for pattern in patterns))


def is_numbered_ap(name: str) -> bool:
    """A name that can only be an AP's: WAP001, ap_7 or a BSSID."""
    return bool(_NUMBERED_AP.fullmatch(name)) or is_bssid(name)


def suggests_ap(name: str) -> bool:
    if is_numbered_ap(name) or BSSID_WITHIN.search(name):
        return True
    parts = words(name)
    return len(parts) > 1 and (
        unit_of(name) == "dbm" or any(_NUMBERED_AP.fullmatch(p) or p in _AP_WORDS for p in parts)
    )
