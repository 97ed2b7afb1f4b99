"""The window grid, and the stitcher that joins windows' probabilities into a picture of any size."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Protocol

import numpy as np

from damageseg.formats.photos import Size

# windows [n, h, w, 3] uint8, positions [n, 2] float32 -> probabilities [n, classes, h, w]
Predictor = Callable[[np.ndarray, np.ndarray], np.ndarray]


class WindowSource(Protocol):
    """An array, or anything that reads a window when sliced like one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, window: tuple[slice, slice], /) -> np.ndarray: ...


def origins(length: int, window: int, stride: int) -> list[int]:
    """Window origins spread evenly, flush with both borders, with no gap whatever the stride."""
    slack = length - window
    if slack <= 0:
        return [0]
    steps = max(round(slack / stride), math.ceil(slack / window))
    return np.linspace(0, slack, steps + 1).round().astype(int).tolist()


def grid(size: Size, window: int, stride: int) -> list[tuple[int, int]]:
    """The (x, y) of every window, row by row."""
    return [(x, y) for y, x in product(origins(size[1], window, stride), origins(size[0], window, stride))]


def stitch(
    source: WindowSource, predict: Predictor, window: int, stride: int, batch: int, fade: bool = False
) -> Iterator[np.ndarray]:
    """Yield mean probabilities as finished bands [classes, rows, width], top to bottom.

    Only one row of windows is held at a time. A side shorter than `window` makes a shorter window.
    With `fade`, a window counts for less towards its edges, so that they leave no step in an overlap.
    """
    height, width = source.shape[:2]
    xs, ys = origins(width, window, stride), origins(height, window, stride)
    return stitch_at(source, predict, window, xs, ys, batch, fade)


def stitch_at(
    source: WindowSource,
    predict: Predictor,
    window: int,
    xs: list[int],
    ys: list[int],
    batch: int,
    fade: bool,
) -> Iterator[np.ndarray]:
    """`stitch` with the windows at these origins. The bands span from the first window to the last."""
    height, width = source.shape[:2]
    rows, columns = min(window, height), min(window, width)
    weights = np.outer(_weights(rows, fade), _weights(columns, fade))
    across, down = _coverage(xs, _weights(columns, fade)), _coverage(ys, _weights(rows, fade))
    corners = [(x, y) for y, x in product(ys, xs)]
    left, top, sums = xs[0], ys[0], np.empty(0)
    for start in range(0, len(corners), batch):
        some = corners[start : start + batch]
        windows = np.stack([source[y : y + rows, x : x + columns] for x, y in some])
        positions = (np.array(some) / (width, height)).astype(np.float32)
        for (x, y), probabilities in zip(some, predict(windows, positions), strict=True):
            if len(corners) == 1:
                yield probabilities
                return
            if not sums.size:
                sums = np.zeros((len(probabilities), rows, len(across)), np.float32)
            if finished := y - top:
                yield sums[:, :finished] / np.outer(down[:finished], across)
                sums[:, :-finished] = sums[:, finished:]
                sums[:, -finished:] = 0
                top, down = y, down[finished:]
            sums[:, :, x - left : x - left + columns] += probabilities * weights if fade else probabilities
    yield sums / np.outer(down, across)


def _weights(side: int, fade: bool) -> np.ndarray:
    rising = np.arange(1, side + 1, dtype=np.float32)
    return np.minimum(rising, rising[::-1]) if fade else np.ones_like(rising)


def _coverage(starts: list[int], weights: np.ndarray) -> np.ndarray:
    """The weight of all windows at each pixel along one axis, from the first window on."""
    total = np.zeros(starts[-1] - starts[0] + len(weights), np.float32)
    for start in starts:
        total[start - starts[0] :][: len(weights)] += weights
    return total
