"""A DINOv2 in two parts: frozen blocks, whose tokens are cached, and the last blocks, which are tuned."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from torch import Tensor, nn

from damageseg.errors import UserError
from damageseg.models.embedder import OPTION
from damageseg.models.runtime import unit_pixels


def check_tunable(embedder: Any, blocks: int) -> None:
    if embedder.description["backbone"]["config"].get("model_type") != "dinov2":
        raise UserError(
            f"{OPTION} {embedder.name} is no DINOv2 from transformers, so its blocks cannot be tuned. "
            "Name one, such as facebook/dinov2-base, or keep it frozen with --data.tuned_blocks 0."
        )
    config = embedder.model.config
    if blocks > config.num_hidden_layers:
        raise UserError(
            f"--data.tuned_blocks is {blocks}, but {embedder.name} has {config.num_hidden_layers}."
        )
    if embedder.side % (patch := config.patch_size):
        raise UserError(
            f"{embedder.name} needs a multiple of {patch} px. "
            f"Try --data.side {-(-embedder.side // patch) * patch}."
        )


class FrozenBlocks(nn.Module):
    """Images [N,1,S,S,3] uint8 to the tokens [N,1+patches,C] that the first tuned block takes."""

    def __init__(self, embedder: Any, tuned: int) -> None:
        super().__init__()
        self.embedder: Any = embedder
        self.depth = len(embedder.model.encoder.layer) - tuned
        self.version = f"tokens of block {self.depth}"

    @property
    def blocks(self) -> nn.ModuleList:
        return self.embedder.model.encoder.layer[: self.depth]

    def layers(self, images: Tensor) -> Iterator[Tensor]:
        """The embedded patches after the class token, and then what each block makes of them."""
        yield (tokens := self.embedder.model.embeddings(self.embedder.normalise(unit_pixels(images[:, 0]))))
        for block in self.blocks:
            yield (tokens := block(tokens))

    def forward(self, images: Tensor, outlines: Tensor) -> Tensor:
        *_, tokens = self.layers(images)
        return tokens.float()


class TunedBlocks(nn.Module):
    """Tokens [N,1+patches,C] to [N,width]. It starts as a copy of the embedder's last blocks."""

    def __init__(self, embedder: Any, count: int) -> None:
        super().__init__()
        self.blocks, self.norm = deepcopy((embedder.model.encoder.layer[-count:], embedder.model.layernorm))
        self.channels = embedder.width
        self.requires_grad_().train()

    def width(self, images: int) -> int:
        return self.channels

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens.to(self.norm.weight.dtype)
        for block in self.blocks:
            tokens = block(tokens)
        return self.norm(tokens[:, 1:]).mean(1)
