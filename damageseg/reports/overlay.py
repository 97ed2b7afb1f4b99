"""A mask drawn over its photo."""

import cv2
import numpy as np

from damageseg.classes import IGNORE, Scheme

OPACITY = 0.5


def resize_mask(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if mask.shape[::-1] == size:
        return mask
    return cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)


def outlines(mask: np.ndarray) -> np.ndarray:
    """Not zero at pixels that have a neighbour of another class."""
    return cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))


def overlay(pixels: np.ndarray, mask: np.ndarray, scheme: Scheme) -> np.ndarray:
    """Tint each class and outline it. The background and ignored pixels stay clear."""
    mask = resize_mask(mask, (pixels.shape[1], pixels.shape[0]))
    table = np.zeros((256, 1, 3), np.uint8)
    table[: len(scheme), 0] = scheme.palette
    colors = cv2.applyColorMap(mask, table)
    drawn = ((mask != 0) & (mask != IGNORE)).view(np.uint8)
    result = pixels.copy()
    cv2.copyTo(cv2.addWeighted(pixels, 1 - OPACITY, colors, OPACITY, 0), drawn, result)
    cv2.copyTo(colors, outlines(mask) * drawn, result)
    return result
