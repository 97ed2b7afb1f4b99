"""From one photo's prompts to its mask."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from damageseg.classes import Scheme
from damageseg.data.cache import cached
from damageseg.files import file_digest
from damageseg.formats.paint import paint
from damageseg.formats.photos import Photo
from damageseg.formats.sample import Sample
from damageseg.formats.shapes import Polygon, Shape
from damageseg.models.detector import Finder
from damageseg.models.sam import Sam
from damageseg.weak.cutouts import Cutout
from damageseg.weak.inputs import WeakPhoto, rectangles
from damageseg.weak.points import PointFinder


@dataclass(frozen=True)
class Answered:
    """A photo's shapes once SAM has answered its prompts."""

    filled: Sample  # with its boxes as they are,
    refined: Sample  # and with SAM's mask in the place of each
    from_points: tuple[Shape, ...]
    confidences: list[float]

    def mask(self, scheme: Scheme, points: bool = True, boxes: bool = True) -> np.ndarray:
        """Points only fill the background and the structure, since boxes know their classes better."""
        blank = replace(self.refined, shapes=(), mask=None)
        mask = paint(self.refined if boxes else blank, scheme)
        if points and self.from_points:
            pointed = paint(replace(blank, shapes=self.from_points), scheme)
            is_free = np.isin(np.arange(256), [0, *scheme.ids("structure")])
            np.copyto(mask, pointed, where=is_free[mask] & (pointed > 0))
        return mask

    def by_source(self, scheme: Scheme, points: bool, boxes: bool) -> dict[str, np.ndarray]:
        """The last is the mask from all of them."""
        masks = {"points": self.mask(scheme, boxes=False)} if points else {}
        if boxes:
            masks |= {"filled boxes": paint(self.filled, scheme), "boxes": self.mask(scheme, points=False)}
        return masks | ({"both": self.mask(scheme)} if points and boxes else {})


@dataclass(frozen=True)
class Labeller:
    scheme: Scheme
    sam: Sam
    max_side: int
    detector: Finder | None
    detector_names: list[str]  # of the detector's classes in `scheme`
    points: PointFinder | None
    point_names: dict[str, str]

    def answer(self, weak: WeakPhoto, photo: Photo) -> Answered:
        sample, boxes = weak.drawn(self.scheme)
        by_hand = bool(boxes) and not weak.around_regions
        if self.detector and not boxes:  # where people drew boxes, a detector could only add mistakes
            boxes = rectangles(self.detector.find(photo), self.detector_names)
            sample = replace(sample, shapes=(*sample.shapes, *boxes))
        encoded = cache(lambda: self._encode(photo))
        cutouts, from_points, confidences = {}, [], []
        if boxes:
            corners = np.clip([shape.box for shape in boxes], 0, photo.size * 2)
            answers = self.sam.answer(encoded(), photo.size, corners)
            pairs = zip(boxes, answers.logits, strict=True)
            cutouts = {shape: Cutout.of(shape, logits, answers.scale, by_hand) for shape, logits in pairs}
            confidences += answers.confidences.tolist()
        if self.points and (found := self.points.find(photo)).name:
            answers = self.sam.answer(encoded(), photo.size, found.xy)
            whole = Polygon.rectangle(self.point_names[found.name], 0, (0, 0, *photo.size))
            from_points.append(Cutout.of(whole, found.joined(answers.logits, answers.covered), answers.scale))
            confidences += answers.confidences.tolist()
        refined = replace(sample, shapes=tuple(cutouts.get(shape, shape) for shape in sample.shapes))
        return Answered(sample, refined, tuple(from_points), confidences)

    def _encode(self, photo: Photo) -> np.ndarray:
        """Cached, so that trying other prompts costs no second pass."""
        sam, pixels, side = self.sam, photo.pixels, self.sam.side_for(photo.size, self.max_side)
        key = (file_digest(pixels.tobytes()), pixels.shape, side, sam.fingerprint, sam.runtime.precision)
        return np.load(cached("sam", key, lambda: sam.encode(pixels, side)))
