"""The LightningModule that trains, scores and runs a detector."""

import logging
import statistics
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from damageseg.data.base import check_range
from damageseg.data.box_photos import BoxedPhoto
from damageseg.data.boxes import BoxData
from damageseg.files import digest
from damageseg.formats.schemes import with_damage
from damageseg.inference.box_scores import Scored, best_threshold, summarise_boxes
from damageseg.inference.prediction import Prediction
from damageseg.models.detector import MAX_BOXES, DetectionModel, published_detector
from damageseg.models.detector_networks import Detr, Labels
from damageseg.runs.folder import Run
from damageseg.tasks.base import Schedule, TaskModule

log = logging.getLogger(__name__)

QUERIES_PER_BOX, MIN_QUERIES = 3, 25


class Detection(TaskModule):
    task, monitor = "boxes", "map"
    defining_options = ("model.detector", "model.queries")

    def __init__(
        self,
        detector: str = "IDEA-Research/grounding-dino-tiny",
        queries: int | None = None,
        lr: float = 1e-4,
        weight_decay: float = 1e-4,
        schedule: Schedule = "cosine",
    ) -> None:
        """The detector. Its transformer trains, and its image and text backbones stay frozen.

        Args:
            detector: A Grounding DINO or a DETR: a transformers id or folder.
            queries: Most boxes in a photo. A DETR keeps 3 for each in the fullest photo, or 25, by default.
            lr: AdamW's learning rate.
            weight_decay: AdamW's weight decay.
            schedule: Lower the rate when validation stalls (plateau), along a cosine, or not (constant).
        """
        super().__init__(lr, weight_decay, schedule)
        check_range("model.queries", 1 if queries is None else queries, 1)
        self.detector_name, self.queries = detector, queries
        self.model: DetectionModel

    def adopt(self, model: DetectionModel) -> None:
        self.model, self.network = model, model.network

    def restore(self, run: Run, data: BoxData, checkpoint: Path | None = None) -> None:
        self.adopt(DetectionModel.load(run, checkpoint))
        data.trained = self.model

    def start_from(self, run: Run, data: BoxData) -> None:
        data.earlier = DetectionModel.load(run)

    def override(self, max_side: int | None, stride: int | None, superpixels: bool | None, data: Any) -> None:
        self.model.settings = self.model.settings.override(max_side, stride, superpixels)
        self.model.scheme = with_damage(self.model.scheme, data.damage)

    def build(self, data: BoxData) -> None:
        earlier = data.earlier
        network = earlier.network if earlier else published_detector(self.detector_name, "--model.detector")
        if not earlier or earlier.scheme.names != data.scheme.names:
            network.look_for(data.scheme.names[1:])
        most = data.most_boxes()
        if not earlier and (self.queries or isinstance(network, Detr)):
            network.keep_queries(self.queries or max(QUERIES_PER_BOX * most, MIN_QUERIES))
        if most > (limit := min(network.model.config.num_queries, MAX_BOXES)):
            log.warning("A training photo has %d boxes, but this detector finds at most %d.", most, limit)
        self.adopt(DetectionModel(network, data.scheme, data.settings))

    def training_step(self, batch: tuple[Tensor, Tensor, Labels]) -> Tensor:
        return self.log_loss(self.network.loss(*batch), len(batch[0]))

    def on_validation_epoch_start(self) -> None:
        self.finder = self.model.finder(self.runtime)
        self.found: dict[str, tuple[Scored, float]] = {}  # and the seconds taken, by photo digest

    def validation_step(self, item: BoxedPhoto | None) -> None:
        if item:
            photo, start = item.photo(), time.perf_counter()
            scored = Scored(item.boxes, self.finder.candidates(photo))
            self.found[item.sample.digest] = scored, time.perf_counter() - start

    def on_validation_epoch_end(self) -> None:
        by_rank = [self.found] * self.trainer.world_size
        if len(by_rank) > 1:
            torch.distributed.all_gather_object(by_rank, self.found)
        photos = {photo: scored for found in by_rank for photo, (scored, _) in found.items()}
        facts = {}
        if self.trainer.state.fn == "fit":
            self.network.threshold.fill_(best_threshold(list(photos.values())))
        else:
            truths = (
                (photo, true.corners.tolist(), true.classes.tolist()) for photo, (true, _) in photos.items()
            )
            facts = {
                "seconds_per_photo": statistics.median(
                    each[1] for found in by_rank for each in found.values()
                ),
                "device": self.runtime.name,
                "labels": digest(sorted(truths)),
                "model": self.recipe(self.data),
            }
        results = summarise_boxes(photos, self.model.scheme.names, float(self.network.threshold))
        self.log_scores(self.scored_split, results | facts, per_class=("ap", "f1"))

    on_test_epoch_start, test_step = on_validation_epoch_start, validation_step
    on_test_epoch_end = on_validation_epoch_end

    def on_predict_start(self) -> None:
        self.finder = self.model.finder(self.runtime)

    def predict_step(self, photo: Any) -> Prediction:
        """`photo` is whatever `Finder.predict` takes."""
        return self.finder.predict(photo)

    def recipe(self, data: BoxData) -> dict[str, Any]:
        network = self.network
        frozen = sum(parameter.numel() for part in network.frozen for parameter in part.parameters())
        return {
            "architecture": network.model.config.model_type,
            "encoder": network.backbone.name,
            "classes": len(self.model.scheme),
            "queries": network.model.config.num_queries,
            "max_side": self.model.settings.max_side,
            "parameters": {"backbone": frozen, "transformer": network.model.num_parameters() - frozen},
        }
