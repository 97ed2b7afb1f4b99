"""Cutting a building out of its scene, in one way for training, scoring and grading."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from damageseg.formats.geo.buildings import Building, Reader, Scene

BLACK = 10  # the paper counts a pixel this dark as empty
MAX_EMPTY = 0.01
SEARCH_STEP = 10  # pixels between the places that a crop may move to
SUBPIXEL_BITS = 4
MAX_EXTENT = 2048  # of a larger building, the middle is seen
SAME_SCALE = 0.15  # xBD's tiles differ by less, and keep their own pixels as in the paper


class Crop(NamedTuple):
    images: np.ndarray  # [after and perhaps before, side, side, 3] uint8
    outline: np.ndarray  # [side, side] uint8, 255 inside the building


@dataclass(frozen=True)
class Framing:
    """Lengths are in pixels at `resolution`."""

    side: int  # of what the network sees
    span: int  # of the ground that a crop covers; with `context`, the least
    context: float  # above 0, a crop spans this many times its building's length
    jitter: int  # how far a crop may move off its building's centroid
    before: bool  # whether the earlier image is cropped too
    resolution: float  # metres a pixel

    def window(self, building: Building, resolution: float) -> tuple[int, int, int]:
        """The left, top and side of all that a building's crops can cover, in pixels of so many metres."""
        bounds, reach = building.bounds, self._pixels(self.jitter, resolution)
        fitting = round(self.context * (bounds[1] - bounds[0]).max())
        extent = min(max(self._pixels(self.span, resolution), fitting, 1), MAX_EXTENT)
        centre = bounds.mean(0) if self.context else centroid(building)
        left, top = np.floor(centre - extent / 2 + 0.5).astype(int).tolist()
        return left - reach, top - reach, extent + 2 * reach

    def _pixels(self, length: int, resolution: float) -> int:
        scale = self.resolution / resolution
        return length if abs(scale - 1) < SAME_SCALE else round(length * scale)

    def readers(self, scene: Scene) -> list[Reader]:
        return [scene.after, scene.before] if self.before and scene.before else [scene.after]

    def crop(self, scene: Scene, building: Building, rng: np.random.Generator | None = None) -> Crop:
        """With `rng`, at a random place within the jitter."""
        left, top, size = self.window(building, scene.resolution)
        reach = self._pixels(self.jitter, scene.resolution)
        extent = size - 2 * reach
        windows = [read(slice(top, top + size), slice(left, left + size)) for read in self.readers(scene)]
        x, y = _clear_place(*windows[0], extent, reach, rng) if reach else (0, 0)
        if self.context:  # black would outweigh the building
            windows = [(_filled(rgb, valid), valid) for rgb, valid in windows]
        blend = cv2.INTER_AREA if extent > self.side else cv2.INTER_CUBIC
        images = [
            cv2.resize(rgb[y : y + extent, x : x + extent], (self.side, self.side), interpolation=blend)
            for rgb, _ in windows
        ]
        return Crop(np.stack(images), draw_outline(building, (left + x, top + y), extent, self.side))


def in_batches(crops: Iterable[Crop], batch: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The stacked images and outlines of `batch` crops at a time."""
    crops = iter(crops)
    while some := list(islice(crops, batch)):
        yield np.stack([crop.images for crop in some]), np.stack([crop.outline for crop in some])


def crop_batches(
    framing: Framing, scene: Scene, buildings: Iterable[Building], batch: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return in_batches((framing.crop(scene, building) for building in buildings), batch)


def centroid(building: Building) -> np.ndarray:
    """Of its largest ring."""
    origin = building.bounds[0]  # OpenCV works in float32, which is coarse far from 0
    rings = (cv2.moments((ring - origin).astype(np.float32)) for ring in building.rings)
    moments = max(rings, key=lambda each: each["m00"])
    if not moments["m00"]:
        return building.bounds.mean(0)
    return origin + np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def draw_outline(building: Building, corner: tuple[int, int], extent: int, side: int) -> np.ndarray:
    """The square of `extent` pixels at `corner`, drawn `side` wide: 255 inside the building."""
    rings = [((ring - corner) * side / extent - 0.5) * 2**SUBPIXEL_BITS for ring in building.rings]
    blank = np.zeros((side, side), np.uint8)
    return cv2.fillPoly(blank, [ring.round().astype(np.int32) for ring in rings], [255], shift=SUBPIXEL_BITS)


def _filled(rgb: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """With the mean colour where there is no data."""
    if valid.all():
        return rgb
    return np.where(valid[..., None], rgb, np.array(cv2.mean(rgb, valid.view(np.uint8))[:3], np.uint8))


def _clear_place(
    rgb: np.ndarray, valid: np.ndarray, extent: int, reach: int, rng: np.random.Generator | None
) -> tuple[int, int]:
    """Where in this window a crop starts: the first choice, or if that is too empty, the least empty."""
    empty = ~valid | (cv2.inRange(rgb, (0,) * 3, (BLACK,) * 3) > 0)
    sums = cv2.integral(empty.view(np.uint8))
    steps = np.arange(-(reach // SEARCH_STEP), reach // SEARCH_STEP + 1) * SEARCH_STEP
    moves = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    first = np.zeros(2, int)
    if rng:
        length, angle = reach * math.sqrt(rng.random()), rng.uniform(0, math.tau)
        first = (length * np.array([math.cos(angle), math.sin(angle)])).astype(int)
    moves = np.vstack([first, moves[np.hypot(*moves.T) <= reach]])
    x, y = (moves + reach).T
    counts = sums[y + extent, x + extent] - sums[y, x + extent] - sums[y + extent, x] + sums[y, x]
    best = 0 if counts[0] <= MAX_EMPTY * extent**2 else np.lexsort([np.hypot(*(moves - first).T), counts])[0]
    return int(x[best]), int(y[best])
