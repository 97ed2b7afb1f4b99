"""Pictures in a grid, with headings, captions and the colours of the classes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.patches import Patch

from damageseg.classes import Scheme
from damageseg.formats.photos import resize, scaled_size
from damageseg.reports.plots import drawing, shorten

CELL_INCHES = 3.2
CELL_PIXELS = 512
TEXT_INCHES = 0.26
LETTERS_PER_CELL = 44


def contact_sheet(
    path: Path,
    rows: Sequence[Sequence[np.ndarray]],
    scheme: Scheme,
    headings: Sequence[str] = (),
    captions: Sequence[str] = (),
) -> None:
    """Draw RGB pictures of any size. `headings` go over the columns and `captions` under the rows."""
    columns = max(map(len, rows))
    heights = [CELL_INCHES * _row_shape(row) for row in rows]
    legend_columns = min(2 * columns, len(scheme))
    text_lines = bool(headings) + len(captions) + -(-len(scheme) // legend_columns)
    with drawing(path, CELL_INCHES * columns, sum(heights) + TEXT_INCHES * text_lines + 0.2) as figure:
        grid = figure.subplots(len(rows), columns, squeeze=False, height_ratios=heights)
        for axes in grid.flat:
            axes.set(xticks=[], yticks=[], frame_on=False)
        for cells, row in zip(grid, rows, strict=True):
            for axes, picture in zip(cells, row, strict=False):
                axes.imshow(_shrunk(picture))
        for axes, heading in zip(grid[0], headings, strict=False):
            axes.set_title(shorten(heading))
        for cells, caption in zip(grid, captions, strict=False):
            cells[columns // 2].set_xlabel(shorten(caption, LETTERS_PER_CELL * min(columns, 3) // 2 + 20))
        figure.legend(
            [Patch(facecolor=entry.color, edgecolor="0.3") for entry in scheme.classes],
            [shorten(name, LETTERS_PER_CELL // 2) for name in scheme.names],
            loc="outside lower center",
            ncols=legend_columns,
        )


def _row_shape(row: Sequence[np.ndarray]) -> float:
    """Height over width of the row's cells, bounded so that a strip shows and a tower stays short."""
    return float(np.clip(max(picture.shape[0] / picture.shape[1] for picture in row), 0.3, 1.35))


def _shrunk(picture: np.ndarray) -> np.ndarray:
    """Matplotlib would keep every pixel, and resample them as floats."""
    return resize(picture, scaled_size((picture.shape[1], picture.shape[0]), CELL_PIXELS))
