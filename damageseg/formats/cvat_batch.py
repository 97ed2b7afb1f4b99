"""A zip that serves CVAT twice: as a new task's photos, and then as its annotations.

The photos lie at its root, because CVAT names a task's frames by their paths in the zip.
"""

import io
import json
import re
import tempfile
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import Image

from damageseg.classes import Scheme
from damageseg.files import atomic, file_digest
from damageseg.formats.cvat_writer import cvat_labels, write_annotations
from damageseg.formats.photo_search import PhotoFile
from damageseg.formats.photos import PHOTO_SUFFIXES, open_photo, photo_size, read_photo
from damageseg.formats.regions import MaskShape

QUALITY = 95
MARK = "damageseg batch of "  # and a digest: a JPEG comment, which CVAT hands back with the photo


def batch_stem(name: str) -> str:
    """What a photo's name shares with that of its copy in a batch."""
    first, *parts = name.split(".")
    while parts and f".{parts[-1].lower()}" in PHOTO_SUFFIXES:
        parts.pop()
    return ".".join([first, *parts])


def original_of(photo: Path) -> str:
    """The digest of the photo that it is a batch's copy of, if it is one."""
    with open_photo(photo) as image:
        match = re.search(f"{MARK}([0-9a-f]+)", str(image.info.get("comment")))
    return match[1] if match else ""


def batch_copy(path: Path) -> bytes:
    """The photo as an upright JPEG with no EXIF."""
    image, comment = Image.fromarray(read_photo(path).pixels), MARK + (original_of(path) or file_digest(path))
    image.save(copy := io.BytesIO(), "JPEG", quality=QUALITY, comment=comment)
    return copy.getvalue()


def write_batch(
    path: Path, photos: Sequence[PhotoFile], scheme: Scheme, shapes: Mapping[str, Sequence[MaskShape]]
) -> None:
    stems = Counter(batch_stem(photo.name).casefold() for photo in photos)
    copies = {
        f"{photo.name if stems[batch_stem(photo.name).casefold()] > 1 else batch_stem(photo.name)}.jpg": photo
        for photo in photos
    }
    sizes = {}
    with (
        atomic(path) as scratch,
        zipfile.ZipFile(scratch, "w") as archive,
        tempfile.TemporaryDirectory() as folder,
    ):
        for name, photo in copies.items():
            sizes[name] = photo_size(photo.path)
            archive.writestr(name, batch_copy(photo.path))
        write_annotations(
            xml := Path(folder, "annotations.xml"),
            scheme,
            sizes,
            lambda name: shapes.get(copies[name].name, ()),
        )
        archive.write(xml, xml.name, zipfile.ZIP_DEFLATED)
        labels = [label | {"type": "any", "attributes": []} for label in cvat_labels(scheme).values()]
        archive.writestr("labels.json", json.dumps(labels, indent=1))  # for CVAT's Raw label editor
