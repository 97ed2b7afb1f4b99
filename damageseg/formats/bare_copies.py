"""Copies of photos that say nothing of where, when or by whom they were taken."""

import io
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from damageseg.files import file_digest
from damageseg.formats.cvat_batch import MARK, batch_copy, original_of
from damageseg.formats.photos import open_photo, read_photo

KINDS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}
ENDS = {"JPEG": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
# What only describes the pixels: JPEG's segments by their first bytes, and Pillow's names for PNG's chunks.
PLAIN_SEGMENTS = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe", MARK.encode())
PLAIN_CHUNKS = {"dpi", "aspect", "gamma", "srgb", "chromaticity", "icc_profile", "transparency", "interlace"}


def bare_suffix(suffix: str) -> str:
    return suffix if suffix.lower() in KINDS else ".jpg"


def bare_copy(source: Path) -> bytes:
    """The same bytes where they hold only pixels, so that runs still know the photo; else upright pixels."""
    kind = KINDS[bare_suffix(source.suffix).lower()]
    with open_photo(source) as image:
        content = source.read_bytes()
        # Phones put a video or a second picture, with tags of its own, after the end.
        if image.format == kind and _is_bare(image) and not content.partition(ENDS[kind])[2]:
            return content
    if kind == "JPEG":
        return batch_copy(source)
    (mark := PngInfo()).add_text("comment", MARK + (original_of(source) or file_digest(content)))
    Image.fromarray(read_photo(source).pixels).save(
        copy := io.BytesIO(), kind, compress_level=2, pnginfo=mark
    )
    return copy.getvalue()


def _is_bare(image: Image.Image) -> bool:
    if image.format == "JPEG":
        return all(content.startswith(PLAIN_SEGMENTS) for _, content in image.applist)  # type: ignore[attr-defined]
    image.load()  # text may follow the pixels
    return image.info.keys() <= PLAIN_CHUNKS and not image.private_chunks  # type: ignore[attr-defined]
