"""Writing files so that a crash loses nothing, and knowing them by content."""

import hashlib
import io
import json
import os
import uuid
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs
import yaml

from damageseg.errors import UserError

PARTIAL = ".partial"
MAX_YAML_BYTES = 1_000_000


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the name `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1))


def check_format(content: Any, newest: int, source: Path) -> dict[str, Any]:
    """Return stored `content` if this release can read its format version."""
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise UserError(f"{source} was not written by damageseg: it has no format version.")
    if content["format"] > newest:
        raise UserError(
            f"{source} has format {content['format']}, from a newer damageseg; "
            f"this release reads up to format {newest}. Upgrade damageseg."
        )
    return content


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    try:
        return check_format(json.loads(path.read_bytes()), newest, path)
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(f"{path} cannot be read: {error}") from error


def read_yaml(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_YAML_BYTES:,} bytes for a YAML file.")
        content = yaml.safe_load(path.read_bytes())
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise UserError(f"{path} cannot be read as YAML: {error}") from error
    values, size = [content], 0
    for value in values:  # which grows as it is walked, and without end if an alias holds itself
        if isinstance(value, dict | list | tuple):
            values += value.values() if isinstance(value, dict) else value
        size += len(value) if isinstance(value, Sized) else 0
        if size > MAX_YAML_BYTES:
            raise UserError(f"{path} expands to over {MAX_YAML_BYTES:,} bytes. Use fewer aliases.")
    return content


def check_unused(path: Path, option: str = "--out", *, for_file: bool = False) -> None:
    """Refuse a destination that holds anything, so that no command overwrites a user's files."""
    if path.exists() and (for_file or not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} already exists and will not be overwritten. Choose another {option}.")


def numbered(stem: Path) -> Path:
    """`stem-N`, one past the highest N in use."""
    names = [path.name for path in stem.parent.iterdir()] if stem.parent.is_dir() else []
    used = [
        int(n)
        for head, _, n in (name.rpartition("-") for name in names)
        if head == stem.name and n.isdecimal()
    ]
    return stem.with_name(f"{stem.name}-{max(used, default=0) + 1}")


def file_digest(source: Path | bytes) -> str:
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest(*parts: object) -> str:
    """A key for JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def cache_folder() -> Path:
    """Where decoded photos and unpacked zips live. They are sensitive, so only the owner may enter."""
    folder = (
        Path(os.environ.get("DAMAGESEG_CACHE") or platformdirs.user_cache_dir("damageseg")) / "damageseg-v1"
    )
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
