"""Every score, derived from one confusion matrix per photo (rows: truth, columns: prediction)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from damageseg.classes import Scheme
from damageseg.formats.attribute_table import Strata

METRICS_FORMAT = 1


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    pairs = truth.astype(np.uint16) * np.uint16(classes) + predicted
    # Ignored pixels land past the last cell, and are cut off.
    return np.bincount(pairs.ravel(), minlength=classes**2)[: classes**2].reshape(classes, classes)


def class_scores(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """[..., classes] scores from [..., classes, classes] counts; NaN where a score is undefined."""
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    true, predicted = confusion.sum(-1), confusion.sum(-2)
    with np.errstate(invalid="ignore"):
        return {
            "iou": hits / (true + predicted - hits),
            "f1": 2 * hits / (true + predicted),
            "precision": hits / predicted,
            "recall": hits / true,
        }


def defined_mean(scores: np.ndarray) -> np.ndarray:
    """The mean along the last axis over the scores that are defined."""
    with np.errstate(invalid="ignore"):
        return np.nansum(scores, -1) / np.isfinite(scores).sum(-1)


def summarise(confusions: Mapping[str, np.ndarray], scheme: Scheme) -> dict[str, Any]:
    """The content of metrics.json, from confusion matrices by photo digest."""
    photos = dict(sorted(confusions.items()))
    stack = np.stack(list(photos.values()))  # [photos, classes, classes]
    pooled = stack.sum(0)
    scores = class_scores(pooled)
    return {
        "format": METRICS_FORMAT,
        "miou": plain_score(defined_mean(scores["iou"])),
        "mean_f1": plain_score(defined_mean(scores["f1"])),
        "pixel_accuracy": float(pooled.trace() / max(pooled.sum(), 1)),
        "miou_per_photo": plain_score(defined_mean(defined_mean(class_scores(stack)["iou"]))),
        "classes": scores_by_class(scores, scheme.names),
        "false_alarms": _false_alarms(stack, scheme.ids("damage")),
        "confusion": pooled.tolist(),
        "photos": {photo: confusion.tolist() for photo, confusion in photos.items()},
    }


def scores_by(strata: Strata, confusions: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Pooled scores for each value of each column, from confusion matrices by photo digest."""

    def pooled(photos: list[str]) -> dict[str, Any]:
        scores = class_scores(np.sum([confusions[photo] for photo in photos], 0))
        miou = plain_score(defined_mean(scores["iou"]))
        return {"photos": len(photos), "miou": miou, "classes": scores_by_class(scores, names)}

    scored = {
        column: {
            value: [photo for photo in photos if photo in confusions] for value, photos in values.items()
        }
        for column, values in strata.items()
    }
    return {
        column: {value: pooled(photos) for value, photos in values.items() if photos}
        for column, values in scored.items()
    }


def scores_by_class(scores: Mapping[str, np.ndarray], names: Sequence[str]) -> dict[str, Any]:
    return {
        name: {score: plain_score(values[index]) for score, values in scores.items()}
        for index, name in enumerate(names)
    }


def _false_alarms(stack: np.ndarray, damage: list[int]) -> dict[str, Any]:
    """The share of pixels called damage in the photos that have none."""
    intact = stack[stack[:, damage].sum((1, 2)) == 0]
    share = float(intact[:, :, damage].sum() / intact.sum()) if damage and intact.any() else None
    return {"undamaged_photos": len(intact), "share_called_damage": share}


def plain_score(score: np.ndarray) -> float | None:
    return float(score) if np.isfinite(score) else None
