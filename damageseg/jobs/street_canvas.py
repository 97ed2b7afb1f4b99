"""A canvas that keeps the label of everything drawn on it, so that labels and pixels cannot drift apart."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike

WIDTH, HEIGHT = 512, 384  # in scene units, whatever the photo's size
OVERSAMPLING = 2
FRACTION_BITS = 4

Kind = Literal["polygon", "box", "polyline", "mask"]


@dataclass(frozen=True)
class Mark:
    """A labelled shape, in the photo's pixels."""

    label: str
    kind: Kind
    data: np.ndarray  # points [n, 2], or a mask's [h, w] bool
    z_order: int = 0


class Canvas:
    def __init__(self, width: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.size = width, round(width * HEIGHT / WIDTH)
        self.scale = width / WIDTH
        shape = self.size[1] * OVERSAMPLING, width * OVERSAMPLING, 4  # red, green, blue, grain
        self.layers: np.ndarray = np.zeros(shape, np.uint8)
        self.marks: list[Mark] = []

    def fill(self, points: ArrayLike, color: ArrayLike, grain: float = 20, opacity: float = 1) -> None:
        outline, ink = self._fixed(points), _ink(color, grain)
        if opacity == 1:
            cv2.fillPoly(self.layers, [outline], ink, shift=FRACTION_BITS)
            return
        left, top = corner = np.maximum(outline.min(0) >> FRACTION_BITS, 0)
        right, bottom = np.maximum((outline.max(0) >> FRACTION_BITS) + 2, 0)
        if (below := self.layers[top:bottom, left:right]).size:
            above = below.copy()
            cv2.fillPoly(above, [outline - (corner << FRACTION_BITS)], ink, shift=FRACTION_BITS)
            below[:] = cv2.addWeighted(above, opacity, below, 1 - opacity, 0)

    def stroke(self, lines: ArrayLike, color: ArrayLike, weight: float = 0.5, grain: float = 20) -> None:
        """Draw `lines`: [count, points, 2]."""
        ink, thickness = _ink(color, grain), self._thickness(weight)
        cv2.polylines(self.layers, list(self._fixed(lines)), False, ink, thickness, shift=FRACTION_BITS)

    def fade(self, top: ArrayLike, bottom: ArrayLike) -> None:
        """Cover the canvas with a smooth gradient."""
        column = np.linspace(_ink(top, 2), _ink(bottom, 2), len(self.layers)).astype(np.uint8)[:, None]
        self.layers = cv2.resize(column, self.layers.shape[1::-1], interpolation=cv2.INTER_NEAREST)

    def mark(self, label: str, outline: np.ndarray, kind: Kind = "polygon", z_order: int = 0) -> None:
        """Label the part of `outline` that is in view."""
        if len(points := _right_of(-_right_of(-outline, -WIDTH), 0)):
            self.marks.append(Mark(label, kind, (points * self.scale).clip(0, self.size), z_order))

    def trace(self, label: str, line: np.ndarray) -> None:
        self.marks.append(Mark(label, "polyline", (line * self.scale).clip(0, self.size)))

    def brush(self, label: str, lines: ArrayLike, weight: float) -> None:
        """Label what `stroke` covers."""
        cover = np.zeros(self.layers.shape[:2], np.uint8)
        cv2.polylines(
            cover, list(self._fixed(lines)), False, 255, self._thickness(weight), shift=FRACTION_BITS
        )
        if (mask := cv2.resize(cover, self.size, interpolation=cv2.INTER_AREA) > 127).any():
            self.marks.append(Mark(label, "mask", mask))

    def photograph(self) -> np.ndarray:  # [h, w, 3] uint8
        """Add the grain of each surface, uneven light and a colour cast."""
        layers = cv2.resize(self.layers, self.size, interpolation=cv2.INTER_AREA)
        texture = self._noise(300) + 0.7 * self._noise(90) + 0.5 * self._noise(20)
        light = self.rng.uniform(0.88, 1.08) + 0.08 * self._noise(4) + texture * layers[..., 3] / 160
        channels = zip(cv2.split(layers)[:3], self.rng.uniform(0.96, 1.04, 3), strict=True)
        return cv2.merge([cv2.multiply(c, light, scale=cast, dtype=cv2.CV_8U) for c, cast in channels])

    def _noise(self, cells: int) -> np.ndarray:
        coarse = self.rng.random((cells * HEIGHT // WIDTH, cells), np.float32) - 0.5
        return cv2.resize(coarse, self.size, interpolation=cv2.INTER_CUBIC)

    def _fixed(self, points: ArrayLike) -> np.ndarray:
        # OpenCV puts whole numbers at pixel centres, and CVAT at pixel corners.
        pixels = np.multiply(points, self.scale * OVERSAMPLING) - 0.5
        return (pixels * 2**FRACTION_BITS).round().astype(np.int32)

    def _thickness(self, weight: float) -> int:
        return max(1, round(weight * self.scale * OVERSAMPLING))


def _ink(color: ArrayLike, grain: float) -> list[float]:
    return [*np.clip(np.asarray(color), 0, 255).tolist(), grain]


def _right_of(outline: np.ndarray, x: float) -> np.ndarray:
    """Cut a polygon along an upright line. Merely moving its corners would change its slopes."""
    kept = []
    for start, end in zip(outline, np.roll(outline, -1, 0), strict=True):
        if start[0] > x:
            kept.append(start)
        if (start[0] > x) != (end[0] > x):
            kept.append(start + (end - start) * (x - start[0]) / (end[0] - start[0]))
    return np.array(kept).reshape(-1, 2)


def rectangle(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)


def blob(
    rng: np.random.Generator, center: ArrayLike, radii: ArrayLike, ragged: float = 0.25, corners: int = 18
) -> np.ndarray:
    """An ellipse with a torn outline."""
    angles = (np.arange(corners) + rng.random(corners)) * 2 * np.pi / corners
    reach = rng.uniform(1 - ragged, 1 + ragged, (corners, 1))
    return np.asarray(center) + np.stack([np.cos(angles), np.sin(angles)], 1) * reach * np.asarray(radii)


def shrink(points: np.ndarray, factor: float) -> np.ndarray:
    return points.mean(0) + (points - points.mean(0)) * factor


def onto(quad: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Carry `points` [..., 2] from the unit square to a quadrilateral (clockwise from its top left)."""
    u, v = np.split(np.clip(np.asarray(points), 0, 1), 2, -1)
    return (quad[0] * (1 - u) + quad[1] * u) * (1 - v) + (quad[3] * (1 - u) + quad[2] * u) * v


def courses(rows: int, columns: int) -> np.ndarray:
    """The joints of bricks or tiles in the unit square: [lines, 2, 2]."""
    beds = [[(0, row), (columns, row)] for row in range(1, rows)]
    heads = [[(x, row), (x, row + 1)] for row in range(rows) for x in np.arange(0.25 + row % 2 / 2, columns)]
    return np.array(beds + heads) / (columns, rows)
