"""A trained run that gives each building of a scene the chances of each grade."""

from collections.abc import Sequence

import numpy as np

from damageseg.errors import UserError
from damageseg.formats.geo.buildings import Building, Scene
from damageseg.inference.crops import Framing, crop_batches
from damageseg.models.classifier import ClassificationModel
from damageseg.models.runtime import Runtime
from damageseg.runs.folder import Run

TASK = "grades"


class Grader:
    def __init__(self, model: ClassificationModel, runtime: Runtime) -> None:
        self.scheme, self.framing = model.scheme, Framing(**model.inputs)
        self.resolution, self.needs_before = self.framing.resolution, self.framing.before
        self.extract, self.head = model.extractor(runtime), model.network.head.eval()

    @classmethod
    def load(cls, run: Run, runtime: Runtime | None = None) -> "Grader":
        if run.record["task"] != TASK:
            raise UserError(
                f"{run.folder} is a {run.record['task']} run, which cannot grade buildings. "
                "Name one from `damageseg fit --config grades_fast.yaml`."
            )
        return cls(ClassificationModel.load(run), runtime or Runtime.best())

    def __call__(self, scene: Scene, buildings: Sequence[Building]) -> np.ndarray:
        """Probabilities [buildings, grades]. The scene is read in small windows, in the buildings' order."""
        if self.needs_before and scene.before is None:
            raise UserError(
                "This run compares with the imagery from before the event. Give it with --before."
            )
        probabilities = [np.zeros((0, len(self.scheme)), np.float32)]
        for images, outlines in crop_batches(self.framing, scene, buildings, self.extract.batch):
            probabilities.append(self.head.probabilities(self.extract(images, outlines)))
        return np.concatenate(probabilities)
