"""The files of one dataset. Annotations name photos only through this list, so no name leads outside it."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath

from damageseg.errors import UserError
from damageseg.formats.archive import MAX_DEPTH, unpacked
from damageseg.formats.photo_search import is_clutter
from damageseg.formats.photos import PHOTO_SUFFIXES

MAX_ANNOTATION_BYTES = 1_000_000_000
SPLIT_WORD = re.compile(r"(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?:\d{4})?", re.IGNORECASE)

File = PurePosixPath  # relative to the dataset


def split_named(*words: str) -> str | None:
    """The split that the first of these folder, file or subset names stands for."""
    matches = (SPLIT_WORD.fullmatch(word.strip()) for word in words)
    return next(("".join(match.groups("")).lower() for match in matches if match), None)


def name_key(name: str | File) -> str:
    """Names match whichever system wrote them: any letter case, separator or Unicode form."""
    return unicodedata.normalize("NFC", posixpath.normpath(str(name).replace("\\", "/"))).casefold()


def without_suffix(key: str) -> str:
    return posixpath.splitext(key)[0]


class Tree:
    def __init__(self, source: Path) -> None:
        self.source = source
        self.root = (source if source.is_dir() else unpacked(source)).absolute()
        self.files = sorted(self._walk(File(), frozenset()))

    def _walk(self, folder: File, above: frozenset[Path]) -> Iterator[File]:
        if len(folder.parts) > MAX_DEPTH:
            raise UserError(f"{self.source} nests folders deeper than the limit of {MAX_DEPTH}. Flatten it.")
        if (real := (self.root / folder).resolve()) in above:  # a link back to a parent
            return
        with self.reading(folder), os.scandir(real) as scan:
            entries = {entry.name: entry.is_dir() for entry in scan}
        if folder.parts and {"masks", "overlays"} <= entries.keys() and "images" not in entries:
            return  # earlier predictions
        for name, is_folder in entries.items():
            if not is_clutter(Path(name)):
                yield from self._walk(folder / name, above | {real}) if is_folder else [folder / name]

    def with_suffix(self, *suffixes: str) -> list[File]:
        return [file for file in self.files if file.suffix.lower() in suffixes]

    @cached_property
    def photos(self) -> list[File]:
        return self.with_suffix(*PHOTO_SUFFIXES)

    @cached_property
    def _photos_by_name(self) -> dict[str, list[File]]:
        found = defaultdict(list)
        for file in self.photos:
            for key in {name_key(file.name), name_key(file.stem)}:
                found[key].append(file)
        return found

    def photo(self, name: str, folders: Iterable[File], split: str | None, named_in: File) -> File:
        """The photo called `name` in the first of `folders` that has it, else its one match below the last."""
        *_, widest = folders = list(folders)
        name = name.replace("\\", "/")
        if name_key(named_in.parent / name).startswith("../"):
            raise UserError(f"{self.shown(named_in)} names {name}, outside the dataset. Move the photo in.")
        base = posixpath.basename(name)
        namesakes = self._photos_by_name.get(name_key(base), [])
        for folder in folders:
            wanted = name_key(folder / name)
            found = [file for file in namesakes if wanted in (key := name_key(file), without_suffix(key))]
            if found := [file for file in found if file == folder / name] or found:
                break
        else:
            # An absolute path is one on the labeller's computer, of which only the file's name still holds.
            tail = "/" + name_key(base if re.match(r"/|[A-Za-z]:", name) else name)
            found = [
                file
                for file in namesakes
                if file.is_relative_to(widest)
                and f"/{name_key(file)}".endswith(tail)
                and (split is None or split_named(*file.parent.parts) in (None, split))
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
            raise UserError(
                f"{self.shown(file)} cannot be read{part and f' at {part}'}: {cause}. Mend it or export it again."
            ) from error
