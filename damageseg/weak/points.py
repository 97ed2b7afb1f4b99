"""Point prompts: a few pixels from where a photo classifier sees the damage."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np

from damageseg.errors import UserError
from damageseg.files import digest, file_digest, read_yaml
from damageseg.formats.photos import Photo, Size, resize
from damageseg.formats.scene_schemes import scene_damage
from damageseg.formats.schemes import quoted
from damageseg.inference.verdict import squared
from damageseg.models.classifier import ClassificationModel
from damageseg.models.runtime import Runtime
from damageseg.models.scene_classifier import TASK, SceneClassifier
from damageseg.runs.folder import Run
from damageseg.weak.saliency import SAMPLINGS, Saliency

MAX_POINTS = 100


@dataclass(frozen=True)
class PointSettings:
    count: int = 12
    threshold: float = 0.8  # of saliency that is scaled to run from 0 to 1
    saliency: Literal["fast", "paper"] = "fast"
    seed: int = 1212

    def __post_init__(self) -> None:
        if not 1 <= self.count <= MAX_POINTS:
            raise UserError(f"The number of points is {self.count}, but must be from 1 to {MAX_POINTS}.")
        if not 0 <= self.threshold < 1:
            raise UserError(f"The saliency threshold is {self.threshold}, but must be from 0 to under 1.")
        if self.saliency not in SAMPLINGS:
            raise UserError(f"The saliency {self.saliency!r} is unknown. Choose from {quoted(SAMPLINGS)}.")


@dataclass(frozen=True)
class Points:
    xy: np.ndarray  # [n,2], in pixels from the corner of the full-size upright photo
    name: str | None  # the photo's damage class; with None, there are no points


class PointFinder:
    def __init__(self, run: Run, damage: Sequence[str], settings: PointSettings, runtime: Runtime) -> None:
        """`damage` names the classes that mean damage, in place of those that the run has."""
        model = _load(run)
        model.scheme = scheme = scene_damage(model.scheme, damage)
        self.damage_names = [scheme.names[at] for at in scheme.ids("damage")]
        if not self.damage_names:
            raise UserError(
                f"It is unclear which class of {run.folder} means damage. "
                f"Name it with --damage, from {quoted(scheme.names)}."
            )
        sampling = SAMPLINGS[settings.saliency]
        self.classifier, self.saliency = SceneClassifier(model, runtime), Saliency(model, sampling, runtime)
        self.settings = settings
        self.fingerprint = digest(
            file_digest(run.weights), self.damage_names, asdict(settings), asdict(sampling)
        )

    def find(self, photo: Photo) -> Points:
        verdict = self.classifier.predict(photo)
        if verdict.name not in self.damage_names:  # scaling would make some part of any photo salient
            return Points(np.zeros((0, 2)), None)
        square = squared(photo.pixels, self.classifier.side)
        rng = np.random.default_rng([self.settings.seed % 2**32, int(file_digest(square.tobytes()), 16)])
        patches = self.saliency(square, verdict.class_id, rng)
        salience = resize(patches, (len(square), len(square)))
        return Points(draw_points(salience, photo.size, self.settings, rng), verdict.name)


def draw_points(
    salience: np.ndarray, size: Size, settings: PointSettings, rng: np.random.Generator
) -> np.ndarray:
    """Distinct places over the threshold, from a map that covers a photo of this size."""
    above = salience - salience.min() >= settings.threshold * np.ptp(salience)
    places = np.argwhere(above)[:, ::-1]
    chosen = rng.choice(places, min(settings.count, len(places)), replace=False)
    return (chosen + 0.5) * size / salience.shape[::-1]


def _load(run: Run) -> ClassificationModel:
    if (task := run.record["task"]) != TASK:
        names = [entry["name"] for entry in read_yaml(run.classes)["classes"]]
        raise UserError(
            f"{run.folder} is a {task} run (of {quoted(names)}), and no photo classifier. "
            "Name one from `damageseg fit --config scenes.yaml`."
        )
    model = ClassificationModel.load(run)
    if not model.tuned_blocks:
        raise UserError(
            f"Points need a DINOv2 with tuned blocks, which {run.folder} is not. "
            "Fit scenes.yaml with --data.tuned_blocks above 0."
        )
    return model
