"""Finding the photos among what users point at, and naming them."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from damageseg.errors import UserError
from damageseg.formats.names import writable
from damageseg.formats.photos import PHOTO_SUFFIXES

log = logging.getLogger(__name__)

PREDICTIONS_MARKER = "damageseg-predictions.json"
INSPECTION_MARKER = "damageseg-inspection.json"
OUTPUT_MARKERS = {
    PREDICTIONS_MARKER: "earlier predictions",
    "run.json": "a training run",
    INSPECTION_MARKER: "an inspection",
}
CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "system volume information"}


@dataclass(frozen=True)
class PhotoFile:
    name: str  # unique, relative, with forward slashes
    path: Path


def is_clutter(relative_path: PurePath | str) -> bool:
    """Whether it is hidden, or left there by an operating system."""
    parts = PurePath(relative_path).parts
    return any(part.casefold() in CLUTTER or (part.startswith(".") and part != "..") for part in parts)


def find_photos(paths: Sequence[Path], suffixes: frozenset[str] = PHOTO_SUFFIXES) -> list[PhotoFile]:
    """The photos in files and folders, sorted by names that mirror their subfolders."""
    if missing := [str(path) for path in paths if not path.exists()]:
        raise UserError(f"{', '.join(missing)}: no such file or folder. Check the path.")
    homes = {path: _absolute(path if path.is_dir() else path.parent) for path in paths}
    prefixes = _prefixes(set(homes.values()))
    photos = {}
    for path, home in homes.items():
        for file in _files(path, suffixes):
            name = (prefixes[home] / file.relative_to(path if path.is_dir() else path.parent)).as_posix()
            photos[writable(name)] = file
    if not photos:
        raise UserError(
            f"There are no photos in {', '.join(map(str, paths))}. "
            f"Give files, or folders of files, that end in {', '.join(sorted(suffixes))}."
        )
    return [PhotoFile(name, photos[name]) for name in sorted(photos)]


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))  # links keep the names that the user sees


def _prefixes(folders: set[Path]) -> dict[Path, PurePath]:
    """What goes before the names in each folder: as little of its path as tells the folders apart."""
    roots = {
        folder: next(parent for parent in (*reversed(folder.parents), folder) if parent in folders)
        for folder in folders
    }
    parts = {root: (re.sub(r"\W", "", root.drive), *root.parts[1:]) for root in roots.values()}
    depth = 0
    while len({tuple(reversed(path))[:depth] for path in parts.values()}) < len(parts):
        depth += 1
    return {
        folder: PurePath(*(parts[root][-depth:] if depth else ()), folder.relative_to(root))
        for folder, root in roots.items()
    }


def _files(path: Path, suffixes: frozenset[str]) -> Iterator[Path]:
    if not path.is_dir():
        if not is_clutter(path.name):
            yield path  # named by the user, so it is tried whatever its suffix
        return
    visited, others = set(), []
    for folder, subfolders, names in os.walk(path, onerror=_refuse, followlinks=True):
        output = next((OUTPUT_MARKERS[name] for name in names if name in OUTPUT_MARKERS), None)
        target = Path(folder).resolve()
        if output:
            log.info("Leaving out %s, which holds %s.", folder, output)
        if output or target in visited:
            subfolders.clear()
            continue
        visited.add(target)
        subfolders[:] = sorted(name for name in subfolders if not is_clutter(name))
        for file in (Path(folder, name) for name in names if not is_clutter(name)):
            if file.suffix.lower() in suffixes:
                yield file
            else:
                others.append(file)
    if others:
        kinds = ", ".join(sorted({file.suffix.lower() or "no suffix" for file in others})[:8])
        log.info("Files in %s that are not read as photos (%s): %d.", path, kinds, len(others))


def _refuse(error: OSError) -> None:
    raise UserError(f"{error.filename} cannot be listed: {error.strerror}. Check its permissions.") from error
