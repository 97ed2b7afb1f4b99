"""LabelMe: a JSON file per photo."""

import base64
import io
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from damageseg.errors import UserError
from damageseg.files import atomic, cache_folder, file_digest
from damageseg.formats.brush import Brush
from damageseg.formats.names import File, folder_split, name_key, photo_name
from damageseg.formats.photos import PHOTO_SUFFIXES
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.shapes import Ellipse, Polygon, Shape, coordinates
from damageseg.formats.tree import Tree

FIRST_KEYS = re.compile(rb'"(shapes|imagePath|imageData)"\s*:')
NOT_REGIONS = {"line": "polylines", "linestrip": "polylines", "point": "points", "points": "points"}


def read(tree: Tree) -> Dataset | None:
    files = tree.with_suffix(".json")
    recognised = {file for file in files if FIRST_KEYS.search(tree.head(file))}
    if not recognised:
        return None
    dataset = Dataset()
    beside = {name_key(photo.with_suffix("")): photo for photo in tree.photos}
    taken: set[File] = set()
    for file in files:
        namesake = beside.get(name_key(file.with_suffix("")))
        if file in recognised or namesake:  # a damaged file must not pass for a photo without labels
            try:
                with tree.reading(file):
                    dataset.samples.append(_sample(tree, file, namesake, dataset, taken))
            except UserError as error:
                dataset.problems.append(str(error))
                taken.add(namesake or file)
    folders = {photo.parent for photo in taken}
    dataset.samples += [
        Sample(photo_name(photo), tree.root / photo, split=folder_split(photo))
        for photo in tree.photos
        if photo.parent in folders and photo not in taken
    ]
    return dataset


def _sample(tree: Tree, file: File, namesake: File | None, dataset: Dataset, taken: set[File]) -> Sample:
    document = tree.read_json(file)
    named = File(document["imagePath"].replace("\\", "/"))
    try:
        # People rename a photo and its JSON file together, which leaves imagePath pointing at another.
        renamed = namesake if name_key(named.stem) != name_key(file.stem) else None
        photo = renamed or tree.photo(str(named), [file.parent, File()], folder_split(file), file)
        path = tree.root / photo
    except UserError:
        if not namesake and not document.get("imageData"):
            raise
        photo = namesake or file.with_suffix(named.suffix)
        path = tree.root / photo if namesake else _embedded_photo(document["imageData"], named.suffix)
    taken.add(photo)
    size = int(document.get("imageWidth") or 0), int(document.get("imageHeight") or 0)
    shapes = []
    for fields in document["shapes"]:
        if (kind := fields.get("shape_type") or "polygon") in NOT_REGIONS:
            dataset.skipped[NOT_REGIONS[kind]] += 1
        else:
            shapes.append(_shape(kind, fields))
    return Sample(
        photo_name(photo), path, size, tuple(shapes), split=folder_split(file) or folder_split(photo)
    )


def _embedded_photo(encoded: str, suffix: str) -> Path:
    content = base64.b64decode(encoded)
    ending = suffix if suffix.lower() in PHOTO_SUFFIXES else ".png"  # a map's would hand it to GDAL
    path = cache_folder() / "unpacked" / f"{file_digest(content)}{ending}"
    if not path.exists():
        with atomic(path) as scratch:
            scratch.write_bytes(content)
    return path


def _shape(kind: str, fields: dict[str, Any]) -> Shape:
    label, points = str(fields["label"] or ""), coordinates(fields["points"]).reshape(-1, 2)
    if kind in ("polygon", "oriented_rectangle") or (kind in ("rectangle", "rotation") and len(points) == 4):
        return Polygon.through(label, 0, points)
    if kind == "rectangle":
        return Polygon.rectangle(label, 0, points.ravel().tolist())
    if kind == "circle":
        (cx, cy), rim = points.tolist()
        radius = math.dist((cx, cy), rim)
        return Ellipse(label, 0, cx, cy, radius, radius)
    if kind != "mask":
        raise ValueError(f"shapes of the type {kind!r} are not supported")
    try:
        with Image.open(io.BytesIO(base64.b64decode(fields["mask"])), formats=["PNG"]) as image:
            inside = np.asarray(image.convert("L")) > 0
    except (Image.DecompressionBombError, SyntaxError) as error:
        raise ValueError(error) from error
    changes = np.flatnonzero(np.diff(inside.ravel(), prepend=False))
    runs = np.diff(changes, prepend=0, append=inside.size)
    return Brush(label, 0, runs, int(points[0, 0]), int(points[0, 1]), inside.shape[1], inside.shape[0])
