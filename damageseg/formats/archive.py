"""A zipped dataset is unpacked once into the cache."""

import re
import shutil
import zipfile
import zlib
from lzma import LZMAError
from pathlib import Path

from filelock import FileLock

from damageseg.errors import UserError
from damageseg.files import PARTIAL, cache_folder, file_digest
from damageseg.formats.names import MAX_DEPTH

MAX_FILES = 1_000_000
MAX_UNPACKED_BYTES = 500 * 10**9
# Photos hardly shrink in a zip and annotations shrink about tenfold, so only a bomb passes both of these.
MAX_GROWTH, ALWAYS_ALLOWED_BYTES = 100, 256 * 10**6


def unpacked(path: Path) -> Path:
    try:
        with zipfile.ZipFile(path, metadata_encoding="utf-8") as archive:
            members = _checked_members(archive, path)
            folder = cache_folder() / "unpacked" / file_digest(path)
            folder.parent.mkdir(exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                if not folder.exists():
                    _unpack(archive, members, folder)
            return folder
    except UnicodeDecodeError as error:
        raise UserError(
            f"{path} has file names that are not UTF-8. Unpack it yourself and give the folder."
        ) from error
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, LZMAError) as error:
        raise UserError(
            f"{path} cannot be unpacked: {error}. Export it again, or unpack it yourself and give the folder."
        ) from error


def _checked_members(archive: zipfile.ZipFile, path: Path) -> dict[str, zipfile.ZipInfo]:
    members = {info.filename.replace("\\", "/"): info for info in archive.infolist()}
    limit = min(MAX_UNPACKED_BYTES, max(ALWAYS_ALLOWED_BYTES, MAX_GROWTH * path.stat().st_size))
    remedy = "If you trust it, unpack it yourself and give the folder."
    if len(members) > MAX_FILES:
        raise UserError(f"{path} holds more than the limit of {MAX_FILES:,} files. {remedy}")
    if (total := sum(info.file_size for info in members.values())) > limit:
        raise UserError(f"{path} unpacks to {total:,} bytes, over the limit of {limit:,} for it. {remedy}")
    for name in members:
        if re.search(r"^/|(^|/)([A-Za-z]:|\.\.(/|$))", name):
            raise UserError(f"{path} holds a path outside itself, {name!r}. Export the dataset again.")
        if name.count("/") > MAX_DEPTH:
            raise UserError(f"{path} nests folders deeper than the limit of {MAX_DEPTH}. Flatten it.")
    return {name: info for name, info in members.items() if not name.endswith("/")}


def _unpack(archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo], folder: Path) -> None:
    if sum(info.file_size for info in members.values()) > shutil.disk_usage(folder.parent).free:
        raise UserError(
            f"{archive.filename} does not fit in the free space of {folder.parent}. "
            "Free some, or set DAMAGESEG_CACHE to a folder on a larger disk."
        )
    scratch = folder.with_suffix(PARTIAL)
    shutil.rmtree(scratch, ignore_errors=True)  # left by a killed run
    scratch.mkdir()
    try:
        for name, info in members.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(info) as source, (scratch / name).open("wb") as target:
                shutil.copyfileobj(source, target)
        scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
