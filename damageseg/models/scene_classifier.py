"""A trained run that gives a whole photo the chances of each class."""

from pathlib import Path

import numpy as np

from damageseg.formats.photos import Photo
from damageseg.inference.verdict import READING, Verdict, squared, whole_crop
from damageseg.models.classifier import ClassificationModel
from damageseg.models.runtime import Runtime

TASK = "scenes"


class SceneClassifier:
    def __init__(self, model: ClassificationModel, runtime: Runtime) -> None:
        self.scheme, self.side = model.scheme, model.inputs["side"]
        self.extract, self.network = model.extractor(runtime), model.network.to(runtime.device).eval()

    def predict(self, photo: str | Path | np.ndarray | Photo) -> Verdict:
        """Classify a photo file, or an upright [height, width, 3] RGB array."""
        pixels = (photo if isinstance(photo, Photo) else READING.read(photo)).pixels
        images, outline = whole_crop(squared(pixels, self.side))
        chances = self.network.probabilities(self.extract(images[None], outline[None]))
        return Verdict(chances[0].tolist(), self.scheme)
