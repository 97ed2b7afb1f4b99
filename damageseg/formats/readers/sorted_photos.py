"""Photos that are labelled by the folder they were sorted into."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from damageseg.classes import label_key
from damageseg.errors import UserError, bullets
from damageseg.files import file_digest
from damageseg.formats.names import PHOTO_FOLDERS, File, split_named, writable
from damageseg.formats.schemes import listed
from damageseg.formats.tree import Tree

log = logging.getLogger(__name__)

LAYOUT = "Sort the photos into a folder for each class, such as intact/ and collapsed/."
UNSORTED = {"unsorted", "unlabelled", "unlabeled"}  # folders that are no class
PRECEDENCE = (None, "train", "val", "test")  # of the splits that copies of a photo are in
MAX_LISTED = 20


@dataclass(frozen=True)
class SortedPhoto:
    name: str
    path: Path
    digest: str
    label: str
    split: str | None


def read_sorted(sources: Sequence[Path], known: Iterable[str] = ()) -> list[SortedPhoto]:
    """Each photo once: a later source's label wins, and a held-out copy never trains.

    `known` are the `label_key`s of likely classes, which tell a class's folder from a place's or a day's.
    """
    copies: dict[str, list[SortedPhoto]] = defaultdict(list)
    labels = set(known)
    for source in sources:
        photos = _read(source, labels)
        _check_agreement(source, photos)
        labels |= {label_key(photo.label) for photo in photos}
        for photo in photos:
            copies[photo.digest].append(photo)
    if repeated := [same for same in copies.values() if len(same) > 1]:
        log.info(
            "Photos that are there more than once and count once, held out if any copy is: %d, such as %s.",
            *(len(repeated), repeated[0][0].name),
        )
    return [
        replace(same[-1], split=max((photo.split for photo in same), key=PRECEDENCE.index))
        for _, same in sorted(copies.items())  # by content, so that renaming changes no draw
    ]


def _read(source: Path, known: Collection[str]) -> list[SortedPhoto]:
    if not source.is_dir() and not (source.is_file() and source.suffix.lower() == ".zip"):
        raise UserError(f"There is no folder or zip at {source}. {LAYOUT} Name their parent in --data.root.")
    tree = Tree(source)
    own = tree.source.name if label_key(tree.source.name) in known else None
    folders = {file: _folders(file) for file in tree.photos}
    if own and not any(label_key(names[0]) in known for names in folders.values() if names):
        folders = {file: [own, *names] for file, names in folders.items()}
    paths = {file: tuple(map(label_key, names)) for file, names in folders.items()}
    unsorted = UNSORTED.difference(known)
    if not (placed := {file: path for file, path in paths.items() if path and unsorted.isdisjoint(path)}):
        raise UserError(f"{source} holds no photos in folders of classes. {LAYOUT}")
    depth = _class_depth(source, set(placed.values()), known)
    labels = {
        file: folders[file][: depth + 1][-1]
        for file, path in placed.items()
        if len(path) > depth or path[-1] in known  # as intact/ is, beside damaged/burnt/
    }
    if loose := [writable(str(file)) for file in folders if file not in labels]:
        log.warning(
            "Photos left out, as they are in no class's folder: %d, such as %s.", len(loose), loose[0]
        )
    for label in labels.values():
        if label_key(label) in {*PHOTO_FOLDERS, "masks"}.difference(known):
            raise UserError(f"{source} has a folder {label}/, which is no class. {LAYOUT}")
    return [
        SortedPhoto(writable(str(file)), tree.root / file, file_digest(tree.root / file), label, _split(file))
        for file, label in labels.items()
    ]


def _folders(file: File) -> list[str]:
    """Those above it that do not name a split."""
    names = (name for name in file.parent.parts if not split_named(name))
    return [writable(unicodedata.normalize("NFC", name).strip()) for name in names]


def _split(file: File) -> str | None:
    return split_named(*file.parent.parts)


def _class_depth(source: Path, paths: set[tuple[str, ...]], known: Collection[str]) -> int:
    """The level with the most known classes, or else the first at which the folders part."""
    levels = [set(filter(None, keys)) for keys in zip_longest(*paths)]
    merits = [(len(keys.intersection(known)), len(keys) > 1) for keys in levels]
    depth = merits.index(max(merits))
    # north/burnt/ and burnt/north/ look alike, and a wrong guess would teach the places.
    pairs = {path[depth : depth + 2] for path in paths if len(path) > depth + 1}
    if levels[depth].isdisjoint(known) and len(pairs) > len(below := {key for _, key in pairs}) > 1:
        upper, lower = (listed(sorted(keys)[:MAX_LISTED]) for keys in (levels[depth], below))
        raise UserError(
            f"The classes of {source} may be {upper}, or the folders in those: {lower}. "
            "Name the class that means damage with --data.damage."
        )
    return depth


def _check_agreement(source: Path, photos: list[SortedPhoto]) -> None:
    first: dict[str, SortedPhoto] = {}
    pairs = ((first.setdefault(photo.digest, photo), photo) for photo in photos)
    if clashes := [f"{a.name} and {b.name}" for a, b in pairs if label_key(a.label) != label_key(b.label)]:
        raise UserError(
            f"{source} has the same photo in two classes ({len(clashes)} in all). "
            f"Remove the wrong copy of each:{bullets(clashes[:MAX_LISTED])}"
        )
