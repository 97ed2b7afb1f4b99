"""What a model says about one photo."""

from functools import cached_property

import cv2
import numpy as np

from damageseg.classes import Scheme
from damageseg.formats.boxes import Boxes


class Prediction:
    # Not a dataclass: Lightning would take it apart in search of tensors, and refuses the frozen scheme.
    def __init__(
        self, mask: np.ndarray, scheme: Scheme, uncertainty: float, boxes: Boxes | None = None
    ) -> None:
        self.mask = mask  # [height, width] uint8 class ids, at the photo's full upright size
        self.scheme = scheme
        self.uncertainty = uncertainty  # mean over pixels of one minus the winning probability
        self.boxes = boxes  # of a detector, whose mask is these boxes filled

    @cached_property
    def pixels(self) -> list[int]:
        """Pixels per class."""
        return [cv2.countNonZero((self.mask == index).view(np.uint8)) for index in range(len(self.scheme))]

    @property
    def shares(self) -> dict[str, float]:
        """Of the pixels that are not nodata."""
        seen = max(sum(self.pixels), 1)
        return {name: count / seen for name, count in zip(self.scheme.names, self.pixels, strict=True)}

    @property
    def damage_share(self) -> float | None:
        return self.scheme.damage_share(self.pixels)
