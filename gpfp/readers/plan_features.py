"""What a GeoJSON floor plan's features are: by OpenStreetMap's indoor tags, by IMDF's types, or by plain words."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import shapely

from gpfp.core.errors import InputError

OUTLINE, BUILDING, OPEN, ROOM, OBSTACLE, WALL, DOOR = "outline", "building", "open", "room", "obstacle", "wall", "door"
UNTAGGED, IGNORED = "", "ignored"
_KEYS = ("indoor", "type", "role", "kind", "category", "class", "barrier", "name")
_WORDS = {
    word: kind
    for kind, words in {
        OUTLINE: "floor outline boundary level footprint",
        OPEN: "free walkable corridor walkway hallway area",
        ROOM: "room shop store office",
        OBSTACLE: "obstacle wall column pillar",
        DOOR: "door opening entrance",
    }.items()
    for word in words.split()
}
_IMDF_TYPES = {"level": OUTLINE, "footprint": BUILDING, "opening": DOOR, "fixture": OBSTACLE, "kiosk": OPEN}
_IMDF_UNITS = {
    category: kind
    for kind, categories in {
        OBSTACLE: "brick column concrete drywall glass opentobelow shaft structure wood",
        OPEN: "escalator footbridge lobby movingwalkway platform plaza ramp steps unenclosedarea walkway",
    }.items()
    for category in categories.split()
}
MOST_LEVELS = 300


class Feature(NamedTuple):
    shape: Any
    """A single polygon or line, or the point of a door."""
    kind: str
    name: str
    levels: tuple[str, ...]
    """Empty if it is on all."""


def read_features(texts: Iterable[bytes]) -> tuple[list[Feature], str | None]:
    """The features of one or more GeoJSON documents, and what their old `crs` member names, if they have one."""
    try:
        documents = [json.loads(text) for text in texts]
        given = [feature for document in documents for feature in document.get("features", [document])]
        by_id, tenants = {str(feature.get("id")): _properties(feature) for feature in given}, {}
        for feature in given:
            if feature.get("feature_type") == "occupant":  # it names a unit by way of an anchor
                anchor = by_id.get(str(_properties(feature).get("anchor_id")), {})
                tenants[anchor.get("unit_id", "")] = _name(_properties(feature))
        features = []
        for feature in given:
            properties, geometry = _properties(feature), feature.get("geometry", feature)
            if geometry and (kind := _kind(feature, properties)) != IGNORED:
                name, levels = tenants.get(feature.get("id")) or _name(properties), _levels(feature, properties, by_id)
                parts = shapely.get_parts(shapely.get_parts(shapely.force_2d(shapely.geometry.shape(geometry))))
                features += [Feature(part, kind, name, levels) for part in parts if part.length or kind == DOOR]
        crs = next((_crs(document["crs"]) for document in documents if document.get("crs")), None)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, shapely.errors.ShapelyError) as error:
        raise InputError(f"not valid GeoJSON: {error}") from None
    if not any(feature.kind != DOOR for feature in features):
        raise InputError("it has no polygons or lines")
    return features, crs


def _properties(feature: dict[str, Any]) -> dict[str, Any]:
    """Some exports of OpenStreetMap keep its tags one level down."""
    properties = feature.get("properties") or {}
    return properties | properties["tags"] if isinstance(properties.get("tags"), dict) else properties


def _kind(feature: dict[str, Any], properties: dict[str, Any]) -> str:
    words = {key: str(value).lower() for key, value in properties.items() if value is not None}
    if imdf_type := feature.get("feature_type"):
        if imdf_type == "unit":
            return _IMDF_UNITS.get(words.get("category", "").partition(".")[0], ROOM)
        return _IMDF_TYPES.get(imdf_type, IGNORED)
    if "wall" in (words.get("indoor"), words.get("barrier")):  # a closed one is exported as a polygon, but is a line
        return WALL
    if kind := next((_WORDS[words[key]] for key in _KEYS if words.get(key) in _WORDS), None):
        return kind
    if ("door" in words or "entrance" in words) and "Polygon" not in str(feature["geometry"].get("type")):
        return DOOR
    is_osm = re.match(r"(node|way|relation)/", str(properties.get("@id") or properties.get("id") or feature.get("id")))
    if words.get("building") == "yes" or (is_osm and "building" in words):
        return BUILDING
    if "room" in words or "shop" in words:
        return ROOM
    return IGNORED if "highway" in words or (is_osm and "barrier" not in words and not _name(properties)) else UNTAGGED


def _name(properties: dict[str, Any]) -> str:
    name = properties.get("name") or properties.get("ref") or ""
    if isinstance(name, dict):  # IMDF has one for each language
        name = name.get("en") or next(iter(name.values()))
    return str(name).strip()


def _levels(feature: dict[str, Any], properties: dict[str, Any], by_id: dict[str, Any]) -> tuple[str, ...]:
    """IMDF's ordinal, or OpenStreetMap's levels, which are written 1, 0;2 or 1-3."""
    if feature.get("feature_type"):
        ordinal = by_id.get(properties.get("level_id") or "", properties).get("ordinal")
        return () if ordinal is None else (str(ordinal),)
    levels: list[str] = []
    for part in ";".join(
        str(properties[key]) for key in ("level", "repeat_on") if properties.get(key) is not None
    ).split(";"):
        if span := re.fullmatch(r"(-?\d+)-(-?\d+)", part := part.strip()):
            levels += map(str, range(int(span[1]), int(span[2]) + 1)[:MOST_LEVELS])
        elif part:
            levels.append(part)
    return tuple(levels)


def _crs(member: dict[str, Any]) -> str:
    """As the GeoJSON of 2008 names it, or as its drafts did."""
    properties = member["properties"]
    return f"EPSG:{properties['code']}" if "code" in properties else str(properties.get("name") or properties["href"])
