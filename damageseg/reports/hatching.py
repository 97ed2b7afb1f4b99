"""A pattern for each class, so that classes can be told apart without colour vision."""

import io
from functools import cache

import cv2
import numpy as np
from PIL import Image

from damageseg.classes import IGNORE, Scheme
from damageseg.reports.overlay import outlines
from damageseg.reports.pages import data_url

TILE = 24
INK = IGNORE  # the one palette entry that no class has
INK_COLOR = (16, 16, 20)


@cache
def _patterns() -> np.ndarray:  # [patterns, TILE, TILE] bool
    y, x = np.mgrid[:TILE, :TILE]
    rising, falling = (x + y) % TILE < 4, (x - y) % TILE < 4
    level, upright = y % 12 < 2, x % 12 < 2
    radius = np.hypot(x - 11.5, y - 11.5)
    dots, rings = np.hypot(x % 12 - 5.5, y % 12 - 5.5) < 2, abs(radius - 6) < 1.2
    checks, dashes = (x < 6) & (y < 6), (y % 12 < 3) & ((x + y // 12 * 12) % TILE < 10)
    waves, plus = (abs(x - 12) + y) % TILE < 3, (np.minimum(abs(x - 11.5), abs(y - 11.5)) < 1) & (radius < 7)
    clearest = [dots, rising, level, rising | falling, upright, rings, falling, level | upright]
    return np.stack([*clearest, checks, waves, plus, dashes])


def hatched(mask: np.ndarray, scheme: Scheme) -> Image.Image:
    """The mask in its classes' colours and patterns, transparent over the background."""
    height, width = mask.shape
    layer = cv2.threshold(mask, IGNORE - 1, 0, cv2.THRESH_TOZERO_INV)[1]
    patterns = _patterns()
    # One bit a pattern, so that a single pass hatches every class.
    bit_tile = np.tensordot(1 << np.arange(len(patterns)), patterns, 1).astype(np.uint16)
    class_bits = np.append(0, 1 << np.arange(255) % len(patterns)).astype(np.uint16)
    bits = np.tile(bit_tile, (height // TILE + 1, width // TILE + 1))[:height, :width]
    inked = (cv2.bitwise_and(cv2.LUT(layer, class_bits), bits) != 0).view(np.uint8) | outlines(layer)
    cv2.copyTo(np.full_like(layer, INK), inked, layer)
    image = palette_image(layer, scheme)
    image.info["transparency"] = 0
    return image


def palette_image(mask: np.ndarray, scheme: Scheme) -> Image.Image:
    palette = np.full((256, 3), INK_COLOR, np.uint8)
    palette[: len(scheme)] = scheme.palette
    image = Image.fromarray(mask)
    image.putpalette(palette.tobytes())
    return image


def swatch(class_id: int, scheme: Scheme) -> str:
    """One tile of a class's pattern, as a data URL."""
    buffer = io.BytesIO()
    hatched(np.full((TILE, TILE), class_id, np.uint8), scheme).convert("RGBA").save(buffer, "PNG")
    return data_url("png", buffer.getvalue())
