"""The LightningModule that trains and scores every classifier. Its DataModule says what is classified."""

from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from damageseg.data.base import check_range
from damageseg.data.classification import ClassificationData
from damageseg.errors import UserError
from damageseg.files import digest
from damageseg.inference.classifier_scores import HEADLINE_SCORES, summarise_groups
from damageseg.inference.scores import confusion_matrix
from damageseg.inference.segmenter import Prepared
from damageseg.inference.verdict import Verdict
from damageseg.models.backbones import find_backbone
from damageseg.models.classifier import ClassificationModel, Classifier, Head, trainable_features
from damageseg.models.features import Features, unchanged
from damageseg.models.scene_classifier import SceneClassifier
from damageseg.models.tuned import TunedBlocks
from damageseg.runs.folder import Run
from damageseg.tasks.base import Schedule, TaskModule
from damageseg.tasks.metrics import Confusions


class Classification(TaskModule):
    monitor = "macro_f1"
    defining_options = (
        *("model.encoder", "data.embedder", "data.token_depths", "data.tuned_blocks"),
        *("data.side", "data.span", "data.context", "data.use_before", "data.resolution"),
    )

    def __init__(
        self,
        encoder: str | None = None,
        pretrained: bool = True,
        standardise: bool = False,
        penalty: float = 0.0,
        intact: float = 0.0,
        keep: Literal["best", "last"] = "best",
        lr: float = 1e-3,
        weight_decay: float = 0.05,
        schedule: Schedule = "cosine",
    ) -> None:
        """A linear head on a backbone: `--model.encoder` trains with it, and `--data.embedder` stays frozen.

        Args:
            encoder: The backbone to train: a timm name, or a transformers id or folder.
            pretrained: Start the encoder from its published weights.
            standardise: Scale each frozen feature by its mean and spread in the training data.
            penalty: Holds the head near its starting weights; its pull fades as the data grows.
            intact: Weight of an added lesson: an earlier image, seen unchanged, is of the first class.
            keep: The epoch whose weights the run keeps. `last` is safer where validation is small.
            lr: AdamW's learning rate.
            weight_decay: AdamW's weight decay.
            schedule: Lower the rate when validation stalls (plateau), along a cosine, or not (constant).
        """
        super().__init__(lr, weight_decay, schedule)
        check_range("model.penalty", penalty, 0)
        check_range("model.intact", intact, 0)
        self.encoder_name, self.pretrained, self.standardise = encoder, pretrained, standardise
        self.penalty, self.intact, self.keeps_last = penalty, intact, keep == "last"
        self.model: ClassificationModel

    def adopt(self, model: ClassificationModel, data: ClassificationData) -> None:
        self.model, self.network, self.task = model, model.network, data.task

    def restore(self, run: Run, data: ClassificationData, checkpoint: Path | None = None) -> None:
        data.trained = ClassificationModel.load(run, checkpoint)
        data.trained.batch, data.trained.scheme = data.device_batch, data.with_roles(data.trained.scheme)
        self.adopt(data.trained, data)

    def start_from(self, run: Run, data: ClassificationData) -> None:
        data.earlier = ClassificationModel.load(run)

    def override(self, max_side: int | None, stride: int | None, superpixels: bool | None, data: Any) -> None:
        if (max_side, stride, superpixels) != (None, None, None):
            raise UserError(
                "--max_side, --stride and --superpixels are for masks. Leave them out for this run."
            )

    def next_command(self, run: Run) -> str:
        return self.data.next_command(run) or super().next_command(run)

    def build(self, data: ClassificationData) -> None:
        if bool(self.encoder_name) == bool(data.embedder):
            raise UserError(
                "Name one backbone: --model.encoder to train it, or --data.embedder to keep it frozen. "
                "Set the other to null."
            )
        if self.standardise and (data.tuned_blocks or not data.embedder):
            raise UserError(
                "--model.standardise is for the frozen features of --data.embedder. Leave it out."
            )
        if data.embedder and not self.pretrained:
            raise UserError(
                "--model.pretrained false is for --model.encoder: a frozen backbone needs its weights. "
                "Leave it out."
            )
        earlier, (images, side) = data.earlier, data.shape
        encoder = earlier.network.encoder if earlier else None
        if self.encoder_name and not earlier:
            encoder = trainable_features(
                find_backbone(self.encoder_name, "--model.encoder", self.pretrained), side
            )
        elif data.tuned_blocks and not earlier:
            encoder = TunedBlocks(data.embedder, data.tuned_blocks)
        width = (encoder or Features(data.embedder)).width(images)  # type: ignore[arg-type]
        self.blank_head = not earlier or earlier.scheme.names != data.scheme.names
        head = earlier.network.head if earlier and not self.blank_head else Head(width, len(data.scheme))
        if data.tuned_blocks:
            head.hasten()
        head.anchor.copy_(head.linear.weight.detach())
        network = Classifier(encoder, head)
        self.adopt(
            ClassificationModel(network, data.embedder, data.scheme, data.inputs, data.device_batch), data
        )

    def on_fit_start(self) -> None:
        if self.standardise and not self.data.trained and self.blank_head:
            self.network.head.standardise(*self.data.training.feature_moments())

    def training_step(self, batch: list[Tensor]) -> Tensor:
        *inputs, labels, weights = batch
        encoder, head = self.network.encoder, self.network.head
        features = encoder(*inputs) if encoder else inputs[0].float()
        terms = {"cross_entropy": (weights * cross_entropy(head(features), labels, reduction="none")).mean()}
        if self.intact and self.data.shape[0] == 2:
            # Where a tile has one grade, the head would otherwise learn its streets and not its damage.
            terms["intact"] = self.intact * cross_entropy(head(unchanged(features)), 0 * labels)
        if self.penalty:
            moved = (head.linear.weight - head.anchor).square().sum()
            terms["penalty"] = self.penalty * moved / (2 * len(self.data.training))
        return self.log_loss({"loss": torch.stack([*terms.values()]).sum(), **terms}, len(labels))

    def on_validation_epoch_start(self) -> None:
        self.extract = self.model.extractor(self.runtime)
        self.confusions = Confusions(len(self.data.splits[self.scored_split]), len(self.model.scheme)).to(
            self.device
        )

    def validation_step(self, scored: dict[str, Any] | None) -> None:
        if scored:
            group, stored = scored["group"], scored["stored"]
            features = stored[0] if self.model.embedder else group.features(stored, None, self.extract)
            predicted = self.network.probabilities(features).argmax(1)
            self.confusions.update(
                scored["index"], confusion_matrix(group.labels, predicted, len(self.model.scheme))
            )

    def on_validation_epoch_end(self) -> None:
        data, split = self.data, self.scored_split
        confusions = {data.splits[split][index]: each for index, each in self.confusions.gather()[0].items()}
        results = summarise_groups(
            {group.digest: (group.subset, each) for group, each in confusions.items()},
            self.model.scheme.names,
            data.unit,
            data.subset,
        )
        if self.trainer.state.fn != "fit":
            results |= {
                f"seconds_per_{data.item}": self.extract.seconds(data.shape, self.network.probabilities),
                "device": self.runtime.name,
                "labels": digest(sorted((group.digest, group.labels.tolist()) for group in confusions)),
                "model": self.recipe(data),
            }
        del self.extract  # frees the device's copy of the backbone
        # A subset's name can be a place's, so loggers get its number.
        by_subset = {
            f"{data.subset}-{number}/{score}": each[score]
            for number, each in enumerate(results[f"{data.subset}s"].values(), 1)
            for score in HEADLINE_SCORES
        }
        self.log_scores(split, results, ("f1",), **by_subset)

    on_test_epoch_start, test_step = on_validation_epoch_start, validation_step
    on_test_epoch_end = on_validation_epoch_end

    def on_predict_start(self) -> None:
        self.classifier = SceneClassifier(self.model, self.runtime)

    def predict_step(self, prepared: Prepared) -> Verdict:
        return self.classifier.predict(prepared.photo)

    def recipe(self, data: ClassificationData) -> dict[str, Any]:
        return self.model.recipe() | {"balance": data.balance}
