"""Giving rare classes their due, in the loss and in sampling."""

import numpy as np

POWER = 0.25  # mild: the IoU and Dice terms already count every class alike, and more paints damage too wide
MAX_WEIGHT_RATIO = 10.0


def pixel_counts(mask: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(mask.ravel(), minlength=classes)[:classes]


def weights_from_counts(counts: np.ndarray) -> np.ndarray:
    """Inverse powers of the pixel shares, capped, with 1 for the commonest class."""
    return np.minimum((max(counts.max(), 1) / np.maximum(counts, 1)) ** POWER, MAX_WEIGHT_RATIO)


def window_weights(counts: np.ndarray, strength: float) -> np.ndarray:
    """Chances of drawing each window, from its pixels per class [windows, classes].

    A share `strength` of the draws picks a class evenly, and then a window by its pixels of that class.
    """
    totals = counts.sum(0)
    by_class = (counts[:, totals > 0] / totals[totals > 0]).mean(1)
    return (1 - strength) / len(counts) + strength * by_class
