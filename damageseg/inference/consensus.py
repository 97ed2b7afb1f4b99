"""A mask mended by the vote of several models."""

from collections.abc import Sequence

import cv2
import numpy as np

from damageseg.classes import IGNORE

PAPER_OPENING, PAPER_METRES = 13, 0.1  # pixels, and the size of one


def consensus(original: np.ndarray, votes: Sequence[np.ndarray], classes: int, opening: int) -> np.ndarray:
    """The class that most of the masks give, else the original's; then without what a square cannot fill."""
    mask, ignored = original.copy(), original == IGNORE
    for index in range(classes):
        count = sum(((vote == index) for vote in votes), (original == index).astype(np.uint16))
        mask[2 * count > len(votes) + 1] = index
    square = np.ones((opening, opening), np.uint8)
    for index in range(1, classes):
        # A building may go on under ignored pixels, as it may beyond the tile's edge.
        region = ((mask == index) | ignored).view(np.uint8)
        mask[(mask == index) & (cv2.morphologyEx(region, cv2.MORPH_OPEN, square) == 0)] = 0
    mask[ignored] = IGNORE
    return mask


def opening_side(resolution: float | None) -> int:
    """The paper's 13 pixels are 1.3 m. On coarser imagery as many pixels would erase whole houses."""
    pixels = PAPER_OPENING * PAPER_METRES / (resolution or PAPER_METRES)
    return min(2 * int(pixels / 2) + 1, PAPER_OPENING)
