"""Training windows from tiles. Seen from above, every flip and turn is as true as the tile itself."""

from collections.abc import Sequence
from pathlib import Path

import albumentations as A
import cv2
import numpy as np

from damageseg.data.augment import seed_transforms
from damageseg.data.cache import load
from damageseg.data.datasets import TrainingWindows, Window
from damageseg.data.entries import Entry
from damageseg.data.samplers import Draw
from damageseg.data.views import TokenWindows
from damageseg.inference.settings import Settings

GAP = 2  # in a training mask: background in a narrow gap between buildings
GAP_PIXELS = 13  # the widest such gap
COLOUR = 0.2


def disc(side: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def mark_gaps(mask: np.ndarray) -> np.ndarray:
    closed = cv2.morphologyEx((mask == 1).view(np.uint8), cv2.MORPH_CLOSE, disc(GAP_PIXELS))
    return np.where((closed == 1) & (mask == 0), np.uint8(GAP), mask)


class TileWindows(TrainingWindows):
    """The SegFVG paper's: a random crop, flipped, rotated and recoloured."""

    def __init__(self, entries: Sequence[Entry], settings: Settings) -> None:
        super().__init__(entries, settings, paste=None)
        self.settings = settings
        self.transforms = A.Compose(
            [
                A.D4(),
                A.Rotate(45, border_mode=cv2.BORDER_REFLECT, p=0.5),
                A.ColorJitter(COLOUR, COLOUR, COLOUR, hue=0.05, p=0.8),
            ]
        )

    def __getitem__(self, draw: Draw) -> Window:
        entry, (x, y), rng = self.near(draw)
        pixels, mask = (cut(path, x, y, self.side, self.settings) for path in (entry.pixels, entry.mask))
        seed_transforms(self.transforms, rng)
        changed = self.transforms(image=pixels, mask=mask)
        return Window(
            changed["image"], mark_gaps(changed["mask"]), np.zeros(2, np.float32), np.empty(0, np.float16)
        )


class TokenTileWindows(TokenWindows):
    def __getitem__(self, draw: Draw) -> Window:
        window = super().__getitem__(draw)
        return window._replace(mask=mark_gaps(window.mask))


def cut(path: Path, x: int, y: int, side: int, settings: Settings) -> np.ndarray:
    return settings.pad(load(path)[None, y : y + side, x : x + side])[0]
