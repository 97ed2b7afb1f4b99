"""Index, palette and colour mask images."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from damageseg.errors import UserError
from damageseg.formats.photos import open_photo, upright

BLACK, WHITE = 0, 0xFFFFFF
GREY_STEP = 0x010101


@dataclass(frozen=True)
class MaskFile:
    path: Path
    labelmap: tuple[tuple[str, str | None], ...] = ()  # label and "#rrggbb"; a row's position is its index
    binary: bool = False  # the dataset's masks hold only 0 and 255, so 255 is a class


@dataclass(frozen=True)
class MaskImage:
    values: np.ndarray  # [h, w] grey values, palette indexes or 0xRRGGBB
    palette: list[int] | None = None
    is_rgb: bool = False

    @cached_property
    def used(self) -> list[int]:
        # Masks are flat, so the values that start a run are far fewer than the pixels.
        flat = self.values.ravel()
        return np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0])).tolist()

    def indexes(self) -> list[int] | None:
        """The numbers that it holds, or None where it holds colours."""
        if not self.is_rgb:
            return self.used
        used = self.used
        return None if any(color % GREY_STEP for color in used) else [color // GREY_STEP for color in used]


def open_mask(path: Path) -> MaskImage:
    with open_photo(path) as image:
        return _values(upright(image), path)


def _values(image: Image.Image, path: Path) -> MaskImage:
    if image.mode == "P":
        palette = _pack(np.array(image.getpalette() or [], np.uint8).reshape(-1, 3)).tolist()
        mask = MaskImage(np.asarray(image), palette + [BLACK] * (256 - len(palette)))
        # Optimisers turn a grey mask into a short palette of its greys.
        if len(set(palette)) > 1 and set(palette) <= {BLACK, WHITE}:
            return MaskImage((np.array(mask.palette) // GREY_STEP).astype(np.uint8)[mask.values])
        return mask
    if image.mode in ("1", "LA"):
        return MaskImage(np.asarray(image.convert("L")))
    if image.mode == "F":
        if (np.asarray(image) % 1 != 0).any():
            raise UserError(f"{path} holds fractions, and a mask holds whole numbers. Round them.")
        image = image.convert("I")
    if len(image.getbands()) == 1:
        return MaskImage(np.asarray(image))
    pixels = np.asarray(image.convert("RGBA"))
    colors, clear = _pack(pixels), pixels[..., 3] == 0
    if clear.any():
        if (colors[~clear] == BLACK).any():
            raise UserError(
                f"{path} has black and transparent areas, and either may be the background. "
                "Save it without transparency."
            )
        colors[clear] = BLACK
    return MaskImage(colors, is_rgb=True)


def _pack(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    return red << 16 | green << 8 | blue
