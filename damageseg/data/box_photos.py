"""What the loaders hand to a detector: changed photos to train on, and whole ones to score."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from damageseg.data.cache import load
from damageseg.data.samplers import Draw
from damageseg.formats.boxes import Boxes
from damageseg.formats.photos import Photo, resize
from damageseg.formats.sample import Sample
from damageseg.models.detector_networks import Labels

CROP_CHANCE, SMALLEST_CROP = 0.5, 0.6  # the latter as a share of each side
MIN_VISIBLE = 0.1  # of a box's area; a crop that shows less drops it
CONTRAST, BRIGHTNESS = 0.2, 25


@dataclass(frozen=True)
class BoxedPhoto:
    sample: Sample
    pixels: Path  # in the cache, at the working size
    boxes: Boxes

    def photo(self) -> Photo:
        return Photo(np.load(self.pixels), self.sample.size)


class TrainingPhotos(Dataset[tuple[np.ndarray, Boxes]]):
    """Pixels, and their boxes in shares of the sides."""

    def __init__(self, photos: Sequence[BoxedPhoto]) -> None:
        self.photos = photos

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, draw: Draw) -> tuple[np.ndarray, Boxes]:
        photo, rng = self.photos[draw[0]], np.random.default_rng(draw[1])
        pixels = load(photo.pixels)
        boxes = Boxes(photo.boxes.corners / (photo.sample.size * 2), photo.boxes.classes)
        if rng.random() < CROP_CHANCE:
            pixels, boxes = _cropped(pixels, boxes, rng)
        if rng.random() < 0.5:
            mirrored = boxes.corners[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0)
            pixels, boxes = pixels[:, ::-1], Boxes(mirrored, boxes.classes)
        gain, shift = 1 + rng.uniform(-CONTRAST, CONTRAST), rng.uniform(-BRIGHTNESS, BRIGHTNESS)
        levels = ((np.arange(256) - 128) * gain + 128 + shift).clip(0, 255).astype(np.uint8)
        return levels[pixels], boxes


def _cropped(pixels: np.ndarray, boxes: Boxes, rng: np.random.Generator) -> tuple[np.ndarray, Boxes]:
    """A part of the photo, enlarged to the size of the whole."""
    size = pixels.shape[1], pixels.shape[0]
    sides = np.ceil(rng.uniform(SMALLEST_CROP, 1, 2) * size).astype(int)
    left, top = start = rng.integers(size - sides + 1)
    corners = (boxes.corners * (size * 2) - np.tile(start, 2)) / np.tile(sides, 2)
    whole, inside = Boxes(corners, boxes.classes), Boxes(corners.clip(0, 1), boxes.classes)
    visible = inside.sides.prod(1) >= MIN_VISIBLE * whole.sides.prod(1)
    return resize(pixels[top : top + sides[1], left : left + sides[0]], size), inside[visible]


def padded_batch(items: Sequence[tuple[np.ndarray, Boxes]]) -> tuple[Tensor, Tensor, Labels]:
    """The arguments of `Detector.loss`."""
    height, width = np.max([pixels.shape[:2] for pixels, _ in items], 0)
    batch = np.zeros((len(items), height, width, 3), np.uint8)
    shown, labels = np.zeros(batch.shape[:3], bool), []
    for index, (pixels, boxes) in enumerate(items):
        place = np.s_[index, : pixels.shape[0], : pixels.shape[1]]
        batch[place], shown[place] = pixels, True
        centred = np.hstack([boxes.corners[:, :2] + boxes.sides / 2, boxes.sides])
        labels.append(
            {"class_labels": torch.tensor(boxes.classes - 1), "boxes": torch.tensor(centred).float()}
        )
    return torch.from_numpy(batch), torch.from_numpy(shown), labels
