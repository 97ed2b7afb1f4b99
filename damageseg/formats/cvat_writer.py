"""Masks and boxes as "CVAT for images 1.1" XML, for people to correct."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from damageseg.classes import IGNORE, Scheme
from damageseg.files import atomic
from damageseg.formats.regions import MaskShape

Z_ORDER = -1  # under whatever people draw later
IGNORE_COLOR = "#808080"


class BoxShape(NamedTuple):
    class_id: int
    xtl: float
    ytl: float
    xbr: float
    ybr: float


def cvat_labels(scheme: Scheme) -> dict[int, dict[str, str]]:
    """The `name` and `color` of the label that each class id is drawn under. The background has none."""
    labels = {
        class_id: {"name": (*entry.labels, entry.name)[0], "color": entry.color}
        for class_id, entry in enumerate(scheme.classes)
        if class_id
    }
    if scheme.ignore:
        labels[IGNORE] = {"name": scheme.ignore[0], "color": IGNORE_COLOR}
    return labels


def write_annotations(
    path: Path,
    scheme: Scheme,
    sizes: Mapping[str, tuple[int, int]],
    shapes_of: Callable[[str], Iterable[MaskShape | BoxShape]],
    subsets: Mapping[str, str] | None = None,
) -> None:
    """`sizes` holds each photo's width and height by name. Shapes are asked for one photo at a time."""
    labels = cvat_labels(scheme)
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write('<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n')
        file.write(_text(_meta(labels.values(), len(sizes))))
        # CVAT numbers a task's photos in this order, and goes by the id where it cannot match a name.
        for frame, name in enumerate(sorted(sizes)):
            width, height = sizes[name]
            image = Element("image", id=str(frame), name=name, width=str(width), height=str(height))
            if subsets and name in subsets:
                image.set("subset", subsets[name])
            image.extend(
                _shape(s, labels[s.class_id]["name"]) for s in shapes_of(name) if s.class_id in labels
            )
            file.write(_text(image))
        file.write("</annotations>\n")


def _meta(labels: Iterable[dict[str, str]], photos: int) -> Element:
    meta = Element("meta")
    task = SubElement(meta, "task")
    SubElement(task, "size").text = str(photos)
    SubElement(task, "mode").text = "annotation"
    listed = SubElement(task, "labels")
    for label in labels:
        element = SubElement(listed, "label")
        for tag, text in (label | {"type": "any", "attributes": ""}).items():
            SubElement(element, tag).text = text
    return meta


def _shape(shape: MaskShape | BoxShape, label: str) -> Element:
    origin = {"label": label, "source": "auto", "occluded": "0"}
    if isinstance(shape, BoxShape):
        corners = {name: f"{getattr(shape, name):.2f}" for name in shape._fields[1:]}
        return Element("box", origin | corners, z_order=str(Z_ORDER))
    box = {side: str(getattr(shape, side)) for side in ("left", "top", "width", "height")}
    return Element("mask", origin | {"rle": shape.rle} | box, z_order=str(Z_ORDER))


def _text(element: Element) -> str:
    indent(element, level=1)
    return f"  {tostring(element, encoding='unicode')}\n"
