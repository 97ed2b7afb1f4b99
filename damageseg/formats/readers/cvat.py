"""CVAT for images 1.1: a task, a project with subsets, or a file per split as in EIDSeg."""

import re
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np
import xmltodict

from damageseg.errors import UserError
from damageseg.formats.brush import Brush
from damageseg.formats.names import File, folder_split, split_named
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.shapes import Ellipse, Polygon, Shape, coordinates
from damageseg.formats.tree import Tree

MAX_NESTING = 32
REGIONS = ("polygon", "box", "ellipse", "mask")
NOT_REGIONS = {
    "polyline": "polylines",
    "points": "points",
    "tag": "tags",
    "cuboid": "cuboids",
    "skeleton": "skeletons",
}


def read(tree: Tree) -> Dataset | None:
    found = [
        file
        for file in tree.with_suffix(".xml")
        if file.stem.lower() == "annotations" or re.search(rb"<annotations[\s>]", tree.head(file))
    ]
    # Beside annotations.xml, any other name is a copy that someone kept.
    current = {file.parent for file in found if file.stem.lower() == "annotations"}
    files = [
        f for f in found if f.parent not in current or f.stem.lower() == "annotations" or split_named(f.stem)
    ]
    if not files:
        return None
    dataset = Dataset()
    dataset.skipped["other CVAT files beside annotations.xml"] = len(found) - len(files)
    for file in files:
        with tree.reading(file):
            _read_file(tree, file, dataset)
    named = any(split_named(file.stem) or folder_split(file) for file in files)
    dataset.lone_subset = not named and len({sample.split for sample in dataset.samples}) == 1
    return dataset


def _keep_shape_order(path: list[Any], key: str, value: Any) -> tuple[str, Any]:
    """xmltodict groups children by tag, so all shapes get one tag and keep their file order."""
    if len(path) > MAX_NESTING:
        raise ValueError(f"it is nested deeper than the limit of {MAX_NESTING}")
    if len(path) == 3 and path[1][0] == "image" and key == path[2][0]:
        return "shape", (key, value or {})
    return key, value


def _parse(content: bytes) -> dict[str, Any]:
    try:
        document = xmltodict.parse(
            content,
            disable_entities=True,
            force_list=("image", "shape", "label"),
            postprocessor=_keep_shape_order,
        )
    except ExpatError as error:
        raise ValueError(f"it is not well-formed XML ({error})") from error
    if "annotations" not in document:
        raise ValueError("it is not a CVAT export, whose root is <annotations>")
    return document["annotations"] or {}


def _read_file(tree: Tree, file: File, dataset: Dataset) -> None:
    document = _parse(tree.read_bytes(file))
    if "track" in document:
        raise UserError(
            f"{tree.shown(file)} holds CVAT video tracks, which are not supported. "
            'Export the task as "CVAT for images 1.1".'
        )
    meta = document.get("meta") or {}
    owner = meta.get("project") or meta.get("task") or meta.get("job") or {}
    for label in (owner.get("labels") or {}).get("label", []):
        if label.get("name") and not label.get("parent"):  # the joints of a skeleton have one
            dataset.colors.setdefault(label["name"], label.get("color"))

    is_project = len({image.get("@subset") for image in document.get("image", [])}) > 1
    # The name that someone gave a task's file or folder says more than the subset that it was made with.
    named = None if is_project else split_named(file.stem) or folder_split(file)
    for image in document.get("image", []):
        name = image["@name"].replace("\\", "/")
        subset = image.get("@subset") or owner.get("subset") or "default"
        split = named or split_named(subset, file.stem)
        images = file.parent / "images"
        folders = [images / subset, images / file.stem, images, file.parent]
        with dataset.noting_problems():
            with tree.reading(file, f"photo {name}"):
                size = int(image["@width"]), int(image["@height"])
                shapes = _shapes(image.get("shape", []), dataset)
            photo = tree.photo(name, folders, split, file)
            split = split or folder_split(photo)
            dataset.samples.append(Sample(name, tree.root / photo, size, shapes, split=split))


def _shapes(elements: list[tuple[str, dict[str, str]]], dataset: Dataset) -> tuple[Shape, ...]:
    dataset.skipped.update(
        NOT_REGIONS.get(kind, f"<{kind}> elements") for kind, _ in elements if kind not in REGIONS
    )
    return tuple(_shape(kind, fields) for kind, fields in elements if kind in REGIONS)


def _shape(kind: str, fields: dict[str, str]) -> Shape:
    def numbers(*names: str) -> list[float]:
        return coordinates([fields[f"@{name}"] for name in names]).tolist()

    label, z_order = fields["@label"], int(fields.get("@z_order", 0))
    degrees = float(coordinates(fields.get("@rotation", 0)))
    if kind == "polygon":
        points = [point.split(",") for point in fields["@points"].split(";") if point.strip()]
        if any(len(point) != 2 for point in points):
            raise ValueError("a polygon's points are not written as x,y;x,y")
        return Polygon.through(label, z_order, points)
    if kind == "box":
        return Polygon.rectangle(label, z_order, numbers("xtl", "ytl", "xbr", "ybr"), degrees)
    if kind == "ellipse":
        cx, cy, rx, ry = numbers("cx", "cy", "rx", "ry")
        return Ellipse(label, z_order, cx, cy, rx, ry, degrees)
    left, top, width, height = map(int, numbers("left", "top", "width", "height"))
    return Brush(label, z_order, np.array(fields["@rle"].split(","), np.int64), left, top, width, height)
