"""Damage in a GeoJSON file. GDAL leaves out the features and parts that it cannot parse, without a word."""

import json
import math
from pathlib import Path
from typing import Any

from damageseg.errors import UserError, counted

ONE_A_LINE = (".geojsonl", ".geojsons")
SUFFIXES = (".geojson", ".json", *ONE_A_LINE)
NESTING = {
    "point": 0,
    "multipoint": 1,
    "linestring": 1,
    "multilinestring": 2,
    "polygon": 2,
    "multipolygon": 3,
}
NAMED = 10


def check_geojson(path: Path, shown: str) -> None:
    text = path.read_text("utf-8-sig", "replace")
    if path.suffix.lower() in ONE_A_LINE:
        features = [_parsed(line) for line in text.replace("\x1e", "").split("\n") if line.strip()]
    elif isinstance(content := _parsed(text), dict) and isinstance(content.get("features"), list):
        features = content["features"]
        if _is_one_page(content):
            raise UserError(
                f"{shown} is one page of a service's answer, with {counted(len(features), 'feature')}, so "
                "buildings are missing. Give the address of the WFS, or export the whole layer from QGIS."
            )
        if content.get("type") != "FeatureCollection":  # such as Esri's JSON
            return
    else:
        return
    if damaged := [str(number) for number, feature in enumerate(features, 1) if feature is not True]:
        raise UserError(
            f"{shown} has damaged features ({len(damaged):,}), whose buildings would be lost: number "
            f"{', '.join(damaged[:NAMED])}{' and more' * (len(damaged) > NAMED)}, counting from 1. "
            "Export the layer again, or mend their types and coordinates."
        )


def _parsed(text: str) -> Any:
    """With True in place of each sound feature, which saves the memory."""

    def judged(item: dict[str, Any]) -> Any:
        is_feature = item.get("type") == "Feature" and "geometry" in item
        return _is_shape(item["geometry"]) if is_feature else item

    try:
        return json.loads(text, object_hook=judged, strict=False)
    except (ValueError, RecursionError):
        return None


def _is_one_page(content: dict[str, Any]) -> bool:
    """As ArcGIS and WFS servers mark it."""
    if any(
        isinstance(part, dict) and part.get("exceededTransferLimit")
        for part in (content, content.get("properties"))
    ):
        return True
    matched = content.get("numberMatched")
    return isinstance(matched, int) and matched > len(content["features"]) == content.get("numberReturned")


def _is_shape(geometry: Any) -> bool:
    if not isinstance(geometry, dict):
        return geometry is None
    kind, parts = str(geometry.get("type")).lower(), geometry.get("geometries")
    if kind == "geometrycollection":
        return isinstance(parts, list) and all(map(_is_shape, parts))
    coordinates = geometry.get("coordinates")
    return kind in NESTING and (coordinates == [] or _are_positions(coordinates, NESTING[kind]))


def _are_positions(items: Any, nesting: int) -> bool:
    if not isinstance(items, list):
        return False
    if nesting:
        return all(_are_positions(item, nesting - 1) for item in items)
    return len(items) >= 2 and all(
        type(value) in (int, float) and abs(value) < math.inf for value in items[:3]
    )
