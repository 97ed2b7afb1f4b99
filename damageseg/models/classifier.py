"""A class for each building or photo: a linear head on the features of a trained or a frozen backbone."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from damageseg.classes import Scheme
from damageseg.models.backbones import Backbone, NoRandomWeights
from damageseg.models.embedder import Embedder, SceneEmbedder
from damageseg.models.features import Extractor, Features, frozen_features
from damageseg.models.runtime import Runtime
from damageseg.models.stored import DESCRIPTION, network_weights, read_checkpoint, stored_embedder
from damageseg.models.tuned import FrozenBlocks, TunedBlocks
from damageseg.runs.folder import Run

MIN_SPREAD = 1e-3
HEAD_PACE = 20  # how much faster a new head learns than the tuned blocks under it


class Head(nn.Module):
    """Features [N,width] to logits [N,classes], always in float32."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.centre, self.spread = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))
        self.anchor = nn.Buffer(torch.zeros(classes, width))  # the weights at which training began
        self.linear = nn.Linear(width, classes)
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def standardise(self, centre: np.ndarray, spread: np.ndarray) -> None:
        """Features then have a length of about 1, so that one penalty and rate suit any width."""
        self.centre.copy_(torch.from_numpy(centre))
        self.spread.copy_(torch.from_numpy(spread).clamp(min=MIN_SPREAD) * len(spread) ** 0.5)

    def hasten(self) -> None:
        """AdamW's steps ignore the gradient's size, so larger features act as a higher rate."""
        self.spread.fill_(1 / HEAD_PACE)

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return self.linear((features.float() - self.centre) / self.spread)

    @torch.inference_mode()
    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return self(torch.tensor(features, device=self.centre.device)).softmax(1).cpu().numpy()


class Classifier(nn.Module):
    """What is trained. Without an encoder, that is the head alone."""

    def __init__(self, encoder: Features | TunedBlocks | None, head: Head) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    @torch.inference_mode()
    def probabilities(self, extracted: np.ndarray) -> np.ndarray:
        """From what the model's Extractor gives."""
        if isinstance(self.encoder, TunedBlocks):
            tokens = torch.tensor(extracted, device=self.head.centre.device)
            with torch.autocast(tokens.device.type, enabled=False):  # the same in validation as in `predict`
                extracted = self.encoder(tokens).cpu().numpy()
        return self.head.probabilities(extracted)


def trainable_features(backbone: Backbone, side: int) -> Features:
    embedder = SceneEmbedder(replace(backbone, side=side))
    for name, parameter in embedder.named_parameters():
        # Distributed training refuses trainable parameters that get no gradient.
        parameter.requires_grad_(not name.endswith("mask_token"))
    return Features(embedder)


@dataclass
class ClassificationModel:
    """Everything that classifying needs."""

    network: Classifier
    embedder: Embedder | None  # frozen; in place of the network's encoder, or under its tuned blocks
    scheme: Scheme
    inputs: dict[str, Any]  # plain values that say how its images are made
    batch: int  # items that fit on a device at once

    @property
    def tuned_blocks(self) -> int:
        return len(self.network.encoder.blocks) if isinstance(self.network.encoder, TunedBlocks) else 0

    @property
    def features(self) -> Features | FrozenBlocks:
        if self.embedder:
            return frozen_features(self.embedder, self.tuned_blocks)
        assert isinstance(self.network.encoder, Features)
        return self.network.encoder

    def extractor(self, runtime: Runtime) -> Extractor:
        return Extractor(self.features, runtime, self.batch)

    def describe(self) -> dict[str, Any]:
        return {
            "encoder": None if self.embedder else self.features.embedder.description["backbone"],
            "embedder": self.embedder.fingerprint if self.embedder else None,
            "tuned_blocks": self.tuned_blocks,
            "width": len(self.network.head.centre),
            "scheme": self.scheme.to_dict(),
            "inputs": self.inputs,
            "batch": self.batch,
        }

    def recipe(self) -> dict[str, Any]:
        backbone, head, trained = (
            sum(map(Tensor.numel, part.parameters()))
            for part in (self.features, self.network.head, self.network)
        )
        return {
            "architecture": "tuned" if self.tuned_blocks else "frozen" if self.embedder else "end-to-end",
            "encoder": self.features.embedder.name,
            "embedder": self.embedder.name if self.embedder else None,
            "classes": len(self.scheme),
            **{name: value for name, value in self.inputs.items() if name != "resolution"},
            **({"tuned_blocks": self.tuned_blocks} if self.tuned_blocks else {}),
            "parameters": {"encoder": trained - head, "embedder": backbone + head - trained, "head": head},
        }

    @classmethod
    def load(cls, run: Run, checkpoint: Path | None = None) -> "ClassificationModel":
        stored = read_checkpoint(checkpoint or run.weights)
        description = stored[DESCRIPTION]
        scheme, backbone = Scheme.from_dict(description["scheme"]), description["encoder"]
        embedder, tuned = stored_embedder(run, description["embedder"]), description.get("tuned_blocks")
        encoder: Features | TunedBlocks | None = TunedBlocks(embedder, tuned) if tuned else None
        if backbone:
            with NoRandomWeights():
                encoder = trainable_features(Backbone(**backbone), backbone["side"])
        network = Classifier(encoder, Head(description["width"], len(scheme)))
        network.load_state_dict(network_weights(stored))
        return cls(network, embedder, scheme, description["inputs"], description["batch"])
