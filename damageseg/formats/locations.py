"""Where and when a photo was taken, from its EXIF."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from PIL.ExifTags import GPS, IFD, Base

from damageseg.errors import UserError
from damageseg.formats.photos import header_exif, open_photo


class Location(NamedTuple):
    latitude: float | None = None  # WGS 84 degrees
    longitude: float | None = None
    time: str | None = None  # ISO 8601, by the camera's clock


def read_location(path: Path) -> Location:
    """Whatever is missing or makes no sense is None."""
    try:
        with open_photo(path) as image:
            exif = header_exif(image)
            return Location(*_position(exif.get_ifd(IFD.GPSInfo)), _time(exif.get_ifd(IFD.Exif)))
    except UserError:
        return Location()


def _position(gps: dict[int, Any]) -> tuple[float | None, float | None]:
    with suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
        latitude = _degrees(gps[GPS.GPSLatitude]) * {"N": 1, "S": -1}[gps[GPS.GPSLatitudeRef]]
        longitude = _degrees(gps[GPS.GPSLongitude]) * {"E": 1, "W": -1}[gps[GPS.GPSLongitudeRef]]
        has_fix = (latitude or longitude) and gps.get(GPS.GPSStatus) != "V"  # phones without one write zeros
        if has_fix and abs(latitude) <= 90 and abs(longitude) <= 180:
            return round(latitude, 6), round(longitude, 6)
    return None, None


def _degrees(parts: tuple[Any, ...]) -> float:
    return sum(float(part) / 60**place for place, part in enumerate(parts))


def _time(exif: dict[int, Any]) -> str | None:
    taken, offset = exif.get(Base.DateTimeOriginal), exif.get(Base.OffsetTimeOriginal)
    for text, layout in ((f"{taken}{offset}", "%Y:%m:%d %H:%M:%S%z"), (f"{taken}", "%Y:%m:%d %H:%M:%S")):
        with suppress(ValueError):
            return datetime.strptime(text, layout).isoformat()
    return None
