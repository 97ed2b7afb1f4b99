"""The paper's networks: an encoder, scene and position joined at the bottleneck, and a bilinear decoder."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from damageseg.models.encoders import Encoder
from damageseg.models.layers import Block
from damageseg.models.network import Network

ACTIVATIONS = {"gelu": nn.GELU, "silu": nn.SiLU, "relu": nn.ReLU}


@dataclass(frozen=True)
class Style:
    activation: str
    dropout: float
    convolutions: int


class Context(nn.Module):
    """Projects the scene embedding to half of the deepest map's channels, and the position to a quarter."""

    def __init__(self, channels: int, context_width: int, position: bool) -> None:
        super().__init__()
        self.scene = nn.Linear(context_width, channels // 2) if context_width else None
        self.position = nn.Linear(2, channels // 4) if position else None
        self.width = sum(layer.out_features for layer in (self.scene, self.position) if layer)

    def forward(self, context: Tensor | None, position: Tensor, dtype: torch.dtype) -> Tensor | None:
        parts = []
        if self.scene:
            if context is None:
                raise ValueError("This network was built with a scene embedding, and was given none.")
            parts.append(self.scene(context.to(dtype)))
        if self.position:
            parts.append(self.position(position.to(dtype)))
        return torch.cat(parts, 1)[:, :, None, None] if parts else None  # [N,width,1,1]


class Stage(nn.Module):
    """One block, or two with the first at half width, each followed by dropout."""

    def __init__(self, small: int, same: int, width: int, style: Style, kernel: int = 3) -> None:
        super().__init__()
        activation = ACTIVATIONS[style.activation]
        first = width // style.convolutions
        self.first = Block(small, same, first, activation(), kernel)
        self.second = Block(0, first, width, activation()) if style.convolutions == 2 else None
        self.dropout = nn.Dropout(style.dropout)

    def forward(self, small: Tensor | None, same: Tensor | None, size: Sequence[int]) -> Tensor:
        x = self.first(small, same, size)
        return self.dropout(self.second(None, x, size) if self.second else x)


class Fusion(nn.Module):
    def __init__(self, context: Context, channels: int, width: int, style: Style, kernel: int = 3) -> None:
        super().__init__()
        self.context = context
        self.bottleneck = Stage(context.width, channels, width, style, kernel)

    def forward(self, deepest: Tensor, context: Tensor | None, position: Tensor) -> Tensor:
        return self.bottleneck(self.context(context, position, deepest.dtype), deepest, deepest.shape[2:])


class FusedNetwork(Network):
    """Subclasses decode the fused map, with the encoder's shallower maps to hand."""

    encoder: Encoder
    fusion: Fusion
    input_side: int | None = None

    def forward(self, pixels: Tensor, context: Tensor | None, position: Tensor) -> Tensor:
        size = pixels.shape[2:]
        if self.input_side:
            pixels = interpolate(pixels.float(), (self.input_side, self.input_side), mode="bilinear")
        *skips, deepest = self.encoder(pixels)
        decoded = self.decode(self.fusion(deepest, context, position), skips)
        # The head is linear and per pixel, so it can come before the last enlargement.
        return interpolate(self.head(decoded), size, mode="bilinear")

    def decode(self, x: Tensor, skips: list[Tensor]) -> Tensor:
        raise NotImplementedError


class FusedUNet(FusedNetwork):
    def __init__(self, encoder: Encoder, context: Context, classes: int, style: Style) -> None:
        super().__init__()
        self.encoder = encoder
        *stem, c1, c2, c3, c4 = encoder.channels
        self.fusion = Fusion(context, c4, c3, style)
        widths, skips = [c3, c2, c1, c1 // 2, c1 // 4], [c3, c2, c1, stem[0] if stem else 0]
        self.stages = nn.ModuleList(
            Stage(widths[index], skip, widths[index + 1], style) for index, skip in enumerate(skips)
        )
        self.head = nn.Conv2d(widths[-1], classes, 1)

    def decode(self, x: Tensor, skips: list[Tensor]) -> Tensor:
        for stage in self.stages:
            skip = skips.pop() if skips else None
            x = stage(x, skip, doubled(x) if skip is None else skip.shape[2:])
        return x


class FusedSegFormer(FusedNetwork):
    def __init__(self, encoder: Encoder, context: Context, classes: int, style: Style) -> None:
        super().__init__()
        self.encoder = encoder
        channels = encoder.channels[-1]
        self.fusion = Fusion(context, channels, channels // 2, style, kernel=1)
        self.coarse = Stage(0, channels // 2, channels // 2, style)
        self.fine = Stage(channels // 2, 0, channels // 4, style)
        self.head = nn.Conv2d(channels // 4, classes, 1)

    def decode(self, x: Tensor, skips: list[Tensor]) -> Tensor:
        return self.fine(self.coarse(None, x, x.shape[2:]), None, doubled(x))


def doubled(x: Tensor) -> tuple[int, int]:
    return 2 * x.shape[2], 2 * x.shape[3]
