"""How the names of a dataset's files are matched, and what they say about splits."""

import posixpath
import re
import unicodedata
from pathlib import PurePosixPath

MAX_DEPTH = 32
NOT_TEXT = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")  # no XML file can hold these
PHOTO_FOLDERS = ("images", "jpegimages")
SPLIT_WORD = re.compile(r"(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?:\d{4})?", re.IGNORECASE)

File = PurePosixPath  # relative to the dataset


def split_named(*words: str) -> str | None:
    """The split that the first of these folder, file or subset names stands for."""
    matches = (SPLIT_WORD.fullmatch(word.strip()) for word in words)
    return next(("".join(match.groups("")).lower() for match in matches if match), None)


def folder_split(file: File) -> str | None:
    return split_named(*reversed(file.parent.parts))


def within(file: File, folders: tuple[str, ...]) -> tuple[File, File] | None:
    """The path above and the path below the first of these folders, if the file lies in one."""
    for depth, part in enumerate(file.parent.parts):
        if part.lower() in folders:
            return File(*file.parts[:depth]), File(*file.parts[depth + 1 :])
    return None


def photo_name(photo: File, subset: str = "") -> str:
    """Its path below images/, or below images/<subset>/."""
    _, name = within(photo, PHOTO_FOLDERS) or (None, photo)
    return str(name).removeprefix(f"{subset}/")


def name_key(name: str | File) -> str:
    """Names match whichever system wrote them: any letter case, separator or Unicode form."""
    return unicodedata.normalize("NFC", posixpath.normpath(str(name).replace("\\", "/"))).casefold()


def is_absolute(name: str) -> bool:
    return bool(re.match(r"/|[A-Za-z]:", name))


def writable(name: str) -> str:
    """With %XX for each control character, and for each byte of a file name that is not UTF-8."""
    return NOT_TEXT.sub(lambda match: f"%{ord(match[0]) & 0xFF:02X}", name)


def without_suffix(key: str) -> str:
    return posixpath.splitext(key)[0]


def spellings(key: str) -> set[str]:
    return {key, without_suffix(key)}


def tails(key: str) -> list[str]:
    """a/b/c, b/c and c."""
    parts = key.rsplit("/", 2 * MAX_DEPTH)
    return ["/".join(parts[start:]) for start in range(len(parts))]
