"""A detector with its classes and scale: from a run, from published weights, or from text alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision.ops import batched_nms, box_convert

from damageseg.classes import IGNORE, Scheme, SchemeClass, label_key
from damageseg.errors import UserError
from damageseg.formats.boxes import Boxes
from damageseg.formats.colors import distinct_colors
from damageseg.formats.photos import Photo, resize
from damageseg.inference.prediction import Prediction
from damageseg.inference.segmenter import Prepared
from damageseg.inference.whole_photo import WholePhoto
from damageseg.models import hub
from damageseg.models.backbones import Backbone, NoRandomWeights, find_backbone
from damageseg.models.detector_networks import DETECTORS, Detector, GroundingDino
from damageseg.models.embedder import fingerprint
from damageseg.models.runtime import Runtime
from damageseg.models.stored import DESCRIPTION, network_weights, read_checkpoint
from damageseg.runs.folder import Run

MAX_BOXES = 100  # in a photo, as COCO's scores count them
SAME_OBJECT = 0.5  # the IoU over which the weaker of two boxes of a class is dropped


def published_detector(name: str, option: str, *, needs_text: bool = False) -> Detector:
    """From a hub id or a folder. It has no classes until `look_for` names them."""
    backbone = find_backbone(name, option)
    kind, tokenizer = DETECTORS.get(backbone.config.get("model_type", "")), None
    if needs_text and kind is not GroundingDino:
        raise UserError(
            f"{option} {name} takes no text. Name a Grounding DINO, such as "
            "IDEA-Research/grounding-dino-tiny, or train it first with `damageseg fit --config boxes.yaml`."
        )
    if not kind:
        raise UserError(
            f"{option} {name} is neither a Grounding DINO nor a DETR. "
            "Name one, such as IDEA-Research/grounding-dino-tiny or facebook/detr-resnet-50."
        )
    if kind is GroundingDino:
        assert backbone.origin
        with backbone.origin.loading():
            if not (file := hub.find_file(backbone.origin.source, "tokenizer.json")):
                raise FileNotFoundError("it has no tokenizer.json")
            tokenizer = file.read_text("utf-8")
    return kind(backbone, tokenizer)


@dataclass
class DetectionModel:
    """Everything that finding boxes needs."""

    network: Detector
    scheme: Scheme
    settings: WholePhoto
    embedder = None

    @classmethod
    def load(cls, run: Run, checkpoint: Path | None = None) -> "DetectionModel":
        if (task := run.record["task"]) != "boxes":
            raise UserError(f"{run.folder} is a {task} run. Name a detector, fitted with boxes.yaml.")
        stored = read_checkpoint(checkpoint or run.weights)
        description = stored[DESCRIPTION]
        scheme, backbone = Scheme.from_dict(description["scheme"]), Backbone(**description["backbone"])
        with NoRandomWeights():
            network = DETECTORS[backbone.config["model_type"]](backbone, description["tokenizer"])
        network.look_for(scheme.names[1:])
        network.load_state_dict(network_weights(stored))
        return cls(network, scheme, WholePhoto.at(description["max_side"]))

    @classmethod
    def from_text(cls, name: str, prompts: Sequence[str], option: str) -> "DetectionModel":
        """An untuned Grounding DINO, with a damage class for each prompt. Errors name `option`."""
        names = ["Background", *(" ".join(prompt.split()) for prompt in prompts)]
        if not 1 < len(names) <= IGNORE or len(set(map(label_key, names))) < len(names):
            raise UserError(f"Give 1 to {IGNORE - 1} different text prompts, other than `background`.")
        network = published_detector(name, option, needs_text=True)
        network.look_for(names[1:])
        classes = (
            SchemeClass(name, color, role="damage" if index else None)
            for index, (name, color) in enumerate(
                zip(names, distinct_colors([None] * len(names)), strict=True)
            )
        )
        # A 4:3 photo then has the short side that the detector was trained on.
        settings = WholePhoto.at(network.backbone.side * 4 // 3)
        return cls(network, Scheme(tuple(classes), smaller_on_top=True), settings)

    def describe(self) -> dict[str, Any]:
        return self.network.describe() | {"scheme": self.scheme.to_dict(), "max_side": self.settings.max_side}

    @property
    def fingerprint(self) -> str:
        """A digest of the weights, the run's threshold, the classes and the scale."""
        return fingerprint(self.network, self.describe())

    def finder(self, runtime: Runtime, threshold: float | None = None) -> "Finder":
        """Left out, `threshold` is the one that the fit chose, or that suits an untuned detector."""
        network = self.network.to(runtime.device).eval()
        threshold = float(network.threshold) if threshold is None else threshold
        return Finder(network, self.scheme, self.settings, threshold)


@dataclass(frozen=True)
class Finder:
    """From a photo to its boxes. Validation, `predict` and `autolabel` all come through here."""

    network: Detector
    scheme: Scheme
    settings: WholePhoto
    threshold: float

    def candidates(self, photo: Photo) -> Boxes:
        """Best first, whatever their scores."""
        device = self.network.threshold.device
        pixels = torch.tensor(resize(photo.pixels, self.settings.working_size(photo.size)), device=device)
        # Always in float32: bfloat16 would place an edge only to 1/256 of the photo.
        with torch.inference_mode(), torch.autocast(device.type, enabled=False):
            shown = torch.ones(1, *pixels.shape[:2], dtype=torch.bool, device=device)
            by_class, boxes = (each[0].cpu() for each in self.network(pixels[None], shown))
            scores, classes = by_class.max(1)
            corners = box_convert(boxes, "cxcywh", "xyxy") * torch.tensor(photo.size * 2)
            kept = batched_nms(corners, scores, classes, SAME_OBJECT)[:MAX_BOXES]
            found = Boxes(corners[kept].numpy(), classes[kept].numpy() + 1, scores[kept].numpy())
        return found.clipped(photo.size)

    def find(self, photo: Photo) -> Boxes:
        """`photo.pixels` may be of any size; the boxes are in pixels of `photo.size`."""
        found = self.candidates(photo)
        return found[found.scores >= self.threshold]

    def predict(self, source: str | Path | np.ndarray | Prepared) -> Prediction:
        """The boxes of a photo file or an upright RGB array, and a mask with them filled in."""
        photo = source.photo if isinstance(source, Prepared) else self.settings.read(source)
        found = self.candidates(photo)
        boxes = found[found.scores >= self.threshold]
        doubt = np.minimum(found.scores, 1 - found.scores).max(initial=0)  # of the least certain box
        return Prediction(boxes.filled(photo.size), self.scheme, float(doubt), boxes=boxes)
