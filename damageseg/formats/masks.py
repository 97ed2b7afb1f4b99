"""Index, palette and colour mask images, and what their values stand for."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from damageseg.classes import IGNORE, Scheme, label_key
from damageseg.errors import UserError
from damageseg.formats.photos import photo_size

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

    @property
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


def value_label(value: int) -> str:
    """The label of a mask value that no labelmap names."""
    return f"value {value}"


def open_mask(path: Path) -> MaskImage:
    photo_size(path)  # refuses what is too large to decode
    try:
        with Image.open(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            return _values(image)
    except (OSError, ValueError, SyntaxError) as error:
        raise UserError(f"{path} cannot be read as a mask: {error}. Export it again.") from error


def _values(image: Image.Image) -> MaskImage:
    if image.mode == "P":
        palette = _pack(np.array(image.getpalette() or [], np.uint8).reshape(-1, 3)).tolist()
        mask = MaskImage(np.asarray(image), palette + [BLACK] * (256 - len(palette)))
        # Optimisers turn a grey mask into a short palette of its greys.
        if len(set(palette)) > 1 and set(palette) <= {BLACK, WHITE}:
            return MaskImage((np.array(mask.palette) // GREY_STEP).astype(np.uint8)[mask.values])
        return mask
    if image.mode in ("1", "LA"):
        return MaskImage(np.asarray(image.convert("L")))
    if len(image.getbands()) == 1:
        return MaskImage(np.asarray(image))
    pixels = np.asarray(image.convert("RGBA"))
    colors, clear = _pack(pixels), pixels[..., 3] == 0
    if clear.any():
        if (colors[~clear] == BLACK).any():
            raise ValueError("it has both black and transparent areas, and either may be the background")
        colors[clear] = BLACK
    return MaskImage(colors, is_rgb=True)


def _pack(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = (pixels[..., channel].astype(np.int32) for channel in range(3))
    return red << 16 | green << 8 | blue


def class_ids(mask: MaskFile, image: MaskImage, scheme: Scheme) -> dict[int, int]:
    """The class id, or IGNORE, of each value that the image holds."""
    legend = mask.labelmap or tuple((entry.name, entry.color) for entry in scheme.classes)
    rows = [scheme.label_ids.get(label_key(label)) for label, _ in legend]
    by_color: dict[int, int | None] = {}
    for (_, color), class_id in zip(legend, rows, strict=True):
        if color and by_color.setdefault(int(color[1:], 16), class_id) != class_id:
            by_color[int(color[1:], 16)] = None  # two classes share it
    by_index = _by_index(mask, scheme, rows, by_color)

    used = image.used
    colors: list[int] = []
    if image.palette and _palette_is_legend(image.palette, used, by_color, bool(mask.labelmap)):
        colors = [image.palette[value] for value in used]
    elif image.is_rgb and (set(used) <= by_color.keys() or image.indexes() is None):
        colors = used
    if colors:
        spare = {BLACK: 0} if not mask.labelmap else {}
        found = [(spare | by_color).get(color) for color in colors]
        if image.palette and used[-1] == IGNORE and found[-1] is None:
            found[-1] = IGNORE
        shown = [f"#{color:06x}" for color in colors]
    else:
        indexes = image.indexes() or []
        found, shown = [by_index.get(index) for index in indexes], [str(index) for index in indexes]
    if strays := [text for text, class_id in zip(shown, found, strict=True) if class_id is None]:
        raise UserError(_undeclared(mask, strays, "colour" if colors else "value", len(legend)))
    return {value: class_id for value, class_id in zip(used, found, strict=True) if class_id is not None}


def _palette_is_legend(
    palette: list[int], used: list[int], by_color: dict[int, int | None], from_labelmap: bool
) -> bool:
    """Whether a palette's colours carry the meaning, or only make its indexes visible."""
    if from_labelmap:
        return any(color % GREY_STEP and color in by_color for color in palette)
    return all(palette[value] in by_color for value in used if value != IGNORE)


def _by_index(
    mask: MaskFile, scheme: Scheme, rows: list[int | None], by_color: dict[int, int | None]
) -> dict[int, int | None]:
    if mask.labelmap:
        greys = {color // GREY_STEP: found for color, found in by_color.items() if not color % GREY_STEP}
        if len(greys) == len(rows) or (mask.binary and WHITE in by_color):
            return {IGNORE: IGNORE} | greys
    else:
        matches = ((re.fullmatch(r"value(\d+)", key), found) for key, found in scheme.label_ids.items())
        if named := {int(match[1]): found for match, found in matches if match}:
            return {0: 0, IGNORE: None if mask.binary else IGNORE} | named
    if mask.binary:
        return {0: rows[0], 255: rows[1] if len(rows) == 2 else None}
    return dict(enumerate(rows)) | {IGNORE: IGNORE}


def _undeclared(mask: MaskFile, strays: list[str], kind: str, declared: int) -> str:
    source = "labelmap.txt" if mask.labelmap else "the class scheme"
    if mask.binary and kind == "value":
        return (
            f"{mask.path} and the other masks hold only 0 and 255, which makes two classes, but {source} "
            f"has {declared}. Declare two classes, or use the class scheme `auto` without a labelmap.txt."
        )
    listed = ", ".join(strays[:8]) + (f" and {len(strays) - 8:,} more" if len(strays) > 8 else "")
    return (
        f"{mask.path} holds the {kind}{'s' * (len(strays) > 1)} {listed}, for which {source} declares no "
        "single class. Declare each in labelmap.txt, or mend the mask: smoothing and JPEG add stray values."
    )
