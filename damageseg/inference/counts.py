"""Counting buildings. Pixel scores hardly notice when neighbouring roofs run together; these do."""

from typing import Any

import cv2
import numpy as np

from damageseg.classes import IGNORE

LEAST_AREA = 2.0  # m²: a speck, or the corner of a building on the next tile, is not counted
USUAL_RESOLUTION = 0.3  # metres a pixel, for a tile that states none


def count_buildings(truth: np.ndarray, predicted: np.ndarray, resolution: float | None) -> np.ndarray:
    """A confusion matrix of buildings: [[0, false alarms], [missed, found]].

    A building is a 4-connected part of class 1. It is found by one that overlaps it at an IoU over 0.5.
    """
    least = LEAST_AREA / (resolution or USUAL_RESOLUTION) ** 2
    true_ids, true_areas = _parts(truth == 1)
    called_ids, called_areas = _parts((predicted == 1) & (truth != IGNORE))
    both = (true_ids > 0) & (called_ids > 0)
    pairs = true_ids[both].astype(np.int64) * len(called_areas) + called_ids[both]
    pairs, shared = np.unique(pairs, return_counts=True)
    true, called = true_areas[pairs // len(called_areas)], called_areas[pairs % len(called_areas)]
    found = np.sum((2 * shared > true + called - shared) & (np.minimum(true, called) >= least))
    alarms, missed = (np.sum(areas[1:] >= least) - found for areas in (called_areas, true_areas))
    return np.array([[0, alarms], [missed, found]])


def summarise_counts(confusion: np.ndarray) -> dict[str, Any]:
    true, predicted, found = int(confusion[1].sum()), int(confusion[:, 1].sum()), int(confusion[1, 1])
    f1 = 2 * found / (true + predicted) if true + predicted else None
    return {"true": true, "predicted": predicted, "matched": found, "f1": f1}


def _parts(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _, ids, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    return ids, statistics[:, cv2.CC_STAT_AREA].astype(np.int64)
