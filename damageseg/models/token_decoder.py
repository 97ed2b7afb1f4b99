"""The network of `fast.yaml`: frozen tokens say what is there, and a thin branch on the pixels says where."""

from torch import Tensor, nn
from torch.nn.functional import interpolate

from damageseg.models.layers import centred, conv_unit
from damageseg.models.network import Network


def _enlarged(small: Tensor, like: Tensor) -> Tensor:
    return interpolate(small, like.shape[2:], mode="bilinear")


class TokenDecoder(Network):
    takes_tokens = True

    def __init__(self, token_width: int, classes: int, width: int, detail: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Dropout2d(dropout), conv_unit(token_width, width, 1))
        self.mix = nn.ModuleList(
            nn.Sequential(conv_unit(width, width, 5, groups=width), conv_unit(width, width, 1))
            for _ in range(2)
        )
        # An even kernel keeps each cell centred on the pixels that it stands for.
        self.halve = conv_unit(3, detail, 4, 2)
        self.quarter = nn.Sequential(conv_unit(detail, 2 * detail, 4, 2), conv_unit(2 * detail, 2 * detail))
        self.to_quarter, self.at_quarter = nn.Conv2d(width, 2 * detail, 1), conv_unit(2 * detail, 2 * detail)
        self.to_half, self.at_half = nn.Conv2d(2 * detail, detail, 1), conv_unit(detail, detail)
        self.head = nn.Conv2d(detail, classes, 1)

    def forward(self, pixels: Tensor, context: Tensor | None, position: Tensor) -> Tensor:
        assert context is not None  # [N,rows,columns,C]
        dtype = self.to_half.weight.dtype
        tokens = self.project(context.to(dtype).permute(0, 3, 1, 2))
        for block in self.mix:
            tokens = tokens + block(tokens)
        half = self.halve(centred(pixels, self))
        quarter = self.quarter(half)
        quarter = self.at_quarter(quarter + _enlarged(self.to_quarter(tokens), quarter))
        half = self.at_half(half + _enlarged(self.to_half(quarter), half))
        return _enlarged(self.head(half), pixels)
