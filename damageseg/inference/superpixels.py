"""Snap a mask to the photo's own edges: each superpixel takes the class that dominates it."""

import numpy as np
import psutil

from damageseg.errors import UserError

SCALE, SIGMA, MIN_SIZE = 300, 0.9, 50
MAJORITY = 0.45
BYTES_PER_PIXEL = 120  # for a pattern whose edges all cost the same; photos take half of that
MAX_PIXELS = 2**30  # four edges a pixel are numbered in 32 bits


def superpixels(pixels: np.ndarray) -> np.ndarray:
    """[h, w, 3] uint8 -> [h, w] int32 region ids, numbered from 0 in reading order."""
    from damageseg.inference.felzenszwalb import felzenszwalb  # numba is slow to import

    return felzenszwalb(pixels, SCALE, SIGMA, MIN_SIZE)


def vote(mask: np.ndarray, regions: np.ndarray, classes: int) -> np.ndarray:
    """A region takes its most frequent class if that covers `MAJORITY` of it, and else stays as it is."""
    ballots = np.multiply(regions, classes, dtype=np.intp)
    ballots += mask
    votes = np.bincount(ballots.ravel(), minlength=(int(regions.max()) + 1) * classes).reshape(-1, classes)
    decided = votes.max(1) >= MAJORITY * votes.sum(1)
    outcome = np.where(decided[:, None], votes.argmax(1)[:, None], np.arange(classes))  # [regions, classes]
    return outcome.astype(mask.dtype).ravel()[ballots]


def check_fits(size: tuple[int, int]) -> None:
    """Refuse a (width, height) whose superpixels would exhaust this machine's memory."""
    width, height = size
    need = width * height * BYTES_PER_PIXEL
    room = min(psutil.virtual_memory().available // BYTES_PER_PIXEL, MAX_PIXELS)
    if width * height > room:
        raise UserError(
            f"Superpixels for {width} × {height} pixels need up to {need / 1e9:.1f} GB "
            f"of memory, and this machine has room for {room / 1e6:.0f} megapixels. "
            "Pass --superpixels false, or scale the photo down with --max_side."
        )
