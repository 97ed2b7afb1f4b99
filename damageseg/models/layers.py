"""Parts that networks share. `Block` resizes, concatenates and convolves without doing the first two."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval


def conv_unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, groups: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def centred(pixels: Tensor, network: nn.Module) -> Tensor:
    """From 0..1 to about zero mean and unit spread, for layers that start untrained."""
    return ((pixels - 0.45) * 4).to(next(network.parameters()).dtype)


class LoneNorm(nn.BatchNorm2d):
    """One window, pooled to one cell, has no statistics of its own. It takes the running ones."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.numel() == self.num_features:
            return nn.functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)
        return super().forward(x)


def shifted_resize(source: int, target: int, kernel: int) -> Tensor:
    """[target, source*kernel]: a bilinear resize along one axis, then each tap's zero-padded shift."""
    centres = ((torch.arange(target) + 0.5) * (source / target) - 0.5).clamp(0, source - 1)
    resize = (1 - (centres[:, None] - torch.arange(source)).abs()).clamp(min=0)  # [target,source]
    padded = nn.functional.pad(resize, (0, 0, kernel // 2, kernel // 2))
    return torch.stack([padded[tap : tap + target] for tap in range(kernel)], 2).flatten(1)


class EnlargingConv(nn.Module):
    """`conv(interpolate(x, size, mode="bilinear"))`, with the channels mixed before the enlargement.

    Both steps are linear, so each tap of the kernel can be applied to the small map, and the results
    enlarged, shifted and summed. Doubling a map this way takes a quarter of the multiplications, and a
    vector that is constant over the window is a map of one cell.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.kernel, self.outputs = kernel, outputs
        # Output channels are ordered by the tap's column, then its row, then the channel.
        self.taps = nn.Conv2d(inputs, kernel * kernel * outputs, 1, bias=False)

    def forward(self, x: Tensor, size: Sequence[int]) -> Tensor:
        (rows, columns), (height, width), k = x.shape[2:], size, self.kernel
        taps = self.taps(x).permute(0, 2, 3, 1).reshape(-1, columns * k, k * self.outputs)
        wide = shifted_resize(columns, width, k).to(taps) @ taps  # [N*rows,width,k*C]
        wide = wide.view(-1, rows, width, k, self.outputs).transpose(2, 3)
        full = shifted_resize(rows, height, k).to(taps) @ wide.reshape(-1, rows * k, width * self.outputs)
        return full.view(-1, height, width, self.outputs).permute(0, 3, 1, 2)


class Block(nn.Module):
    """Convolution, batch norm and activation over `[enlarge(small), same]`; either may be absent."""

    def __init__(self, small: int, same: int, outputs: int, activation: nn.Module, kernel: int = 3) -> None:
        super().__init__()
        self.small = EnlargingConv(small, outputs, kernel) if small else None
        self.same = nn.Conv2d(same, outputs, kernel, padding=kernel // 2, bias=False) if same else None
        bound = 1 / math.sqrt((small + same) * kernel**2)  # as one convolution over both would start
        for weight in self.parameters():
            nn.init.uniform_(weight, -bound, bound)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)
        self.activation = activation

    def forward(self, small: Tensor | None, same: Tensor | None, size: Sequence[int]) -> Tensor:
        parts = [self.same(same)] if self.same else []
        if self.small:
            parts.append(self.small(small, size))
        return self.activation(self.norm(sum(parts[1:], parts[0])))

    def fold(self) -> None:
        norm = self.norm
        if not isinstance(norm, nn.BatchNorm2d) or norm.running_var is None or self.same is None:
            return  # with no full-size convolution, nothing could carry the bias
        if self.small:
            scale = norm.weight / (norm.running_var + norm.eps).sqrt()
            self.small.taps.weight.mul_(scale.repeat(self.small.kernel**2).view(-1, 1, 1, 1))
        self.same, self.norm = fuse_conv_bn_eval(self.same, norm), nn.Identity()
