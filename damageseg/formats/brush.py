"""A region given pixel by pixel, as run lengths."""

from dataclasses import dataclass, replace

import numpy as np

from damageseg.formats.shapes import Box, Shape


@dataclass(frozen=True, eq=False)
class Brush(Shape):
    """Run lengths inside a box of whole pixels, background first."""

    runs: np.ndarray
    left: int
    top: int
    width: int
    height: int
    by_column: bool = False

    def __post_init__(self) -> None:
        if min(self.width, self.height) < 0 or (self.runs < 0).any():
            raise ValueError("a brush mask has a negative size or run length")
        if self.runs.sum(dtype=float) != self.width * self.height:  # integers could wrap around
            raise ValueError(f"a brush mask's run lengths do not fill its {self.width} × {self.height} box")

    @property
    def box(self) -> Box:
        return self.left, self.top, self.left + self.width, self.top + self.height

    @property
    def area(self) -> float:
        return float(self.runs[1::2].sum())

    def trimmed(self) -> "Brush":
        """The same pixels in the smallest box that holds them."""
        length = self.height if self.by_column else self.width
        ends = self.runs.cumsum()
        filled = (np.arange(len(ends)) % 2 == 1) & (self.runs > 0)
        if not filled.any():
            return self
        lines, places = np.divmod(
            np.stack([ends - self.runs, ends - 1], 1)[filled], length
        )  # [runs, first and last]
        wraps = (lines[:, 0] != lines[:, 1]).any()
        start, stop = (0, length) if wraps else (int(places.min()), int(places.max()) + 1)
        first, count = int(lines[0, 0]), int(lines[-1, 1] - lines[0, 0]) + 1
        changes = (lines - first) * (stop - start) + places - start + [0, 1]
        runs = np.diff(changes.ravel(), prepend=0, append=count * (stop - start))
        left, top, width, height = (
            (first, start, count, stop - start) if self.by_column else (start, first, stop - start, count)
        )
        return replace(self, runs=runs, left=self.left + left, top=self.top + top, width=width, height=height)

    def covers(self, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        columns, rows = xs.astype(int) - self.left, ys.astype(int) - self.top
        if self.by_column:
            return self._sample(columns, rows, self.height).T
        return self._sample(rows, columns, self.width)

    def _sample(self, lines: np.ndarray, places: np.ndarray, length: int) -> np.ndarray:
        """Move each run's end onto the grid, so that nothing is ever expanded to the box's own size."""
        lines, line_of = np.unique(lines, return_inverse=True)
        end_line, end_place = np.divmod(self.runs.cumsum(), length)
        before = np.searchsorted(lines, end_line)
        within = np.isin(end_line, lines) * np.searchsorted(places, end_place)
        runs = np.diff(before * len(places) + within, prepend=0)
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(len(lines), len(places))[line_of]
