"""What `autolabel` is given: which labels of each photo prompt SAM, which stay, and which are the truth."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from damageseg.classes import IGNORE, Scheme, label_key
from damageseg.errors import UserError, bullets, counted
from damageseg.formats.archive import unpacked
from damageseg.formats.boxes import Boxes, boxes_of
from damageseg.formats.datasets import Unlabelled, read_dataset
from damageseg.formats.labelled import Empty, choose_scheme, label_problem, label_uses
from damageseg.formats.names import File, folder_split
from damageseg.formats.photo_search import find_photos
from damageseg.formats.photos import PHOTO_SUFFIXES
from damageseg.formats.relabelled import corrected_copies, unique_names
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.sample_checks import check_samples
from damageseg.formats.schemes import is_auto, quoted
from damageseg.formats.shapes import Polygon, Shape
from damageseg.weak.cutouts import is_box
from damageseg.weak.schemes import BLANK, with_known_damage

log = logging.getLogger(__name__)

BoxSource = Literal["drawn", "regions", "none"]
MAX_BOXES = 2000  # in a photo


def is_outlined(sample: Sample) -> bool:
    """Whether its labels say more than boxes can."""
    return sample.is_vacant or sample.mask is not None or not all(map(is_box, sample.shapes))


def rectangles(boxes: Boxes, names: Sequence[str]) -> list[Shape]:
    pairs = zip(boxes.classes, boxes.corners, strict=True)
    return [Polygon.rectangle(names[class_id], 0, corners) for class_id, corners in pairs]


@dataclass(frozen=True)
class WeakPhoto:
    sample: Sample  # with only the labels that go into its new mask
    truth: Sample | None
    is_settled: bool  # an empty mask means that nothing is there, and not that nobody looked
    around_regions: bool = False  # all its labels are only to be boxed

    def drawn(self, scheme: Scheme) -> tuple[Sample, list[Shape]]:
        """What is painted, and those of its shapes that SAM refines."""
        sample = self.sample
        if self.around_regions:
            sample = replace(
                sample, mask=None, shapes=tuple(rectangles(boxes_of(sample, scheme), scheme.names))
            )
        boxes = [
            shape
            for shape in sample.shapes
            if is_box(shape) and scheme.label_ids[label_key(shape.label)] not in (0, IGNORE)
        ]
        if len(boxes) > MAX_BOXES:
            raise UserError(f"{sample.photo} has over {MAX_BOXES:,} boxes, which is the limit. Cut it up.")
        return sample, boxes


@dataclass(frozen=True)
class WeakData:
    photos: dict[str, WeakPhoto]  # by a name that is safe as a path
    scheme: Scheme  # of the labels that go into the new masks
    true_scheme: Scheme
    problems: list[str]


def read_weak(
    paths: Sequence[Path],
    gold: Path | None,
    boxes: BoxSource,
    has_model: bool,
    classes: str,
    damage: Sequence[str],
    empty: Empty | None,
) -> WeakData:
    dataset = _read_input(paths)
    if not dataset.samples:
        raise UserError(f"No photo can be read:{bullets(dataset.problems)}")
    if not has_model:
        _check_prompts(dataset, boxes)
    true = read_dataset(gold, keep_unlisted=True) if gold else dataset
    copies = _true_copies(dataset, true, gold, empty == "keep") if gold else None
    photos = {
        name: _weak_photo(sample, boxes, copies, has_model, empty == "keep")
        for name, sample in zip(unique_names(dataset.samples), dataset.samples, strict=True)
        if has_model or empty != "skip" or not sample.is_empty
    }
    is_drawn = any(not photo.sample.is_empty for photo in photos.values())
    scored = sum(photo.truth is not None for photo in photos.values())
    if not (is_drawn or scored or is_auto(classes)):
        raise UserError("--classes is for the labels of a dataset, and none are used here. Leave it out.")
    if scored and not gold:
        log.info("The labels of %s only score the new masks, and are not in them.", counted(scored, "photo"))
    scheme, true_scheme = (
        with_known_damage(_scheme(each, classes), damage) if is_used else BLANK
        for each, is_used in ((dataset, is_drawn), (true, scored))
    )
    return WeakData(photos, scheme, true_scheme, dataset.problems + (true.problems if gold else []))


def _read_input(paths: Sequence[Path]) -> Dataset:
    """One dataset, or photos with no labels."""
    first, *others = paths
    if not others and first.exists() and (first.is_dir() or first.suffix.lower() not in PHOTO_SUFFIXES):
        with suppress(Unlabelled):
            return read_dataset(first, keep_unlisted=True)
    photos = find_photos([unpacked(path) if path.suffix.lower() == ".zip" else path for path in paths])
    dataset = Dataset([Sample(each.name, each.path, split=folder_split(File(each.name))) for each in photos])
    check_samples(dataset)
    return dataset


def _check_prompts(dataset: Dataset, boxes: BoxSource) -> None:
    labels = sorted(label_uses([dataset]))
    has_boxes = any(is_box(shape) for sample in dataset.samples for shape in sample.shapes)
    is_labelled = not all(sample.is_empty for sample in dataset.samples)
    if not {"drawn": has_boxes, "regions": is_labelled, "none": False}[boxes]:
        found = f" Its labels are {quoted(labels)}." if labels else ""
        raise UserError(
            "There is no source of prompts. Give --classifier RUN, --detector RUN, --text PHRASE or a "
            f"dataset with boxes.{found}{' --boxes regions puts a box around each region.' * is_labelled}"
        )


def _true_copies(dataset: Dataset, true: Dataset, shown: Path, keep_empty: bool) -> dict[Sample, Sample]:
    samples = [
        replace(each, is_vacant=True) if keep_empty and each.is_empty else each for each in true.samples
    ]
    return corrected_copies(dataset.samples, replace(true, samples=samples), shown)


def _scheme(dataset: Dataset, classes: str) -> Scheme:
    scheme = choose_scheme([dataset], classes, ())
    if problem := label_problem([dataset], scheme):
        raise UserError(problem)
    return scheme


def _weak_photo(
    sample: Sample, boxes: BoxSource, gold: dict[Sample, Sample] | None, has_model: bool, keep_empty: bool
) -> WeakPhoto:
    """Outlines that score the result are kept out of it. Where nothing could replace them, they stay."""
    is_true = gold is None and (is_outlined(sample) or (sample.is_empty and keep_empty))
    is_true &= has_model or boxes == "regions"
    truth = sample if is_true else (gold or {}).get(sample)
    is_used = boxes == "regions" or (boxes == "drawn" and not is_true)
    used = sample if is_used else replace(sample, shapes=(), mask=None, is_vacant=False)
    return WeakPhoto(used, truth, has_model or keep_empty or not sample.is_empty, boxes == "regions")
