"""The pixels of a tile that show no ground."""

import cv2
import numpy as np

from damageseg.formats.photos import read_photo
from damageseg.formats.sample import Sample

FILL_SIDE = 15  # pixels; shadows are not pure black over such a square


def black_fill(pixels: np.ndarray) -> np.ndarray:
    """[h, w] bool: the areas of pure black that stand for missing imagery where nothing declares it."""
    black = cv2.inRange(pixels, (0, 0, 0), (0, 0, 0))
    return cv2.morphologyEx(black, cv2.MORPH_OPEN, np.ones((FILL_SIDE, FILL_SIDE), np.uint8)) > 0


def missing(sample: Sample) -> np.ndarray:
    """[h, w] bool at the sample's full size."""
    if sample.nodata == "black":
        return black_fill(read_photo(sample.photo).pixels)
    from damageseg.formats.geo.chips import declared_data

    return ~declared_data(sample.photo)
