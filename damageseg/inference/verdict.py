"""How a photo classifier sees a photo, and what it says about it."""

import numpy as np

from damageseg.classes import Scheme
from damageseg.formats.photos import resize
from damageseg.inference.crops import Crop
from damageseg.inference.settings import Settings

READ_SIDE = 1036  # photos are decoded at this size, which is also that of the report's pictures


class Reading(Settings):
    def describe(self) -> str:
        return "Each photo is classified whole. This run ranks photos, and draws no masks."


READING = Reading(window=1, stride=1, min_side=1, max_side=READ_SIDE)


def squared(pixels: np.ndarray, side: int) -> np.ndarray:
    """Squeezed and not cropped, since the damage may be at an edge."""
    height, width = pixels.shape[:2]
    return resize(resize(pixels, (min(width, side), min(height, side))), (side, side))


def whole_crop(square: np.ndarray) -> Crop:
    return Crop(square[None].copy(), np.full(square.shape[:2], 255, np.uint8))


class Verdict:
    # Not a dataclass, for the reason that Prediction is none.
    def __init__(self, chances: list[float], scheme: Scheme) -> None:
        self.chances, self.scheme = chances, scheme  # by class id

    @property
    def class_id(self) -> int:
        return int(np.argmax(self.chances))

    @property
    def name(self) -> str:
        """Of the likeliest class."""
        return self.scheme.names[self.class_id]

    @property
    def probabilities(self) -> dict[str, float]:
        return dict(zip(self.scheme.names, self.chances, strict=True))

    @property
    def damage_probability(self) -> float | None:
        """Of any damage class; None where the scheme has none."""
        return self.scheme.damage_share(self.chances)

    def __repr__(self) -> str:
        return f"Verdict({self.name!r}, {self.probabilities})"
