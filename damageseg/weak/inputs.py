"""What `autolabel` is given: which labels of each photo prompt SAM, which stay, and which are the truth."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from damageseg.classes import IGNORE, Scheme, label_key
from damageseg.errors import UserError, counted
from damageseg.formats.boxes import Boxes, boxes_of
from damageseg.formats.datasets import read_dataset
from damageseg.formats.labelled import Empty, choose_scheme, label_problem, label_uses
from damageseg.formats.sample import Dataset, Sample
from damageseg.formats.schemes import is_auto, listed
from damageseg.formats.shapes import Polygon, Shape
from damageseg.weak.cutouts import is_box
from damageseg.weak.reading import by_name, read_input, true_copies
from damageseg.weak.schemes import BLANK, with_known_damage

log = logging.getLogger(__name__)

BoxSource = Literal["drawn", "regions", "none"]
MAX_BOXES = 2000  # in a photo


def rectangles(boxes: Boxes, names: Sequence[str]) -> list[Shape]:
    pairs = zip(boxes.classes, boxes.corners.tolist(), strict=True)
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
    is_truth_model_labelled: bool
    digests: set[str]  # of every photo of the input, also those that are left out
    problems: list[str]


def read_weak(
    paths: Sequence[Path],
    gold: Path | None,
    boxes: BoxSource | None,
    has_model: bool,
    classes: str,
    damage: Sequence[str],
    empty: Empty | None,
) -> WeakData:
    dataset = read_input(paths)
    if not has_model:
        _check_prompts(dataset, boxes)
    true = read_dataset(gold, keep_unlisted=True) if gold else dataset
    empties = [each for each in true.samples if each.is_empty and empty == "keep"]
    labelled = [each for each in true.samples if not each.is_empty]
    copies = true_copies(dataset.samples, empties + labelled, gold) if gold else {}
    outlined = [] if gold else _scoring_outlines(labelled, boxes, has_model)
    own = {*outlined, *empties} if outlined else set()  # whose labels only score the result

    photos = {}
    for name, sample in by_name(dataset.samples).items():
        is_settled = has_model or empty == "keep" or not sample.is_empty
        is_used = boxes == "regions" or (boxes != "none" and sample not in own)
        used = sample if is_used else replace(sample, shapes=(), mask=None, is_vacant=False)
        truth = sample if sample in own else copies.get(sample.digest)
        if is_settled or empty != "skip":
            photos[name] = WeakPhoto(used, truth, is_settled, boxes == "regions")

    drawn = [photo.sample for photo in photos.values() if not photo.sample.is_empty]
    if not (drawn or own or gold or is_auto(classes)):
        raise UserError("--classes is for the labels of a dataset, and none are used here. Leave it out.")
    if own and boxes is None:
        log.info(
            "The labels of %s only score the new masks. To keep them in the masks, add --boxes drawn.",
            counted(len(own), "photo"),
        )
    return WeakData(
        photos,
        _scheme(replace(dataset, samples=drawn), classes, damage) if drawn else BLANK,
        _scheme(true, classes, damage) if own or gold else BLANK,
        true.model_labelled,
        {sample.digest for sample in dataset.samples},
        dataset.problems + (true.problems if gold else []),
    )


def _check_prompts(dataset: Dataset, boxes: BoxSource | None) -> None:
    labels = sorted(label_uses([dataset]))
    has_boxes = any(is_box(shape) for sample in dataset.samples for shape in sample.shapes)
    is_labelled = not all(sample.is_empty for sample in dataset.samples)
    if not {"drawn": has_boxes, "regions": is_labelled, "none": False}[boxes or "drawn"]:
        found = f" Its labels are {listed(labels)}." if labels else ""
        raise UserError(
            "There is no source of prompts. Give --classifier RUN, --detector RUN, --text PHRASE or a "
            f"dataset with boxes.{found}{' --boxes regions puts a box around each region.' * is_labelled}"
        )


def _scoring_outlines(samples: Sequence[Sample], boxes: BoxSource | None, has_model: bool) -> list[Sample]:
    """The photos whose labels are true masks. None, where nothing else could prompt SAM."""
    if boxes == "drawn" or not (has_model or boxes == "regions"):
        return []
    outlined = [each for each in samples if each.is_vacant or each.mask or not all(map(is_box, each.shapes))]
    kinds = ([is_box(shape) for shape in each.shapes] for each in outlined)
    mixed = [kind for each in kinds if any(each) for kind in each]
    # A few boxes among outlines are windows and the like. A few outlines among boxes are no true masks.
    return [] if boxes is None and mixed and 2 * sum(mixed) >= len(mixed) else outlined


def _scheme(dataset: Dataset, classes: str, damage: Sequence[str]) -> Scheme:
    scheme = choose_scheme([dataset], classes, ())
    if problem := label_problem([dataset], scheme):
        raise UserError(problem)
    return with_known_damage(scheme, damage)
