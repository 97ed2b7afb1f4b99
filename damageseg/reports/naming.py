"""How the photos of one call sit beside those that earlier calls left in the folder."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from damageseg.formats.photo_search import PhotoFile
from damageseg.reports.records import Origin, Record


def fold(name: str) -> str:
    """Names that are equal after this are one file on Windows and macOS."""
    return unicodedata.normalize("NFC", name).casefold()


def choose_stems(names: Sequence[str], earlier: Sequence[Record]) -> dict[str, str]:
    """What each photo's mask and overlay are called. Photos that share a stem keep their extension."""
    stems = {
        name: name.removesuffix(PurePosixPath(name).suffix) for name in (*names, *(r.name for r in earlier))
    }
    uses = Counter(fold(form) for name, stem in stems.items() for form in {name, stem})
    taken = {fold(record.stem) for record in earlier}
    chosen = {}
    for name in sorted(names):
        stem, copy = stems[name] if uses[fold(stems[name])] == 1 else name, 1
        while fold(stem) in taken:
            copy += 1
            stem = f"{name}-{copy}"
        chosen[name] = stem
        taken.add(fold(stem))
    return chosen


def superseded(
    earlier: Sequence[Record], current: Sequence[Record], photos: Sequence[PhotoFile]
) -> list[Record]:
    """Earlier records whose photo is now known by another name, and would be counted twice."""
    places = {record.origin.place for record in current}
    contents = {record.content for record in current}
    roots = {_root(photo) for photo in photos}

    def was_moved(record: Record) -> bool:
        origins = (Origin.of(root / record.name) for root in roots)
        return record.content in contents and Origin(record.origin.place, state="") in origins

    return [record for record in earlier if record.origin.place in places or was_moved(record)]


def _root(photo: PhotoFile) -> Path:
    return Path(*photo.path.absolute().parts[: -len(PurePosixPath(photo.name).parts)])
