"""Arrays on disk, each made once and keyed by everything that went into it."""

import shutil
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from filelock import FileLock
from rich.filesize import decimal

from damageseg.errors import UserError, bullets
from damageseg.files import atomic, cache_folder, digest

CHECKSUM_BYTES = 4
ELSEWHERE = "set DAMAGESEG_CACHE to a larger disk"


def cached(kind: str, key: object, make: Callable[[], np.ndarray]) -> Path:
    """The entry for `key`, made now if it is missing or damaged. Of processes that race, one makes it."""
    name = digest(key)
    path = cache_folder() / kind / f"{name}.npy"
    if not _intact(path):
        with FileLock(cache_folder() / "locks" / f"{kind}-{name[:2]}"):
            if not _intact(path):
                _write(path, make())
    return path


def cache_need(size: int, remedy: str) -> str:
    """Says what entries of this many bytes need, or refuses them if they cannot fit."""
    free = shutil.disk_usage(folder := cache_folder()).free
    need = f"{decimal(size)} of cache, on a disk with {decimal(free)} free"
    held = folder.glob("*/*.npy")  # an earlier run may have made some of them
    if size > free and size > free + sum(path.stat().st_size for path in held):
        raise UserError(f"This dataset needs {need} ({folder}). {remedy}, or {ELSEWHERE}.")
    return need


def unusable(problems: Iterable[object]) -> UserError:
    return UserError(f"Some files of the dataset cannot be used. Mend or remove them:{bullets(problems)}")


def load(path: Path) -> np.ndarray:
    """Mapped, so that a window reads only its own rows."""
    return np.load(path, mmap_mode="r")


def _write(path: Path, array: np.ndarray) -> None:
    """An .npy file, followed by its checksum."""
    try:
        with atomic(path) as scratch, scratch.open("wb+") as file:
            np.save(file, array)
            file.seek(0)
            file.write(_checksum(file.read()))
    except OSError as error:  # not a UserError, which would be taken for a fault of the photo
        raise OSError(
            f"The cache {path.parent} cannot be written: {error}. "
            f"Free some space (`damageseg cache --clear true` empties it), or {ELSEWHERE}."
        ) from error


def _intact(path: Path) -> bool:
    content = memoryview(path.read_bytes() if path.is_file() else b"")
    return len(content) > CHECKSUM_BYTES and _checksum(content[:-CHECKSUM_BYTES]) == content[-CHECKSUM_BYTES:]


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(CHECKSUM_BYTES)
