"""The frozen model that sums up a whole photo as one vector."""

import hashlib
import json
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from damageseg.errors import UserError
from damageseg.files import atomic, check_format, digest
from damageseg.models.backbones import Backbone, NoRandomWeights, Normalise, find_backbone

FORMAT = 1
OPTION = "--data.embedder"


class Embedder(nn.Module):
    """Pixels [N,3,side,side] in 0..1 to [N,width]. Make one with `load_embedder` or `restore_embedder`."""

    fingerprint: str

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone, self.name, self.side = backbone, backbone.name, backbone.side
        self.normalise = Normalise(backbone)
        if backbone.library == "timm":
            self.model = backbone.timm_model(num_classes=0)
            self.width: int = self.model.head_hidden_size
        elif backbone.library == "transformers" and hasattr(backbone.transformers_config(), "num_channels"):
            from transformers import MODEL_MAPPING

            self.model = backbone.transformers_model(MODEL_MAPPING)
            config = self.model.config
            self.width = config.hidden_sizes[-1] if hasattr(config, "hidden_sizes") else config.hidden_size
        else:
            raise UserError(
                f"{OPTION} {self.name} cannot embed photos. Name a timm or transformers backbone."
            )
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.model(self.normalise(pixels))
        if isinstance(output, Tensor):
            return output
        if getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        last = output.last_hidden_state  # [N,C,H,W] or [N,tokens,C]
        return last.mean((2, 3)) if last.ndim == 4 else last.mean(1)

    def save(self, path: Path) -> None:
        description = {
            "format": FORMAT,
            "backbone": self.backbone.describe(),
            "fingerprint": self.fingerprint,
        }
        weights = {name: tensor.cpu().contiguous() for name, tensor in self.state_dict().items()}
        with atomic(path) as scratch:
            save_file(weights, scratch, {"damageseg": json.dumps(description)})


def fingerprint(module: nn.Module, settings: dict[str, Any]) -> str:
    weights = hashlib.sha256()
    for _, tensor in sorted(module.state_dict().items()):
        weights.update(tensor.cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest(settings, weights.hexdigest())


def load_embedder(name: str) -> Embedder:
    embedder = Embedder(find_backbone(name, OPTION))
    embedder.fingerprint = fingerprint(embedder, embedder.backbone.describe())
    return embedder


def restore_embedder(path: Path) -> Embedder:
    try:
        with safe_open(path, "pt") as file:
            stored = json.loads((file.metadata() or {}).get("damageseg", "null"))
            description = check_format(stored, FORMAT, path)
            with NoRandomWeights():
                embedder = Embedder(Backbone(**description["backbone"]))
            embedder.load_state_dict(file.get_tensors())
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise UserError(
            f"{path} cannot be read as an embedder: {error}. Copy the run again, whole."
        ) from error
    embedder.fingerprint = description["fingerprint"]
    return embedder
