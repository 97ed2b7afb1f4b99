"""From a photo to its mask. Validation, `predict`, bundles and `damageseg.load` all come through here."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from damageseg.classes import Scheme
from damageseg.formats.photos import Photo, Size, photo_size
from damageseg.formats.sample import Sample
from damageseg.inference.prediction import Prediction
from damageseg.inference.settings import Settings
from damageseg.inference.superpixels import check_fits, superpixels, vote
from damageseg.inference.windows import stitch


class Engine(Protocol):
    """Whatever runs the network: torch, or a bundle's runtime."""

    batch: int  # windows in one call

    def scene(self, pixels: np.ndarray) -> np.ndarray | None:
        """The embedding that all windows of a photo share, for networks that take one."""

    def __call__(self, windows: np.ndarray, positions: np.ndarray, context: np.ndarray | None) -> np.ndarray:
        """A `windows.Predictor`, given the photo's embedding."""


@dataclass(frozen=True)
class Prepared:
    """The work on a photo that needs no network, and so can be done ahead in another thread."""

    photo: Photo
    regions: np.ndarray | None = None  # superpixels
    context: np.ndarray | None = None  # its embedding, where a cache has it


def prepare(source: str | Path | np.ndarray | Sample, settings: Settings) -> Prepared:
    if not settings.superpixels:
        return Prepared(settings.read(source))
    if isinstance(source, Sample):
        check_fits(settings.size_of(source))
    else:
        size = source.shape[1::-1] if isinstance(source, np.ndarray) else photo_size(Path(source))
        check_fits(settings.working_size((size[0], size[1])))
    photo = settings.read(source)
    return Prepared(photo, superpixels(photo.pixels))


@dataclass(frozen=True)
class Classified:
    """The network's answer at the working size."""

    mask: np.ndarray
    levels: np.ndarray | None  # probabilities as [classes, h, w] uint8, kept where the mask must be resized
    uncertainty: float


@dataclass(frozen=True)
class Segmenter:
    engine: Engine
    scheme: Scheme
    settings: Settings

    def predict(self, photo: str | Path | np.ndarray | Prepared) -> Prediction:
        """Segment a photo file, or an upright [height, width, 3] RGB array."""
        prepared = photo if isinstance(photo, Prepared) else prepare(photo, self.settings)
        return self.finish(self.classify(prepared), prepared.photo.size, prepared.regions)

    def probabilities(
        self, windows: np.ndarray, positions: np.ndarray, context: np.ndarray | None = None
    ) -> np.ndarray:
        """A `windows.Predictor` for windows of any size: one that the network cannot take is mirrored out."""
        rows, columns = windows.shape[1:3]
        return self.engine(self.settings.pad(windows), positions, context)[:, :, :rows, :columns]

    def classify(self, prepared: Prepared) -> Classified:
        pixels = prepared.photo.pixels
        context = self.engine.scene(pixels) if prepared.context is None else prepared.context
        predict = partial(self.probabilities, context=context)
        shape = pixels.shape[:2]
        mask = np.empty(shape, np.uint8)
        levels = (
            None if shape[::-1] == prepared.photo.size else np.empty((len(self.scheme), *shape), np.uint8)
        )
        top, certainty = 0, 0.0
        windows = self.settings.window, self.settings.stride, self.engine.batch
        for band in stitch(pixels, predict, *windows, fade=bool(self.settings.zoom)):
            rows = slice(top, top := top + band.shape[1])
            mask[rows], best = winner(band)
            certainty += cv2.sumElems(best)[0]
            if levels is not None:
                levels[:, rows] = band * 255 + 0.5
        return Classified(mask, levels, 1 - certainty / mask.size)

    def finish(self, classified: Classified, size: Size, regions: np.ndarray | None) -> Prediction:
        """Refine by superpixels, if given, and bring the mask to the photo's full size."""
        mask = classified.mask if regions is None else vote(classified.mask, regions, len(self.scheme))
        if classified.levels is not None:
            # Resizing each class's plane, and not the ids, keeps slanted edges smooth.
            voted = ((mask == index) * np.uint8(255) for index in range(len(self.scheme)))
            planes = classified.levels if regions is None else voted
            mask, _ = winner(cv2.resize(plane, size, interpolation=cv2.INTER_LINEAR) for plane in planes)
        return Prediction(mask, self.scheme, classified.uncertainty)


def winner(planes: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The argmax and maximum across planes, one plane at a time: far quicker than numpy's strided argmax."""
    planes = iter(planes)
    best = next(planes).copy()
    ids = np.zeros(best.shape, np.uint8)
    for index, plane in enumerate(planes, 1):
        np.maximum(ids, (plane > best).view(np.uint8) * np.uint8(index), out=ids)
        np.maximum(best, plane, out=best)
    return ids, best
