"""The localisation paper's two networks. Neither has a pretrained encoder."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from damageseg.models.layers import centred, conv_unit
from damageseg.models.network import Network

LEVELS = 4


class Fcn(Network):
    """Down by one strided convolution, and up by one transposed."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        wide = 2 * width
        self.encoder = _activated(
            nn.Conv2d(3, width, 3, padding=1),
            nn.Conv2d(width, width, 3, padding=1),
            nn.Conv2d(width, wide, 3, stride=2, padding=1),
            nn.Conv2d(wide, wide, 3, padding=1),
        )
        self.decoder = _activated(
            nn.ConvTranspose2d(wide, width, 2, stride=2), nn.Conv2d(width, width, 3, padding=1)
        )
        self.head = nn.Conv2d(width, classes, 1)

    def forward(self, pixels: Tensor, context: Tensor | None, position: Tensor) -> Tensor:
        return self.head(self.decoder(self.encoder(centred(pixels, self))))


class PlainUNet(Network):
    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(LEVELS + 1)]
        self.encoder = nn.ModuleList(_double(*pair) for pair in pairwise([3, *widths]))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(*pair, 2, stride=2) for pair in pairwise(widths[::-1]))
        self.blocks = nn.ModuleList(_double(*pair) for pair in pairwise(widths[::-1]))
        self.head = nn.Conv2d(width, classes, 1)

    def forward(self, pixels: Tensor, context: Tensor | None, position: Tensor) -> Tensor:
        maps = [self.encoder[0](centred(pixels, self))]
        for block in self.encoder[1:]:
            maps.append(block(max_pool2d(maps[-1], 2)))
        x = maps.pop()
        for up, block in zip(self.ups, self.blocks, strict=True):
            x = block(torch.cat([up(x), maps.pop()], 1))
        return self.head(x)


def _activated(*layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU(inplace=True))))


def _double(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv_unit(inputs, outputs), conv_unit(outputs, outputs))
