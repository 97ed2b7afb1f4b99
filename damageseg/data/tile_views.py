"""Views of tiles, for training on cached tokens."""

from collections.abc import Sequence
from functools import partial

import albumentations as A
import cv2
import numpy as np

from damageseg.classes import IGNORE
from damageseg.data.augment import seed_transforms
from damageseg.data.cache import cached, load
from damageseg.data.entries import Entry
from damageseg.data.overhead import cut, disc
from damageseg.files import digest
from damageseg.formats.photos import Size
from damageseg.inference.settings import Settings
from damageseg.inference.windows import grid

ZOOM, ROOF_ZOOM, COLOUR = (0.7, 1.25), (0.5, 1.1), 0.25
LAYERS = (0, 4)  # of pasted roofs on a view, from and to
RIM_PIXELS, SHADE = (2, 6), (0.1, 0.6)


def pieces_of(tile: Size, settings: Settings) -> list[tuple[int, int, Size]]:
    """The corner and size of each window that `predict` would embed: tokens depend on how much they see."""
    side = settings.window
    size = settings.padded(min(tile[0], side)), settings.padded(min(tile[1], side))
    return [(x, y, size) for x, y in grid(tile, side, side)]


def in_pieces(entries: Sequence[Entry], settings: Settings) -> list[Entry]:
    def piece(entry: Entry, x: int, y: int, size: Size) -> Entry:
        pixels, mask = (
            cached(kind, (path.stem, x, y, size), partial(cut, path, x, y, settings.window, settings))
            for kind, path in (("photos", entry.pixels), ("masks", entry.mask))
        )
        return Entry(entry.sample, size, pixels, mask)

    return [piece(entry, *place) for entry in entries for place in pieces_of(entry.size, settings)]


class TileViews:
    """Flipped, turned, zoomed and recoloured, and crowded with the roofs of these tiles.

    Most mapped land has few roofs that nearly touch, too few to learn from how to keep them apart.
    """

    most = 16

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.donors = [entry for entry in entries if (load(entry.mask) == 1).any()]
        sources = [(entry.pixels.stem, entry.mask.stem) for entry in self.donors]
        self.key = digest(sources, ZOOM, ROOF_ZOOM, COLOUR, LAYERS, RIM_PIXELS, SHADE)

    def __call__(self, entry: Entry, number: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([int(entry.pixels.stem, 16), number])
        pixels, mask = _changed(entry, entry.size, ZOOM, 0.1, cv2.BORDER_REFLECT, rng)
        for _ in range(rng.integers(*LAYERS, endpoint=True) if self.donors else 0):
            donor = self.donors[rng.integers(len(self.donors))]
            _paste(pixels, mask, *_changed(donor, entry.size, ROOF_ZOOM, 0.35, cv2.BORDER_CONSTANT, rng), rng)
        return pixels, mask


def _changed(
    entry: Entry,
    size: tuple[int, int],
    zoom: tuple[float, float],
    shift: float,
    border: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    beyond = {"border_mode": border, "fill_mask": IGNORE}
    transforms = A.Compose(
        [
            A.ColorJitter(COLOUR, COLOUR, 2 * COLOUR, hue=0.05, p=1),
            A.HorizontalFlip(),
            A.RandomCrop(size[1], size[0], pad_if_needed=True, **beyond),
            A.Affine(zoom, (-shift, shift), rotate=(-180, 180), keep_ratio=True, p=1, **beyond),
        ]
    )
    seed_transforms(transforms, rng)
    changed = transforms(image=np.load(entry.pixels), mask=np.load(entry.mask))
    return changed["image"], changed["mask"]


def _paste(
    pixels: np.ndarray, mask: np.ndarray, donor: np.ndarray, donor_mask: np.ndarray, rng: np.random.Generator
) -> None:
    """Each roof brings a rim of background: its own surroundings, or a shadow on what lies below."""
    roofs = donor_mask == 1
    rim = cv2.dilate(roofs.view(np.uint8), disc(2 * int(rng.integers(*RIM_PIXELS)) + 1)).view(bool)
    own = roofs | (rim & (donor_mask == 0) & (rng.random() < 0.5))
    layer = np.where(own[..., None], donor, pixels * np.float32(rng.uniform(*SHADE)))
    cover = cv2.GaussianBlur(rim.astype(np.float32), (3, 3), 0)[..., None]
    pixels[:] = cover * layer + (1 - cover) * pixels + 0.5
    mask[rim] = roofs[rim]
