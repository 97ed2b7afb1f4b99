"""The LightningModule that trains, scores and runs every segmentation network."""

import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from damageseg.data.datasets import ScoredPhoto, Window
from damageseg.data.masks import MaskData
from damageseg.errors import UserError
from damageseg.formats.schemes import with_damage
from damageseg.inference.prediction import Prediction
from damageseg.inference.segmenter import Segmenter
from damageseg.inference.superpixels import check_fits
from damageseg.models.architectures import build_network, restore_network
from damageseg.models.engine import embedding_seconds
from damageseg.models.network import Network
from damageseg.models.runtime import unit_pixels
from damageseg.models.stored import SegmentationModel
from damageseg.runs.folder import Run
from damageseg.tasks.base import Schedule, TaskModule
from damageseg.tasks.loss import segmentation_loss
from damageseg.tasks.scoring import PLAIN, REFINED, Scoring

log = logging.getLogger(__name__)


class Segmentation(TaskModule):
    task, monitor = "segmentation", "miou"
    defining_options = (
        *("model.architecture", "model.encoder", "model.position", "model.options"),
        *("data.embedder", "data.token_depths", "data.window"),
    )

    def __init__(
        self,
        architecture: str = "unet",
        encoder: str | None = "resnet50.a1_in1k",
        pretrained: bool = True,
        position: bool = False,
        options: dict[str, Any] | None = None,
        lr: float = 3e-4,
        weight_decay: float = 1e-2,
        schedule: Schedule = "plateau",
    ) -> None:
        """The network. It is built once the data has said how many classes there are.

        Args:
            architecture: The kind of network; docs/models.md lists them.
            encoder: A timm name, a transformers id or folder, or a YOLO name.
            pretrained: Start the encoder from its published weights.
            position: Tell the network where in the photo each window lies.
            options: Settings of the architecture, such as dropout.
            lr: AdamW's learning rate.
            weight_decay: AdamW's weight decay.
            schedule: Lower the rate when validation stalls (plateau) or along a cosine, or keep it constant.
        """
        super().__init__(lr, weight_decay, schedule)
        self.architecture, self.options = architecture, options or {}
        self.encoding: dict[str, Any] = {"encoder": encoder, "pretrained": pretrained, "position": position}
        self.model: SegmentationModel
        self.scoring: Scoring | None = None
        self.score_both = False

    def adopt(self, model: SegmentationModel) -> None:
        self.model = model
        self.network = model.network.to(memory_format=torch.channels_last)

    def restore(self, run: Run, data: MaskData, checkpoint: Path | None = None) -> None:
        self.adopt(SegmentationModel.load(run, checkpoint))
        data.trained, self.model.batch = self.model, data.device_batch

    def start_from(self, run: Run, data: MaskData) -> None:
        data.earlier = SegmentationModel.load(run)

    def override(
        self, max_side: int | None, stride: int | None, superpixels: bool | None, data: MaskData
    ) -> None:
        self.model.settings = self.model.settings.override(max_side, stride, superpixels)
        self.model.scheme = with_damage(self.model.scheme, data.damage)

    def build(self, data: MaskData) -> None:
        if data.earlier:
            network = _carried_over(data.earlier, data.scheme.names)
        else:
            sizes: dict[str, Any] = {"classes": len(data.scheme), "window": data.settings.window}
            width = data.embedder.width if data.embedder else 0
            network = build_network(
                self.architecture, context_width=width, **sizes, **self.encoding, **self.options
            )
        if network.takes_tokens != bool(data.patch):
            raise UserError(
                "--model.architecture tokens and --data.token_depths go together, as in fast.yaml."
            )
        self.adopt(SegmentationModel(network, data.embedder, data.scheme, data.settings, data.device_batch))

    def training_step(self, batch: Window) -> Tensor:
        pixels, mask, position, context = (torch.as_tensor(part) for part in batch)
        logits = self.network(unit_pixels(pixels), context if context.numel() else None, position)
        return self.log_loss(self.loss(logits, mask), len(mask))

    def loss(self, logits: Tensor, mask: Tensor) -> dict[str, Tensor]:
        return segmentation_loss(logits, mask, torch.tensor(self.data.loss_weights, device=self.device))

    def start_scoring(self, segmenter: Segmenter) -> Scoring:
        variants = [PLAIN, REFINED] if self.score_both else [self._variant]
        return Scoring(segmenter, self.data.entries[self.scored_split], variants, self.device)

    def on_validation_epoch_start(self) -> None:
        self.scoring = None

    def validation_step(self, item: ScoredPhoto | None) -> None:
        # Made here and not sooner: DDP shares rank 0's batch statistics as the first step begins.
        if self.scoring is None:
            self.scoring = self.start_scoring(self.model.segmenter(self.runtime))
        if item:
            self.scoring.add(item)

    def on_validation_epoch_end(self) -> None:
        assert self.scoring
        if self.trainer.state.fn == "fit":
            results = self.scoring.results(embedding_seconds=0)
            del results["seconds_per_photo"]
            self.scoring = None  # frees the device's copy of the network
        else:
            first = self.scoring.entries[0]
            seconds = embedding_seconds(
                self.model.embedder if first.context else None, self.runtime, first.size
            )
            facts = {
                "device": self.runtime.name,
                "labels": self.scoring.labels_digest(),
                "model": self.recipe(self.data),
            }
            results = self.scoring.results(seconds) | facts
        self.log_scores(self.scored_split, results, per_class=("iou", "f1"))

    on_test_epoch_start, test_step = on_validation_epoch_start, validation_step
    on_test_epoch_end = on_validation_epoch_end

    @property
    def _variant(self) -> str:
        return REFINED if self.model.settings.superpixels and self.trainer.state.fn != "fit" else PLAIN

    def on_predict_start(self) -> None:
        self.segmenter: Segmenter = self.model.segmenter(self.runtime)

    def predict_step(self, photo: Any) -> Prediction:
        """`photo` is whatever `Segmenter.predict` takes."""
        return self.segmenter.predict(photo)

    def score_best(self) -> dict[str, Any]:
        try:
            check_fits(max((entry.size for entry in self.data.entries["val"]), key=math.prod))
            self.score_both = True
        except UserError:
            log.info("The validation photos are too large for superpixels, so they are scored without.")
        # Ranks must agree, though their free memory differs.
        self.score_both = self.trainer.strategy.reduce_boolean_decision(self.score_both)
        super().score_best()
        self.score_both = False
        self.model.settings = replace(self.model.settings, superpixels=self.metrics["superpixels"])
        return {"superpixels": self.metrics["superpixels"]}

    def recipe(self, data: MaskData) -> dict[str, Any]:
        description, embedder = self.network.describe(), self.model.embedder
        frozen = sum(parameter.numel() for parameter in embedder.parameters()) if embedder else 0
        return {
            "architecture": description["architecture"],
            "encoder": (description["backbone"] or {}).get("name") or (embedder.name if embedder else "none"),
            "embedder": embedder.name if embedder else None,
            "classes": len(self.model.scheme),
            "position": description["position"],
            **data.recipe(),
            "parameters": self.network.parameter_counts() | {"embedder": frozen},
        }

    def write_pictures(self, folder: Path) -> list[Path]:
        assert self.scoring
        self.scoring.write_sheet(sheet := folder / "examples.jpg", self.metrics["superpixels"])
        return [sheet]


def _carried_over(earlier: SegmentationModel, names: list[str]) -> Network:
    """The earlier network; with other classes, under a blank head."""
    if names == earlier.scheme.names:
        return earlier.network
    network = restore_network(earlier.network.describe() | {"classes": len(names)})
    kept = {
        name: value for name, value in earlier.network.state_dict().items() if not name.startswith("head.")
    }
    network.load_state_dict(kept, strict=False)
    return network
