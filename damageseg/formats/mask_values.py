"""Which class each value or colour of a mask image stands for."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from damageseg.classes import IGNORE, Scheme, label_key
from damageseg.errors import UserError
from damageseg.formats.masks import BLACK, GREY_STEP, WHITE, MaskFile, MaskImage, open_mask

Ids = dict[int, int | None]  # None: it stands for no single class


def value_label(value: int) -> str:
    """The label of a mask value that no labelmap names."""
    return f"value {value}"


def value_labels(masks: Sequence[MaskFile]) -> set[str]:
    """Masks without a labelmap declare nothing, so `auto` has to look at all of them."""

    def labels(mask: MaskFile) -> list[str]:
        try:
            values = open_mask(mask.path).indexes()
        except UserError:  # reported when it is painted
            return []
        if values is None:
            raise UserError(
                f"{mask.path} is a colour mask, and nothing declares its colours. Add a labelmap.txt with "
                "rows like `crack:128,0,0::`, or give a classes file with these colours."
            )
        return [value_label(value) for value in values if value != IGNORE or mask.binary]

    with ThreadPoolExecutor(4) as pool:
        return {label for found in pool.map(labels, [m for m in masks if not m.labelmap]) for label in found}


def class_ids(mask: MaskFile, image: MaskImage, scheme: Scheme) -> dict[int, int]:
    """The class id, or IGNORE, of each value that the image holds."""
    legend = mask.labelmap or tuple((entry.name, entry.color) for entry in scheme.classes)
    rows = [scheme.label_ids.get(label_key(label)) for label, _ in legend]
    by_color: Ids = {}
    for (_, color), class_id in zip(legend, rows, strict=True):
        if color and by_color.setdefault(int(color[1:], 16), class_id) != class_id:
            by_color[int(color[1:], 16)] = None
    if not mask.labelmap and (numbered := _numbered_labels(scheme)):
        by_index, by_color = {0: 0, IGNORE: None if mask.binary else IGNORE} | numbered, {}
    else:
        by_index = _by_index(mask, rows, by_color)
    if not mask.labelmap:
        by_color.setdefault(BLACK, 0)

    if colors := _meaningful_colors(mask, image, by_color):
        found = [by_color.get(color) for color in colors]
        if (
            image.palette
            and image.used[-1] == IGNORE
            and (found[-1] is None or image.palette.count(colors[-1]) > 1)
        ):
            found[-1] = by_index[IGNORE]
        shown = [f"#{color:06x}" for color in colors]
    else:
        indexes = image.indexes() or []
        found, shown = [by_index.get(index) for index in indexes], [str(index) for index in indexes]
    if strays := [text for text, class_id in zip(shown, found, strict=True) if class_id is None]:
        raise UserError(_undeclared(mask, strays, "colour" if colors else "value", len(legend)))
    return {
        value: class_id for value, class_id in zip(image.used, found, strict=True) if class_id is not None
    }


def _numbered_labels(scheme: Scheme) -> Ids:
    matches = (
        (re.fullmatch(r"value(\d{1,10})", key), class_id) for key, class_id in scheme.label_ids.items()
    )
    return {int(match[1]): class_id for match, class_id in matches if match}


def _by_index(mask: MaskFile, rows: list[int | None], by_color: Ids) -> Ids:
    greys = {color // GREY_STEP: class_id for color, class_id in by_color.items() if not color % GREY_STEP}
    if mask.labelmap and (len(greys) == len(rows) or (mask.binary and WHITE in by_color)):
        return {IGNORE: IGNORE} | greys
    if mask.binary:
        return {0: rows[0], 255: rows[1] if len(rows) == 2 else None}
    return dict(enumerate(rows)) | {IGNORE: IGNORE}


def _meaningful_colors(mask: MaskFile, image: MaskImage, by_color: Ids) -> list[int]:
    """The colour of each used value, or nothing where colours only make the numbers visible."""
    if not image.palette:
        by_its_colors = image.is_rgb and (set(image.used) <= by_color.keys() or image.indexes() is None)
        return image.used if by_its_colors else []
    drawn = [image.palette[index] for index in image.used if index != IGNORE]
    leading = image.palette[: max((index for index in image.used if index != IGNORE), default=0) + 1]
    all_declared = set(drawn) <= by_color.keys() and len(set(leading)) == len(leading)
    from_labelmap = mask.labelmap and any(color % GREY_STEP and color in by_color for color in image.palette)
    return [image.palette[index] for index in image.used] if all_declared or from_labelmap else []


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
