"""COCO instances: polygons, RLE masks, and boxes where there is no outline."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from damageseg.errors import UserError
from damageseg.formats.brush import Brush
from damageseg.formats.names import File, folder_split, photo_name, split_named
from damageseg.formats.photos import photo_size
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.shapes import Polygon, Shape, coordinates
from damageseg.formats.tree import Tree

FIRST_KEYS = re.compile(rb'"(images|annotations|categories|licenses)"\s*:')


def read(tree: Tree) -> Dataset | None:
    files = [
        file for file in tree.with_suffix(".json") if _is_named(file) or FIRST_KEYS.search(tree.head(file))
    ]
    dataset, found = Dataset(), False
    # Beside the instances of a split, its other files repeat the photos: keypoints, captions, or a copy.
    if covered := {_split(file) for file in files if file.name.startswith("instances")}:
        kept = [f for f in files if f.name.startswith("instances") or _split(f) not in {None, *covered}]
        dataset.skipped["other COCO files beside the instances"], files = len(files) - len(kept), kept
    for file in files:
        document = tree.read_json(file)
        if isinstance(document, dict) and document.keys() >= {"images", "categories"}:
            found = True
            with tree.reading(file):
                _read_document(tree, file, document, dataset)
        elif _is_named(file):
            raise UserError(f"{tree.shown(file)} lacks COCO's `images` or `categories`. Export it again.")
    dataset.lone_subset = len(files) == 1
    return dataset if found else None


def _is_named(file: File) -> bool:
    """Then damage cannot make a split's file pass for another kind, and its photos vanish."""
    return file.name.startswith("instances_") or file.name.endswith(".coco.json")


def _split(file: File) -> str | None:
    return split_named(*re.split(r"[\W_]", file.stem)) or folder_split(file)


def _read_document(tree: Tree, file: File, document: dict[str, Any], dataset: Dataset) -> None:
    labels = {str(category["id"]): str(category["name"] or "") for category in document["categories"]}
    dataset.colors.update(dict.fromkeys(labels.values()))
    annotations = defaultdict(list)
    for annotation in document.get("annotations", []):
        if "segments_info" in annotation:
            raise UserError(f"{tree.shown(file)} is panoptic COCO, which is not supported. Export instances.")
        annotations[str(annotation["image_id"])].append(annotation)
    if len(ids := {str(image["id"]) for image in document["images"]}) < len(document["images"]):
        raise ValueError("two images have the same id")
    if strays := annotations.keys() - ids:
        dataset.flaws.append(
            f"{tree.shown(file)} has shapes for image ids that it lacks, such as {min(strays)}."
        )

    home = file.parent.parent if file.parent.name.lower() == "annotations" else file.parent
    subset, split = file.stem.removeprefix("instances_"), _split(file)
    folders = [home / "images" / subset, home / subset, home / "images", home, File()]
    for image in document["images"]:
        name = image["file_name"]
        with dataset.noting_problems(), tree.reading(file, f"photo {name}"):
            photo = tree.photo(name, folders, split, file)
            path, own = tree.root / photo, split or folder_split(photo)
            size = (int(image["width"]), int(image["height"])) if image.get("width") else photo_size(path)
            shapes = [_shape(annotation, labels, size) for annotation in annotations[str(image["id"])]]
            dataset.skipped["points"] += shapes.count(None)
            regions = tuple(filter(None, shapes))
            dataset.samples.append(Sample(photo_name(photo, subset), path, size, regions, split=own))


def _shape(annotation: dict[str, Any], labels: dict[str, str], size: tuple[int, int]) -> Shape | None:
    if (label := labels.get(str(annotation["category_id"]))) is None:
        raise ValueError(f"category {annotation['category_id']} is not among the categories")
    outline = annotation.get("segmentation")
    if isinstance(outline, dict):
        if tuple(map(int, outline["size"])) != size[::-1]:
            raise ValueError(f"an RLE mask is not of the photo's size, {size[0]} × {size[1]}")
        counts = outline["counts"]
        runs = np.array(_decompressed(counts) if isinstance(counts, str) else counts, np.int64)
        return Brush(label, 0, runs, 0, 0, *size, by_column=True).trimmed()
    if outline and any(outline):
        return Polygon.through(label, 0, *(outline if isinstance(outline[0], list) else [outline]))
    if any(annotation.get("keypoints") or ()):
        return None
    left, top, width, height = coordinates(annotation["bbox"])
    degrees = float(coordinates((annotation.get("attributes") or {}).get("rotation", 0)))  # CVAT's addition
    return Polygon.rectangle(label, 0, (left, top, left + width, top + height), degrees)


def _decompressed(text: str) -> list[int]:
    """pycocotools gives only whole-photo bitmaps for these, where the run lengths alone are wanted.

    A number is signed and written five bits a character, low bits first; bit 6 says that more follow.
    From the fourth on, each is its difference from the last but one.
    """
    runs: list[int] = []
    value = shift = 0
    for character in text.encode():
        bits = character - 48
        value |= (bits & 31) << shift
        shift += 5
        if not 0 <= bits < 64 or shift > 60:
            raise ValueError("an RLE mask is damaged")
        if bits < 32:
            value -= (bits >= 16) << shift
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
