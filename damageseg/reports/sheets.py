"""Pictures in a grid, with headings, captions and the colours of the classes."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from damageseg import files
from damageseg.classes import Scheme
from damageseg.formats.photos import resize
from damageseg.reports.plots import shorten

CELL_PIXELS = 384
GAP, LINE, LETTER = 8, 28, 15  # pixels
LETTERS_PER_CELL = 44
FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")


def contact_sheet(
    path: Path,
    rows: Sequence[Sequence[np.ndarray]],
    scheme: Scheme,
    headings: Sequence[str] = (),
    captions: Sequence[str] = (),
) -> None:
    """Draw RGB pictures of any size. `headings` go over the columns and `captions` under the rows."""
    columns, pitch = max(map(len, rows)), CELL_PIXELS + GAP
    heights = [round(CELL_PIXELS * _row_shape(row)) for row in rows]
    lines = bool(headings) + len(captions) + -(-len(scheme) // (2 * columns))
    sheet = Image.new(
        "RGB", (columns * pitch + GAP, sum(heights) + GAP * (len(rows) + 1) + LINE * lines), "white"
    )
    pen, font = ImageDraw.Draw(sheet), ImageFont.truetype(FONT, LETTER)

    def write(x: float, top: int, text: str, letters: int, anchor: str = "mm") -> None:
        pen.text((x, top + LINE // 2), shorten(text, letters), "black", font, anchor)

    for column, heading in enumerate(headings):
        write((column + 0.5) * pitch, GAP, heading, LETTERS_PER_CELL)
    top = GAP + LINE * bool(headings)
    for row, height, caption in zip_longest(rows, heights, captions):
        for column, picture in enumerate(row):
            cell = _fitted(picture, CELL_PIXELS, height)
            sheet.paste(
                cell, (column * pitch + (pitch + GAP - cell.width) // 2, top + (height - cell.height) // 2)
            )
        if caption is not None:
            write(sheet.width / 2, top + height, caption, LETTERS_PER_CELL * columns)
        top += height + GAP + LINE * (caption is not None)
    for index, entry in enumerate(scheme.classes):
        line, place = divmod(index, 2 * columns)
        x, y = GAP + place * pitch // 2, top + line * LINE
        pen.rectangle((x, y + 6, x + LETTER, y + 6 + LETTER), entry.color, "#4d4d4d")
        write(x + LETTER + GAP, y, entry.name, LETTERS_PER_CELL // 2 - 2, "lm")
    with files.atomic(path) as scratch:
        sheet.save(scratch, Image.registered_extensions()[path.suffix], quality=90, compress_level=1)


def _fitted(picture: np.ndarray, width: int, height: int) -> Image.Image:
    """Pillow's own `contain` fails on a strip that it would make under a pixel wide."""
    scale = min(width / picture.shape[1], height / picture.shape[0])
    down, across = (max(round(side * scale), 1) for side in picture.shape[:2])
    return Image.fromarray(resize(picture, (across, down)))


def _row_shape(row: Sequence[np.ndarray]) -> float:
    """Height over width of the row's cells, bounded so that a strip shows and a tower stays short."""
    return float(np.clip(max(picture.shape[0] / picture.shape[1] for picture in row), 0.3, 1.35))
