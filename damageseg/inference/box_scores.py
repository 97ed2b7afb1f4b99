"""Scores of found boxes against true ones: COCO's mAP, and counts at one score threshold."""

import io
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from damageseg.formats.boxes import Boxes
from damageseg.inference.scores import (
    METRICS_FORMAT,
    class_scores,
    confusion_matrix,
    defined_mean,
    plain_score,
    scores_by_class,
)

MATCH_IOU = 0.5
NONE = -1


class Scored(NamedTuple):
    truth: Boxes
    found: Boxes  # best first, whatever their scores


def summarise_boxes(photos: Mapping[str, Scored], names: Sequence[str], threshold: float) -> dict[str, Any]:
    """The content of metrics.json, from the boxes by photo digest."""
    photos = dict(sorted(photos.items()))
    confusions = {
        digest: box_confusion(truth, found[found.scores >= threshold], len(names))
        for digest, (truth, found) in photos.items()
    }
    pooled = np.sum(list(confusions.values()), 0)
    precisions = average_precisions(list(photos.values()), len(names))
    scores = {"ap": precisions.mean(0), "ap50": precisions[0]} | box_class_scores(pooled)
    means = {"map": "ap", "map50": "ap50", "mean_f1": "f1"}
    return {
        "format": METRICS_FORMAT,
        **{mean: plain_score(defined_mean(scores[score])) for mean, score in means.items()},
        "threshold": threshold,
        "classes": scores_by_class(scores, names),
        "confusion": pooled.tolist(),
        "photos": {digest: confusion.tolist() for digest, confusion in confusions.items()},
    }


def box_class_scores(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """The background has no boxes, and so no scores."""
    scores, is_box = class_scores(confusion), np.arange(confusion.shape[-1]) > 0
    return {name: np.where(is_box, scores[name], np.nan) for name in ("f1", "precision", "recall")}


def box_confusion(truth: Boxes, found: Boxes, classes: int) -> np.ndarray:
    """A missed box counts as predicted background, and a false one as true background."""
    overlaps = _overlaps(found, truth)
    matched = _match(overlaps, _hits(truth, found))
    missed = np.delete(truth.classes, matched[matched != NONE])
    true = np.append(np.append(truth.classes, 0)[matched], missed)
    return confusion_matrix(true, np.append(found.classes, 0 * missed), classes)


def best_threshold(photos: Sequence[Scored]) -> float:
    """The one with the best F1. Where no box is right yet, it keeps as many boxes as there are true ones."""
    scores = np.concatenate([photo.found.scores for photo in photos])
    if not len(scores):
        return 0.0
    order, true = np.argsort(-scores, kind="stable"), sum(len(photo.truth) for photo in photos)
    hits = np.concatenate([_hits(*photo) != NONE for photo in photos])[order].cumsum()
    scores, kept = np.append(scores[order], 0), np.arange(1, len(order) + 1)
    merit = hits / (true + kept) if hits[-1] else -abs(kept - true)
    last = np.where(scores[:-1] > scores[1:], merit, -np.inf).argmax()  # equal scores cannot be parted
    return float(scores[last : last + 2].mean())


def average_precisions(photos: Sequence[Scored], classes: int) -> np.ndarray:
    """[IoUs from 0.5 to 0.95, classes], and NaN for a class with no true box."""
    with redirect_stdout(io.StringIO()):  # pycocotools reports each step
        evaluation = COCOeval(*(_coco(boxes, classes) for boxes in zip(*photos, strict=True)), "bbox")
        evaluation.params.areaRng, evaluation.params.maxDets = evaluation.params.areaRng[:1], [100]
        evaluation.evaluate()
        evaluation.accumulate()
    precisions = evaluation.eval["precision"][..., 0, 0].mean(1)
    return np.where(precisions < 0, np.nan, precisions)


def _coco(photos: Sequence[Boxes], classes: int) -> COCO:
    rows = [
        {"image_id": photo, "category_id": class_id, "bbox": box, "area": box[2] * box[3], "score": score}
        for photo, boxes in enumerate(photos)
        for box, class_id, score in zip(_xywh(boxes).tolist(), boxes.classes, boxes.scores, strict=True)
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": photo} for photo in range(len(photos))],
        "categories": [{"id": class_id} for class_id in range(classes)],
        # An id of 0 would mean "not matched".
        "annotations": [row | {"id": number, "iscrowd": 0} for number, row in enumerate(rows, 1)],
    }
    coco.createIndex()
    return coco


def _xywh(boxes: Boxes) -> np.ndarray:
    return np.hstack([boxes.corners[:, :2], boxes.sides])


def _overlaps(found: Boxes, truth: Boxes) -> np.ndarray:  # [found, truth] IoU
    return np.reshape(coco_masks.iou(_xywh(found), _xywh(truth), [0] * len(truth)), (len(found), len(truth)))


def _hits(truth: Boxes, found: Boxes) -> np.ndarray:
    """For each found box, the true one of its own class that it matches."""
    same_class = found.classes[:, None] == truth.classes
    return _match(_overlaps(found, truth) * same_class, np.full(len(found), NONE))


def _match(overlaps: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """In order, each found box that has no match yet takes the free true box that it overlaps most."""
    free = ~np.isin(range(overlaps.shape[1]), matched)
    for row in np.flatnonzero((matched == NONE) & (overlaps >= MATCH_IOU).any(1)):
        if (open_overlaps := overlaps[row] * free).max() >= MATCH_IOU:
            matched[row] = open_overlaps.argmax()
            free[matched[row]] = False
    return matched
