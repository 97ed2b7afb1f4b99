"""YOLO: a text file per photo, with a polygon or a box on each line, in shares of the photo's sides."""

from collections import Counter
from typing import Any

import numpy as np

from damageseg.errors import UserError
from damageseg.files import read_yaml
from damageseg.formats.names import File, folder_split, is_absolute, name_key, photo_name, split_named, tails
from damageseg.formats.photos import photo_size
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.shapes import Polygon, Shape, coordinates
from damageseg.formats.split_lists import apply_lists
from damageseg.formats.tree import Tree

NAME_LISTS = ("classes.txt", "obj.names")
MAX_NAMES = 10_000
MAX_SHARE = 1.5  # outlines may overshoot the border a little; pixel coordinates do so by far


def read(tree: Tree) -> Dataset | None:
    texts = {name_key(file.with_suffix("")): file for file in tree.with_suffix(".txt")}
    pairs = {
        photo: texts.get(_label_key(photo)) or texts.get(name_key(photo.with_suffix("")))
        for photo in tree.photos
    }
    if not any(pairs.values()):
        return None
    labels, settings = _settings(tree)
    dataset = Dataset(colors=dict.fromkeys(labels.values()))
    places = _split_places(settings, tree)
    folders = {photo.parent for photo, file in pairs.items() if file}
    for photo, file in pairs.items():
        if photo.parent not in folders and _label_key(photo) == name_key(photo.with_suffix("")):
            continue  # neither in images/ nor beside labelled photos
        split = next((s for place, s in places if f"/{place}/" in f"/{name_key(photo)}"), folder_split(photo))
        with dataset.noting_problems():
            size = photo_size(tree.root / photo)
            shapes = _shapes(tree, file, labels, size) if file else ()
            dataset.samples.append(Sample(photo_name(photo), tree.root / photo, size, shapes, split=split))
    paired = set(pairs.values())
    dataset.problems += [
        f"The photo for {tree.shown(file)} is missing. Add it, or remove its labels."
        for file in texts.values()
        if file not in paired and "labels" in file.parts and file.name not in NAME_LISTS
    ]
    # Lists that are called train.txt and so on are found for every kind of dataset.
    by_path = {name_key(file): file for file in texts.values()}
    lists = [(split, by_path[place]) for place, split in places if place in by_path]
    if not all(split_named(file.stem) for _, file in lists):
        apply_lists(dataset, tree, lists)
    return dataset


def _label_key(photo: File) -> str:
    """Where Ultralytics looks: labels/ in place of the last images/."""
    head, found, tail = f"/{name_key(photo.with_suffix(''))}".rpartition("/images/")
    return (f"{head}/labels/{tail}" if found else tail)[1:]


def _settings(tree: Tree) -> tuple[dict[int, str], dict[str, Any]]:
    for file in sorted(tree.with_suffix(".yaml", ".yml"), key=lambda file: len(file.parts)):
        settings = read_yaml(tree.root / file)
        if isinstance(settings, dict) and ("names" in settings or settings.keys() >= {"nc", "train"}):
            if "kpt_shape" in settings:
                raise UserError(
                    f"{tree.shown(file)} is YOLO pose, which is not supported. Export segmentation."
                )
            with tree.reading(file):
                names = settings.get("names") or [f"class_{n}" for n in range(min(settings["nc"], MAX_NAMES))]
                rows = list(enumerate(names) if isinstance(names, list) else names.items())
                if not all(type(name) in (str, int) for _, name in rows):
                    raise ValueError("`names` must list the classes, with quotes around no, on or null")
                return {int(index): str(name) for index, name in rows}, settings
    for file in tree.files:
        if file.name.lower() in NAME_LISTS:
            return dict(enumerate(filter(None, tree.read_lines(file)))), {}
    raise UserError(f"{tree.source} has YOLO labels but no class names. Add a data.yaml with `names:`.")


def _split_places(settings: dict[str, Any], tree: Tree) -> list[tuple[str, str]]:
    """Folders and lists with their splits, longest first. One that serves two splits divides nothing."""
    known = {name_key(path) for file in tree.files for path in (file, file.parent, file.parent.parent)}

    def inside(place: str) -> str:
        """Of a path on the labeller's computer, only the end still holds."""
        return next((tail for tail in tails(place) if tail in known), place) if is_absolute(place) else place

    places = [
        (inside(name_key(place)).lstrip("./"), split)
        for key, listed in settings.items()
        if (split := split_named(str(key)))
        for place in (listed if isinstance(listed, list) else [listed])
        if isinstance(place, str)
    ]
    uses = Counter(place for place, _ in places)
    return sorted((p for p in places if uses[p[0]] == 1), key=lambda p: -len(p[0]))


def _shapes(tree: Tree, file: File, labels: dict[int, str], size: tuple[int, int]) -> tuple[Shape, ...]:
    shapes = []
    for number, line in enumerate(tree.read_lines(file), 1):
        if not line:
            continue
        with tree.reading(file, f"line {number}"):
            index, *shares = coordinates(line.split()).tolist()
            if index not in labels:
                raise ValueError(f"class {index:g} is not among the {len(labels)} names")
            if len(shares) % 2 or len(shares) < 4 or max(map(abs, shares)) > MAX_SHARE:
                raise ValueError("a line holds a class and then x y pairs from 0 to 1")
        points = np.reshape(shares, (-1, 2)) * size
        if len(points) == 2:  # centre and extent
            centre, half = points[0], points[1] / 2
            shapes.append(Polygon.rectangle(labels[index], 0, [*(centre - half), *(centre + half)]))
        else:
            shapes.append(Polygon.through(labels[index], 0, points))
    return tuple(shapes)
