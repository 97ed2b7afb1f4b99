"""Training windows from tiles. Seen from above, every flip and turn is as true as the tile itself."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import albumentations as A
import cv2
import numpy as np

from damageseg.data.augment import seed_transforms
from damageseg.data.cache import cached, load
from damageseg.data.datasets import TrainingWindows, Window
from damageseg.data.entries import Entry
from damageseg.data.samplers import Draw
from damageseg.data.views import TokenWindows
from damageseg.inference.settings import Settings
from damageseg.inference.windows import grid

GAP = 2  # in a training mask: background in a narrow gap between buildings
GAP_PIXELS = 13  # the widest such gap
COLOUR, ZOOM = 0.2, (0.85, 1.25)


def mark_gaps(mask: np.ndarray) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (GAP_PIXELS, GAP_PIXELS))
    closed = cv2.morphologyEx((mask == 1).view(np.uint8), cv2.MORPH_CLOSE, disc)
    return np.where((closed == 1) & (mask == 0), np.uint8(GAP), mask)


class TileWindows(TrainingWindows):
    """The SegFVG paper's: a random crop, flipped, rotated and recoloured."""

    def __init__(self, entries: Sequence[Entry], settings: Settings) -> None:
        super().__init__(entries, settings, paste=None)
        self.settings, self.reach = settings, settings.stride // 2
        self.transforms = A.Compose(
            [
                A.D4(),
                A.Rotate(45, border_mode=cv2.BORDER_REFLECT, p=0.5),
                A.ColorJitter(COLOUR, COLOUR, COLOUR, hue=0.05, p=0.8),
            ]
        )

    def __getitem__(self, draw: Draw) -> Window:
        (number, *corner), rng = self.index[draw[0]], np.random.default_rng(draw[1])
        entry = self.entries[number]
        slack = np.maximum(np.subtract(entry.size, self.side), 0)
        x, y = np.clip(corner + rng.integers(-self.reach, self.reach + 1, 2), 0, slack)
        pixels, mask = (_cut(path, x, y, self.side, self.settings) for path in (entry.pixels, entry.mask))
        seed_transforms(self.transforms, rng)
        changed = self.transforms(image=pixels, mask=mask)
        return Window(
            changed["image"], mark_gaps(changed["mask"]), np.zeros(2, np.float32), np.empty(0, np.float16)
        )


class TokenTileWindows(TokenWindows):
    def __getitem__(self, draw: Draw) -> Window:
        window = super().__getitem__(draw)
        return window._replace(mask=mark_gaps(window.mask))


def in_pieces(entries: Sequence[Entry], settings: Settings) -> list[Entry]:
    """Tiles cut to the windows that `predict` embeds: tokens depend on how much they see."""

    def piece(entry: Entry, x: int, y: int) -> Entry:
        size = settings.padded(min(entry.size[0], side)), settings.padded(min(entry.size[1], side))
        pixels, mask = (
            cached(kind, (path.stem, x, y, size), partial(_cut, path, x, y, side, settings))
            for kind, path in (("photos", entry.pixels), ("masks", entry.mask))
        )
        return Entry(entry.sample, size, pixels, mask)

    side = settings.window
    return [piece(entry, x, y) for entry in entries for x, y in grid(entry.size, side, side)]


def overhead_view(number: int) -> A.Compose:
    """Eight views in a row are the eight flips and turns."""
    flips = (A.Transpose, A.HorizontalFlip, A.VerticalFlip)
    return A.Compose(
        [
            *(flip(p=number >> bit & 1) for bit, flip in enumerate(flips)),
            A.Affine(
                ZOOM, (-0.1, 0.1), rotate=(-45, 45), keep_ratio=True, border_mode=cv2.BORDER_REFLECT, p=1
            ),
            A.ColorJitter(COLOUR, COLOUR, COLOUR, hue=0.05, p=1),
        ]
    )


def _cut(path: Path, x: int, y: int, side: int, settings: Settings) -> np.ndarray:
    return settings.pad(load(path)[None, y : y + side, x : x + side])[0]
