"""The image files of one predicted photo. They are made from bare pixels, so none holds any EXIF."""

import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from damageseg.classes import Scheme
from damageseg.errors import UserError
from damageseg.files import atomic
from damageseg.formats.photos import read_photo, resize, scaled_size
from damageseg.inference.prediction import Prediction
from damageseg.reports.hatching import hatched, palette_image
from damageseg.reports.overlay import overlay, resize_mask
from damageseg.reports.records import PhotoFiles

MAX_PICTURE_SIDE = 1500
MIN_PICTURE_SIDE = 640  # under this, a larger photo is read again for a sharper picture
MAX_THUMBNAIL_SIDE = 600


def write_pictures(
    folder: Path, files: PhotoFiles, source: Path, pixels: np.ndarray, prediction: Prediction
) -> None:
    picture = _picture(source, pixels, max(prediction.mask.shape))
    _save(palette_image(prediction.mask, prediction.scheme), folder / files.mask, "PNG", compress_level=2)
    write_views(folder, files, picture, prediction.mask, prediction.scheme)


def write_views(
    folder: Path, files: PhotoFiles, picture: np.ndarray, mask: np.ndarray, scheme: Scheme
) -> None:
    """The overlay, and what the report shows."""
    mask = resize_mask(mask, (picture.shape[1], picture.shape[0]))
    drawn = overlay(picture, mask, scheme)
    _save(hatched(mask, scheme), folder / files.layer, "PNG", compress_level=2)
    save_jpeg(drawn, folder / files.overlay, quality=85)
    save_jpeg(picture, folder / files.picture, quality=82)
    save_jpeg(_halved(drawn, MAX_THUMBNAIL_SIDE), folder / files.thumbnail, quality=70)


def _picture(source: Path, pixels: np.ndarray, full_side: int) -> np.ndarray:
    if max(pixels.shape[:2]) < min(MIN_PICTURE_SIDE, full_side):
        halvings = max(0, math.ceil(math.log2(full_side / MAX_PICTURE_SIDE)))
        try:
            return read_photo(source, full_side >> halvings).pixels
        except UserError:  # it was there a moment ago; the small picture will do
            return pixels
    return _halved(pixels, MAX_PICTURE_SIDE)


def _halved(pixels: np.ndarray, max_side: int) -> np.ndarray:
    """Halving has a fast path that other ratios lack."""
    while max(pixels.shape[:2]) > max_side:
        size = (pixels.shape[1], pixels.shape[0])
        pixels = resize(pixels, scaled_size(size, max(size) // 2))
    return pixels


def _save(image: Image.Image, path: Path, kind: str, **options: Any) -> None:
    with atomic(path) as scratch:
        image.save(scratch, kind, **options)


def save_jpeg(pixels: np.ndarray, path: Path, quality: int) -> None:
    _, encoded = cv2.imencode(
        ".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality]
    )
    with atomic(path) as scratch:
        scratch.write_bytes(encoded.data)
