"""The files of one dataset. Annotations name photos only through this list, so no name leads outside it."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from damageseg.errors import UserError
from damageseg.formats.archive import unpacked
from damageseg.formats.names import (
    MAX_DEPTH,
    File,
    folder_split,
    is_absolute,
    name_key,
    spellings,
    split_named,
    tails,
)
from damageseg.formats.photo_search import OUTPUT_MARKERS, is_clutter
from damageseg.formats.photos import PHOTO_SUFFIXES

MAX_ANNOTATION_BYTES = 1_000_000_000


class Tree:
    def __init__(self, source: Path, masks: str | None = None) -> None:
        self.masks = masks  # the folder to read, of several versions
        self.source = source
        self.root = (source if source.is_dir() else unpacked(source)).absolute()
        if not source.is_dir():  # zipping a folder puts its name before every path
            top = [path for path in self.root.iterdir() if not is_clutter(path.name)]
            if len(top) == 1 and top[0].is_dir() and not split_named(top[0].name):
                self.source, self.root = source / top[0].name, top[0]
        self.files = sorted(self._walk(File(), frozenset()))

    def _walk(self, folder: File, above: frozenset[Path]) -> Iterator[File]:
        if len(folder.parts) > MAX_DEPTH:
            raise UserError(f"{self.source} nests folders deeper than the limit of {MAX_DEPTH}. Flatten it.")
        if (real := (self.root / folder).resolve()) in above:  # a link back to a parent
            return
        with self.reading(folder), os.scandir(real) as scan:
            entries = {entry.name: entry.is_dir() for entry in scan}
        if folder.parts and entries.keys() & OUTPUT_MARKERS.keys():
            return
        for name, is_folder in entries.items():
            if not is_clutter(Path(name)):
                yield from self._walk(folder / name, above | {real}) if is_folder else [folder / name]

    def with_suffix(self, *suffixes: str) -> list[File]:
        return [file for file in self.files if file.suffix.lower() in suffixes]

    @cached_property
    def photos(self) -> list[File]:
        return self.with_suffix(*PHOTO_SUFFIXES)

    @cached_property
    def _photos_by_path(self) -> dict[str, list[File]]:
        return self._photos_by(spellings)

    @cached_property
    def _photos_by_tail(self) -> dict[str, list[File]]:
        return self._photos_by(tails)

    def _photos_by(self, keys: Callable[[str], Iterable[str]]) -> dict[str, list[File]]:
        found = defaultdict(list)
        for file in self.photos:
            for key in keys(name_key(file)):
                found[key].append(file)
        return found

    def photo(self, name: str, folders: Sequence[File], split: str | None, named_in: File) -> File:
        """The photo `name` in the first of `folders` that has it, else its one match below the last."""
        name = name.replace("\\", "/")
        if name_key(named_in.parent / name).startswith("../"):
            raise UserError(f"{self.shown(named_in)} names {name}, outside the dataset. Move the photo in.")
        for folder in folders:
            found = self._photos_by_path.get(name_key(folder / name), [])
            if found := [file for file in found if file == folder / name] or found:
                break
        else:
            # An absolute path is one on the labeller's computer, of which only the end still holds.
            keys = tails(name_key(name)) if is_absolute(name) else [name_key(name)]
            found = [
                file
                for file in next(filter(None, map(self._photos_by_tail.get, keys)), [])
                if file.is_relative_to(folders[-1]) and (not split or folder_split(file) in (None, split))
            ]
        if len(found) > 1:
            raise UserError(f"{name}, named in {self.shown(named_in)}, may be {found[0]} or {found[1]}.")
        if not found:
            raise UserError(f"{name} is missing, though {self.shown(named_in)} names it. Add the photo.")
        return found[0]

    def shown(self, file: File) -> Path:
        """Its path as the user knows it, also inside a zip."""
        return self.source / file

    def head(self, file: File) -> bytes:
        with self.reading(file), (self.root / file).open("rb") as stream:
            return stream.read(4096)

    def read_bytes(self, file: File) -> bytes:
        with self.reading(file):
            if (self.root / file).stat().st_size > MAX_ANNOTATION_BYTES:
                raise ValueError(f"it is over the limit of {MAX_ANNOTATION_BYTES:,} bytes")
            return (self.root / file).read_bytes()

    def read_json(self, file: File) -> Any:
        with self.reading(file):
            return json.loads(self.read_bytes(file))

    def read_lines(self, file: File) -> list[str]:
        with self.reading(file):
            return [line.strip() for line in self.read_bytes(file).decode("utf-8-sig").splitlines()]

    @contextmanager
    def reading(self, file: File, part: str = "") -> Iterator[None]:
        """Turn whatever a malformed file raises into a message that names it."""
        try:
            yield
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            OverflowError,
            RecursionError,
        ) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            if isinstance(error, RecursionError):
                cause = "it is nested too deeply"
            if isinstance(error, UnicodeDecodeError):
                cause = "it is not UTF-8 text"
            where = f" at {part}" if part else ""
            raise UserError(
                f"{self.shown(file)} cannot be read{where}: {cause}. Mend it or export it again."
            ) from error
