"""Training on cached tokens. They cannot be augmented, so a few changed views of each photo are embedded."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Protocol

import albumentations as A
import cv2
import numpy as np

from damageseg.data.augment import seed_transforms
from damageseg.data.cache import cached, load
from damageseg.data.datasets import TrainingWindows, Window
from damageseg.data.entries import Entry
from damageseg.data.samplers import Draw
from damageseg.files import digest
from damageseg.inference.settings import Settings
from damageseg.inference.threads import ahead, photo_threads
from damageseg.models.embedder import Embedder
from damageseg.progress import progress

log = logging.getLogger(__name__)

TOKEN_BUDGET = 450_000  # about a minute of embedding on a laptop
ZOOM, COLOUR = (0.8, 1.4), 0.2


def in_whole_patches(settings: Settings, patch: int) -> Settings:
    window, min_side = (max(round(side / patch), 2) * patch for side in (settings.window, settings.min_side))
    return replace(settings, window=window, min_side=min_side, multiple=patch)


def over_whole_photos(settings: Settings) -> Settings:
    """At the learned scale a photo is one window, unless it is a panorama."""
    window = max(settings.working_size((settings.max_side, settings.max_side // 2 or 1)))
    return replace(settings, window=window, stride=window * 7 // 8)


class Views(Protocol):
    key: str  # changes with anything that the views depend on, but for the photo itself
    most: int  # of one photo, by default

    def __call__(self, entry: Entry, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The pixels and mask of this view, at the entry's size."""


class StreetViews:
    """Zoomed and recoloured. Odd ones are mirrored."""

    key, most = digest(ZOOM, COLOUR), 8

    def __call__(self, entry: Entry, number: int) -> tuple[np.ndarray, np.ndarray]:
        transforms = A.Compose(
            [
                A.HorizontalFlip(p=number % 2),
                A.Affine(
                    ZOOM,
                    (-0.1, 0.1),
                    keep_ratio=True,
                    interpolation=cv2.INTER_CUBIC,
                    border_mode=cv2.BORDER_REFLECT,
                    p=1,
                ),
                A.ColorJitter(COLOUR, COLOUR, COLOUR, hue=0.02, p=1),
            ]
        )
        seed_transforms(transforms, np.random.default_rng([int(entry.sample.digest, 16), number]))
        changed = transforms(image=np.load(entry.pixels), mask=np.load(entry.mask))
        return changed["image"], changed["mask"]


def plan_views(pixels: int, views: int | None, embedder: Embedder, most: int) -> tuple[int, int]:
    """For photos with this many pixels in all: the views of each, and the bytes that they take."""
    tokens = pixels // embedder.patch**2
    views = views or int(np.clip(round(TOKEN_BUDGET / tokens), 1, most))
    return views, views * (4 * pixels + 2 * embedder.width * tokens)  # RGB and the mask; float16


def with_views(entries: list[Entry], views: int | None, embedder: Embedder, change: Views) -> list[Entry]:
    pixels = sum(entry.size[0] * entry.size[1] for entry in entries)
    views, _ = plan_views(pixels, views, embedder, change.most)
    log.info("Views of each training photo: %d.", views)
    pairs = list(product(entries, range(views)))
    made = ahead(lambda pair: _view(change, *pair), pairs, photo_threads())
    return list(progress(made, "Making views", len(pairs)))


def _view(change: Views, entry: Entry, number: int) -> Entry:
    """View 0 is the photo itself."""
    if number == 0:
        return entry
    changed, key = cache(lambda: change(entry, number)), (entry.pixels.stem, number, change.key)
    pixels = cached("photos", key, lambda: changed()[0])
    return replace(entry, pixels=pixels, mask=cached("masks", (key, entry.mask.stem), lambda: changed()[1]))


class TokenWindows(TrainingWindows):
    """Windows near those of the grid, cut at patch borders from the pixels, the mask and the tokens."""

    def __init__(self, entries: Sequence[Entry], settings: Settings) -> None:
        super().__init__(entries, settings, paste=None)
        self.patch = settings.multiple

    def __getitem__(self, draw: Draw) -> Window:
        (entry, moved, _), side = self.near(draw), self.side // self.patch
        assert entry.context
        column, row = (moved / self.patch).round().astype(int)
        x, y = column * self.patch, row * self.patch
        box = np.s_[y : y + self.side, x : x + self.side]
        return Window(
            np.array(load(entry.pixels)[box]),
            np.array(load(entry.mask)[box]),
            np.divide((x, y), entry.size, dtype=np.float32),
            np.array(load(entry.context)[row : row + side, column : column + side]),
        )
