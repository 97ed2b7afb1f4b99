"""Labelled regions, in the coordinates of the upright photo: pixel (0, 0) spans 0..1 on both axes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Box = tuple[float, float, float, float]  # left, top, right, bottom

MAX_COORDINATE = 1e7
EDGES_AT_ONCE = 1024  # bounds the memory that a long, jagged outline takes


def coordinates(values: Any) -> np.ndarray:
    numbers = np.array(values, float)
    if not (np.abs(numbers) <= MAX_COORDINATE).all():
        raise ValueError(f"a coordinate is not a number within {MAX_COORDINATE:,.0f} pixels")
    return numbers


def window(box: Box, xs: np.ndarray, ys: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns of an ascending grid that lie in a box."""
    left, top, right, bottom = box
    return slice(*np.searchsorted(ys, (top, bottom))), slice(*np.searchsorted(xs, (left, right)))


@dataclass(frozen=True, eq=False)
class Shape(ABC):
    label: str
    z_order: int

    @property
    @abstractmethod
    def box(self) -> Box: ...

    @property
    @abstractmethod
    def area(self) -> float: ...

    @abstractmethod
    def covers(self, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        """Which points of an ascending grid within `box` lie inside: [len(ys), len(xs)] bool."""


@dataclass(frozen=True, eq=False)
class Polygon(Shape):
    """The union of its parts, each filled by the even-odd rule."""

    parts: tuple[np.ndarray, ...]  # each [points, 2]

    @classmethod
    def through(cls, label: str, z_order: int, *parts: Any) -> "Polygon":
        return cls(label, z_order, tuple(coordinates(part).reshape(-1, 2) for part in parts))

    @classmethod
    def rectangle(cls, label: str, z_order: int, box: Sequence[Any], degrees: float = 0) -> "Polygon":
        left, top, right, bottom = coordinates(box)
        corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
        if degrees:
            cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
            centre = corners.mean(0)
            corners = (corners - centre) @ [[cos, sin], [-sin, cos]] + centre
        return cls.through(label, z_order, corners)

    @property
    def box(self) -> Box:
        return _bounds(np.concatenate(self.parts))

    @property
    def area(self) -> float:
        return sum(map(_outline_area, self.parts))

    def covers(self, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        inside = np.zeros((len(ys), len(xs)), bool)
        for part in self.parts:
            rows, columns = window(_bounds(part), xs, ys)
            inside[rows, columns] |= _fill(part, xs[columns], ys[rows])
        return inside


def _bounds(points: np.ndarray) -> Box:
    if not len(points):
        return 0, 0, 0, 0
    (left, top), (right, bottom) = points.min(0).tolist(), points.max(0).tolist()
    return left, top, right, bottom


def _outline_area(points: np.ndarray) -> float:
    if len(points) < 3:
        return 0.0
    x, y = (points - points[0]).T
    fan = x[:-1] * y[1:] - x[1:] * y[:-1]
    # The lobes of an even bow tie cancel, though it is far from empty.
    return float(abs(fan.sum()) or np.abs(fan).sum() / 2) / 2


def _fill(points: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """Mark where each edge crosses each row; a point is inside after an odd number of crossings."""
    crossings = np.zeros((len(ys), len(xs) + 1), np.uint8)
    edges = np.hstack([points, np.roll(points, -1, 0)])
    upwards = edges[:, 1] > edges[:, 3]
    edges[upwards] = edges[upwards][:, [2, 3, 0, 1]]  # an edge rounds alike in both directions
    for start in range(0, len(edges), EDGES_AT_ONCE):
        x0, y0, x1, y1 = edges[start : start + EDGES_AT_ONCE].T
        first, last = np.searchsorted(ys, np.stack([y0, y1]))
        spans = last - first
        edge = np.repeat(np.arange(len(spans)), spans)
        rows = np.arange(len(edge)) + (first + spans - spans.cumsum())[edge]
        x = x0[edge] + (ys[rows] - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
        np.bitwise_xor.at(crossings, (rows, np.searchsorted(xs, x)), 1)
    return np.bitwise_xor.accumulate(crossings[:, :-1], axis=1).view(bool)


@dataclass(frozen=True, eq=False)
class Ellipse(Shape):
    cx: float
    cy: float
    rx: float
    ry: float
    degrees: float = 0  # clockwise about the centre

    @property
    def _turn(self) -> tuple[float, float]:
        return math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))

    @property
    def box(self) -> Box:
        cos, sin = self._turn
        across, down = math.hypot(self.rx * cos, self.ry * sin), math.hypot(self.rx * sin, self.ry * cos)
        return self.cx - across, self.cy - down, self.cx + across, self.cy + down

    @property
    def area(self) -> float:
        return math.pi * abs(self.rx * self.ry)

    def covers(self, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        # Each row meets the ellipse in one chord, whose middle slides sideways with the rotation.
        cos, sin = self._turn
        down2 = (self.rx * sin) ** 2 + (self.ry * cos) ** 2
        dy = ys[:, None] - self.cy
        middle = self.cx + dy * (self.rx**2 - self.ry**2) * sin * cos / down2
        half = abs(self.rx * self.ry) * np.sqrt(np.maximum(down2 - dy**2, 0)) / down2
        return (xs >= middle - half) & (xs < middle + half)
