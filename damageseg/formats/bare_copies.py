"""Copies of photos that say nothing of where, when or by whom they were taken."""

import shutil
from pathlib import Path

from PIL import Image

from damageseg.files import atomic
from damageseg.formats.cvat_batch import MARK, batch_copy
from damageseg.formats.photos import open_photo, read_photo

KINDS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}
# What only describes the pixels: JPEG's segments by their first bytes, and Pillow's names for PNG's chunks.
PLAIN_SEGMENTS = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe", MARK.encode())
PLAIN_CHUNKS = {"dpi", "aspect", "gamma", "srgb", "chromaticity", "icc_profile", "transparency", "interlace"}


def bare_suffix(suffix: str) -> str:
    return suffix if suffix.lower() in KINDS else ".jpg"


def write_bare_copy(source: Path, path: Path) -> None:
    """The same bytes where they hold only pixels, so that runs still know the photo; else upright pixels."""
    kind = KINDS[path.suffix.lower()]
    with open_photo(source) as image:
        is_bare = image.format == kind and _is_bare(image)
    with atomic(path) as scratch:
        if is_bare:
            shutil.copyfile(source, scratch)
        elif kind == "JPEG":
            scratch.write_bytes(batch_copy(source))
        else:
            Image.fromarray(read_photo(source).pixels).save(scratch, kind, compress_level=2)


def _is_bare(image: Image.Image) -> bool:
    if image.format == "JPEG":
        return all(content.startswith(PLAIN_SEGMENTS) for _, content in image.applist)  # type: ignore[attr-defined]
    image.load()  # text may follow the pixels
    return image.info.keys() <= PLAIN_CHUNKS and not image.private_chunks  # type: ignore[attr-defined]
