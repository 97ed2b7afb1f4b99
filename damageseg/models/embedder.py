"""Frozen models whose answer for a photo is cached: one vector for the scene, or a grid of tokens."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from damageseg.errors import UserError
from damageseg.files import atomic, check_format, digest
from damageseg.models.attention import use_quick_attention
from damageseg.models.backbones import Backbone, NoRandomWeights, Normalise, find_backbone
from damageseg.models.encoders import VitEncoder, any_size

FORMAT = 1
OPTION = "--data.embedder"


class Embedder(nn.Module):
    """Make one with `load_embedder` or `restore_embedder`."""

    width: int
    patch = 0  # pixels to a token's side; 0 for a scene embedder
    fingerprint: str

    def __init__(self, backbone: Backbone, depths: Sequence[float] = ()) -> None:
        super().__init__()
        self.name, self.side = backbone.name, backbone.side
        self.description: dict[str, Any] = {"backbone": backbone.describe(), "depths": list(depths)}

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def save(self, path: Path) -> None:
        description = {"format": FORMAT, "fingerprint": self.fingerprint} | self.description
        weights = {name: tensor.cpu().contiguous() for name, tensor in self.state_dict().items()}
        with atomic(path) as scratch:
            # `save_file` would make it readable by its owner alone, unlike the rest of the run.
            scratch.write_bytes(save(weights, {"damageseg": json.dumps(description)}))


class SceneEmbedder(Embedder):
    """Pixels [N,3,side,side] in 0..1 to [N,width]."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__(backbone)
        self.normalise, self.arguments = Normalise(backbone), {}
        config: Any = backbone.transformers_config() if backbone.library == "transformers" else None
        widths = getattr(config, "hidden_sizes", None) or [getattr(config, "hidden_size", None)]
        if backbone.library == "timm":
            self.model = backbone.timm_model(num_classes=0)
            self.width = self.model.head_hidden_size
        elif hasattr(config, "num_channels") and widths[-1]:
            from transformers import MODEL_MAPPING

            self.model, self.width = backbone.transformers_model(MODEL_MAPPING), widths[-1]
            if self.side != getattr(config, "image_size", self.side):
                self.arguments = any_size(self.model)
        else:
            raise UserError(
                f"{OPTION} {self.name} cannot embed photos. Name a timm model, or facebook/dinov2-small."
            )

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.model(self.normalise(pixels), **self.arguments)
        if isinstance(output, Tensor):
            return output
        if getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        last = output.last_hidden_state  # [N,C,H,W] or [N,tokens,C]
        return last.mean((2, 3)) if last.ndim == 4 else last.mean(1)


class TokenEmbedder(Embedder):
    """Pixels [N,3,H,W] in 0..1 to [N,H/patch,W/patch,width], from the blocks at these shares of its depth."""

    def __init__(self, backbone: Backbone, depths: Sequence[float]) -> None:
        super().__init__(backbone, depths)
        config = backbone.transformers_config() if backbone.library == "transformers" else None
        if not isinstance(getattr(config, "patch_size", None), int) or hasattr(config, "depths"):
            raise UserError(
                f"{OPTION} {self.name} gives no grid of tokens. "
                "Name a plain ViT from transformers, such as facebook/dinov2-base."
            )
        assert config
        blocks = sorted({max(round(depth * config.num_hidden_layers), 1) - 1 for depth in depths})
        self.encoder = VitEncoder(backbone, 2 * config.patch_size, blocks)
        use_quick_attention(self.encoder.model)
        self.patch, self.width = config.patch_size, sum(self.encoder.channels)

    def forward(self, pixels: Tensor) -> Tensor:
        grids = (found.permute(0, 2, 3, 1) for found in self.encoder(pixels))
        return torch.cat([layer_norm(grid, grid.shape[-1:]) for grid in grids], -1)


def fingerprint(module: nn.Module, settings: dict[str, Any]) -> str:
    weights = hashlib.sha256()
    for _, tensor in sorted(module.state_dict().items()):
        weights.update(tensor.cpu().reshape(-1).view(torch.uint8).numpy().data)
    return digest(settings, weights.hexdigest())


def _build(backbone: Backbone, depths: Sequence[float]) -> Embedder:
    embedder = TokenEmbedder(backbone, depths) if depths else SceneEmbedder(backbone)
    return embedder.requires_grad_(False).eval()


def load_embedder(name: str, depths: Sequence[float] = (), side: int | None = None) -> Embedder:
    """`side` is that of the images it will get, if not the one that it was trained on."""
    backbone = find_backbone(name, OPTION)
    embedder = _build(replace(backbone, side=side or backbone.side), depths)
    embedder.fingerprint = fingerprint(embedder, embedder.description)
    return embedder


def restore_embedder(path: Path) -> Embedder:
    try:
        with safe_open(path, "pt") as file:
            stored = json.loads((file.metadata() or {}).get("damageseg", "null"))
            description = check_format(stored, FORMAT, path)
            with NoRandomWeights():
                embedder = _build(Backbone(**description["backbone"]), description["depths"])
            embedder.load_state_dict(file.get_tensors())
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise UserError(
            f"{path} cannot be read as an embedder: {error}. Copy the run again, whole."
        ) from error
    embedder.fingerprint = description["fingerprint"]
    return embedder
