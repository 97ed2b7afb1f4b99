"""Photos as they come, turned into upright 8-bit RGB."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from damageseg.errors import UserError

Size = tuple[int, int]  # width, height

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".heic", ".heif", ".bmp"}
)
MAX_PIXELS = 250_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "HEIF", "BMP")

UPRIGHT = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()
# Pillow's own limit would refuse a 200 MP phone photo. Past ours, `open_photo` gives the message.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.simplefilter("ignore", Image.DecompressionBombWarning)
# Of damaged tags, with no file name. The pixels are read without them, or `open_photo` gives the message.
warnings.filterwarnings("ignore", module=r"PIL\.(Tiff|Jpeg)ImagePlugin")
logging.getLogger("PIL.TiffImagePlugin").disabled = True


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray  # [height, width, 3] uint8, at the working size
    size: Size  # the full upright size

    @classmethod
    def from_array(cls, array: np.ndarray) -> "Photo":
        """From grey, RGB or RGBA pixels of 8 or 16 bits."""
        pixels = _rgb(np.asarray(array))
        return cls(pixels, (pixels.shape[1], pixels.shape[0]))


def scaled_size(size: Size, max_side: int) -> Size:
    """Shrink so that the longer side is at most `max_side`; 0 keeps the size."""
    if not 0 < max_side < max(size):
        return size
    width, height = (max(1, round(side * max_side / max(size))) for side in size)
    return width, height


def resize(pixels: np.ndarray, size: Size) -> np.ndarray:
    """Average areas when shrinking, so that thin lines fade evenly; interpolate when enlarging."""
    height, width = pixels.shape[:2]
    if (width, height) == size:
        return pixels
    shrinks = size[0] <= width and size[1] <= height
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


@contextmanager
def open_photo(path: Path) -> Iterator[Image.Image]:
    """Open without decoding. Whatever goes wrong with the file inside the block is a UserError."""
    too_large = f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down or cut it up."
    try:
        with path.open("rb") as file, Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UserError(too_large)
            yield image
    except Image.DecompressionBombError as error:
        raise UserError(too_large) from error
    except UnidentifiedImageError as error:
        raise UserError(
            f"{path} is damaged, or is not a JPEG, PNG, TIFF, WebP, HEIC or BMP photo."
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise UserError(f"{path} cannot be read: {cause}. Copy it again from its source.") from error


def photo_size(path: Path) -> Size:
    """The upright size, from the header alone."""
    with open_photo(path) as image:
        return _turned(image.size, _orientation(image))


def read_photo(path: Path, max_side: int = 0) -> Photo:
    return read_resized(path, lambda size: scaled_size(size, max_side))


def read_resized(path: Path, resized: Callable[[Size], Size]) -> Photo:
    """`resized` gives the size wanted, from the full upright one."""
    with open_photo(path) as image:
        orientation = _orientation(image)
        size = _turned(image.size, orientation)
        if image.format in ("JPEG", "MPO"):  # these decode at 1/2, 1/4 or 1/8 for a part of the cost
            image.draft(None, _turned(resized(size), orientation))
        # Turning comes before resizing, whose rounding is not the same in every direction.
        array = _array(upright(image))
    pixels = resize(_rgb(array), resized(size))
    return Photo(np.require(pixels, requirements="W"), size)


def upright(image: Image.Image) -> Image.Image:
    """`ImageOps.exif_transpose` also rewrites the EXIF, and fails where any tag of that is damaged."""
    orientation = _orientation(image)
    return image.transpose(UPRIGHT[orientation]) if orientation in UPRIGHT else image


def header_exif(image: Image.Image) -> Image.Exif:
    return Image.Image.getexif(image)  # the override for PNG would decode every pixel first


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these itself, and reports their upright size
        return 1
    orientation = header_exif(image).get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in UPRIGHT else 1


def _turned(size: Size, orientation: int) -> Size:
    return (size[1], size[0]) if orientation >= 5 else size


def _array(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I;16"):  # `convert` would clip these to white
        return np.asarray(image).astype(np.uint16)
    if image.mode in ("I", "F"):
        raise ValueError("its pixels are signed or have 32 bits, and photos have 8 or 16")
    if image.mode in ("RGB", "RGBA", "L"):
        return np.asarray(image)
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _rgb(array: np.ndarray) -> np.ndarray:
    channels = {2: 1, 3: array.shape[-1] if array.ndim else 0}.get(array.ndim)
    if channels not in (1, 3, 4) or array.dtype not in (np.uint8, np.uint16) or not array.size:
        raise UserError(
            "A photo must be a uint8 or uint16 array of [height, width] or [height, width, 1, 3 or 4], "
            f"not {array.dtype} of {list(array.shape)}."
        )
    if array.dtype == np.uint16:
        array = (array >> 8).astype(np.uint8)
    array = np.ascontiguousarray(array)
    if channels == 3:
        return array
    return cv2.cvtColor(array, cv2.COLOR_GRAY2RGB if channels == 1 else cv2.COLOR_RGBA2RGB)
