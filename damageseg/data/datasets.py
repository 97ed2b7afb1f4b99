"""What the loaders hand to a model: augmented windows to train on, and whole photos to score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch.utils.data import Dataset

from damageseg.data.augment import Augment
from damageseg.data.balance import pixel_counts
from damageseg.data.cache import load
from damageseg.data.copy_paste import CopyPaste
from damageseg.data.entries import Entry
from damageseg.data.samplers import Draw
from damageseg.formats.photos import Photo
from damageseg.inference.segmenter import Prepared
from damageseg.inference.settings import Settings
from damageseg.inference.windows import grid


class Window(NamedTuple):
    pixels: np.ndarray  # [side, side, 3] uint8
    mask: np.ndarray  # [side, side] uint8
    position: np.ndarray  # x and y of its top-left corner, over the photo's width and height
    context: np.ndarray  # the embedding; empty without an embedder


class TrainingWindows(Dataset[Window]):
    """The cache holds each photo once; a window is a slice of it."""

    def __init__(self, entries: Sequence[Entry], settings: Settings, paste: CopyPaste | None) -> None:
        self.entries, self.side, self.paste = entries, settings.window, paste
        grids = (grid(entry.size, settings.window, settings.stride) for entry in entries)
        self.index = np.array([(number, x, y) for number, corners in enumerate(grids) for x, y in corners])
        self.augment, self.reach = Augment(settings.window), settings.stride // 2

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, draw: Draw) -> Window:
        (number, x, y), rng = self.index[draw[0]], np.random.default_rng(draw[1])
        entry, box = self.entries[number], np.s_[y : y + self.side, x : x + self.side]
        pixels, mask = np.array(load(entry.pixels)[box]), np.array(load(entry.mask)[box])
        if self.paste:
            self.paste(pixels, mask, rng)
        pixels, mask, mirrored = self.augment(pixels, mask, rng)
        width, height = entry.size
        position = np.array([(width - self.side - x if mirrored else x) / width, y / height], np.float32)
        return Window(
            pixels, mask, position, np.load(entry.context) if entry.context else np.empty(0, np.float16)
        )

    def near(self, draw: Draw) -> tuple[Entry, np.ndarray, np.random.Generator]:
        """The drawn window's photo, a random corner near its own, and the generator to go on with."""
        (number, *corner), rng = self.index[draw[0]], np.random.default_rng(draw[1])
        entry = self.entries[number]
        slack = np.maximum(np.subtract(entry.size, self.side), 0)
        return entry, np.clip(corner + rng.integers(-self.reach, self.reach + 1, 2), 0, slack), rng

    def pixel_counts(self, classes: int) -> np.ndarray:  # [windows, classes]
        masks = (load(self.entries[n].mask)[y : y + self.side, x : x + self.side] for n, x, y in self.index)
        return np.array([pixel_counts(mask, classes) for mask in masks])


@dataclass(frozen=True)
class ScoredPhoto:
    index: int
    prepared: Prepared
    truth: np.ndarray


class ScoredPhotos(Dataset[ScoredPhoto]):
    def __init__(self, entries: Sequence[Entry], settings: Settings) -> None:
        self.entries, self.window = entries, settings.window

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> ScoredPhoto:
        entry = self.entries[index]
        photo = Photo(np.load(entry.pixels), entry.sample.size)
        context = np.load(entry.context) if entry.context else None
        if context is not None and context.ndim > 1 and max(entry.size) > self.window:
            context = None  # `predict` would take each window's own tokens
        return ScoredPhoto(index, Prepared(photo, context=context), np.load(entry.mask))
