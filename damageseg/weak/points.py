"""Point prompts: a few pixels from where a photo classifier sees the damage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from damageseg.errors import UserError
from damageseg.files import digest, file_digest, read_yaml
from damageseg.formats.labelled import SEED
from damageseg.formats.photos import Photo, Size, resize
from damageseg.formats.scene_schemes import scene_damage
from damageseg.formats.schemes import listed
from damageseg.inference.verdict import squared
from damageseg.models.classifier import ClassificationModel
from damageseg.models.runtime import Runtime
from damageseg.models.scene_classifier import TASK, SceneClassifier
from damageseg.runs.folder import Run
from damageseg.weak.saliency import SAMPLINGS, Saliency

MAX_POINTS = 100
LOGITS_A_MARGIN = 30  # so that the edge of a cut is about as steep as SAM's own


@dataclass(frozen=True)
class PointSettings:
    count: int = 12
    threshold: float = 0.8  # of saliency that is scaled to run from 0 to 1
    saliency: Literal["fast", "paper"] = "fast"
    seed: int = SEED
    min_saliency: float = 0.5  # that a mask needs on average, or it is cut to the parts that have it

    def __post_init__(self) -> None:
        if not 1 <= self.count <= MAX_POINTS:
            raise UserError(f"The number of points is {self.count}, but must be from 1 to {MAX_POINTS}.")
        if not 0 <= self.threshold < 1:
            raise UserError(f"The saliency threshold is {self.threshold}, but must be from 0 to under 1.")
        if not 0 <= self.min_saliency < 1:
            raise UserError(f"--min_saliency is {self.min_saliency}, but must be from 0 to under 1.")
        if self.saliency not in SAMPLINGS:
            raise UserError(f"The saliency {self.saliency!r} is unknown. Choose from {listed(SAMPLINGS)}.")


@dataclass(frozen=True)
class Points:
    xy: np.ndarray  # [n,2], in pixels from the corner of the full-size upright photo
    name: str | None  # the photo's damage class; with None, there are no points
    margin: np.ndarray  # of saliency over the least that a mask needs, as a coarse map of the whole photo

    def joined(self, logits: np.ndarray, covered: Size) -> np.ndarray:
        """The union of [n,h,w] masks, of which the photo covers this much.

        A point that just misses the damage makes SAM take the whole wall.
        """
        margin = resize(self.margin, covered)
        margin = np.pad(margin, [(0, more) for more in np.subtract(logits.shape[1:], margin.shape)], "edge")
        is_sound = ((logits > 0) * margin).sum((1, 2), keepdims=True) >= 0
        return np.where(is_sound, logits, np.minimum(logits, LOGITS_A_MARGIN * margin)).max(0)


class PointFinder:
    def __init__(self, run: Run, damage: Sequence[str], settings: PointSettings, runtime: Runtime) -> None:
        """`damage` names the classes that mean damage, in place of those that the run has."""
        model = _load(run)
        model.scheme = scheme = scene_damage(model.scheme, damage)
        self.damage_names = [scheme.names[at] for at in scheme.ids("damage")]
        if not self.damage_names:
            raise UserError(
                f"It is unclear which class of {run.folder} means damage. "
                f"Name it with --damage, from {listed(scheme.names)}."
            )
        sampling = SAMPLINGS[settings.saliency]
        self.classifier, self.saliency = SceneClassifier(model, runtime), Saliency(model, sampling, runtime)
        self.settings = settings
        self.fingerprint = digest(file_digest(run.weights), self.damage_names)

    def find(self, photo: Photo) -> Points:
        verdict = self.classifier.predict(photo)
        if verdict.name not in self.damage_names:  # scaling would make some part of any photo salient
            return Points(np.zeros((0, 2)), None, np.zeros((0, 0)))
        square = squared(photo.pixels, self.classifier.side)
        rng = np.random.default_rng([self.settings.seed % 2**32, int(file_digest(square.tobytes()), 16)])
        patches = self.saliency(square, verdict.class_id, rng)
        salience = resize(patches, (len(square), len(square)))
        scaled = (patches - patches.min()) / np.ptp(patches) if np.ptp(patches) else np.ones_like(patches)
        xy = draw_points(salience, photo.size, self.settings, rng)
        return Points(xy, verdict.name, scaled - self.settings.min_saliency)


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
            f"{run.folder} is a {task} run (of {listed(names)}), and no photo classifier. "
            "Name one from `damageseg fit --config scenes.yaml`."
        )
    model = ClassificationModel.load(run)
    if not model.tuned_blocks:
        raise UserError(
            f"Points need a DINOv2 with tuned blocks, which {run.folder} is not. "
            "Fit scenes.yaml with --data.tuned_blocks above 0."
        )
    return model
