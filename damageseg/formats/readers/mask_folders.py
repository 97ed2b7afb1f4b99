"""images/ beside masks/, and CVAT's "Segmentation mask 1.1": JPEGImages/ beside SegmentationClass/."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

from damageseg.errors import UserError
from damageseg.formats.masks import MaskFile, open_mask
from damageseg.formats.names import (
    PHOTO_FOLDERS,
    File,
    folder_split,
    name_key,
    split_named,
    within,
    without_suffix,
)
from damageseg.formats.photos import open_photo
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.tree import Tree
from damageseg.formats.written import MANIFEST

MASK_FOLDERS = ("masks", "labels", "segmentationclass")
MASK_VERSION = re.compile(r"masks_v(\d+)", re.IGNORECASE)  # as in SegFVG
LABELMAP_ROW = re.compile(r"([^:]+):\s*(?:(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*)?(?::[^:]*){0,2}")

Labelmap = tuple[tuple[str, str | None], ...]


def read(tree: Tree) -> Dataset | None:
    masks: dict[tuple[File, str], File] = {}
    folders = _mask_folders(tree)
    for file in tree.photos:
        if place := within(file, folders):
            masks[place[0], without_suffix(name_key(place[1]))] = file
    if not masks:
        return None
    dataset = Dataset()
    homes = {home for home, _ in masks}
    photos = [(file, *place) for file in tree.photos if (place := within(file, PHOTO_FOLDERS))]
    stems = Counter((home, without_suffix(name_key(name))) for _, home, name in photos)
    pairs: list[tuple[File, File, File, File | None]] = []
    for file, home, name in photos:
        key = name_key(name)
        stem = without_suffix(key)
        mask = next((masks[home, k] for k in (key, stem, f"{stem}_mask") if (home, k) in masks), None)
        if mask and (home, key) not in masks and stems[home, stem] > 1:
            dataset.problems.append(
                f"{tree.shown(mask)} fits several photos. If it is for {file.name}, call it {file.name}.png."
            )
        elif home in homes or split_named(home.name):
            pairs.append((file, home, name, mask))

    paired = {mask for *_, mask in pairs if mask}
    dataset.problems += [
        f"The photo for {tree.shown(mask)} is missing. Add it, or remove the mask."
        for place, mask in masks.items()
        if mask not in paired and place not in stems
    ]
    is_ours = (tree.root / MANIFEST).is_file()  # in which 255 always means "ignore"
    binary = not is_ours and all(_may_be_binary(tree.root / mask) for mask in sorted(paired))
    labelmaps = {file.parent: file for file in tree.with_suffix(".txt") if file.stem.lower() == "labelmap"}

    @cache
    def labelmap(home: File) -> Labelmap:
        file = next((labelmaps[folder] for folder in (home, *home.parents) if folder in labelmaps), None)
        rows = read_labelmap(tree, file) if file else ()
        dataset.colors.update(rows)
        return rows

    for file, home, name, mask in pairs:
        drawn = mask and not _is_blank_export(tree, mask)
        labels = MaskFile(tree.root / mask, labelmap(home), binary) if mask and drawn else None
        dataset.samples.append(Sample(str(name), tree.root / file, mask=labels, split=folder_split(file)))
    return dataset


def _mask_folders(tree: Tree) -> tuple[str, ...]:
    """The usual names; or, of masks_v0, masks_v1 and so on, the chosen or else the latest."""
    if tree.masks:
        return (tree.masks.lower(),)
    folders = {part.lower() for file in tree.photos for part in file.parent.parts}
    versions = {int(match[1]): match[0] for match in map(MASK_VERSION.fullmatch, folders) if match}
    return (versions[max(versions)],) if versions and folders.isdisjoint(MASK_FOLDERS) else MASK_FOLDERS


def _is_blank_export(tree: Tree, mask: File) -> bool:
    """In a mask export of CVAT, all black means no shapes, so the photo may not be labelled yet."""
    if not within(mask, ("segmentationclass",)):
        return False
    try:
        with open_photo(tree.root / mask) as image:
            return image.getbbox() is None
    except UserError:  # reported when it is painted
        return False


def _may_be_binary(path: Path) -> bool:
    try:
        indexes = open_mask(path).indexes()
    except UserError:  # reported when it is painted
        return True
    return indexes is not None and set(indexes) <= {0, 255}


def read_labelmap(tree: Tree, file: File) -> Labelmap:
    lines = {n: line for n, line in enumerate(tree.read_lines(file), 1) if line and not line.startswith("#")}
    if not any(":" in line or "," in line for line in lines.values()):
        return tuple((label, None) for label in lines.values())
    rows: list[tuple[str, str | None]] = []
    for number, line in lines.items():
        match = LABELMAP_ROW.fullmatch(line)
        rgb = [int(part) for part in match.group(2, 3, 4) if part] if match else []
        if not match or max(rgb, default=0) > 255 or re.search(r",\s*\d+\s*,", match[1]):
            raise UserError(f"{tree.shown(file)}, line {number}: write {line!r} as `label:red,green,blue::`.")
        rows.append((match[1].strip(), "#" + bytes(rgb).hex() if rgb else None))
    return tuple(rows)
