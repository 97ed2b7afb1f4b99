"""Buildings to grade, and the images from after and before the event in which they are seen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# Rows and columns, which may reach past the image -> RGB uint8 [h, w, 3] and valid bool [h, w].
Reader = Callable[[slice, slice], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Building:
    rings: tuple[np.ndarray, ...]  # outer rings and holes, each [n, 2] x and y in its scene's pixels
    grade: str | None = None  # as the dataset spells it

    @classmethod
    def from_shape(cls, shape: Any, grade: str | None = None) -> "Building":
        """From a shapely Polygon or MultiPolygon in pixels."""
        parts = getattr(shape, "geoms", [shape])
        rings = (ring for part in parts for ring in (part.exterior, *part.interiors))
        return cls(tuple(np.asarray(ring.coords)[:, :2] for ring in rings), grade)

    @property
    def bounds(self) -> np.ndarray:
        """[[left, top], [right, bottom]]."""
        points = np.concatenate(self.rings)
        return np.stack([points.min(0), points.max(0)])


@dataclass(frozen=True)
class Scene:
    """Both images lie on one grid of square pixels, already aligned."""

    after: Reader
    before: Reader | None
    resolution: float  # metres a pixel


def array_reader(pixels: np.ndarray, valid: np.ndarray | None = None) -> Reader:
    """Windows of an image [h, w, 3] that is in memory, or mapped."""

    def read(rows: slice, columns: slice) -> tuple[np.ndarray, np.ndarray]:
        shape = (rows.stop - rows.start, columns.stop - columns.start)
        rgb, inside = np.zeros((*shape, 3), np.uint8), np.zeros(shape, bool)
        top, bottom = np.clip([rows.start, rows.stop], 0, pixels.shape[0])
        left, right = np.clip([columns.start, columns.stop], 0, pixels.shape[1])
        if top < bottom and left < right:
            target = np.s_[
                top - rows.start : bottom - rows.start, left - columns.start : right - columns.start
            ]
            rgb[target] = pixels[top:bottom, left:right]
            inside[target] = True if valid is None else valid[top:bottom, left:right]
        return rgb, inside

    return read
