"""Whether a file has a place on Earth. It reads only a header, and needs no rasterio."""

import struct
from pathlib import Path

MAP_SUFFIXES = frozenset({".vrt", ".jp2", ".img", ".ntf"})  # only maps come in these formats
PLACING_TAGS = {33922, 34264}  # GeoTIFF's tie points and transformation; a GPS tag is neither
MAX_TAGS = 4096


def is_georeferenced(path: Path) -> bool:
    if path.suffix.lower() in MAP_SUFFIXES:
        return True
    try:
        if PLACING_TAGS & _tiff_tags(path) or any(sidecar(path, ending) for ending in _world_files(path)):
            return True
        notes = sidecar(path, f"{path.suffix}.aux.xml")
        return notes is not None and b"<GeoTransform>" in notes.read_bytes()
    except (OSError, ValueError, OverflowError, struct.error):  # whoever decodes it reports the damage
        return False


def sidecar(path: Path, suffix: str) -> Path | None:
    """The file beside `path` that has this suffix in place of its own."""
    names = (path.with_name(path.stem + ending) for ending in (suffix, suffix.upper()))
    return next((name for name in names if name.is_file()), None)


def sidecars(path: Path) -> list[Path]:
    """The files beside an image that hold its place or its nodata."""
    endings = (*_world_files(path), ".prj", f"{path.suffix}.aux.xml", f"{path.suffix}.msk")
    return [file for ending in endings if (file := sidecar(path, ending))]


def _world_files(path: Path) -> tuple[str, ...]:
    suffix = path.suffix.lower()
    return f".{suffix[1:2]}{suffix[-1:]}w", f"{suffix}w", ".wld"


def _tiff_tags(path: Path) -> set[int]:
    # Pillow cannot open most TIFFs that have more than four bands or 8 bits.
    with path.open("rb") as file:
        header = file.read(16)
        order = {b"II": "<", b"MM": ">"}.get(header[:2])
        if order is None:
            return set()
        is_big = struct.unpack_from(f"{order}H", header, 2)[0] == 43
        offset, count, entry = ("8xQ", "Q", "H18x") if is_big else ("4xI", "H", "H10x")
        file.seek(struct.unpack_from(order + offset, header)[0])
        (tags,) = struct.unpack(order + count, file.read(struct.calcsize(order + count)))
        entries = file.read(min(tags, MAX_TAGS) * struct.calcsize(order + entry))
        return {tag for (tag,) in struct.iter_unpack(order + entry, entries)}
