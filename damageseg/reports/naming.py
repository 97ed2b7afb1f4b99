"""How the photos of one call sit beside those that earlier calls left in the folder."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from damageseg.formats.names import name_key
from damageseg.formats.photo_search import PhotoFile
from damageseg.reports.records import Origin, Record


def choose_stems(names: Sequence[str], earlier: Sequence[Record]) -> dict[str, str]:
    """What each photo's mask and overlay are called. Photos that share a stem keep their extension.

    Letter case tells no two apart, so that the folder can be copied to any system.
    """
    stems = {
        name: name.removesuffix(PurePosixPath(name).suffix) for name in (*names, *(r.name for r in earlier))
    }
    uses = Counter(name_key(form) for name, stem in stems.items() for form in {name, stem})
    taken = {name_key(record.stem) for record in earlier}
    chosen = {}
    for name in sorted(names):
        stem, copy = stems[name] if uses[name_key(stems[name])] == 1 else name, 1
        while name_key(stem) in taken:
            copy += 1
            stem = f"{name}-{copy}"
        chosen[name] = stem
        taken.add(name_key(stem))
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
