"""The `sample` command."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import xmltodict
from PIL import Image

from damageseg.errors import UserError, counted, quoted
from damageseg.files import check_unused, write_text
from damageseg.formats.presets import PRESETS
from damageseg.formats.regions import find_regions
from damageseg.jobs.street_canvas import Canvas, Mark
from damageseg.jobs.street_scene import draw_street
from damageseg.progress import progress

log = logging.getLogger(__name__)

MIN_WIDTH, MAX_WIDTH = 32, 4096
INTACT_EVERY = 6


def sample(folder: Path, *, photos: int = 40, width: int = 512, seed: int = 0) -> None:
    """Draw synthetic street photos with six-class labels, as a CVAT export to try things out on.

    Example: damageseg sample data

    Args:
        folder: Where to write the export. It must be new or empty.
        photos: How many photos to draw. Every sixth shows a street without damage.
        width: Width of a photo in pixels. Its height is three quarters of that.
        seed: The same seed draws the same streets.
    """
    if photos < 1:
        raise UserError(f"--photos is {photos}. Ask for at least 1.")
    if not MIN_WIDTH <= width <= MAX_WIDTH:
        raise UserError(f"--width is {width}. Choose a width from {MIN_WIDTH} to {MAX_WIDTH} pixels.")
    if seed < 0:
        raise UserError(f"--seed is {seed}. Choose a seed of 0 or more.")
    check_unused(folder, "folder")
    photo_folder = folder / "images" / "default"
    try:
        photo_folder.mkdir(parents=True)
    except OSError as error:
        raise UserError(f"{folder} cannot be made: {error.strerror}. Choose another folder.") from error

    images = []
    for index in progress(range(photos), "Drawing"):
        name = f"street_{index + 1:0{max(3, len(str(photos)))}}.jpg"
        street = draw_street(width, np.random.default_rng([seed, index]), (index + 1) % INTACT_EVERY > 0)
        Image.fromarray(street.photograph()).save(photo_folder / name, quality=92)
        images.append(_image(index, name, street))
    write_text(folder / "annotations.xml", _export(images))
    log.info(
        "Drew %s in %s. Scores on synthetic photos say nothing of real damage.",
        counted(photos, "labelled photo"),
        folder,
    )
    log.info("Next: damageseg fit --config fast.yaml --data.root %s", quoted(folder))


def _export(images: list[dict[str, Any]]) -> str:
    labels = [{"name": entry.name, "color": entry.color, "type": "any"} for entry in PRESETS["war6"].classes]
    task = {"name": "Synthetic streets", "size": len(images), "mode": "annotation", "subset": "default"}
    export = {"version": "1.1", "meta": {"task": task | {"labels": {"label": labels}}}, "image": images}
    return xmltodict.unparse({"annotations": export}, pretty=True, indent="  ") + "\n"


def _image(index: int, name: str, street: Canvas) -> dict[str, Any]:
    shapes: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for mark in street.marks:
        origin = {"label": mark.label, "source": "auto", "occluded": 0}
        shapes[mark.kind] += [_attributes(origin | part | {"z_order": mark.z_order}) for part in _parts(mark)]
    width, height = street.size
    return _attributes({"id": index, "name": name, "width": width, "height": height}) | shapes


def _parts(mark: Mark) -> list[dict[str, Any]]:
    if mark.kind == "mask":
        fields = ("rle", "left", "top", "width", "height")
        brushes = find_regions(mark.data.view(np.uint8)).shapes
        return [{field: getattr(brush, field) for field in fields} for brush in brushes]
    if mark.kind == "box":
        corners = [f"{value:.2f}" for value in (*mark.data.min(0), *mark.data.max(0))]
        return [dict(zip(("xtl", "ytl", "xbr", "ybr"), corners, strict=True))]
    return [{"points": ";".join(f"{x:.2f},{y:.2f}" for x, y in mark.data.tolist())}]


def _attributes(values: dict[str, Any]) -> dict[str, Any]:
    return {f"@{name}": value for name, value in values.items()}
