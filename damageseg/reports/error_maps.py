"""Where a building mask is right and wrong, in the SegFVG paper's colours."""

from pathlib import Path

import numpy as np

from damageseg.classes import IGNORE, Scheme, SchemeClass
from damageseg.files import atomic
from damageseg.reports.hatching import palette_image

OUTCOMES = Scheme(
    (
        SchemeClass("Background", "#000000"),
        SchemeClass("False alarm", "#2962ff"),
        SchemeClass("Miss", "#e51c23"),
        SchemeClass("Hit", "#ffffff"),
        SchemeClass("Not scored", "#808080"),
    )
)


def error_map(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Ids of OUTCOMES."""
    return np.where(truth == IGNORE, np.uint8(len(OUTCOMES) - 1), 2 * truth + predicted)


def write_error_map(path: Path, outcomes: np.ndarray) -> None:
    with atomic(path) as scratch:
        palette_image(outcomes, OUTCOMES).save(scratch, "PNG")
